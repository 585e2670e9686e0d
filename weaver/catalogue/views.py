"""Weaver's state tables, which here are views over the append-only ones."""

from weaver.catalogue.database import Database, Sql
from weaver.catalogue.definitions import NAMES
from weaver.catalogue.tables import DICTIONARIES, audited
from weaver.sql.types import BIT, END_OF_TIME, SqlType

_NAMED = "Item type, Item name, Schema name, Object name"
_TIMES = "Started datetime: datetime2(6), Completed datetime: datetime2(6), Duration milliseconds: bigint"
# What an author's SQL may read in any target.
EXPOSED = {
    "Bookmark": audited(f"{_NAMED}, Bookmark datetime: datetime2(6)"),
    "Installation": DICTIONARIES["Installation"],
    "Log": audited(
        f"""Log SK, Workflow ID, Task type, Target type, Target name, Schema name, Object name, Result,
        {_TIMES}, Message: nvarchar(4000), Details: varchar(max)"""
    ),
    "LoadStatus": audited(f"{_NAMED}, Workflow ID, Result, {_TIMES}"),
    "LoadStatistic": audited(
        f"""Load statistic SK, Workflow ID, {_NAMED}, {_TIMES}, Rows read: bigint, Rows inserted: bigint,
        Rows updated: bigint, Rows deleted: bigint, Rows rejected: bigint, Is reload: bit,
        Is static skip: bit"""
    ),
    "TestStatus": audited(f"{_NAMED}, Test type, Workflow ID, Result, {_TIMES}, Failure count: bigint"),
}

_OBJECT = f"{{warehouse}} as [Item type], {NAMES}"
_TIMING = (
    "[Started datetime], [Event datetime] as [Completed datetime], {duration} as [Duration milliseconds]"
)
_AUDIT = "[Event datetime] as [Row insert datetime], [Event datetime] as [Row update datetime], {never}"

# A node may be settled twice, and a receipt found later outranks "unknown" (in doubt).
_OUTCOMES = """(
    select e.*, row_number() over (
        partition by [Workflow ID], [Node]
        order by case when [Event] = 'unknown' then 1 else 0 end, [Event datetime], [Event ID]) as place
    from _.WorkflowEvent as e
    where [Event] in ('settled', 'unknown', 'called')
) as outcomes where place = 1"""
_LATEST = f"""(
    select e.*, row_number() over (
        partition by {NAMES}
        order by [Workflow number] desc,
            case [Event] when 'called' then 0 when 'unknown' then 2 else 1 end,
            [Event datetime] desc) as place
    from _.WorkflowEvent as e
    where [Event] in ('settled', 'unknown', 'called', 'built')
) as latest where place = 1 and [Result] is not null"""
_COUNTS = ", ".join(
    f"coalesce([Rows {verb}], 0) as [Rows {verb}]"
    for verb in ("read", "inserted", "updated", "deleted", "rejected")
)
_STATE = {
    "Log": f"""
        select [Event ID] as [Log SK], [Workflow ID],
            case when [Task type] = 'load' then 'load' else 'test' end as [Task type],
            {{warehouse}} as [Target type], [Target name], [Schema name], [Object name], [Result], {_TIMING},
            [Message], [Details], {_AUDIT}
        from {_OUTCOMES}""",
    "LoadStatus": f"""
        select {_OBJECT}, [Workflow ID], [Result], {_TIMING}, {_AUDIT}
        from {_LATEST} and [Task type] = 'load'""",
    "LoadStatistic": f"""
        select [Event ID] as [Load statistic SK], [Workflow ID], {_OBJECT}, {_TIMING}, {_COUNTS},
            cast(coalesce([Is reload], 0) as {{bit}}) as [Is reload],
            cast(case when [Result] = 'Skipped' then 1 else 0 end as {{bit}}) as [Is static skip], {_AUDIT}
        from {_OUTCOMES} and [Task type] = 'load' and [Started datetime] is not null""",
    "TestStatus": f"""
        select {_OBJECT}, [Task type] as [Test type], [Workflow ID], [Result], {_TIMING},
            [Failure count], {_AUDIT}
        from {_LATEST} and [Task type] <> 'load'""",
}


def _filled(database: Database, template: str) -> str:
    dialect = database.dialect
    started, ended = dialect.quote("Started datetime"), dialect.quote("Event datetime")
    return database.sql(
        template,
        warehouse=Sql(f"cast('Warehouse' as {dialect.type_name(SqlType('varchar', 128))})"),
        bit=Sql(dialect.type_name(BIT)),
        duration=Sql(dialect.milliseconds(started, ended)),
        never=Sql(f"{dialect.literal(END_OF_TIME)} as {dialect.quote('Row delete datetime')}"),
    )


def bookmark_view(database: Database, *tables: str) -> str:
    """The bookmark in force is that of the highest fence number, wherever that is recorded."""
    columns = f"{NAMES}, [Fence number], [Started datetime] as [Event datetime], [Bookmark datetime]"
    recorded = " union all ".join(f"select {columns} from _.{table}" for table in tables)
    return _filled(
        database,
        f"""
        select {_OBJECT}, [Bookmark datetime], {_AUDIT}
        from (
            select r.*, row_number() over (partition by {NAMES} order by [Fence number] desc) as place
            from ({recorded}) as r
        ) as latest
        where place = 1 and [Bookmark datetime] is not null""",
    )


def catalogue_views(catalogue: Database) -> dict[str, str]:
    state = {name: _filled(catalogue, template) for name, template in _STATE.items()}
    return {"Bookmark": bookmark_view(catalogue, "BookmarkHistory", "Receipt"), **state}


def target_views(target: Database, catalogue: Database) -> dict[str, str]:
    """A target's bookmarks come from its own receipts, so they always match its rows."""
    if target.name == catalogue.name:
        return {}
    views = {"Bookmark": bookmark_view(target, "Receipt")}
    if target.server.reads_across_databases:
        for name in EXPOSED:
            views.setdefault(name, f"select * from {target.dialect.foreign(catalogue.table(name))}")
    return views
