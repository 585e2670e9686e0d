"""Files as people save them give the clean file's rows, or a message that names the key which settles it."""

import gzip
from datetime import date, datetime, time
from decimal import Decimal
from uuid import UUID

import duckdb
import pytest

import weaver
from tests.sources.drop import COLUMNS, HEADER, MERGE
from tests.sources.kinds import TAG
from tests.support.building import assert_settled, types
from tests.support.estate import on
from weaver.engines.batches import DUCKDB_SETTINGS
from weaver.sources.files.delimited import Delimited

CLEAN = f'{HEADER}1,Råg,1.50,2024-03-04\n2,"say ""a,b""\nand c",-2,2024-12-31\n3,,,\n'
ROWS = [
    (1, "Råg", Decimal("1.50"), date(2024, 3, 4)),
    (2, 'say "a,b"\nand c', Decimal(-2), date(2024, 12, 31)),
    (3, None, None, None),
]
ALL = "Id, Crop, Price, Day"


def delimited(delimiter):
    return CLEAN.replace("a,b", "a\0b").replace(",", delimiter).replace("\0", ",")


# The file, the keys that it needs, and what a load or a Build says without them.
SAVED = {
    "clean": (CLEAN, "", ""),
    "byte-order mark": ("\ufeff" + CLEAN, "", ""),
    "CRLF": (CLEAN.replace("\n", "\r\n").replace("\r\nand", "\nand"), "", ""),
    "mixed line ends": (CLEAN.replace("04\n", "04\r\n"), "", ""),
    "no last line end": (CLEAN.rstrip("\n"), "", ""),
    "blank rows": ("\n" + CLEAN.replace("\n3", "\n\n,,,\n  \n3") + "\n\n", "", ""),
    "all quoted": (CLEAN.replace("3,,,", '"3","","",""').replace("Id,", '"Id",'), "", ""),
    "spaces": (CLEAN.replace("Id,Crop", " Id , Crop").replace(",1.50,", ", 1.50 , "), "", ""),
    "empty last columns": (CLEAN.replace("\n", ",,\n").replace(",,\nand", "\nand"), "", ""),
    "other order": (
        'Day,Price,Id,Crop\n2024-03-04,1.5,1,Råg\n2024-12-31,-2,2,"say ""a,b""\nand c"\n,,3,\n',
        "",
        "",
    ),
    "other case": (CLEAN.replace(HEADER, HEADER.upper()), "", ""),
    "tabs": (delimited("\t"), "Delimiter: tab", "Delimiter: tab"),
    "semicolons": (delimited(";"), 'Delimiter: ";"', 'Delimiter: ";"'),
    "decimal commas": (CLEAN.replace("1.50", '"1,50"'), 'Decimal separator: ","', "Decimal separator"),
    "both": (
        delimited(";").replace("1.50", "1,50"),
        'Delimiter: ";"\nDecimal separator: ","',
        'Delimiter: ";"',
    ),
    "title": ("Sacks in March\n\n" + CLEAN, "Header line: 3", "Header line: 3"),
    "padded title": ("Sacks in March,,,\n" + CLEAN, "Header line: 2", "Header line: 2"),
    "day first": (
        CLEAN.replace("2024-03-04", "4/3/2024").replace("2024-12-31", "31/12/2024"),
        "Date format: dd/mm/yyyy",
        "Date format",
    ),
    "windows": (CLEAN.encode("cp1252"), "Encoding: windows-1252", "Encoding"),
    "utf-16": (CLEAN.encode("utf-16"), "Encoding: utf-16", "Encoding"),
}


@on("duckdb")
@pytest.mark.parametrize("columns", [COLUMNS, ""], ids=["declared", "inferred"])
@pytest.mark.parametrize("name", SAVED)
def test_csv_as_people_save_it(drop, name, columns):
    content, keys, said = SAVED[name]
    drop.put("a.csv", content)
    if keys:
        try:
            drop.declare(columns=columns)
            message = drop.said()
        except weaver.WeaverError as error:
            message = str(error)
        assert said in message
    drop.declare(keys, columns=columns)
    drop.loaded()
    assert drop.rows(ALL) == ROWS


@on("duckdb")
@pytest.mark.parametrize("is_quick", [True, False])
def test_both_ways_of_reading_csv_give_the_same_rows(drop, monkeypatch, is_quick):
    drop.put("a.csv", CLEAN + '4, a"b ,+1e-2,2024-3-4 00:00\n5,NULL, n/a,\n')
    drop.put("b.CSV.gz", gzip.compress(b"id,day,price,crop,other\n6,,,\\,x\n"))
    drop.declare("Null values: [NULL value, n/a]", "Format: csv", files="*.csv*")
    monkeypatch.setattr(Delimited, "rows" if is_quick else "quickly", lambda *_: None)
    drop.loaded()
    odd = [(4, ' a"b ', Decimal("0.01"), date(2024, 3, 4)), (5, "NULL", None, None), (6, "\\", None, None)]
    assert drop.rows(ALL) == ROWS + odd


