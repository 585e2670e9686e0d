"""What can be attached to a table or view on PostgreSQL, each with the statement that makes it again."""

from weaver.sql.standard import TYPE_NOTE

_RELATIONS = """
    with t as (
        select c.*, n.nspname, format('%I.%I', n.nspname, c.relname) as name
        from pg_class as c join pg_namespace as n on n.oid = c.relnamespace
        where c.relkind in ('r', 'v') and n.nspname !~ '^(pg_|information_schema$|_$)')"""
_ROLE = "case when {0} = 0 then 'public' else quote_ident(pg_get_userbyid({0})) end"
_GRANT = (
    f"' to ' || {_ROLE.format('g.grantee')} || case when g.is_grantable then ' with grant option' else '' end"
)


def _query(kind: str, name: str, create: str, rest: str, *, column: str = "null", drop: str = "null") -> str:
    return f"""{_RELATIONS}
    select t.nspname, t.relname, {kind}, {name}, {column}, {create}, {drop}
    from t {rest}"""


def _needing_columns(
    catalogue: str, kind: str, name: str, create: str, drop: str, join: str, id: str = "x.oid"
) -> str:
    rest = f"""{join}
    left join pg_depend as d on d.classid = '{catalogue}'::regclass and d.objid = {id} and d.refobjid = t.oid
    left join pg_attribute as a on a.attrelid = t.oid and a.attnum = d.refobjsubid
    order by {id}"""
    return _query(kind, name, create, rest, column="a.attname", drop=drop)


_POLICY = f"""format('create policy %I on %s as %s for %s to %s', x.polname, t.name,
        case when x.polpermissive then 'permissive' else 'restrictive' end,
        case x.polcmd when 'r' then 'select' when 'a' then 'insert' when 'w' then 'update'
            when 'd' then 'delete' else 'all' end,
        (select string_agg({_ROLE.format("r")}, ', ') from unnest(x.polroles) as r))
    || coalesce(' using (' || pg_get_expr(x.polqual, t.oid) || ')', '')
    || coalesce(' with check (' || pg_get_expr(x.polwithcheck, t.oid) || ')', '')"""

GRANTS = f"""{_RELATIONS}
    select t.nspname, t.relname, g.privilege_type,
        case when g.grantee = 0 then 'public' else pg_get_userbyid(g.grantee) end, false
    from t cross join aclexplode(t.relacl) as g"""
# Only an owner can write a comment, so all of another's count as taken.
COMMENTS = f"""{_RELATIONS}
    select t.nspname, t.relname, a.attname, coalesce(x.description, 'Another role owns this.')
    from t
    cross join lateral (
        select 0 as attnum, cast(null as name) as attname
        union all select attnum, attname from pg_attribute where attrelid = t.oid and attnum > 0
    ) as a
    left join pg_description as x on x.objoid = t.oid and x.classoid = 'pg_class'::regclass
        and x.objsubid = a.attnum and pg_has_role(t.relowner, 'usage')
    where x.description is not null or not pg_has_role(t.relowner, 'usage')"""

