"""Reading the rules of a table's checks."""

import json
from collections.abc import Collection, Iterator, Sequence

from weaver.basics.states import Otherwise
from weaver.errors import SqlError, did_you_mean
from weaver.project.documents.expressions import read_expression
from weaver.project.header.documents import LoadKeys
from weaver.project.model import Check
from weaver.reading.problems import Problems
from weaver.reading.yaml_text import Yaml
from weaver.sql.tokens import tokenize

_BYTES_FOR_COUNTS, _BYTES_FOR_A_COUNT = 8000, 72  # the receipt's column, and an entry without its name


def read_checks(
    keys: LoadKeys, parsed: Yaml, path: str, dialect: str, problems: Problems
) -> tuple[Check, ...]:
    found, names = [], [*keys.checks, *map(".".join, keys.audits)]
    if sum(len(json.dumps(name)) + _BYTES_FOR_A_COUNT for name in names) > _BYTES_FOR_COUNTS:
        message = "The names of its checks and audits are too long for a receipt to list. Shorten them."
        problems.add(path, parsed.line("Checks"), message)
    for name, check in keys.checks.items():
        line = parsed.line("Checks", name)
        try:
            rule = read_expression(check.rule, dialect)
            if rule.has_cutoff:
                raise SqlError("cannot use {{DELTA_CUTOFF}}, since it is about one row. Remove it.")
            if rule.spans_rows:
                raise SqlError("is about several rows, and a load may read only some. Make it an audit.")
            if keys.static and check.otherwise == Otherwise.QUARANTINE:
                raise SqlError(
                    "would keep rows waiting, but a Static table loads once. Let it reject or warn."
                )
            if any("\n" in rule.text[each.start : each.end] for each in tokenize(rule.text, dialect)):
                raise SqlError("has a line break inside quotes. Write it as char(10).")
            if dialect == "tsql" and not rule.is_condition:
                raise SqlError("must be a condition, such as Seats > 0. Compare it with something.")
        except SqlError as error:
            problems.add(path, line, f"Checks > {name} {error}")
        else:
            found.append(Check(name, rule.text, check.otherwise, tuple(rule.columns), rule.reads, line))
    return tuple(found)


def unknown_columns(checks: Sequence[Check], columns: Collection[str]) -> Iterator[tuple[int, str]]:
    """The line and message of each. `columns` are all those of a row that has been read."""
    known = {name.casefold() for name in columns}
    for check in checks:
        for name in (each for each in check.columns if each.casefold() not in known):
            hint = did_you_mean(name, columns) or " A rule sees the query's columns, and hashed keys."
            yield check.line, f'Checks > {check.name} names "{name}", which is not a column of the row.{hint}'