EXACT = {
    "int": ({"+7": 7, "007": 7, "7.0": 7}, ["7.5", "1e3", "0x10", "1_000", "1,000", "2147483648"]),
    "decimal(5,2)": ({".5": Decimal("0.5"), "1.500": Decimal("1.5")}, ["1.005", "1000", "1e-3", "NaN", "£1"]),
    "float": ({"1E-5": 1e-5}, ["1e999", "1_0"]),
    "bit": ({"TRUE": True, "no": False, "1": True}, ["2", "maybe"]),
    "varchar(3)": ({"abc": "abc"}, ["abcd", "a\0"]),
    "varbinary(2)": ({"0x00ff": b"\0\xff"}, ["0x1", "zz", "000000"]),
    "uniqueidentifier": ({TAG.upper(): UUID(TAG)}, ["1"]),
    "date": (
        {"2024-02-29": date(2024, 2, 29)},
        ["2023-02-29", "01/02/2024", "24-01-02", "2024-01-02 08:00", "epoch"],
    ),
    "time(0)": ({"8:30": time(8, 30)}, ["24:00", "08:30:00.5"]),
    "datetime2(6)": (
        {
            "2024-01-02T00:30:00.1234567+01:00": datetime(2024, 1, 1, 23, 30, 0, 123456),
            "2024-01-02": datetime(2024, 1, 2),
        },
        ["2024-01-02 8:30 PM", "infinity"],
    ),
    "datetime2(0)": ({"2024-01-02 08:30:00.000Z": datetime(2024, 1, 2, 8, 30)}, ["2024-01-02 08:30:00.5"]),
}


def test_a_value_arrives_exactly_or_is_rejected(estate, drop):
    cases = [(n, text) for n, (good, bad) in enumerate(EXACT.values()) for text in (*good, *bad)]
    lines = [f'{id},{"," * n}"{text}"{"," * (len(EXACT) - n - 1)}' for id, (n, text) in enumerate(cases)]
    names = [f"c{n}" for n in range(len(EXACT))]
    drop.put("a.csv", "\n".join([",".join(["Id", *names]), *lines]))
    drop.declare(columns=f"Columns: {dict(zip(['Id', *names], ['int', *EXACT], strict=True))}")
    drop.loaded(fault_tolerant=True)

    loaded = {cases[id]: values[cases[id][0]] for id, *values in drop.rows(", ".join(["Id", *names]))}
    assert loaded == {
        (n, text): value for n, (good, _) in enumerate(EXACT.values()) for text, value in good.items()
    }
    assert len(drop.reasons()) == len(cases) - len(loaded)


@on("duckdb")
def test_inferred_types_lose_nothing_and_stay(estate, drop):
    columns = {
        "Id": ("1", "bigint"),
        "Zip": ("01234", "varchar(max)"),
        "Card": ("1234567890123456789012", "varchar(max)"),
        "Phone": ("+4670123", "varchar(max)"),
        "Price": ("1.50", "decimal(18,4)"),
        "Rate": ("0.123456", "decimal(38,10)"),
        "Paid": ("true", "bit"),
        "Day": ("2024-03-01", "date"),
        "At": ("2024-03-01T08:30:00Z", "datetime2(6)"),
        "Local": ("2024-03-01T08:30:00+02:00", "varchar(max)"),
        "Blank": ("", "varchar(max)"),
    }
    header = ",".join(columns)
    drop.put("a.csv", f"{header}\n{','.join(text for text, _ in columns.values())}\n")
    drop.declare("Natural key: Id", columns="", strategy=MERGE)
    assert types(estate, "Core.Sack") == {name: type for name, (_, type) in columns.items()} | {
        "Source file": "varchar(1000)"
    }
    drop.loaded()
    assert drop.rows("Zip, Card") == [("01234", "1234567890123456789012")]

    (drop.folder / "a.csv").unlink()
    assert_settled(estate)
    drop.put("b.csv", f"{header}\n2,5,5,5,5,5,,,,,5\n")
    assert_settled(estate)
    drop.put("c.csv", f"{header}\n007,,,,,,,,,,\n")
    assert "c.csv line 2, Id (007) is no bigint: its leading zero would be lost" in drop.said()


