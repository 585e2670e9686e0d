"""The change to a declared object or procedure. A Table's has a file of its own."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter

from weaver.basics.identity import ObjectId
from weaver.basics.states import Result, Verb
from weaver.building.change import Change, Classification
from weaver.building.compile.compiler import Compiled
from weaver.building.diff.definitions import facts_of
from weaver.building.diff.tables import READS_TWICE, loses_rows_on_reset, table_change
from weaver.building.diff.verdict import Verdict
from weaver.building.diff.warnings import rounding_warning, window_warning
from weaver.catalogue import dictionaries
from weaver.catalogue.definitions import Locations
from weaver.engines.inventory import folded
from weaver.project.companions import FEED
from weaver.project.model import Declared, Programmable, Shortcut, Table, Validation, View
from weaver.sql.effects import has_star
from weaver.sql.ordered import ordered_type
from weaver.sql.types import TableName, names

_REASONS = {
    Classification.CHANGED: "its definition changed",
    Classification.IMPACTED: "something that it reads changed",
}


def diff(
    bare: Change, declared: Declared, verdict: Verdict, compiled: Compiled, *, inputs_reshaped: bool
) -> Change:
    """`bare` is a change with no verbs yet: only the object's names, and what the snapshot found."""
    was, known, facts = verdict.was, bare.found.facts, facts_of(declared)
    ranged = compiled.target.range_column if compiled.target else None
    facts = facts._replace(following=compiled.following, range=ordered_type(ranged.type) if ranged else None)
    now = verdict.now._replace(results=compiled.results, queries=compiled.queries, program=compiled.digest)
    extractions = compiled.program.extractions if compiled.program else ()
    exact = tuple(dict.fromkeys(name for each in extractions for name in each.exact))
    now = now._replace(at_source=tuple(each.at_source for each in extractions), exact=exact)
    if compiled.relation:  # a rename is worth passing on only while the column is there
        held = names(compiled.relation.columns)
        now = now._replace(renamed={new: old for new, old in now.renamed.items() if new in held})
    change = replace(_classified(bare, declared, verdict), compiled=compiled, facts=facts, definition=now)
    if known and (known.kind, known.task) != (facts.kind, facts.task):
        change = change.retired()
    # Format 1 recorded no `inputs`.
    is_same = bool(
        was and known and known.certified and not verdict.change and was.inputs in ("", now.inputs)
    )
    generated = attrgetter("results", "queries", "program")
    is_current = is_same and generated(was) == generated(now)
    if isinstance(declared, View) and was and known and known.certified and not verdict.change:
        # Only a star makes a view depend on columns that it does not name.
        is_current |= generated(was) == generated(now) and not has_star(now.body[0])
    if isinstance(declared, Table):
        change = table_change(change, declared, verdict)
    elif isinstance(declared, View | Shortcut):
        change = _view(change, declared, verdict, is_current=is_current, inputs_reshaped=inputs_reshaped)
    has_program = change.found.has_program or not compiled.program
    if compiled.digest and {*change.verbs} <= {Verb.RECORD} and not (is_current and has_program):
        change = change.plus(Verb.INSTALL, *(change.reasons or ["its program changed"]))
    if {*change.verbs} <= {Verb.RECORD, Verb.INSTALL} and any(change.companions):
        is_feed = any(FEED.matches(table) for tables in change.companions for table in tables)
        why = (
            "its feed changes, for the tables that follow it"
            if is_feed
            else "the tables for its checks or rejects change"
        )
        change = change.plus(Verb.INSTALL, why)
    if isinstance(declared, Table) and change.verbs:
        warning = change.warning or window_warning(declared) or rounding_warning(declared, extractions)
        change = replace(change, warning=warning)
    if isinstance(declared, Validation) and change.verbs and not (is_same and was and was.inputs):
        change = replace(change, result=Result.PENDING)
    assert change.definition
    signature = change.definition.signature
    change = replace(change, facts=facts._replace(signature=signature))
    if not change.verbs and (known, bare.found.signature) != (change.facts, signature):
        change = change.plus(Verb.RECORD, "its entry in the catalogue changed")
    if change.verbs and change.classification == Classification.UNCHANGED:
        change = replace(change, classification=Classification.CHANGED)
    return replace(change, is_deferred=compiled.is_unchecked)


