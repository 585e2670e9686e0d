"""All T-SQL that is generated for Fabric, held against its grammar and its documented limits."""

import re
from datetime import datetime
from types import SimpleNamespace

import pytest

import weaver
from tests.support.datasets import ORDERS, WINDOWED, dataset, source
from tests.support.estate import on
from tests.support.fabric_rules import refused_features, syntax_errors
from tests.support.load_steps import WINDOW, table
from weaver.basics.grants import Grant
from weaver.basics.identity import ObjectId
from weaver.basics.states import Result
from weaver.catalogue import tables, views
from weaver.catalogue.database import Database, Sql
from weaver.catalogue.migrations import MIGRATIONS
from weaver.engines.executor import Executor
from weaver.engines.registry import ENGINES
from weaver.operations.comparison import Comparison, Pair
from weaver.program import variables as v
from weaver.program.ledger import FENCE, Ledger
from weaver.program.steps import Assign, Run, walk
from weaver.program.target import Target
from weaver.project.reader import read_project
from weaver.sql.types import Column, Relation, TableName, parse_type

FABRIC = ENGINES["fabric"].dialect
WORKSPACE = SimpleNamespace(dialect=FABRIC, reads_across_databases=True)
CATALOGUE, MILL = Database(WORKSPACE, "Catalogue"), Database(WORKSPACE, "Mill")
SACK = ObjectId("Mill", "Grain", "Sack")
TYPES = (
    "int char(3) varchar(9) varchar(max) bit decimal(9,2) float real date time(6) datetime2(3) varbinary(8)"
)
TYPES = [*TYPES.split(), "uniqueidentifier"]


def assert_accepted(scripts):
    assert syntax_errors(scripts) == []
    assert {script: faults for script in scripts if (faults := refused_features(script))} == {}


def every_kind_of_load(estate):
    columns = [f"C{n} {type}" for n, type in enumerate(TYPES)]
    estate.feed("Sack", ", ".join([*columns, "Changed datetime2(6)"]))
    schema = [column.replace(" ", ": ") for column in columns]
    rows = f"select {', '.join(f'C{n}' for n in range(len(TYPES)))} from Feed.Sack"
    rules = {"Not_null": "[C2]", "Unique_keys": '[C3, "C4, C5"]', "Identity": "Line"}
    merged = {"Primary_key": "C0", "Incremental": True}
    table(estate, "Grain.Replaced", rows, schema, Static=True, **rules)
    table(estate, "Grain.Appended", f"{rows} where {WINDOW}", schema, Incremental=True, **rules)
    table(
        estate, "Grain.Whole", rows, schema, Primary_key="C1, C8, C9, C10, C12", Surrogate_key="Key", **rules
    )
    table(estate, "Grain.Follows", rows, schema, Handle_deletes="Grain.Whole", **merged)
    body = f"with a as ({rows} where {WINDOW}) select * from a order by C0; select C0 from Feed.Sack -- gone"
    table(estate, "Grain.Sack", body, schema, Lookback="5 minutes", **merged, **rules)
    return ["Grain.Replaced", "Grain.Appended", "Grain.Whole", "Grain.Follows", "Grain.Sack"]


