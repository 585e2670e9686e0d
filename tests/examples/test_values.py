"""Values are read and compared by their columns' types."""

import pytest

TYPES = {
    "Text": "varchar(20)",
    "Code": "char(3)",
    "Whole": "int",
    "Price": "decimal(9,2)",
    "Long": "decimal(38,37)",
    "Ratio": "float",
    "Flag": "bit",
    "Day": "date",
    "Moment": "datetime2(6)",
    "Zoned": "datetimeoffset(6)",
    "Clock": "time(0)",
    "Bytes": "varbinary(4)",
    "Guid": "uniqueidentifier",
}
LONG, GUID = "0." + "1" * 37, "0e984725-c51c-4bf4-9960-e1c80e27aba0"
SAME = [
    ("Text: no", "Text: 'no'"),
    ("Text: 007", "Text: '007'"),
    ("Text: 1e3", "Text: '1e3'"),
    ("Text: NULL", "Text: ~"),
    ("Text: \"it's'); --\"", "Text: 'it''s''); --'"),
    ("Code: ab", "Code: 'ab '"),
    ("Whole: 007", "Whole: 7"),
    ("Price: 1.50", "Price: 1.5"),
    ("Price: 1e3", "Price: 1000"),
    (f"Long: {LONG}", f"Long: '{LONG}'"),
    ("Ratio: 0.30000000000000004", "Ratio: 0.3"),
    ("Flag: no", "Flag: 0"),
    ("Day: 2024-02-29", "Day: '2024-02-29'"),
    ("Moment: 2024-02-29T10:00:00+01:00", "Moment: 2024-02-29 09:00"),
    ("Zoned: 2024-02-29T10:00:00+01:00", "Zoned: 2024-02-29T09:00:00Z"),
    ("Clock: 12:30", "Clock: '12:30:00'"),
    ("Bytes: 0x1F", "Bytes: 1f"),
    (f"Guid: {GUID}", f"Guid: {GUID.upper()}"),
]
DIFFERENT = [
    ("Text: ''", "Text: null"),
    ("Text: 'null'", "Text: null"),
    ("Text: 007", "Text: 7"),
    ("Text: a", "Text: A"),
    ("Text: a", "Text: 'a '"),
    (f"Long: {LONG}", f"Long: {LONG[:-1]}2"),
    ("Ratio: 0.3", "Ratio: 0.3000001"),
    ("Moment: 2024-02-29 09:00:00.000001", "Moment: 2024-02-29 09:00"),
    ("Whole: 0", "Flag: null"),
]
UNFIT = ["Whole: 1.5", "Whole: 1e3", "Whole: ''", "Whole: 3000000000", "Price: 1.005", "Flag: maybe"]
UNFIT += ["Day: 01/02/2024", "Day: 2023-02-29", "Moment: step 2", "Moment: now", "Code: abcd"]


@pytest.fixture
def copied(folder):
    schema = "Schema:\n  Id: int\n" + "".join(f"  {name}: {type}\n" for name, type in TYPES.items())
    folder.table("Book.In", schema, "select * from Desk.dbo.Anything")
    folder.table("Book.Out", schema, f"select Id, {', '.join(f'[{name}]' for name in TYPES)} from Book.In")


def example(given, expected):
    given, expected = (
        "".join(f"  - {{Id: {id}, {row}}}\n" for id, row in enumerate(rows)) for rows in (given, expected)
    )
    return f"Given:\n  Book.In:\n{given}Expect:\n  Book.Out:\n{expected}"


def test_spellings_of_one_value_are_equal_and_all_other_values_differ(copied, examples):
    [finding] = examples.play(example(*zip(*SAME, *DIFFERENT, strict=True))).findings
    differing = [*range(len(SAME), len(SAME) + len(DIFFERENT))]
    assert [each.values["Id"] for each in finding.rows] == differing * 2


def test_each_value_that_does_not_fit_is_named_at_its_line(copied, examples):
    said = examples.said(example(UNFIT, ["Whole: 1"]), "invalid")
    assert [line for line, _ in said] == [*range(4, 4 + len(UNFIT))]
    assert (
        said[0][1] == 'Whole of Book.In: "1.5" is no int. Write a whole number that fits, in digits, or null.'
    )


def test_rows_are_compared_as_bags_by_the_named_columns_alone(copied, examples):
    node = examples.play("""
        Given: {Book.In: [{Id: 1, Text: a}, {Id: 2, Text: a}, {Id: 3, Text: b}]}
        Expect:
          Book.Out:
            - {text: b}
            - {Text: a}
            - {Text: b}
        """)
    assert [(each.side, each.line, each.values) for each in node.findings[0].rows] == [
        ("missing", 7, {"Text": "b"}),
        ("unexpected", None, {"Text": "a"}),
    ]


def test_a_misspelt_column_is_refused_even_in_a_reject_table_that_does_not_exist(copied, examples):
    [(line, message)] = examples.said("Expect: {Book.Out_Reject: [{Prize: 1}]}", "invalid")
    assert (line, message) == (2, 'Book.Out_Reject has no column "Prize". Did you mean "Price"?')
