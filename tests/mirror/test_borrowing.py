"""A mirror borrows what has not changed."""

import pytest

import weaver
from tests.support.building import add_bakery, assert_settled, header, load_all, remove, work
from tests.support.datasets import dataset, source
from tests.support.estate import counts, node_of, on
from tests.support.mirrors import AUTO, SACKS, TOTALS, deliver, mill, sacks

borrowing = on("duckdb", "sqlserver")
DOUBLED = TOTALS.replace("sum(Kilos)", "2 * sum(Kilos)")
FOLLOWING = "select Id from Grain.Sack where [Row update datetime] > {{DELTA_CUTOFF}}"


def loaded(report):
    return {node.logical_id.rpartition("/")[2] for node in report.nodes}


@borrowing
def test_only_a_changed_object_and_its_descendants_become_local(estate, dev):
    mill(estate)
    result = dev.start()
    assert (len(result.borrowed), result.copied, dev.tables()) == (4, [], set())
    with dev.leaving_the_original_alone():
        assert dev.query("select Kilos from Grain.Largest") == [(25,)]
        sacks(estate, "Notes: Only prose.", "Retries: 1", body=f"-- A comment.\n{SACKS}")
        assert work(dev.build()) == {"Grain.NoneEmpty": ["install"]}
        assert_settled(estate, **dev.at)

        estate.table("Grain.Total", AUTO, DOUBLED)
        assert work(dev.build(dry_run=True)) == {"Grain.Total": ["create"], "Grain.Largest": ["create"]}
        dev.build()
        assert loaded(dev.load(test=True)) == {"Grain.Total", "Grain.Largest"}
        assert dev.tables() == {"total", "largest"}
        assert dev.query("select Kilos from Grain.Largest") == [(50,)]
        assert dev.findings() == set()
        assert_settled(estate, **dev.at)
        described = estate.query("select count(*) from _.TableDictionary", dev.catalogue)
        assert described == [(4,)]


@borrowing
def test_an_auto_table_is_right_over_borrowed_inputs_as_the_original_loads_on(estate, dev):
    mill(estate)
    dev.start()
    estate.table("Grain.Total", AUTO, DOUBLED)
    dev.build()
    dev.load()
    deliver(estate, 4, "Teff", 7)
    load_all(estate)
    assert ("Grain.Total", "load_stale_ancestor") in dev.findings()
    node = node_of(dev.load(stale=True), "Grain.Total")
    assert (node.refresh, node.refresh_reason) == ("whole", "It reads Grain.Weighed, which is borrowed.")
    assert dev.query("select Crop, Kilos from Grain.Total order by Crop") == [
        ("Oats", 50),
        ("Rye", 50),
        ("Teff", 14),
    ]
    assert dev.load(stale=True).nodes == []


@on("duckdb")
def test_two_hundred_tables_and_one_changed_leaf_copy_no_rows_and_load_one_table(estate, dev):
    for n in range(200):
        estate.table(f"Grain.T{n}", "", f"select Id from Grain.T{n // 2}" if n else "select 1 as Id")
    assert dev.start().copied == []
    estate.table("Grain.T199", "", "select Id + 1 as Id from Grain.T99")
    assert work(dev.build()) == {"Grain.T199": ["create"]}
    assert loaded(dev.load()) == {"Grain.T199"}
    assert (dev.tables(), dev.query("select Id from Grain.T199")) == ({"t199"}, [(2,)])


@on("duckdb")
@pytest.mark.parametrize(
    "keys",
    [
        ("Checks: {Is heavy: Kilos > 9}",),
        ("History: true",),
        ("Identity: Line",),
        ("Static: true",),
        ("Not null: [Crop]",),
    ],
)
def test_a_header_key_that_bears_on_the_rows_makes_it_local(estate, dev, keys):
    mill(estate)
    dev.start()
    sacks(estate, *keys)
    assert {*work(dev.build())} >= {"Grain.Sack", "Grain.Weighed", "Grain.Total", "Grain.Largest"}


