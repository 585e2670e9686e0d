"""Nothing that is done in a mirror writes to what it mirrors."""

import pytest

import weaver
from tests.support.estate import on
from tests.support.mirrors import AUTO, TOTALS, mill
from weaver.errors import ConfigError, DatabaseError
from weaver.sql.writes import writes_to


def test_no_command_changes_the_original(estate, dev):
    mill(estate)
    dev.start()
    estate.table("Grain.Total", AUTO, f"{TOTALS} having sum(Kilos) > 1")
    theirs, their_catalogue = f"Warehouse/{estate.target}", f"Warehouse/{estate.catalogue}"
    refused = [
        ("wipe", theirs, "--yes"),
        ("wipe", theirs.upper().replace("WAREHOUSE", "Warehouse"), "--yes"),
        ("wipe", their_catalogue, "--yes"),
        ("wipe", "--catalogue", their_catalogue, "--yes"),
        ("build", "--item", f"Warehouse/Mill={theirs}"),
        ("build", "--catalogue", their_catalogue),
        ("load", "--reload", "--catalogue", their_catalogue),
        ("mirror", "--item", f"Warehouse/Mill={theirs}", "--yes"),
        ("mirror", "--catalogue", theirs, "--yes"),
        ("query", theirs, "delete from Grain.Sack"),
        ("query", f"Warehouse/{dev.target}", f"delete from {estate.target}.Grain.Sack"),
    ]
    with dev.leaving_the_original_alone():
        dev.build()
        for command in refused:
            result = dev.cli(*command)
            assert (result.exit_code, "mirror" in result.stderr.partition("error:")[2]) == (1, True), command
        assert dev.cli("query", theirs, "select count(*) from Grain.Sack").exit_code == 0
        dev.load(reload=True)
        assert dev.cli("bookmark", "set", "Grain.Total", "--to", "1900-01-01").exit_code == 0
        weaver.wipe(f"Warehouse/{dev.target}", **dev.at)
        weaver.wipe(**dev.at)
        assert dev.tables() == set()

        dev.configure(targets={"Warehouse/Mill": estate.target})
        with pytest.raises(weaver.ConfigError, match="a mirror never writes"):
            dev.build()


@on("duckdb", "sqlserver")
def test_nothing_can_be_written_through_a_borrowed_view(estate, dev):
    mill(estate)
    dev.start()
    writes = (
        "delete from Grain.Sack",
        "update Feed.Sack set Kilos = 0",
        "insert into Feed.Sack (Id) values (9)",
    )
    with dev.leaving_the_original_alone():
        for statement in writes:
            with pytest.raises((DatabaseError, weaver.WeaverError)):
                dev.query(statement)
        for command in (
            ("load", "--name", "Grain.Sack", "--reload"),
            ("bookmark", "set", "Grain.Sack", "--to", "1900-01-01"),
        ):
            assert "Grain.Sack is borrowed from" in dev.cli(*command).stderr


@on("duckdb")
@pytest.mark.parametrize("name", ["Mill.Feed.Sack", "Barn.Sack"])
def test_a_body_that_names_the_original_is_refused_before_it_runs(estate, dev, name):
    mill(estate)
    dev.start()
    estate.write(
        "Warehouse/Mill/shortcuts.yml", "physical: {Warehouse/Mill/Barn.Sack: Warehouse/Mill/Feed.Sack}"
    )
    estate.table("Grain.Eaten", "Dependencies: []", f"select Id from Mill.Feed.Sack;\ndelete from {name};")
    with pytest.raises(weaver.MetadataError, match=rf"Eaten\.sql:8: In a mirror, this may write to {name}"):
        dev.build()


@pytest.mark.parametrize(
    ("text", "writes"),
    [
        ("select * from Prod.a.b join [Prod]..c on 1 = 1", False),
        ("insert into #t select x from Prod.a.b", False),
        ("select x into #t from Prod.a.b", False),
        ("update t set x = p.x from #t as t join Prod.a.b as p on p.y = t.y", False),
        ("delete from #t where x in (select x from Prod.a.b)", False),
        ("merge #t as t using Prod.a.b as s on s.x = t.x when matched then delete;", False),
        ("insert into Prod.b values ('Prod.a.b')", False),
        ("insert [PROD].a.b values (1)", True),
        ("insert into Prod..b values (1)", True),
        ("select 1 as x into Prod.a.b", True),
        ("if 1 = 1 begin delete top (1) from Prod.a.b end", True),
        ("update p set x = 1 from #t as t join Prod.a.b p on 1 = 1", True),
        ("delete b from Prod.a.b", True),
        ("with c (x) as (select x from Prod.a.b) delete from c", True),
        ("update d set x = 1 from (select x from Prod.a.b) as d", True),
        ("delete from #t output deleted.x into Prod.a.b (x)", True),
        ("merge into Prod.a.b as t using #s as s on 1 = 1 when matched then delete;", True),
        ("truncate table Prod.a.b", True),
        ("drop table if exists #t, Prod.a.b", True),
        ("create index i on Prod.a.b (x)", True),
        ("exec Prod.a.p", True),
        ("exec @status = Prod.a.p", True),
        ("declare @s nvarchar(99) = N'delete from [Prod].a.b'; exec (@s)", True),
        ("use Prod; delete from a.b", True),
    ],
)
def test_a_write_to_another_database_is_told_from_a_read(text, writes):
    assert bool([*writes_to(text, "tsql", 1, {"prod"})]) == writes


@pytest.mark.parametrize(
    "text",
    [
        "drop schema Prod.a cascade",
        "delete from Prod.b",
        "create table Prod.b as select 1",
        "comment on table Prod.a.b is 'x'",
        "set search_path = 'Prod.a'",
    ],
)
def test_a_write_is_found_under_duckdbs_shorter_names(text):
    assert [*writes_to(text, "duckdb", 1, {"prod"})]
    assert not [*writes_to("select * from Prod.b", "duckdb", 1, {"prod"})]