# The owner comes last, since handing an object over may end the right to change it.
QUERIES = (
    # A new object gets its schema's default privileges, which someone may have taken from the old one.
    _query(
        "'revocation'",
        f"'from ' || {_ROLE.format('g.grantee')}",
        f"'revoke all on ' || t.name || ' from ' || {_ROLE.format('g.grantee')}",
        """join pg_default_acl as x on x.defaclobjtype = 'r' and x.defaclnamespace in (0, t.relnamespace)
        and pg_get_userbyid(x.defaclrole) = current_user
    cross join aclexplode(x.defaclacl) as g where g.grantee <> x.defaclrole""",
    ),
    _query(
        "'grant'",
        f"'of ' || g.privilege_type || {_GRANT}",
        f"'grant ' || g.privilege_type || ' on ' || t.name || {_GRANT}",
        "cross join aclexplode(t.relacl) as g where g.grantee <> t.relowner",
    ),
    _query(
        "'grant'",
        f"format('of %s (%s)', g.privilege_type, a.attname) || {_GRANT}",
        f"format('grant %s (%I) on %s', g.privilege_type, a.attname, t.name) || {_GRANT}",
        "join pg_attribute as a on a.attrelid = t.oid and not a.attisdropped, aclexplode(a.attacl) as g",
        column="a.attname",
    ),
    _needing_columns(
        "pg_class",
        "case when x.indisunique then 'unique index' else 'index' end",
        "(select relname from pg_class where oid = x.indexrelid)",
        "pg_get_indexdef(x.indexrelid)",
        "'drop index ' || x.indexrelid::regclass",
        """join pg_index as x on x.indrelid = t.oid
        and not exists (select 1 from pg_constraint where conindid = x.indexrelid and conrelid = t.oid)""",
        id="x.indexrelid",
    ),
    _needing_columns(
        "pg_constraint",
        "'constraint'",
        "x.conname",
        "format('alter table %s add constraint %I %s', t.name, x.conname, pg_get_constraintdef(x.oid))",
        "format('alter table %s drop constraint %I', t.name, x.conname)",
        "join pg_constraint as x on x.conrelid = t.oid and x.contype not in ('n', 't')",
    ),
    _needing_columns(
        "pg_policy",
        "'policy'",
        "x.polname",
        _POLICY,
        "format('drop policy %I on %s', x.polname, t.name)",
        "join pg_policy as x on x.polrelid = t.oid",
    ),
    _needing_columns(
        "pg_trigger",
        "'trigger'",
        "x.tgname",
        "case when x.tgenabled = 'O' then pg_get_triggerdef(x.oid) end",
        "format('drop trigger %I on %s', x.tgname, t.name)",
        "join pg_trigger as x on x.tgrelid = t.oid and not x.tgisinternal",
    ),
    _needing_columns(
        "pg_statistic_ext",
        "'statistics'",
        "x.stxname",
        "pg_get_statisticsobjdef(x.oid)",
        "format('drop statistics %s.%I', x.stxnamespace::regnamespace, x.stxname)",
        "join pg_statistic_ext as x on x.stxrelid = t.oid",
    ),
    _query(
        "'column comment'",
        "'on ' || a.attname",
        "format('comment on column %s.%I is %L', t.name, a.attname, x.description)",
        f"""join pg_description as x on x.objoid = t.oid and x.classoid = 'pg_class'::regclass
    join pg_attribute as a on a.attrelid = t.oid and a.attnum = x.objsubid
    where x.description not like '%{TYPE_NOTE}%' """,
        column="a.attname",
    ),
    _query(
        "'default'",
        "'of ' || a.attname",
        """case when a.attgenerated = '' then format(
            'alter table %s alter %I set default %s', t.name, a.attname, pg_get_expr(x.adbin, t.oid)) end""",
        """join pg_attrdef as x on x.adrelid = t.oid
        join pg_attribute as a on a.attrelid = t.oid and a.attnum = x.adnum""",
        column="a.attname",
    ),
    _query(
        "x.kind",
        "''",
        "x.statement",
        """, lateral (values
        (1, 'row security', t.relrowsecurity, format('alter table %s enable row level security', t.name)),
        (2, 'forced row security', t.relforcerowsecurity,
            format('alter table %s force row level security', t.name)),
        (3, 'options', t.reloptions is not null,
            format('alter table %s set (%s)', t.name, array_to_string(t.reloptions, ', '))),
        (4, 'comment', obj_description(t.oid, 'pg_class') is not null,
            format('comment on %s %s is %L', case t.relkind when 'v' then 'view' else 'table' end,
                t.name, obj_description(t.oid, 'pg_class'))),
        (5, 'rules',
            exists (select 1 from pg_rewrite where ev_class = t.oid and rulename <> '_RETURN'), null),
        (6, 'place in a publication',
            exists (select 1 from pg_publication_rel where prrelid = t.oid), null),
        (7, 'replica identity', t.relkind = 'r' and t.relreplident <> 'd',
            case t.relreplident when 'f' then format('alter table %s replica identity full', t.name) end),
        (8, 'owner', pg_get_userbyid(t.relowner) <> current_user,
            format('alter table %s owner to %I', t.name, pg_get_userbyid(t.relowner)))
    ) as x (place, kind, is_there, statement)
    where x.is_there order by x.place""",
    ),
)
