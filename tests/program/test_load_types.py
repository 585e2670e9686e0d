"""Values reach the target as its columns hold them, and do not look changed afterwards."""

from datetime import date, datetime, time
from decimal import Decimal
from uuid import UUID

from tests.support.load_steps import all_counts, failure, is_babelfish, refill, table

GUID = "6f9619ff-8b86-d011-b42d-00c04fc964ff"
MOMENT = "'2031-02-03 04:05:06.789654'"
# The column's type: the source's type, a value, what is stored, and the nearest value that differs.
# Decimals round down here, since Babelfish cuts digits off as it sends them.
TYPES = {
    "bit": ("int", "2", True, "0"),
    "smallint": ("int", "-32768", -32768, "-32767"),
    "int": ("decimal(9,2)", "7.9", 7, "8"),
    "bigint": ("bigint", "9007199254740993", 9007199254740993, "9007199254740992"),
    "decimal(5,1)": ("decimal(9,2)", "1.24", Decimal("1.2"), "1.34"),
    "decimal(38,10)": ("decimal(38,10)", "0.0000000001", Decimal("1e-10"), "0.0000000002"),
    "float": ("float", "0.1", 0.1, "0.10000000000000002"),
    "real": ("float", "1.5", 1.5, "1.5000002"),
    "date": ("datetime2(6)", MOMENT, date(2031, 2, 3), "'2031-02-04'"),
    "datetime2(0)": ("datetime2(6)", MOMENT, datetime(2031, 2, 3, 4, 5, 7), "'2031-02-03 04:05:06'"),
    "datetime2(3)": (
        "datetime2(6)",
        MOMENT,
        datetime(2031, 2, 3, 4, 5, 6, 790000),
        "'2031-02-03 04:05:06.789'",
    ),
    "datetime2(6)": (
        "datetime2(6)",
        MOMENT,
        datetime(2031, 2, 3, 4, 5, 6, 789654),
        "'2031-02-03 04:05:06.789655'",
    ),
    "time(0)": ("time(6)", "'04:05:06.7'", time(4, 5, 7), "'04:05:06'"),
    "time(6)": ("time(6)", "'04:05:06.000001'", time(4, 5, 6, 1), "'04:05:06.000002'"),
    "char(4)": ("varchar(9)", "'ab'", "ab  ", "'aB'"),
    "varchar(3)": ("varchar(9)", "'ab    '", "ab ", "'ab'"),
    "varchar(max)": ("varchar(max)", "'~'", "~", "null"),
    "varbinary(4)": ("varbinary(9)", "0x00ff", b"\x00\xff", "0x00ff00"),
    "uniqueidentifier": ("varchar(36)", f"'{GUID.upper()}'", UUID(GUID), f"'{GUID[:-1]}e'"),
}


def test_every_type_round_trips_looks_unchanged_and_shows_its_smallest_change(estate):
    sources, values, stored, others = zip(*TYPES.values(), strict=True)
    names = [f"C{n}" for n in range(len(TYPES))]
    rows = [f"({n}, {', '.join(values)})" for n in range(len(TYPES))]
    rows.append(f"(-1{', null' * len(TYPES)})")
    estate.feed("Kinds", ", ".join(["No int", *map("{} {}".format, names, sources)]), ", ".join(rows))
    schema = ["No: int", *map("{}: {}".format, names, TYPES)]
    table(estate, "Grain.Kinds", "select * from Feed.Kinds", schema, Primary_key="No")
    table(estate, "Grain.Inferred", "select * from Feed.Kinds", Primary_key="No")
    estate.build()
    estate.load()
    found = estate.query(f"select {', '.join(names)} from Grain.Kinds where No <= 0 order by No")
    assert found == [(None,) * len(TYPES), stored]
    assert set(all_counts(estate.load()).values()) == {(len(rows), 0, 0, 0, 0)}

    changes = (f"update Feed.Kinds set C{n} = {other} where No = {n}" for n, other in enumerate(others))
    estate.query("; ".join(changes))
    estate.load()
    unchanged = "select No from Grain.{} where No >= 0 and [Row update datetime] = [Row insert datetime]"
    for name in ("Kinds", "Inferred"):
        assert [list(TYPES)[n] for (n,) in estate.query(unchanged.format(name))] == []


def test_keys_are_matched_as_their_columns_hold_them(estate):
    columns = (
        "Code varchar(9), Weight decimal(9,2), At datetime2(6), Dry int, Seal varbinary(9), Id varchar(36)"
    )
    estate.feed("Sack", columns, f"('a', 1.3, {MOMENT}, 1, 0x01, '{GUID}')")
    schema = ["Code: char(3)", "Weight: decimal(5,1)", "At: datetime2(0)", "Dry: bit", "Seal: varbinary(4)"]
    key = "Code, Weight, At, Dry, Seal, Id"
    table(estate, "Grain.Sack", "select * from Feed.Sack", [*schema, "Id: uniqueidentifier"], Primary_key=key)
    estate.build()
    estate.load()

    weight = 1.3 if is_babelfish(estate) else 1.34  # it stores digits beyond a decimal's scale
    estate.query(
        f"insert into Feed.Sack values ('a ', {weight}, '2031-02-03 04:05:07', 5, 0x01, '{GUID.upper()}')"
    )
    assert estate.loaded("Grain.Sack", fault_tolerant=True) == (2, 0, 0, 0, 1)


def test_a_value_that_is_too_long_names_its_column_and_schema_drift_is_cured_by_widening(estate):
    estate.feed("Sack", "No int, State varchar(40), Seal varbinary(9)", "(1, 'new', 0x01)")
    schema = ["No: int", "State: varchar(5)", "Seal: varbinary(2)"]
    table(estate, "Grain.Sack", "select * from Feed.Sack", schema, Primary_key="No", Incremental=True)
    table(estate, "Grain.Replaced", "select * from Feed.Sack", schema)
    estate.build()
    estate.load()

    refill(estate, "Sack", "(2, 'new', 0x010203)")
    assert (
        '"Seal" of Grain.Replaced, which is varbinary(2)' in failure(estate, "Grain.Replaced").error_message
    )
    refill(estate, "Sack", "(2, 'part-shipped', 0x01)")
    message = failure(estate, "Grain.Sack", fault_tolerant=True).error_message
    assert 'too long for "State" of Grain.Sack, which is varchar(5). It starts with "part-shipped"' in message

    schema[1] = "State: varchar(40)"
    table(estate, "Grain.Sack", "select * from Feed.Sack", schema, Primary_key="No", Incremental=True)
    estate.build()
    assert estate.loaded("Grain.Sack", names="Grain.Sack") == (1, 1, 0, 0, 0)
    assert estate.query("select State from Grain.Sack order by No") == [("new",), ("part-shipped",)]