@on("duckdb")
def test_procedures_of_every_kind_are_accepted(estate):
    names = every_kind_of_load(estate)
    estate.feed("Orders", ORDERS)
    source(estate, "Shop.Order", "Feed.Orders", WINDOWED, "Lookback: 1 day", "Time zone: Europe/Oslo")
    source(estate, "Web.Order", "Feed.Orders", WINDOWED, "Raw table: false")
    merge = "Incremental strategy: merge\nHandle deletes: true\nSurrogate key: Order key"
    dataset(estate, "Core.Order", "Shop.Order", merge, "Delete scope: all keys")
    dataset(estate, "Core.Any", "Shop.Order, Web.Order", merge, "Combine: union")
    header, pair = "Dependencies: []", "select * from Feed.Sack; select * from Feed.Sack"
    estate.document("Test", "Check.Plain", header, pair)
    estate.document("Test", "Check.Keyed", f"{header}\nPrimary key: C0, C1", pair)
    estate.document("Test", "Check.Uneven", header, "select 1; select 1, 2")
    estate.document("Assumption", "Check.Holds", header, "select N'x', getdate(), cast(1 as money)")
    latest = """with r as (
        select s.*, w.[Key], row_number() over (partition by s.C2 order by s.C0) as n
        from Grain.Sack as s left join Grain.Whole as w on w.C1 = s.C1
        join Grain.Appended as a on a.Line = s.Line)
    select C2, C0, [Key] from r where n = 1"""
    estate.table("Grain.Auto", "Primary key: C2\nUnique keys: [C0]\nIncremental: auto", latest)
    estate.document("Assumption", "Check.Light", "", "select C0 from Grain.Kept_History where C4 > 9")
    kept = """
        Primary key: C0, C2
        Incremental: true
        Identity: Line
        History: true
        History columns: C1, C3, C5, C11, C12
        History time: C10
        Unique keys: [C4]
        Checks:
          Positive: C0 > 0
          Known: {Rule: C1 in (select C1 from Grain.Whole), Otherwise: quarantine}
          Usual: {Rule: C4 < 5, Otherwise: warn}
        Audits: [Check.Light, Check.Keyed]"""
    estate.table(
        "Grain.Kept", kept, f"select {', '.join(f'C{n}' for n in range(len(TYPES)))} from Grain.Sack"
    )
    source(
        estate, "Till.Order", "Feed.Orders", "Natural key: OrderNo\nCursor: Changed\nTime zone: Europe/Oslo"
    )
    dataset(estate, "Core.Stamped", "Till.Order", "Range by: Changed\nHandle deletes: true")
    for name, key, strategy in (
        ("Filed", "Natural key: Id", "merge\nHandle deletes: true"),
        ("Listed", "", "append"),
    ):
        files = f"Connection: DROP\nFiles: a.csv\nColumns: {{Id: int, Day: date}}\n{key}"
        estate.write(f"Warehouse/Mill/sources/Drop.{name}.yml", f"Source ID: Drop.{name}\n{files}")
        rule = "Checks: {Known: {Rule: Id > 0, Otherwise: quarantine}}"
        dataset(
            estate, f"Core.{name}", f"Drop.{name}", f"Range by: Day\n{rule}\nIncremental strategy: {strategy}"
        )
    ranged = "Dependencies: []\nIncremental: true\nRange by: C0\nCursor: select max(C0) from Feed.Sack"
    window = "C0 > {{CURSOR_FROM}} and C0 <= {{CURSOR_TO}} and Changed > {{DELTA_CUTOFF}}"
    estate.table("Grain.Numbered", ranged, f"select C0 from Feed.Sack where {window}")
    names += [
        "Core.Stamped",
        "Core.Filed",
        "Core.Listed",
        "Grain.Numbered",
        "Grain.Auto",
        "Grain.Kept",
        "Core.Order",
        "Core.Any",
        "Check.Plain",
        "Check.Keyed",
        "Check.Uneven",
        "Check.Holds",
    ]

    results = [estate.cli("sql", name, "--dialect", "fabric") for name in names]
    assert [result.output for result in results if result.exit_code] == []
    scripts = [result.stdout for result in results]
    assert all("create or alter procedure" in script for script in scripts)
    assert not any("shown as written" in script for script in scripts)
    # The worker sends the steps before a procedure by themselves, with values in place of their variables.
    parts = (part for script in scripts for part in re.split("(?m)^(?=create or alter procedure)", script))
    assert_accepted([re.sub(r"\$[a-z]\w+", "null", part) for part in parts])

    # Any two updates of a table conflict, so a load updates none that another load does.
    written = re.findall(r"(?m)^\s*(?:update|merge|delete from) (\[.*?\]\.\[.*?\])", scripts[4])
    assert set(written) == {"[Grain].[Sack]", "[_].[Fence Grain.Sack]"}

    # A working table is a write too, so an unchanged table must return before it makes any.
    auto = scripts[names.index("Grain.Auto")]
    assert auto.count("is traced to") == 3
    assert auto.index("N'unchanged'") < auto.index("create table #")

    # An audit drops its working tables before it makes them, in the session of its load.
    load, audit = (
        set(re.findall(r"create table (#\w+)", scripts[names.index(name)]))
        for name in ("Grain.Kept", "Check.Keyed")
    )
    assert (bool(load), bool(audit), load & audit) == (True, True, set())


