"""A copied table brings its rows and its position."""

import pytest

import weaver
from tests.support.building import assert_settled, load_all, refusals, work
from tests.support.estate import counts, node_of, on
from tests.support.mirrors import SACKS, deliver, mill, sacks
from tests.support.workers import intercepted

VERSIONS = "select Id, Version, Kilos, [Version key] from Grain.Sack_History order by Id, Version"


def reweigh(estate, kilos, warehouse=None):
    estate.query(f"update Feed.Sack set Kilos = {kilos}, Changed = sysutcdatetime() where Id = 1", warehouse)


def test_a_copy_goes_on_from_where_the_original_stands(estate, dev):
    mill(
        estate,
        "Identity: Line",
        "History: true",
        "Checks: {Is light: {Rule: Kilos < 90, Otherwise: quarantine}}",
    )
    estate.build()
    load_all(estate)
    reweigh(estate, 21)
    deliver(estate, 8, "Tin", 99)
    assert "Warehouse/Mill/Grain.Sack_History" in dev.start(copy="Grain.Sack").copied
    assert dev.query(VERSIONS) == estate.query(VERSIONS)
    assert dev.query("select Id from Grain.Sack_Quarantine") == [(8,)]
    assert estate.bookmark("Grain.Sack", dev.catalogue) == estate.bookmark("Grain.Sack")

    deliver(estate, 4, "Teff", 7, None if estate.server.reads_across_databases else dev.target)
    with dev.leaving_the_original_alone():
        assert "reset" not in {verb for verbs in work(dev.build()).values() for verb in verbs}
        assert counts(node_of(dev.load(test=True), "Grain.Sack")) == (1, 1, 0, 0, 0)
        assert dev.query("select count(distinct Line) from Grain.Sack") == [(4,)]
        assert dev.query("select count(distinct [Version key]) from Grain.Sack_History") == [(5,)]
        assert dev.query("select sum(Kilos) from Grain.Total") == [(58,)]
        assert {code for _, code in dev.findings()} == {"load_check", "load_quarantined"}
        assert_settled(estate, **dev.at)


@on("postgres", "sqlserver")
def test_where_no_view_can_read_across_every_table_is_copied_with_its_values(estate, dev, monkeypatch):
    monkeypatch.setattr(estate.server, "reads_across_databases", False)
    mill(estate, "Identity: Line")
    odd = """select 1 as Id, cast(N'Zoë, "a"' + char(10) + ' \\N ' as nvarchar(20)) as A,
        cast('' as varchar(3)) as B, cast(null as int) as C,
        cast(0x00ff as varbinary(4)) as D, cast(1 as bit) as E, cast(0.1 as float) as F,
        cast(1234567890123456789012345678.01 as decimal(38, 2)) as G,
        cast('23:59:59.999999' as time(6)) as H,
        cast('9999-12-31 23:59:59.999999' as datetime2(6)) as I,
        cast('6f9619ff-8b86-d011-b42d-00c04fc964ff' as uniqueidentifier) as J"""
    estate.table("Grain.Odd", "Primary key: Id", odd)
    result = dev.start()
    assert (result.borrowed, dev.tables()) == ([], {"sack", "total", "largest", "odd"})
    assert dev.query("select * from Grain.Odd") == estate.query("select * from Grain.Odd")
    with dev.leaving_the_original_alone():
        dev.build()
        assert {each.status for each in dev.diff().values()} == {"same"}
        deliver(estate, 4, "Teff", 7, dev.target)
        report = dev.load(test=True)
        assert counts(node_of(report, "Grain.Sack"))[:2] == (1, 1)
        assert counts(node_of(report, "Grain.Odd"))[:3] == (1, 0, 0)
        assert node_of(report, "Grain.Total").refresh == "changes"
        assert dev.findings() == set()


@on("duckdb", "sqlserver")
def test_a_table_that_no_load_could_fill_again_is_copied_before_it_is_changed(estate, dev):
    mill(estate, "History: true")
    dev.start()
    reweigh(estate, 21)
    load_all(estate)
    sacks(estate, "History: true", body=SACKS.replace("Crop,", "upper(Crop) as Crop,"))
    with dev.leaving_the_original_alone():
        assert work(dev.build(dry_run=True))["Grain.Sack"] == ["copy"]
        assert dev.tables() == set()
        assert work(dev.build())["Grain.Sack"] == ["reset"]
        dev.load()
    versions = "select Crop, Kilos from Grain.Sack_History where Id = 1 order by Version"
    assert dev.query(versions) == [("Rye", 20), ("Rye", 21), ("RYE", 21)]


@on("duckdb")
def test_a_change_that_the_original_would_refuse_is_refused_in_the_mirror(estate, dev):
    mill(estate, "Prohibit rebuild: true")
    dev.start()
    sacks(estate, "Prohibit rebuild: true", "Identity: Line")
    assert "has Prohibit rebuild" in refusals(**dev.at)["Grain.Sack"]
    sacks(estate, "Prohibit rebuild: true")
    dev.build()
    assert counts(node_of(dev.load(), "Grain.Sack")) == (0, 0, 0, 0, 0)


@on("postgres")
@pytest.mark.parametrize("loads", [1, 3])
def test_a_table_that_loads_while_it_is_copied_is_copied_again(estate, dev, loads):
    mill(estate)
    estate.build()
    load_all(estate)
    left = list(range(loads))

    def load_meanwhile(database, sql):
        is_position = '"_"."Input" where' in sql and "'Sack'" in sql and sql.startswith('select "Item name"')
        if left and database == estate.target and is_position:
            deliver(estate, 10 + left.pop(), "Teff", 1)
            assert estate.call("Grain.Sack") is None

    with intercepted(estate, load_meanwhile):
        if loads == 3:
            with pytest.raises(weaver.BuildError, match="Try again between two runs"):
                weaver.mirror(**dev.at)
        weaver.mirror(**dev.at)
    assert dev.query("select count(*) from Grain.Sack") == [(3 + loads,)]
    assert estate.bookmark("Grain.Sack", dev.target) == estate.bookmark("Grain.Sack", estate.target)


@on("duckdb", "sqlserver")
def test_a_copied_auto_table_does_not_take_a_new_input_for_the_one_that_it_has_read(estate, dev):
    estate.write("Warehouse/Mill/seeds/Grain.Price.csv", "Id,Pence\n1,10\n2,20\n")
    keys = "Primary key: Id\nIncremental: auto\nHistory: true"
    estate.table("Grain.Tariff", keys, "select Id, Pence from Grain.Price")
    dev.start()
    estate.write("Warehouse/Mill/seeds/Grain.Price.csv", "Id,Pence\n1,11\n2,20\n")
    dev.build()
    dev.load()
    assert dev.query("select Pence from Grain.Tariff order by Id") == [(11,), (20,)]
    assert node_of(dev.load(), "Grain.Tariff").refresh == "unchanged"