@on("duckdb")
def test_a_column_that_older_files_lack_has_to_be_optional(estate, drop):
    drop.put("a.csv", "Id\n1\n")
    drop.put("b.csv", "Id,Crop\n2,rye\n")
    drop.declare(columns="Columns: {Id: int, Crop: varchar(9)}")
    assert 'a.csv has no column "Crop". If some files lack it, give it "Optional: true"' in drop.said()
    for columns in ("Columns: {Id: int, crop: {Optional: true, As: Crop}}", ""):
        drop.declare(columns=columns)
        drop.loaded()
        assert drop.rows() == [(1, None), (2, "rye")]


def write_parquet(drop, name, query):
    with duckdb.connect(config=DUCKDB_SETTINGS) as database:
        database.sql(query).write_parquet(str(drop.folder / name))


def test_parquet_keeps_its_types_and_is_matched_by_name(estate, drop):
    row = "1 as Id, 'Råg' as Crop, 1.5::decimal(9,2) as Price, date '2024-03-04' as Day, [1] as Tags"
    write_parquet(
        drop, "a.parquet", f"select {row}, timestamptz '2024-03-04 01:00:00+02' as Seen, 'a'::blob as Photo"
    )
    write_parquet(drop, "b.parquet", "select 'rye' as crop, 2::bigint as ID")
    drop.declare(files="*.parquet", columns="")
    drop.loaded()
    assert drop.rows(f"{ALL}, Tags, Seen, Photo") == [
        (*ROWS[0], "[1]", datetime(2024, 3, 3, 23), b"a"),
        (2, "rye", *[None] * 5),
    ]

    write_parquet(
        drop,
        "c.parquet",
        "select 3.5::double as Id, 'x' as Crop union all select 4, 'y' union all select 5, 'long'",
    )
    drop.declare(files="c*.parquet", columns="Columns: {Id: int, Crop: varchar(3)}")
    assert drop.loaded(fault_tolerant=True)[1] == 1
    assert [each.partition(" is ")[0] for each in drop.reasons()] == [
        "bad_value: c.parquet row 1, Id (3.5)",
        "bad_value: c.parquet row 3, Crop (long)",
    ]


@on("duckdb")
def test_json_lines_keep_long_numbers_and_nested_values(drop):
    lines = '{"Id": 1, "Big": 12345678901234567890.123, "Tags": {"a": [1.50, "é", null]}, "Note": ""}'
    lines += '\n\n{"id": 2}\n'
    drop.put("a.jsonl.gz", gzip.compress(lines.encode()))
    drop.declare(files="*.jsonl.gz", columns="")
    drop.loaded()
    assert drop.rows("Id, Big, Tags, Note") == [
        (1, "12345678901234567890.123", '{"a":[1.50,"é",null]}', ""),
        (2, None, None, None),
    ]


@on("duckdb")
def test_spaces_after_the_delimiter_are_values_unless_the_header_has_them_too(drop):
    drop.put("a.csv", 'Id, Crop\n1, rye\n2, "a, b"\n')
    drop.put("b.csv", 'Id,Crop\n3, rye\n4, "oats"\n')
    drop.declare(columns="Columns: {Id: int, Crop: varchar(9)}")
    drop.loaded()
    assert drop.rows() == [(1, "rye"), (2, "a, b"), (3, " rye"), (4, ' "oats"')]


@on("duckdb")
@pytest.mark.parametrize(
    ("content", "keys", "said"),
    [
        ("1,rye\n2,oats\n", "", "seems to have no header"),
        ("Id;Crop\n1;rye\n", "Columns: {Id: {Type: int, Optional: true}}", "has none of the columns"),
        ("Id\n1\n", "Date format: YYYY-DD-MM", "could not be told from an ISO date"),
    ],
)
def test_a_file_that_would_be_misread_is_refused(drop, content, keys, said):
    drop.put("a.csv", content)
    try:
        drop.declare(columns=keys)
        message = drop.said()
    except weaver.WeaverError as error:
        message = str(error)
    assert said in message


@on("duckdb")
def test_a_json_string_is_not_inferred_to_be_a_number(drop):
    drop.put("a.jsonl", '{"Id": 1, "Version": "1.10", "Day": "2024-03-04"}')
    drop.declare(files="*.jsonl", columns="")
    drop.loaded()
    assert drop.rows("Version, Day") == [("1.10", date(2024, 3, 4))]


@on("duckdb")
def test_parquet_that_mixes_floats_with_exact_numbers_or_uses_duckdbs_names_loses_nothing(drop):
    own = "7 as file_index, 8 as file_row_number"
    write_parquet(drop, "a.parquet", f"select 9007199254740993 as n, {own}")
    write_parquet(drop, "b.parquet", f"select 0.5::double as n, {own}")
    drop.declare(files="*.parquet", columns="")
    drop.loaded()
    assert drop.rows("n, file_index, [Source file]") == [
        ("0.5", 7, "b.parquet"),
        ("9007199254740993", 7, "a.parquet"),
    ]
