"""`weaver import`: what it writes builds and loads as it stands."""

from pathlib import Path

from tests.support.estate import on


def written():
    return {str(file): file.read_text(encoding="utf-8") for file in Path("Warehouse").rglob("*.yml")}


def test_imported_tables_build_and_load_and_are_never_overwritten(estate, run, run_json):
    estate.feed(
        "Sack",
        "[Sack no] int not null, Site varchar(9) not null, Seen datetime2, primary key (Site, [Sack no])",
        "(1, 'North', null), (1, 'South', null)",
    )
    estate.feed("[Odd: it's__#1]", "Note varchar(9)", "('a'), ('a')")
    estate.query("exec('create schema Yard')")
    estate.query("create table Yard.Sack (Id int not null primary key)")

    tables = run_json("import", "*.*")["tables"]
    assert [(each["table"], each["natural_key"], Path(each["files"][1]).stem) for each in tables] == [
        ("Feed.Odd: it's__#1", [], "Core.Odd_ it's_#1"),
        ("Feed.Sack", ["Site", "Sack no"], "Core.Feed_Sack"),
        ("Yard.Sack", ["Id"], "Core.Yard_Sack"),
    ]
    estate.build()
    assert estate.loaded("Core.Feed_Sack") == (2, 2, 0, 0, 0)
    assert estate.query("select Note from Core.[Odd_ it's_#1]") == [("a",), ("a",)]

    before = written()
    again = run("import", "*").stdout  # now the target also holds our own tables
    assert again.count("already reads it") == again.count("○") == 3
    assert written() == before


@on("duckdb", "postgres")
def test_a_sources_own_connection_is_imported_from(estate, run, monkeypatch):
    other = estate.warehouse("Crm")
    estate.query("create schema Sales", other)
    estate.query("create table Sales.Buyer (Id int primary key); insert into Sales.Buyer values (7)", other)
    estate.query("create table Sales.Other (Id int)", other)
    path = f"/{other}.duckdb" if estate.engine == "duckdb" else f"/{other}"
    monkeypatch.setenv("WEAVER_SOURCE_CRM", estate.url.partition("?")[0].removesuffix("/postgres") + path)

    assert (
        "✓ Sales.Buyer  (key: Id)" in run("import", "sales.b*", "--source", "crm", "--schema", "Kept").stdout
    )
    estate.build()
    estate.load()
    assert estate.query("select Id from Kept.Buyer") == [(7,)]
    assert "✓ Source CRM" in run("doctor").stdout
    monkeypatch.delenv("WEAVER_SOURCE_CRM")
    assert "WEAVER_SOURCE_CRM is not set" in run("doctor", code=1).stdout


@on("duckdb")
def test_shortcuts_and_other_warehouses_are_imported_from(estate, run, run_json):
    estate.query("create schema Sales", "Crm")
    for name in ("Buyer", "Town"):
        estate.query(
            f"create table Sales.{name} (Id int primary key); insert into Sales.{name} values (7)", "Crm"
        )
    estate.write(
        "Warehouse/Mill/shortcuts.yml", "physical: {Warehouse/Mill/In.Buyer: Warehouse/Crm/Sales.Buyer}"
    )
    estate.table("Core.Town", "", "select 1 as n")

    assert "Nothing was written" in run("import", "In.*", "--schema", "_").stdout
    assert not list(Path("Warehouse/Mill").glob("*/*.yml"))
    assert run_json("import", "In.*")["tables"][0]["natural_key"] == ["Id"]
    run("import", "Crm.Sales.Town")
    estate.build()
    estate.load()
    assert estate.query("select b.Id from Core.Buyer b join Core.Sales_Town t on t.Id = b.Id") == [(7,)]


@on("duckdb", "postgres")
def test_an_engines_own_types_load_as_imported(estate, run):
    estate.feed("Unused", "n int")
    with estate.server.session(estate.target) as session:
        session.run(
            """create table "Feed".native (
                code text primary key, id uuid, ok boolean, seen timestamptz, amount numeric,
                tags int[], wait interval
            )""",
            """insert into "Feed".native values
            ('a', gen_random_uuid(), true, '2020-01-01 02:00+02', 1.5, array[1], interval '1 day')""",
        )
    run("import", "feed.native")
    estate.build()
    assert estate.loaded("Core.native") == (1, 1, 0, 0, 0)
    assert estate.query("select code, datepart(hour, seen), amount from Core.native") == [("a", 0, 1.5)]


@on("duckdb")
def test_a_proposed_cursor_works_once_it_is_uncommented_and_misses_no_delete(estate, run):
    estate.feed(
        "Sack",
        "Id int primary key, Updated datetime2(6), Due datetime2(6)",
        "(1, '2020-01-01', null), (2, '2024-01-01', null)",
    )
    estate.feed("Event", "No bigint primary key, Note nvarchar(5)")
    shown = run("import", "Feed.*").stdout
    assert "# Cursor: Updated" in shown
    assert "# Cursor: 'No'" in shown
    assert "Note: varchar(15)" in written()["Warehouse/Mill/sources/Feed.Event.yml"]
    for path, text in written().items():
        Path(path).write_text(text.replace("# Cursor", "Cursor").replace("# Lookback", "Lookback"))
    estate.build()
    estate.load()
    estate.query("delete from Feed.Sack where Id = 1")
    assert estate.loaded("Core.Sack") == (1, 0, 0, 1, 0)


@on("postgres")
def test_a_key_with_a_comma_and_columns_that_differ_by_case_are_renamed(estate, run):
    estate.feed("Unused", "n int")
    estate.native("""create table "Feed".odd ("a, b" int primary key, "Code" int, code int);
        insert into "Feed".odd values (1, 2, 3)""")
    run("import", "feed.odd")
    estate.build()
    assert estate.loaded("Core.odd") == estate.loaded("Core.odd", reload=True) == (1, 1, 0, 0, 0)
    assert estate.query("select [a b], Code, [code 2] from Core.odd") == [(1, 2, 3)]
    assert "Natural key: a b" in written()["Warehouse/Mill/sources/Feed.odd.yml"]


@on("duckdb")
def test_files_are_imported_by_their_pattern(estate, run, monkeypatch):
    monkeypatch.setenv("WEAVER_SOURCE_DROP", "_ignore")
    estate.write("_ignore/scans/1.csv", "Gate,Ticket\n1,007\n")
    estate.write("_ignore/scans/2.csv", "Gate,Ticket,Note\n2,008,late\n")
    estate.write("_ignore/ports.csv", "Port;Depth\nOslo;9\n")
    run("import", "scans/*.csv", "--source", "DROP")
    assert "No file in the folder" in run("import", "x/*.csv", "--source", "DROP", code=1).output
    estate.build()
    assert estate.loaded("Core.scans") == (2, 2, 0, 0, 0)
    assert estate.query("select Ticket, Note from Core.scans order by 1") == [("007", None), ("008", "late")]

    assert 'Add Delimiter: ";"' in run("import", "ports.csv", "--source", "DROP").stdout
    estate.write("_ignore/ports.csv", "Port,Depth\nOslo,9\n")
    assert "share few columns" in run("import", "**/*.csv", "--source", "DROP", code=1).output