@on("postgres")
def test_a_query_of_the_original_may_not_change_it_in_a_cte(estate, dev):
    mill(estate)
    dev.start()
    dev.configure(dialect="postgres")
    script = 'with gone as (delete from "Grain"."Sack" returning 1) select count(*) from gone'
    with dev.leaving_the_original_alone():
        assert "never writes" in dev.cli("query", f"Warehouse/{estate.target}", script).stderr


@on("duckdb")
def test_mirror_does_not_empty_an_estate_that_is_not_a_mirror(estate, dev):
    estate.table("Grain.Sack", "", "select 1 as Id")
    settings = dev.settings
    dev.settings = {key: value for key, value in settings.items() if key != "mirror"}
    dev.configure()
    dev.build()
    dev.configure(**settings)
    with pytest.raises(ConfigError, match="DevMill holds tables, and is not part of this mirror"):
        dev.start()
    weaver.wipe([f"Warehouse/{dev.target}", f"Warehouse/{dev.catalogue}"], **dev.at)
    assert dev.start().borrowed


@on("duckdb")
def test_a_mirror_that_was_cut_short_is_neither_healthy_nor_the_same(estate, dev, monkeypatch):
    def die(*_):
        raise KeyboardInterrupt

    mill(estate)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr("weaver.building.mirroring.fork.Fork._view", die)
        dev.start()
    assert ("Grain.Sack", "not_installed") in dev.findings()
    assert "not fully built" in dev.cli("diff").stderr
    weaver.mirror(**dev.at)
    assert dev.diff() == {}
    weaver.wipe()
    assert f"Warehouse/{estate.catalogue} holds no catalogue" in dev.cli("build").stderr


@on("duckdb")
def test_mirror_asks_first_and_refuses_what_it_cannot_do_safely(estate, dev):
    estate.query("create table dbo.Bag (Id int)", "Barn")
    estate.view("Grain.Bag", "select Id from Barn.dbo.Bag")
    dev.start()
    dev.query("create table dbo.Mine (Id int)")
    assert "Add --yes" in dev.cli("mirror").stderr
    assert "Warehouse/DevMill would be emptied: " in dev.cli("mirror", "--dry-run").stdout
    for options, message in [
        ({"items": "Warehouse/Mill=Warehouse/Barn"}, "would empty Warehouse/Barn, which .*Grain.Bag reads"),
        ({"mirror": "Warehouse/DevCatalogue", "catalogue": "Warehouse/Third"}, "is a mirror itself"),
        ({"mirror": "Elsewhere/Warehouse/Catalogue"}, "no view can read another workspace"),
        ({"mirror": "Warehouse/Nowhere"}, "holds no catalogue"),
        ({"copy": "Grain.Bag"}, "has no rows of its own"),
        ({"copy": "Grain.Bag", "no_item": True}, "mirrors the catalogue alone"),
    ]:
        with pytest.raises(weaver.WeaverError, match=message):
            weaver.mirror(**dev.at, **options)
    assert dev.tables() == {"mine"}
    assert weaver.mirror(no_item=True, **dev.at).emptied.keys() == {"Warehouse/DevCatalogue"}


@on("duckdb")
def test_with_no_second_configuration_the_mirror_still_knows_its_original(estate, dev):
    mill(estate)
    estate.build()
    with pytest.raises(weaver.ConfigError, match="needs two catalogues"):
        weaver.mirror()
    at = {"catalogue": "Warehouse/DevCatalogue"}
    weaver.mirror("Warehouse/Mill=Warehouse/DevMill", **at)
    with pytest.raises(weaver.ConfigError, match="a mirror never writes"):
        weaver.build(**at)
    assert weaver.build(items="Warehouse/Mill=Warehouse/DevMill", **at).succeeded


@on("duckdb")
def test_a_configuration_may_name_a_catalogue_to_mirror_that_is_not_there(estate, dev):
    estate.view("Grain.One", "select 1 as A")
    dev.build()
    assert dev.query("select A from Grain.One") == [(1,)]


@on("duckdb")
def test_a_validation_or_procedure_that_runs_from_its_file_cannot_write_to_the_original(estate, dev):
    mill(estate)
    dev.start()
    delete = f"delete from {estate.target}.Grain.Sack"
    with dev.leaving_the_original_alone():
        estate.document("Assumption", "Grain.Eaten", "", f"{delete};\nselect Id from Grain.Sack")
        results = [dev.cli("test", "--file", "Warehouse/Mill/assumptions")]
        estate.write(
            "Warehouse/Mill/programmables/Grain.Eat.sql", f"create or alter procedure Grain.Eat as {delete}"
        )
        estate.document("Assumption", "Grain.Eaten", "", "exec Grain.Eat;\nselect Id from Grain.Sack")
        results.append(dev.cli("test", "--file", "Warehouse/Mill/assumptions"))
        results.append(dev.cli("query", f"Warehouse/{dev.target}", "exec Grain.Eat"))
        assert dev.cli("query", f"Warehouse/{dev.target}", "select 1 as Great").exit_code == 0
    for result in results:
        assert result.exit_code == 1
        assert "In a mirror, this may write" in result.stderr


@on("postgres")
def test_a_query_is_guarded_before_the_mirror_has_a_catalogue(estate, dev):
    mill(estate)
    estate.build()
    dev.configure(catalogue="Warehouse/NotYet")
    scripts = ["select count(*) from Feed.Sack", "delete from Feed.Sack"]
    assert [dev.cli("query", f"Warehouse/{estate.target}", each).exit_code for each in scripts] == [0, 1]