def postpone(bare: Change, declared: Declared, verdict: Verdict | None) -> Change:
    """All that can be said of an object whose columns only the engine can tell, and not yet."""
    change = _classified(bare, declared, verdict) if verdict else bare
    if (
        verdict
        and verdict.change
        and not verdict.is_forward
        and isinstance(declared, Table)
        and loses_rows_on_reset(declared)
    ):
        change = change.dropping(READS_TWICE, can_refill=False)  # asked now, while nothing has changed
    reason = "its columns are known once what it reads is built"
    if bare.found.definition and not bare.found.was_borrowed:
        return change.plus(Verb.INSTALL, reason, is_deferred=True)
    return change.plus(Verb.CREATE, reason, is_deferred=True, classification=Classification.NEW)


def _classified(bare: Change, declared: Declared, verdict: Verdict) -> Change:
    if isinstance(declared, Validation) and not verdict.was:
        return replace(bare, classification=Classification.NEW, reasons=("it is new",))
    if not isinstance(declared, Validation) and not bare.found.relation:
        return replace(bare, classification=Classification.NEW)
    if verdict.change:
        return replace(bare, classification=verdict.change, reasons=(_REASONS[verdict.change],))
    return bare if verdict.was else replace(bare, classification=Classification.CHANGED)


def _view(
    change: Change, view: View | Shortcut, verdict: Verdict, *, is_current: bool, inputs_reshaped: bool
) -> Change:
    was, now, live = verdict.was, change.definition, change.found.relation
    is_protected = isinstance(view, View) and view.header.prohibit_rebuild
    if change.found.is_built_view and is_protected and verdict.change:
        change = replace(change, classification=Classification.PROHIBITED)
    if verdict.is_frozen and was and now:
        generation = verdict.upstream if verdict.upstream > was.latest else was.generation
        now = now._replace(
            body=was.body, reads=was.reads, inputs=was.inputs, generation=generation, changed=was.changed
        )
        warning = f"{change.id} has Prohibit rebuild, so it keeps the query that it was built with."
        change = replace(change, definition=now, warning=warning)
    if change.found.is_built_view and (is_current or verdict.is_frozen) and not inputs_reshaped:
        return change
    if not live:
        change = change.plus(Verb.CREATE, "it is new")
    elif live.is_view and not was:
        warning = f"{change.id} replaces a view of that name, which the catalogue did not know."
        change = change.plus(Verb.REPLACE, "a view of that name is there already", warning=warning)
    elif live.is_view:
        reasons = change.reasons or ["its columns, or those that it reads, changed"]
        change = change.plus(Verb.REPLACE, *reasons)
    else:
        change = change.plus(Verb.REPLACE, "a table becomes a view")
        change = change.dropping("it becomes a view", can_refill=bool(was and was.rules.is_rebuildable))
        change = change.prohibited("a table becomes a view") if is_protected else change
    is_new_query = isinstance(view, View) and change.classification != Classification.UNCHANGED
    return replace(change, result=Result.SUCCEEDED if is_new_query else None)


def procedure_changes(
    declared: Sequence[Programmable],
    known: Mapping[ObjectId, str],
    present: Collection[TableName],
    at: Locations,
) -> list[Change]:
    """`known` has the signature of each that an earlier Build installed."""
    gone = [Change(id, at.of(id)) for id in known if all(each.id != id for each in declared)]
    changes = [c.plus(Verb.DROP, "its file is gone", classification=Classification.REMOVED) for c in gone]
    for each in declared:
        change = Change(each.id, at.of(each.id), each.path)
        if folded(change.name) not in present:
            change = change.plus(Verb.INSTALL, "it is new", classification=Classification.NEW)
        elif known.get(each.id) != dictionaries.signature(each.file_hash):
            change = change.plus(Verb.INSTALL, "its file changed", classification=Classification.CHANGED)
        changes.append(change)
    return changes
