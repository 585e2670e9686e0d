"""`weaver diff`."""

import json
import random
from collections import Counter

from tests.support.building import load_all, remove
from tests.support.estate import on
from tests.support.mirrors import AUTO, TOTALS, mill


def change(estate, dev, name, header, before, after, more=""):
    estate.table(name, header, before)
    dev.start()
    estate.table(name, f"{header}\n{more}", after)
    dev.build()
    dev.load()
    return dev.diff(name)[name]


def values(rows, columns="Id, Crop, Kilos"):
    types = ("int", "varchar(9)", "int")
    cast = ", ".join(
        f"cast({c} as {type}) as {c}" for c, type in zip(columns.split(", "), types, strict=True)
    )
    return f"select {cast} from (values {rows}) as v ({columns})"


def test_rows_are_matched_by_key_and_changes_are_counted_by_column(estate, dev):
    before = values("(1, 'Rye', 20), (2, 'Oats', 25), (3, 'Teff', null), (4, 'Rice', 1), (5, 'Corn', 1)")
    after = values("(1, 'rye', 21), (2, 'Oats ', 25), (3, 'Teff', 0), (4, 'Rice', 1), (6, 'Emmer', 1)")
    rows = change(estate, dev, "Grain.Sack", "Primary key: Id\nIdentity: Line", before, after).rows
    assert (rows.rows_before, rows.rows_after, rows.added, rows.removed, rows.changed) == (5, 5, 1, 1, 3)
    assert rows.by_column == {"Crop": 2, "Kilos": 2}
    assert (rows.added_rows, rows.removed_rows[0]["Id"]) == ([{"Id": 6, "Crop": "Emmer", "Kilos": 1}], 5)
    assert rows.changed_rows[1:] == [
        {"key": {"Id": 2}, "before": {"Crop": "Oats"}, "after": {"Crop": "Oats "}},
        {"key": {"Id": 3}, "before": {"Kilos": None}, "after": {"Kilos": 0}},
    ]


def test_with_no_key_the_counts_are_those_of_two_bags(estate, dev):
    chance = random.Random(7)
    choices = ["1", "null"], ["'Rye'", "'rye'", "'Rye '", "null"], ["2", "3"]
    before, after = ([f"({', '.join(map(chance.choice, choices))})" for _ in range(n)] for n in (40, 35))
    rows = change(estate, dev, "Grain.Sack", "", values(", ".join(before)), values(", ".join(after))).rows
    added, removed = (Counter(after) - Counter(before)).total(), (Counter(before) - Counter(after)).total()
    assert (rows.rows_before, rows.rows_after, rows.added, rows.removed) == (40, 35, added, removed)
    assert rows.key == []
    assert rows.added_rows


def test_columns_are_compared_across_renames_and_types(estate, dev):
    before = "select 1 as Id, cast('Rye' as varchar(9)) as Crop, 7 as Kilos, 7 as Bin, 0 as Old"
    after = """select 1 as Id, cast('Rye' as varchar(9)) as Kind, cast(7 as decimal(5, 1)) as Kilos,
        cast('7' as varchar(3)) as Bin, 0 as New"""
    found = change(estate, dev, "Grain.Sack", "Primary key: Id", before, after, "Former names: {Kind: Crop}")
    assert [(each.name, each.before, each.after, each.former_name) for each in found.columns] == [
        ("Kind", "varchar(9)", "varchar(9)", "Crop"),
        ("Kilos", "int", "decimal(5,1)", None),
        ("Bin", "int", "varchar(3)", None),
        ("New", None, "int", None),
        ("Old", "int", None, None),
    ]
    assert (found.status, found.rows.changed) == ("different", 0)


@on("duckdb")
def test_with_no_object_it_covers_what_is_local_and_says_what_casts_doubt(estate, dev):
    mill(estate)
    estate.view("Grain.Gone", "select 1 as A")
    estate.view("Grain.Crops", "select Crop from Grain.Total", "Primary key: Crop")
    dev.start()
    assert dev.cli("diff").exit_code == 0
    estate.table("Grain.Total", AUTO, f"{TOTALS} having sum(Kilos) > 0")
    estate.view("Grain.Crops", "select Crop from Grain.Weighed", "Primary key: Crop")
    estate.view("Grain.New", "select 1 as A")
    remove(estate, "Grain.Gone")
    dev.build()
    assert "has not been loaded since it was built" in dev.diff()["Grain.Total"].notes[0]
    dev.load()
    with dev.leaving_the_original_alone(), dev.statements() as sent:
        found = dev.diff()
    assert {name: each.status for name, each in found.items()} == {
        "Grain.Crops": "different",
        "Grain.Gone": "removed",
        "Grain.Largest": "same",
        "Grain.New": "added",
        "Grain.Total": "same",
    }
    assert "does not tell the rows apart" in found["Grain.Crops"].notes[0]
    assert not any(each.startswith(("create", "copy")) for each in sent)
    assert [dev.cli("diff", *each).exit_code for each in ([], ["Grain.Total"], ["Grain.Sack"])] == [1, 0, 0]


