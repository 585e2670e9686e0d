"""The tables of docs/tsql.md, from the allow-lists. `python -m tests.translate.supported` rewrites them."""

from pathlib import Path

from weaver.sql.tsql import grammar
from weaver.translate import allowed, metadata, procedures
from weaver.translate.rules.registry import FUNCTIONS
from weaver.translate.values import FAMILIES

PAGE = Path(__file__).parents[2] / "docs" / "tsql.md"
START, END = "<!-- generated from the allow-lists -->\n", "<!-- end of generated -->\n"


def tables():
    statements = ["select", "if", "while", "begin try", "create procedure", "create function"]
    statements += [*grammar.CHANGES, *grammar.STATEMENTS]
    language = {
        "Statements": _listed(statements),
        "Expressions and queries": "<br>".join(name.replace("|", r"\|") for name in allowed.CONSTRUCTS),
        "Types": ", ".join(sorted(FAMILIES.keys() - {"null"})),
        "SET, with no effect": _listed([*grammar.HARMLESS_SETTINGS, *grammar.DEFAULT_SETTINGS]),
        "SET": _listed([*grammar.SETTINGS, "rowcount"]),
        "System procedures": ", ".join(sorted(procedures.BUILT_IN)),
        "System variables and views": _listed([*allowed.SYSTEM_VARIABLES, *metadata.VIEWS]),
    }
    topics = {}
    for function in sorted(FUNCTIONS.values(), key=lambda each: (each.topic, each.name)):
        note = f" ({function.note})" if function.note else ""
        topics.setdefault(function.topic, []).append(function.name.upper() + note)
    return (
        _table("Language", language)
        + "\n"
        + _table("Functions", {t: ", ".join(f) for t, f in topics.items()})
    )


def _listed(names):
    return ", ".join(sorted(map(str.upper, names)))


def _table(title, rows):
    return f"| {title} | Supported |\n|---|---|\n" + "".join(f"| {a} | {b} |\n" for a, b in rows.items())


def page():
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(START)
    return before + START + tables() + END + rest.partition(END)[2]


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
