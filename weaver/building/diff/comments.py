"""An object's description and column notes, as the database's own comments. Someone else's comment stays."""

from collections.abc import Mapping
from dataclasses import replace

from weaver.basics.states import Verb
from weaver.basics.text import digest
from weaver.building.change import Change
from weaver.engines.dialect import Dialect
from weaver.project.model import Declared, Stored
from weaver.sql.types import Column

_LONGEST = 3700  # characters, which is what SQL Server has room for


def with_comments(change: Change, declared: Declared, held: Mapping[str, str], sql: Dialect) -> Change:
    """`held` has each column's comment under its name in lower case, and the object's under no name."""
    if not (change.definition and change.compiled and change.compiled.relation):
        return change
    texts = {}
    if isinstance(declared, Stored):
        notes = {name.lower(): note for name, note in declared.header.column_notes.items()}
        texts = {
            name: each.text[:_LONGEST] for name, each in {"": declared.header.description, **notes}.items()
        }
    renamed = change.columns.renamed if change.columns else {}
    writing: list[tuple[Column | None, str]] = []
    described = set()
    relation = change.compiled.relation
    for column in (None, *(relation.columns if sql.comments_view_columns or not relation.is_view else ())):
        name = column.name if column else ""
        want, have = texts.get(name.lower(), ""), held.get(renamed.get(name, name).lower(), "")
        if have in ("", want) or digest(have)[:16] in change.definition.described:
            described |= {digest(want)[:16]} if want else set()
            if want != have or (want and change.reshapes):
                writing.append((column, want))
    was = change.definition.described
    if digest(held.get("", ""))[:16] in (*was, *described):  # Build's own is written anew, and not put back
        change = change.disregarding(lambda each: each.kind == "comment")
    change = replace(change, comments=tuple(writing)).recording(described=tuple(sorted(described)))
    if writing and {*change.verbs} <= {Verb.RECORD, Verb.GRANT}:
        return change.plus(Verb.COMMENT, "its description or column notes changed")
    if described != {*was} and not change.verbs:
        return change.plus(Verb.RECORD, "it has someone else's comment, which stays")
    return change