@on("duckdb")
def test_markdown_keeps_names_and_values_as_text(estate, dev):
    after = "select 1 as Id, 'a|b `c` <img> @miller' + char(10) + '# x' as [*Crop*|<b>]"
    change(estate, dev, "Grain.Sack", "Primary key: Id", "select 1 as Id, '' as [*Crop*|<b>]", after)
    lines = dev.cli("diff", "--format", "markdown").stdout.splitlines()
    assert lines[0] == "### 1 of 1 object in Warehouse/DevCatalogue differs from Warehouse/Catalogue."
    assert r'- "\*Crop\*\|\<b\>" changes in 1 row.' in lines
    assert r"| `1` | `*Crop*\|<b>` | `''` | `` a\|b `c` <img> @miller\n# x `` |" in lines
    assert "miller" not in dev.cli("diff", "--format", "markdown", "--samples", "0").stdout
    assert json.loads(dev.cli("diff", "--json").stdout)["objects"][0]["rows"]["changed"] == 1


@on("postgres", "sqlserver")
def test_against_a_configuration_on_another_engine(estate):
    laptop = {"workspace_config": "laptop.yml", "connection": "duckdb:.weaver"}
    estate.write("laptop.yml", json.dumps(estate.settings | {"connection": laptop["connection"]}))
    body = values("(1, 'Zoë', 20), (2, 'Oats', null)")
    estate.table("Grain.Sack", "Primary key: Id", body)
    for at in ({}, laptop):
        estate.build(**at)
        load_all(estate, **at)
    assert "is not a mirror" in estate.cli("diff").stderr
    assert estate.cli("diff", "--against", "laptop.yml").exit_code == 0
    estate.query("update Grain.Sack set Kilos = 3 where Id = 2")
    result = estate.cli("diff", "--against", "laptop.yml")
    assert (result.exit_code, '"Kilos" changes in 1 row.' in result.stdout) == (1, True)


@on("duckdb")
def test_a_column_that_is_an_identity_on_one_side_only_is_compared(estate, dev):
    estate.table("Grain.Sack", "Primary key: Id\nIdentity: Line", "select 1 as Id")
    dev.start()
    estate.table("Grain.Sack", "Primary key: Id", "select 1 as Id, cast(77 as bigint) as Line")
    dev.build(allow_drop=["Grain.Sack"])
    dev.load()
    assert dev.diff()["Grain.Sack"].rows.by_column == {"Line": 1}


@on("postgres")
def test_postgresqls_own_types_are_copied_and_compared_as_they_are(estate, dev):
    estate.configure(dialect="postgres")
    dev.configure(dialect="postgres")
    estate.native("create schema hand; create table hand.odd as select 8 / 3.0 as n, jsonb '{}' as j")
    estate.view("grain.odd", "select n, j, json '[]' as k from hand.odd", "Dependencies: []")
    dev.start()
    dev.build()
    assert dev.diff()["grain.odd"].status == "same"
    estate.view("grain.odd", "select round(n, 10) as n, j, json '[]' as k from hand.odd", "Dependencies: []")
    dev.build()
    assert dev.diff()["grain.odd"].rows.added == 1


@on("duckdb")
def test_rows_that_a_failed_load_left_behind_are_not_the_same(estate, dev):
    estate.view("Grain.Shown", "select Id from Grain.Sack")
    change(estate, dev, "Grain.Sack", "Primary key: Id", "select 1 as Id", "select 2 - 1 as Id")
    assert dev.cli("diff").exit_code == 0
    estate.table("Grain.Sack", "Primary key: Id", "select 1 / 0 as Id")
    dev.build()
    assert dev.cli("load").exit_code == 1
    result = dev.cli("diff", "--format", "markdown")
    assert result.exit_code == 1
    assert "2 could not be compared" in result.stdout
    assert "a table that it reads did not load" in result.stdout
    assert "- In Warehouse/DevCatalogue it did not load last time." in result.stdout


@on("duckdb")
def test_markdown_notes_a_doubt_about_the_original_though_the_rows_are_the_same(estate, dev):
    estate.feed("Sack", "Id int", "(1)")
    change(
        estate, dev, "Grain.Sack", "Dependencies: []", "select 1 / Id as Id from Feed.Sack", "select 1 as Id"
    )
    estate.query("update Feed.Sack set Id = 0")
    assert estate.cli("load").exit_code == 1
    result = dev.cli("diff", "--format", "markdown")
    assert (result.exit_code, "In Warehouse/Catalogue it did not load" in result.stdout) == (0, True)
