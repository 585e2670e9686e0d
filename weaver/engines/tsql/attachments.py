"""What can be attached to a table, view or procedure on a T-SQL engine.

Permissions are given again. The server keeps no statement for the rest, so those are only named.
"""

_OBJECT = "quotename(s.name) + '.' + quotename(o.name)"
_RIGHT = "p.permission_name collate database_default"  # its own collation cannot be joined to a name's
_PERMISSION = f"""concat(case p.state when 'D' then 'deny ' else 'grant ' end, {_RIGHT}, ' on ',
        {_OBJECT}, ' (' + quotename(c.name) + ')', ' to ', quotename(u.name),
        case p.state when 'W' then ' with grant option' end)"""


def _query(kind: str, name: str, rest: str, *, create: str = "null", drop: str = "null") -> str:
    values = ("s.name", "o.name", kind, name, "c.name", create, drop)
    selection = ",\n        ".join(f"cast({each} as nvarchar(2000))" for each in values)
    return f"""select {selection}
    from sys.objects as o
    join sys.schemas as s on s.schema_id = o.schema_id
    {rest}"""


def _column(number: str) -> str:
    return f"left join sys.columns as c on c.object_id = o.object_id and c.column_id = {number}"


def permissions(*, can_grant: bool) -> str:
    # A permission on a table would undo a DENY on one of its columns, so the columns come last.
    rest = f"""join sys.database_permissions as p on p.class = 1 and p.major_id = o.object_id
    join sys.database_principals as u on u.principal_id = p.grantee_principal_id
    {_column("p.minor_id")}
    order by p.minor_id"""
    return _query(
        "case p.state when 'D' then 'deny' else 'grant' end",
        f"concat('of ', {_RIGHT}, ' to ', u.name)",
        rest,
        create=_PERMISSION if can_grant else "null",
    )


GRANTS = """select cast(s.name as nvarchar(128)), cast(o.name as nvarchar(128)),
        cast(p.permission_name as nvarchar(128)), cast(u.name as nvarchar(128)),
        case p.state when 'D' then 1 else 0 end
    from sys.objects as o
    join sys.schemas as s on s.schema_id = o.schema_id
    join sys.database_permissions as p on p.class = 1 and p.major_id = o.object_id
    join sys.database_principals as u on u.principal_id = p.grantee_principal_id
    where p.minor_id = 0 or p.state = 'D'"""
COMMENTS = f"""select cast(s.name as nvarchar(128)), cast(o.name as nvarchar(128)),
        cast(c.name as nvarchar(128)), cast(x.value as nvarchar(4000))
    from sys.objects as o
    join sys.schemas as s on s.schema_id = o.schema_id
    join sys.extended_properties as x on x.class = 1 and x.major_id = o.object_id
    {_column("x.minor_id")}
    where x.name = 'MS_Description'"""

_DROP_CONSTRAINT = f"'alter table ' + {_OBJECT} + ' drop constraint if exists ' + quotename(x.name)"
MASKS = _query(
    "'mask'", "'on ' + c.name", "join sys.columns as c on c.object_id = o.object_id and c.is_masked = 1"
)
INDEXES = _query(
    """case when x.is_primary_key = 1 then 'primary key' when x.is_unique_constraint = 1 then 'constraint'
        else 'index' end""",
    "x.name",
    f"""join sys.indexes as x on x.object_id = o.object_id and x.type > 0 and o.type in ('U', 'V')
    left join sys.index_columns as k on k.object_id = o.object_id and k.index_id = x.index_id
    {_column("k.column_id")}""",
    drop=f"""case when x.is_primary_key = 1 or x.is_unique_constraint = 1 then {_DROP_CONSTRAINT}
        else 'drop index if exists ' + quotename(x.name) + ' on ' + {_OBJECT} end""",
)
CONSTRAINTS = _query(
    "case x.type when 'D' then 'default' when 'TR' then 'trigger' else 'constraint' end",
    "x.name",
    f"""join sys.objects as x on x.parent_object_id = o.object_id and x.type in ('C', 'D', 'F', 'TR')
    left join (
        select object_id, parent_column_id from sys.default_constraints
        union all select object_id, parent_column_id from sys.check_constraints
        union all select constraint_object_id, parent_column_id from sys.foreign_key_columns
    ) as k on k.object_id = x.object_id
    {_column("k.parent_column_id")}""",
    drop=f"case when x.type <> 'TR' then {_DROP_CONSTRAINT} end",
)
