"""A project's own functions and procedures, called from its bodies."""

import json

import pytest

import weaver
from tests.support.building import assert_settled, header, is_reset, load_all, types, work
from tests.support.datasets import dataset, source
from tests.support.estate import node_of, on
from tests.support.mirrors import AUTO, deliver, mill

translated = on("duckdb", "postgres")
POUNDS = "(@Kilos int) returns int as begin return @Kilos * 2 end"
WEIGHED = "(@Least int) returns table as return select Id, Crop from Grain.Sack where Kilos >= @Least"


def routine(estate, name, rest):
    kind = "function" if "returns" in rest else "procedure"
    estate.write(f"Warehouse/Mill/programmables/{name}.sql", f"create or alter {kind} {name} {rest}")


def built(estate):
    estate.build()
    return load_all(estate)


def test_changing_a_function_changes_its_callers_and_nothing_else(estate):
    mill(estate)
    routine(estate, "Unit.Pounds", POUNDS)
    routine(estate, "Unit.Ounces", "(@Kilos int) returns int as begin return 16 * Unit.Pounds(@Kilos) end")
    estate.table(
        "Grain.Light", AUTO.replace("Crop", "Id"), "select Id, Unit.Ounces(Kilos) as Oz from Grain.Sack"
    )
    estate.view("Grain.Heavy", "select [Unit].[Pounds](max(Kilos)) as Pounds from Grain.Sack")
    built(estate)
    assert estate.query("select sum(Oz), max(Pounds) from Grain.Light, Grain.Heavy") == [(1600, 50)]
    assert_settled(estate)

    routine(estate, "Unit.Pounds", POUNDS.replace("2", "3"))
    assert set(work(estate.build())) - {"Unit.Pounds"} == {"Grain.Light", "Grain.Heavy"}
    assert is_reset(estate, "Grain.Light")
    load_all(estate)
    assert estate.query("select sum(Oz), max(Pounds) from Grain.Light, Grain.Heavy") == [(2400, 75)]

    routine(estate, "Unit.Pounds", POUNDS.replace("2", "3 /* roughly */"))
    estate.build()
    assert not is_reset(estate, "Grain.Light")


def test_a_function_of_its_arguments_alone_leaves_a_table_incremental(estate):
    mill(estate)
    routine(estate, "Unit.Pounds", POUNDS)
    estate.table(
        "Grain.Light", AUTO, "select Crop, sum(Unit.Pounds(Kilos)) as Lb from Grain.Sack group by Crop"
    )
    built(estate)
    assert node_of(load_all(estate), "Grain.Light").refresh == "unchanged"
    deliver(estate, 4, "Teff", 7)
    load_all(estate)
    assert estate.query("select Lb from Grain.Light order by Crop") == [(50,), (50,), (14,)]


def test_what_a_function_reads_is_loaded_first_and_is_never_stale_in_its_caller(estate):
    mill(estate)
    routine(estate, "Grain.AtLeast", WEIGHED)
    estate.table("Early.Big", AUTO.replace("Crop", "Id"), "select Id from Grain.AtLeast(20) as s")
    built(estate)
    assert estate.query("select Id from Early.Big order by 1") == [(1,), (2,)]
    deliver(estate, 4, "Teff", 70)
    load_all(estate)
    assert estate.query("select Id from Early.Big order by 1") == [(1,), (2,), (4,)]
    parents = "select count(*) from _.Dependency where [Referencing object name] = 'Big'"
    assert estate.query(parents, estate.catalogue) == [(1,)]


@translated  # Babelfish forgets the length of a function's column
def test_a_column_that_is_read_through_a_function_passes_on_its_new_type(estate):
    mill(estate)
    routine(estate, "Grain.AtLeast", WEIGHED)
    estate.table("Early.Big", "", "select Crop from Grain.AtLeast(20) as s")
    built(estate)
    wider = header(Id="int", Crop="varchar(30)", Kilos="int")
    estate.table("Grain.Sack", wider, "select Id, Crop, Kilos from Feed.Sack")
    built(estate)
    assert types(estate, "Early.Big") == {"Crop": "varchar(30)"}
    assert_settled(estate)


