"""Files as people save them, and the stated limits."""

from unicodedata import normalize

import pytest

from weaver.basics import limits

NAME = "Prêt d'été.Fiche]"
CLEAN = f"""/*
Table ID: {NAME}
Description: Prêts.
Lineage: Guichet.
Primary key: No
Not null:
  - On
Schema:
  No: int
  On: date
  007: bit
*/
select 1 as [No], 'é' as [On]
"""


def meaning(table):
    return (
        table.id,
        table.header.description,
        table.primary_key,
        table.header.not_null,
        table.header.columns,
        table.body.text,
    )


@pytest.mark.parametrize(
    ("file", "content"),
    [
        (f"{NAME}.sql", CLEAN.encode()),
        (f"{NAME}.SQL", CLEAN.encode()),
        (normalize("NFD", f"{NAME}.sql"), CLEAN.encode()),
        *((f"{NAME}.sql", f"\ufeff{CLEAN}".encode(each)) for each in ("utf-8", "utf-16-le", "utf-16-be")),
        *((f"{NAME}.sql", CLEAN.replace("\n", each).encode()) for each in ("\r\n", "\r", " \t\n", "\n\t\n")),
        *((f"{NAME}.sql", (CLEAN + each).encode()) for each in ("GO", "\ngo\n\n")),
        (f"{NAME}.sql", f"\n\n {CLEAN}".encode()),
        (f"{NAME}.sql", CLEAN.replace("/*\n", "/* ").encode()),
        (f"{NAME}.sql", CLEAN.replace("\n", "\n    ").encode()),
        (f"{NAME}.sql", CLEAN.replace("Table ID", "TABLE id").replace("Primary key", "Primary Key").encode()),
    ],
    ids=lambda _: "",
)
def test_a_file_as_saved_means_what_the_clean_one_does(folder, file, content):
    folder.write(file, content)
    schema = {"No": "int", "On": "date", "007": "bit"}
    identity, body = ("Library", "Prêt d'été", "Fiche]"), "select 1 as [No], 'é' as [On]"
    assert meaning(folder.get(NAME)) == (identity, ("Prêts.", None), ("No",), ("On",), schema, body)


def test_yaml_files_may_end_in_yaml(folder):
    folder.write("shortcuts.yaml", "Physical:\n  Warehouse/Library/A.B: Warehouse/Desk/A.B")
    folder.write("schemas/A.YAML", "schema id: A\nDescription: Feeds.")
    assert folder.read().items["Library"].schemas["A"].description == "Feeds."


@pytest.mark.parametrize(
    ("content", "line", "message"),
    [
        (CLEAN.replace("  No:", "\tNo:").encode(), 9, "indented with a tab"),
        (CLEAN.replace("  On:", "\tOn:").encode(), 10, "indented with a tab"),
        (CLEAN.replace("  No:", "\xa0\xa0No:").encode(), 9, "no-break spaces"),
        (CLEAN.replace("\n  ", "\n").encode(), 9, 'If it belongs under "Schema:", indent it'),
        (CLEAN.replace("Lineage: ", "Lineage:\xa0").encode(), 4, "no-break spaces"),
        (CLEAN.encode("cp1252"), 2, "Save it as UTF-8"),
        (CLEAN.replace("ê", "e").replace("é", "e").encode("utf-16-le"), 1, "without a byte-order mark"),
        (CLEAN.replace("select", "\0select").encode(), 13, "NUL"),
        (CLEAN.replace("Guichet", "\x1b[2J").encode(), 4, "control character"),
    ],
    ids=lambda _: "",
)
def test_a_file_that_cannot_be_read_says_why(folder, content, line, message):
    folder.write(f"{NAME}.sql", content)
    problem = folder.problems()[0]
    assert message in problem.message
    assert problem.line == line


def test_a_message_cannot_steer_the_terminal(folder):
    folder.table(keys='"\\e[2Jx": 1')
    assert "\\x1b[2Jx" in folder.problem().message


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("Notes: " + "x" * limits.FILE_BYTES, "2 MiB"),
        ("Notes: " + "x" * limits.YAML_CHARACTERS, "524,288 characters"),
        ("Notes: " + "[" * 100_000, "20 deep"),
        (LAUGHS, "50,000 values"),
        ("a: &a x\nb: [" + "*a, " * 1001 + "]", "1,000 aliases"),
        ("a: &a [*a]", "no anchor"),
    ],
    ids=lambda value: value[:20],
)
def test_input_past_a_limit_is_refused(folder, keys, message):
    folder.table(keys=keys)
    assert message in folder.problem().message