@on("duckdb")
def test_a_bodys_own_temporary_tables_are_dropped_first_where_they_may_outlive_a_call(estate):
    body = "select 1 as N into #one; create table #two (N int); select N from #one"
    estate.table("Grain.Sack", "Schema: {N: int}", body)
    fabric, other = (
        estate.cli("sql", "Grain.Sack", "--dialect", each).stdout for each in ("fabric", "sqlserver")
    )
    steps = ["drop table if exists [#one]", "drop table if exists [#two]", "into #one"]
    assert sorted(steps, key=fabric.index) == steps
    assert "drop table" not in other


@on("duckdb")
def test_the_statements_of_a_build_are_accepted(estate):
    every_kind_of_load(estate)
    declared = read_project(estate.folder, "tsql").objects[SACK]
    columns = tuple(
        Column(name, parse_type(type), name != "C0") for name, type in declared.header.columns.items()
    )
    target = Target(declared, TableName("Mill", "Grain", "Sack"), columns)
    wider = columns[0]._replace(type=parse_type("bigint"))
    scripts = [
        *FABRIC.create_schema("Mill", "Grain's"),
        *FABRIC.create_target(target),
        FABRIC.add_column(target.name, Column("Added", parse_type("date"), nullable=False)),
        FABRIC.rename_column(target.name, "C1", "It's"),
        *FABRIC.widen(target, [(columns[0], wider)], target.stored(signed=True)),
        *(FABRIC.drop(target.name, kind) for kind in ("table", "view", "procedure")),
        FABRIC.drop_schema("Mill", "Grain"),
        *(
            FABRIC.columns_query.format(only=only)
            for only in ("", FABRIC.only_table.format(schema="'a'", name="'b'"))
        ),
        FABRIC.schemas_query,
        *FABRIC.attachments_queries,
        FABRIC.replace_view(target.name, "select 1 as One"),
        FABRIC.primary_keys_query,
        FABRIC.routines_query,
        FABRIC.foreign_keys_query,
        *tables.create_table(MILL, FABRIC.fence(target.name).name, FENCE),
        FABRIC.grants_query,
        *(write(target.name, Grant("select", "Mill's staff")) for write in (FABRIC.grant, FABRIC.revoke)),
        FABRIC.create_view(target.name, FABRIC.read_only(f"select C0\nfrom {FABRIC.foreign(target.name)}")),
        *FABRIC.copy_table(target.name, target.stored(signed=True), FABRIC.foreign(target.name), "Line", 7),
    ]
    assert FABRIC.after_widening(target) == ["dbcc checkident(N'[Grain].[Sack]', reseed)"]
    scripts += FABRIC.after_widening(target)
    for name, columns in (tables.TABLES | tables.TARGET_TABLES).items():
        scripts += tables.create_table(CATALOGUE, name, columns)
    held = SimpleNamespace(find=lambda name: Relation(name, ()))
    for migration in MIGRATIONS:
        scripts += [*migration.catalogue(CATALOGUE, held), *migration.target(MILL, held)]
    for name, query in [
        *views.catalogue_views(CATALOGUE).items(),
        *views.target_views(MILL, CATALOGUE).items(),
    ]:
        scripts.append(FABRIC.create_view(MILL.table(name), query))
    for (text,) in ENGINES["fabric"].host.entry_points("Mill", "Mill", "Catalogue").values():
        scripts.append(text)
        assert "insert into [Catalogue].[_].[WorkflowEvent]" in text  # an insert through a view is refused

    ledger, executor = Ledger(FABRIC, SACK, "Mill"), Executor(WORKSPACE, {v.FENCE: 1, v.WORKFLOW: "w"})
    scripts.append(ledger.create_fence())
    for step in walk(ledger.seal(Result.RESET, {v.BOOKMARK: datetime(1900, 1, 1)})):
        if isinstance(step, Run | Assign):
            sql = step.sql if isinstance(step, Run) else f"select {', '.join(step.values)}\n{step.rest}"
            scripts.append(executor.bind(sql)[0])
    assert_accepted(scripts)