def test_a_check_and_a_derived_column_can_call_a_function(estate):
    mill(estate)
    routine(estate, "Unit.Pounds", POUNDS)
    source(estate, "Farm.Sack", "Feed.Sack", "Natural key: Id")
    check = "Checks:\n  Can be lifted: {Rule: 'Unit.Pounds(Kilos) < 45', Otherwise: quarantine}"
    dataset(estate, "Grain.Lifted", "Farm.Sack", "Derive:\n  Pounds: Unit.Pounds(Kilos)", check)
    estate.build()
    estate.load()
    assert estate.query("select Pounds from Grain.Lifted order by Id") == [(40,), (10,)]


def test_a_body_runs_a_procedure_that_catches_its_own_errors(estate):
    mill(estate)
    routine(
        estate,
        "Grain.Share",
        """@Among int, @Each int output as
        begin try select @Each = sum(Kilos) / @Among from Grain.Sack end try
        begin catch set @Each = -error_number() end catch""",
    )
    calls = "declare @a int, @b int; exec Grain.Share 5, @a output; exec Grain.Share 0, @Each = @b output;"
    estate.table(
        "Early.Share",
        header(key="", incremental=False, A="int", B="int").replace("Dependencies: []\n", ""),
        f"{calls} select @a as A, @b as B",
    )
    built(estate)
    assert estate.query("select A, B from Early.Share") == [(10, -8134)]
    assert_settled(estate)


@translated
def test_a_changed_procedure_is_run_by_the_next_load(estate):
    routine(estate, "Grain.Count", "@n int output as set @n = 1")
    estate.table("Grain.One", "", "declare @n int; exec Grain.Count @n output; select @n as N")
    built(estate)
    routine(estate, "Grain.Count", "@n int output as set @n = 2")
    built(estate)
    assert estate.query("select N from Grain.One") == [(2,)]
    script = "declare @n int; exec Grain.Count @n out; select @n + 40"
    answer = estate.cli("query", f"Warehouse/{estate.target}", script, "--json")
    assert json.loads(answer.stdout)["rows"] == [[42]]


@translated
def test_a_function_that_cannot_be_translated_is_refused_with_its_own_line(estate):
    routine(estate, "Unit.Digit", "(@n int) returns int as begin\nwhile @n > 9 set @n -= 9\nreturn @n end")
    estate.view("Grain.Digit", "select Unit.Digit(20) as N")
    with pytest.raises(weaver.WeaverError, match="Digit, line 2: WHILE in a function"):
        weaver.build()
    checked = estate.cli("check", "--dialect", estate.engine)
    assert (checked.exit_code, "Unit.Digit.sql:2" in checked.output) == (1, True)


def test_what_a_routine_names_with_no_schema_or_in_text_is_loaded_first(estate):
    estate.table("Grain.Late", "", "select 7 as N")
    routine(estate, "Grain.Most", "() returns int as begin return (select max(N) from Late) end")
    routine(estate, "Grain.Fill", "as -- It's text.\nexec('insert #n select N from Grain.Late')")
    estate.table("Early.Called", "", "select Grain.Most() as N")
    estate.table("Early.Run", "", "create table #n (N int); exec Grain.Fill; select N from #n")
    built(estate)
    assert estate.query("select c.N, r.N from Early.Called as c, Early.Run as r") == [(7, 7)]


@translated
def test_what_a_body_names_or_calls_in_text_is_loaded_first(estate):
    estate.table("Grain.Late", "", "select 7 as N")
    estate.table("Grain.Later", "", "select N + 1 as N from Grain.Late")
    routine(estate, "Grain.Most", "() returns int as begin return (select max(N) from Grain.Later) end")
    for name, query in [("Named", "select N from Grain.Later"), ("Called", "select Grain.Most()")]:
        body = f"create table #n (N int); exec sp_executesql N'insert #n {query}'; select N from #n"
        estate.table(f"Early.{name}", "", body)
    built(estate)
    assert estate.query("select n.N, c.N from Early.Named as n, Early.Called as c") == [(8, 8)]