@on("duckdb")
def test_a_changed_type_or_variable_makes_it_local_and_a_removed_object_goes(estate, dev):
    mill(estate)
    estate.configure(variables={"Least": 1})
    dev.configure(variables={"Least": 1})
    estate.table("Grain.Largest", "", "select max(Kilos) as Kilos from Grain.Total where Kilos > {{Least}}")
    estate.table("Grain.Spare", "Schema: {Id: int}", "select Id from Grain.Sack")
    estate.view("Grain.Gone", "select Id from Grain.Sack")
    dev.start()
    dev.build()
    dev.configure(variables={"Least": 2})
    estate.table("Grain.Spare", "Schema: {Id: bigint}", "select Id from Grain.Sack")
    remove(estate, "Grain.Gone")
    with dev.leaving_the_original_alone():
        done = work(dev.build())
    assert done == {"Grain.Largest": ["create"], "Grain.Spare": ["create"], "Grain.Gone": ["forget", "drop"]}


@on("duckdb")
def test_what_the_original_changes_meanwhile_is_reported_and_then_made_local(estate, dev):
    mill(estate)
    dev.start()
    dev.build()
    estate.table("Grain.Total", AUTO, DOUBLED)
    estate.build()
    load_all(estate)
    estate.table("Grain.Total", AUTO, TOTALS)
    assert ("Grain.Total", "mirror_outdated") in dev.findings()
    assert work(dev.build()).keys() == {"Grain.Total", "Grain.Largest"}
    dev.load(test=True)
    assert (dev.query("select Kilos from Grain.Largest"), dev.findings()) == ([(25,)], set())


@on("duckdb")
def test_an_unchanged_source_needs_no_connection_and_a_changed_dataset_brings_its_raw_table(
    estate, dev, monkeypatch
):
    estate.query(
        "create table dbo.Bag (Id int, Crop varchar(9)); insert into dbo.Bag values (1, 'Rye')", "Barn"
    )
    monkeypatch.setenv("WEAVER_SOURCE_BARN", f"{estate.url}/Barn.duckdb")
    source(estate, "Barn.Bag", "dbo.Bag", "Connection: BARN", "Natural key: Id")
    dataset(estate, "Core.Bag", "Barn.Bag")
    estate.table("Grain.Crop", AUTO, "select distinct Crop from Core.Bag")
    dev.start()
    with monkeypatch.context() as without:
        without.delenv("WEAVER_SOURCE_BARN")
        estate.table("Grain.Crop", AUTO, "select distinct upper(Crop) as Crop from Core.Bag")
        assert work(dev.build()) == {"Grain.Crop": ["create"]}
        dev.load()
    dataset(estate, "Core.Bag", "Barn.Bag", "Derive: {Twice: 2 * Id}")
    assert work(dev.build()).keys() == {"Raw.Barn_Bag", "Stage.Core_Bag", "Core.Bag", "Grain.Crop"}
    dev.load()
    assert dev.query("select Twice from Core.Bag") == [(2,)]
    assert node_of(dev.load(), "Grain.Crop").refresh == "unchanged"


@on("duckdb")
def test_an_append_only_reader_is_refused_when_its_borrowed_input_starts_again(estate, dev):
    mill(estate)
    dev.start()
    estate.table("Grain.Log", "Incremental: true", FOLLOWING)
    dev.build()
    dev.load()
    deliver(estate, 4, "Teff", 7)
    load_all(estate)
    assert counts(node_of(dev.load(), "Grain.Log"))[:2] == (1, 1)
    load_all(estate, reload=True)
    assert "emptied and filled again" in node_of(estate.load(**dev.at), "Grain.Log").messages[0].message

    dev.load(reload=True)
    sacks(estate, "Checks: {Is heavy: Kilos > 1}")
    dev.build()
    assert node_of(estate.load(**dev.at), "Grain.Log").status == "failed"
    assert dev.query("select count(*) from Grain.Log") == [(4,)]