def test_the_queries_of_a_diff_are_accepted():
    sent = []

    def rows(query):
        sent.append(query)
        return [] if "select top" in query else [[1] * query.partition(" from ")[0].count("sum(")]

    columns = [Column(f"C{n}", parse_type(type)) for n, type in enumerate(TYPES)]
    pairs = [*(Pair(each, each) for each in columns), *(Pair(each, columns[2]) for each in columns[4:6])]
    comparison = Comparison(SimpleNamespace(dialect=FABRIC, rows=rows), "Prod.a.b", "a.b", pairs, 5)
    assert comparison.identifies(["C0", "C1"])
    assert (comparison.by_key(["C0", "C1"]).changed, comparison.as_bags().added) == (1, 1)
    assert_accepted(sent)


@on("duckdb")
def test_the_catalogues_own_queries_are_accepted(estate, monkeypatch):
    """Each statement that the commands write for DuckDB is written for Fabric too, from the same template."""
    twins = {estate.server.dialect.now: FABRIC.now}
    fill, inserts, dialect = Database.sql, Database.inserts, estate.server.dialect

    def twin(value):
        if isinstance(value, list):
            return [*map(twin, value)]
        return Sql(twins.get(value, value)) if isinstance(value, Sql) else value

    def write_both(name):
        own = getattr(dialect, name)

        def both(_, *arguments):
            twins[own(*arguments)] = getattr(FABRIC, name)(*(twins.get(each, each) for each in arguments))
            return own(*arguments)

        monkeypatch.setattr(type(dialect), name, both)

    def fill_both(database, template, **values):
        text = fill(database, template, **values)
        twins[text] = fill(
            CATALOGUE, twins.pop(template, template), **{n: twin(v) for n, v in values.items()}
        )
        return text

    def insert_both(database, name, rows):
        rows = list(rows)
        texts = inserts(database, name, rows)
        copies = [{column: twin(value) for column, value in row.items()} for row in rows]
        twins.update(zip(texts, inserts(CATALOGUE, name, copies), strict=True))
        return texts

    estate.table("Grain.Sack", "Primary key: No", "select 1 as No")
    estate.build()
    write_both("earlier")
    write_both("first")
    monkeypatch.setattr(Database, "sql", fill_both)
    monkeypatch.setattr(Database, "inserts", insert_both)
    estate.table("Grain.Child", "", "select No from Grain.Sack")
    estate.document("Assumption", "Check.Holds", "", "select No from Grain.Sack where No < 0")
    estate.build()
    run = weaver.load().workflow_id
    for command in (
        "test",
        "health",
        "load --stale",
        "runs list",
        f"runs show {run}",
        "bookmark list",
        "bookmark set Grain.Sack --to 2020-01-01T00:00:00Z",
    ):
        result = estate.cli(*command.split())
        assert result.exit_code == 0, result.output
    weaver.wipe("Warehouse/Mill")

    statements = [
        text for text in twins.values() if re.match(r"\s*(select|insert|update|delete|with)\b", text)
    ]
    assert {text.split()[0] for text in statements} >= {"select", "insert", "update", "delete"}
    assert_accepted(statements)


def test_a_procedure_is_replaced_in_place_whatever_its_comments_say():
    text = "-- We create procedures here.\nCREATE PROC Grain.Weigh as select 1"
    (statement,) = FABRIC.install_procedure(MILL.table("Weigh"), text)
    assert statement == text.replace("CREATE", "CREATE or alter")


@pytest.mark.parametrize(
    ("declared", "instead"),
    [
        ("nvarchar(9)", "varchar(9)"),
        ("datetime", "datetime2(6)"),
        ("datetime2", "datetime2(6)"),
        ("time(7)", "time(6)"),
        ("tinyint", "smallint"),
        ("money", "decimal(19,4)"),
        ("binary(4)", "varbinary(4)"),
        ("xml", "varchar(max)"),
    ],
)
def test_a_type_that_fabric_cannot_store_is_refused_with_the_one_to_use(declared, instead):
    assert FABRIC.refuses("Crop", parse_type(declared)).endswith(f"Use {instead}.")
    assert FABRIC.refuses("Crop", parse_type(instead)) is None
