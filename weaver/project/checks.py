"""A table's checks and audits: their rules, and the objects that those read."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence

from weaver.basics.graphs import reach
from weaver.basics.identity import ObjectId
from weaver.basics.states import Kind
from weaver.errors import GraphError, SqlError, did_you_mean
from weaver.project.expressions import read_expression
from weaver.project.graph import Names, first_line
from weaver.project.header.documents import LoadKeys
from weaver.project.history import history_of
from weaver.project.model import Check, Declared, Dependency, Validation
from weaver.reading.problems import Problems
from weaver.reading.yaml_text import Yaml
from weaver.sql.names import Read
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


def consulted(
    table: Declared,
    keys: LoadKeys,
    checks: Sequence[Check],
    names: Names,
    linked: Mapping[ObjectId, Declared],
) -> tuple[Dependency, ...]:
    """What its rules and audits read, apart from the table itself."""
    own = (table.id.schema, table.id.name)
    reads = [Read(parts, each.line) for each in checks for parts in each.reads if parts != own]
    # As in a body, `Dependencies` says that the other names are of outside tables.
    found = [
        *names.dependencies(table, reads, may_be_outside=getattr(keys, "dependencies", None) is not None)
    ]
    for audit in (ObjectId(table.id.item, *each) for each in keys.audits):
        if isinstance(linked.get(audit), Validation):
            found += [Dependency(each.local, each) for each in _read_by_audit(audit, table.id, linked)]
        elif audit not in names.broken:
            known = [
                id.local
                for id, each in linked.items()
                if id.item == audit.item and isinstance(each, Validation)
            ]
            hint = did_you_mean(audit.local, known) or " Write one in tests/ or assumptions/."
            message = f'Audits names "{audit.local}", which is not a Test or Assumption of this item.{hint}'
            names.problems.add(
                table.path, table.lines.get("Audits") or first_line(table), message, GraphError
            )
    return tuple(dict.fromkeys(found))


def _read_by_audit(audit: ObjectId, table: ObjectId, linked: Mapping[ObjectId, Declared]) -> list[ObjectId]:
    """A view of the table shows the rows being written, so the load waits for that view's other inputs."""

    def behind(id: ObjectId) -> Sequence[ObjectId]:
        return linked[id].parents if id in linked and linked[id].kind != Kind.TABLE else ()

    written = {table, history_of(table)}
    shows_it = {
        id for id in reach([audit], behind) if id == audit or written.intersection(reach([id], behind))
    }
    return [id for each in sorted(shows_it) for id in behind(each) if id not in shows_it]