@on("duckdb")
def test_text_is_followed_through_variables_and_arguments_but_a_message_is_no_dependency(estate):
    routine(estate, "Grain.Say", "@m varchar(99) as print @m")
    routine(estate, "Grain.Run", "@sql varchar(99) as exec(@sql)")
    routine(estate, "Grain.Most", "() returns int as begin return (select max(N) from Early.Passed) end")
    message = "exec Grain.Say 'Apart from Early.Spliced, and before Grain.Most() is right';"
    estate.table("Grain.Late", "", f"{message} exec Grain.Run 'print 1'; select 7 as N")
    runs = {
        "Passed": "exec Grain.Run 'insert #n select N from Grain.Late'",
        "Spliced": """declare @c char = 'a',
            @s varchar(99) = 'insert #n select N from Grain.Late where ''a'' = ''';
            set @s += @c + ''''; exec(@s)""",
    }
    for name, run in runs.items():
        estate.table(f"Early.{name}", "", f"create table #n (N int); {run}; select N from #n")
    built(estate)
    assert estate.query("select p.N, s.N from Early.Passed as p, Early.Spliced as s") == [(7, 7)]


@translated
def test_a_body_drops_and_makes_a_table_that_was_not_there_at_build(estate):
    estate.feed("Sack", "Id int", "(1)")
    body = """if object_id('Feed.Copy') is not null drop table Feed.Copy;
        select Id into Feed.Copy from Feed.Sack; select Id from Feed.Copy"""
    estate.table("Grain.Copied", "Dependencies: []", body)
    built(estate)
    estate.query("update Feed.Sack set Id = 2")
    load_all(estate)
    assert estate.query("select Id from Grain.Copied") == [(2,)]


@translated
def test_a_load_notices_only_the_columns_that_matter_in_a_table_that_someone_else_made(estate):
    estate.feed("Sack", "Id int", "(1)")
    make = "if object_id('Feed.Bin') is null create table Feed.Bin (B int, A int);"
    estate.table(
        "Grain.Named", "Dependencies: []", f"{make} insert Feed.Bin (A) values (1); select A from Feed.Bin"
    )
    estate.table(
        "Grain.Placed", "Dependencies: []", f"{make} insert Feed.Bin values (1, 2); select A from Feed.Bin"
    )
    estate.build()
    estate.query("create table Feed.Bin (A int, B int, C int)")
    result = estate.cli("load", "--keep-going")
    assert result.exit_code == 1
    assert "with other columns than its last CREATE" in " ".join(result.output.split())
    assert estate.query("select A from Grain.Named") == estate.query("select A from Feed.Bin") == [(1,)]


@translated
def test_a_view_cannot_read_the_state_of_a_script(estate):
    estate.view("Grain.Count", "select @@rowcount as N")
    with pytest.raises(weaver.WeaverError, match="@@ROWCOUNT in a view"):
        weaver.build()


@on("duckdb")
def test_a_cycle_through_a_function_is_refused(estate):
    routine(estate, "Grain.Last", "() returns int as begin return (select max(N) from Grain.Two) end")
    estate.table("Grain.One", "", "select Grain.Last() as N")
    estate.table("Grain.Two", "", "select N from Grain.One")
    with pytest.raises(weaver.WeaverError, match=r"Grain.One.*Grain.Two|Grain.Two.*Grain.One"):
        weaver.build()


@translated
def test_a_failed_load_names_the_line_and_the_value_and_no_generated_sql(estate):
    estate.feed("Note", "Id int, Kilos varchar(9)", "(1, 'heavy')")
    body = "declare @n int = 1;\nselect Id, cast(Kilos as int) as Kilos from Feed.Note"
    estate.table("Grain.Note", header(Id="int", Kilos="int"), body)
    estate.build()
    lines = (estate.folder / "Warehouse/Mill/Grain.Note.sql").read_text().splitlines()
    [message] = node_of(estate.load(), "Grain.Note").messages
    assert f"Line {len(lines)}: Conversion failed when converting the varchar value 'heavy'" in str(message)
    assert "select" not in str(message).lower()