@on("duckdb")
def test_keys_are_not_hashed_with_another_pepper_than_the_borrowed_ones(estate, dev, monkeypatch):
    monkeypatch.setenv("WEAVER_PEPPER", "Zoë's pepper")
    mill(estate, "Surrogate key: Sack key")
    dev.start()
    estate.table("Grain.Tag", header("Surrogate key: Sack key", Id="int"), "select Id from Grain.Sack")
    dev.build()
    dev.load()
    assert dev.query("select count(*) from Grain.Tag t join Grain.Sack s on s.[Sack key] = t.[Sack key]") == [
        (3,)
    ]
    monkeypatch.setenv("WEAVER_PEPPER", "another pepper")
    with pytest.raises(weaver.ConfigError, match=r"would not join to those of Grain\.Sack"):
        dev.load(reload=True)


@on("duckdb")
def test_a_change_is_followed_into_another_item(estate, dev):
    mill(estate)
    add_bakery(estate, {"Mill.Total": "Grain.Total"})
    estate.table("Bread.Flour", AUTO, "select Crop, Kilos from Mill.Total", item="Bakery")
    dev.configure(targets={**dev.settings["targets"], "Warehouse/Bakery": "DevBakery"})
    dev.start()
    with pytest.raises(weaver.CommandError, match="Mirror Warehouse/Mill too"):
        weaver.mirror("Warehouse/Bakery", **dev.at)
    estate.table("Grain.Total", AUTO, DOUBLED)
    dev.build(items="Warehouse/Mill")
    assert ("Mill.Total", "mirror_outdated") in dev.findings()
    assert work(dev.build()).keys() >= {"Mill.Total", "Bread.Flour"}
    dev.load()
    assert estate.query("select sum(Kilos) from Bread.Flour", "DevBakery") == [(100,)]


@on("duckdb")
def test_a_table_with_an_identity_keeps_the_originals_numbers(estate, dev):
    mill(estate, "Identity: Line")
    estate.build()
    load_all(estate)
    deliver(estate, 0, "Teff", 1)
    dev.start()
    sacks(estate, "Identity: Line", body=SACKS.replace("Kilos", "2 * Kilos as Kilos"))
    dev.build()
    dev.load()
    assert dev.query("select Id, Line, Kilos from Grain.Sack where Id = 0") == [(0, 4, 2)]


@on("duckdb")
def test_a_seed_that_the_original_changes_and_other_history_columns_become_local(estate, dev):
    mill(estate, "History: true")
    estate.write("Warehouse/Mill/seeds/Ref.Rate.csv", "Rate\n15\n")
    dev.start()
    estate.write("Warehouse/Mill/seeds/Ref.Rate.csv", "Rate\n20\n")
    estate.build()
    estate.write("Warehouse/Mill/seeds/Ref.Rate.csv", "Rate\n15\n")
    sacks(estate, "History: true", "History columns: Crop")
    dev.build()
    assert dev.query("select Rate from Ref.Rate") == [(15,)]
    assert "sack" in dev.tables()


@borrowing
def test_a_changed_function_makes_its_callers_local(estate, dev):
    def pounds(factor):
        text = f"create or alter function Unit.Pounds(@n int) returns int as begin return @n * {factor} end"
        estate.write("Warehouse/Mill/programmables/Unit.Pounds.sql", text)

    mill(estate)
    pounds(2)
    estate.table("Grain.Light", "", "select Unit.Pounds(max(Kilos)) as Pounds from Grain.Total")
    dev.start()
    with dev.leaving_the_original_alone():
        pounds(3)
        dev.build()
        assert loaded(dev.load()) == {"Grain.Light"}
        assert dev.query("select Pounds from Grain.Light") == [(75,)]
    assert estate.query("select Pounds from Grain.Light") == [(50,)]


@borrowing
def test_a_changed_procedure_makes_its_callers_local(estate, dev):
    def weigh(body):
        text = f"create or alter procedure Grain.Weigh @n int output as {body}"
        estate.write("Warehouse/Mill/programmables/Grain.Weigh.sql", text)

    weigh("set @n = 2")
    estate.table(
        "Grain.Light", "Schema: {N: int}", "declare @n int; exec Grain.Weigh @n output; select @n as N"
    )
    dev.start()
    with dev.leaving_the_original_alone():
        weigh("set @n = 2 -- A comment is no change.")
        dev.build()
        assert dev.tables() == set()
        weigh("set @n = 3")
        dev.build()
        dev.load()
        assert dev.diff()["Grain.Light"].status == "different"
