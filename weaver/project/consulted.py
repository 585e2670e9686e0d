"""What a table's checks and audits read, and whether an audit can run inside its load."""

from collections.abc import Iterator, Mapping, Sequence

from weaver.basics.graphs import reach
from weaver.basics.identity import ObjectId
from weaver.basics.states import Kind
from weaver.errors import GraphError, did_you_mean
from weaver.project.graph import Names, first_line
from weaver.project.header.documents import LoadKeys
from weaver.project.history import history_of
from weaver.project.model import Check, Declared, Dependency, Document, Validation
from weaver.sql.names import Read
from weaver.sql.tokens import tokenize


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


def audit_faults(table: Declared, audits: Sequence[Declared], dialect: str) -> Iterator[str]:
    """In T-SQL an audit is a nested procedure, which would find the body's temporary table in its way."""
    for audit in audits:
        for name in sorted(_temporary_tables(table, dialect) & _temporary_tables(audit, dialect)):
            yield f'Audits names "{audit.id.local}", which uses {name} as this body does. Rename one.'


def _temporary_tables(declared: Declared, dialect: str) -> set[str]:
    tokens = tokenize(declared.body.text, dialect) if isinstance(declared, Document) else ()
    return {each.text.lower() for each in tokens if each.is_name and each.text.startswith("#")}
