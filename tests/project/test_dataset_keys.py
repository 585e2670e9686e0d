"""Surrogate keys and references: the same on every engine, and guarded by the pepper."""

import hashlib

import pytest

import weaver
from tests.support.datasets import dataset, source
from tests.support.estate import node_of

PEPPER = "sel, poivre & l'œuf"


def key(*texts, pepper=PEPPER):
    return hashlib.sha256(
        ("".join(f"{len(text.encode())}:{text}" for text in texts) + pepper).encode()
    ).hexdigest()


@pytest.fixture(autouse=True)
def pepper(estate, monkeypatch):
    monkeypatch.setenv("WEAVER_PEPPER", PEPPER)


def test_a_key_is_the_hash_of_each_values_length_and_text(estate):
    kinds = {
        "varchar(20)": ("N'Zoë 麦|1:'", "Zoë 麦|1:"),
        "char(5)": ("'ab'", "ab"),
        "bigint": ("-9000000000", "-9000000000"),
        "decimal(9,2)": ("0.5", "0.50"),
        "bit": ("1", "1"),
        "date": ("'2024-02-29'", "2024-02-29"),
        "datetime2(6)": ("'2024-03-01T08:30:00.000120'", "2024-03-01 08:30:00.000120"),
        "datetime2(0)": ("'2024-03-01T08:30:00'", "2024-03-01 08:30:00.000000"),
        "time(3)": ("'08:30:00.25'", "08:30:00.250000"),
        "uniqueidentifier": (
            "'0A1B2C3D-0000-4000-8000-00000000000F'",
            "0a1b2c3d-0000-4000-8000-00000000000f",
        ),
    }
    names = [f"C{n}" for n in range(len(kinds))]
    schema = "".join(f"\n  {name}: {kind}" for name, kind in zip(names, kinds, strict=True))
    values = ", ".join(f"{value} as {name}" for name, (value, _) in zip(names, kinds.values(), strict=True))
    header = f"Primary key: {', '.join(reversed(names))}\nSurrogate key: Lot key\nSchema:{schema}"
    estate.table("Grain.Lot", header, f"select {values}")
    estate.build()

    assert estate.loaded("Grain.Lot") == (1, 1, 0, 0, 0)
    assert estate.query("select [Lot key] from Grain.Lot") == [
        (key(*(text for _, text in reversed(kinds.values()))),)
    ]
    assert estate.loaded("Grain.Lot") == (1, 0, 0, 0, 0)


def test_a_reference_is_the_parents_key_with_no_lookup_and_a_rename_keeps_both(estate):
    estate.feed("Silo", "Number decimal(5,1), Crop varchar(9)", "(7, 'Rye')")
    estate.feed("Sack", "Id int, Silo int", "(1, 7), (2, 8), (3, null)")
    source(
        estate, "Yard.Silo", "Feed.Silo", "Natural key: Number\nColumns:\n  Number: {As: Silo no}\n  Crop:"
    )
    source(estate, "Yard.Sack", "Feed.Sack", "Natural key: Id")
    dataset(estate, "Core.Silo", "Yard.Silo", "Incremental strategy: merge\nSurrogate key: Silo key")
    dataset(estate, "Core.Sack", "Yard.Sack", "References:\n  Silo key: Core.Silo[Silo]")
    estate.build()
    estate.load()
    assert estate.query("select [Silo key] from Core.Sack order by Id") == [
        (key("7.0"),),
        (key("8.0"),),
        (None,),
    ]

    before = estate.bookmark("Core.Silo")
    source(estate, "Yard.Silo", "Feed.Silo", "Natural key: Number\nColumns:\n  Number: {As: Bin}\n  Crop:")
    estate.build()
    assert estate.bookmark("Core.Silo") == before
    assert estate.loaded("Core.Silo") == (1, 0, 0, 0, 0)
    assert estate.query("select Bin, [Silo key] from Core.Silo") == [(7, key("7.0"))]


def test_a_missing_pepper_stops_the_run_and_another_is_refused_until_a_reload(estate, monkeypatch):
    estate.table("Grain.Lot", "Primary key: Id\nSurrogate key: Lot key", "select 1 as Id")
    estate.table("Grain.Aside", "", "select 1 as Id")
    estate.build()
    monkeypatch.delenv("WEAVER_PEPPER")
    with pytest.raises(weaver.ConfigError, match="WEAVER_PEPPER is not set"):
        weaver.load()
    assert estate.query("select count(*) from Grain.Aside") == [(0,)]

    monkeypatch.setenv("WEAVER_PEPPER", PEPPER)
    estate.load()
    monkeypatch.setenv("WEAVER_PEPPER", "paprika")
    for _ in range(2):
        assert "different pepper" in node_of(estate.load(), "Grain.Lot").rows.error_message
    assert estate.query("select [Lot key] from Grain.Lot") == [(key("1"),)]

    estate.load(reload=True)
    assert estate.load().succeeded
    assert estate.query("select [Lot key] from Grain.Lot") == [(key("1", pepper="paprika"),)]


def test_references_are_hashed_again_when_the_parents_key_changes_its_type(estate):
    estate.feed("Sack", "Id int, Silo int, Changed datetime2(6)", "(1, 7, '2024-01-01')")
    source(estate, "Yard.Sack", "Feed.Sack", "Natural key: Id\nIncrement filter: Changed > {{DELTA_CUTOFF}}")
    dataset(estate, "Core.Sack", "Yard.Sack", "References:\n  Silo key: Core.Silo[Silo]")
    for scale in (1, 3):
        header = f"Primary key: Id\nSurrogate key: Silo key\nSchema:\n  Id: decimal({5 + scale},{scale})"
        estate.table("Core.Silo", header, "select 7 as Id")
        estate.build()
        estate.load()
        expected = [(key(f"{7:.{scale}f}"),)]
        assert estate.query("select [Silo key] from Core.Sack") == expected
        assert estate.query("select [Silo key] from Core.Silo") == expected
