"""The change to a declared Table: create it, alter it in place, reset it or recreate it."""

from collections.abc import Mapping
from dataclasses import replace

from weaver.basics.states import Result, Verb
from weaver.building.change import Change, Classification, Loss, Reset
from weaver.building.diff.columns import difference, table_difference
from weaver.building.diff.definitions import keys_that, renamed
from weaver.building.diff.verdict import Verdict
from weaver.catalogue.definitions import Rules
from weaver.program.strategies import STRATEGIES
from weaver.program.target import ROW_SIGNATURE
from weaver.project.header.effects import Effect
from weaver.project.model import RawTable, Table
from weaver.sql.types import Relation

READS_TWICE = "an append-only table cannot read its history twice"


def table_change(change: Change, table: Table, verdict: Verdict) -> Change:
    live, was, header = change.found.relation, verdict.was, table.header
    change = _existing(change, table, verdict, live) if live else change.plus(Verb.CREATE, "it is new")
    if header.has_load_procedure:
        if change.does(Verb.CREATE, Verb.RECREATE):
            change = replace(change, reset=Reset.AS_NEW)
        elif not (change.reset or (was and was.rules.load and change.found.has_fence)):
            # Its rows have no known history. An append-only table must not read them again.
            reset = Reset.TO_START if STRATEGIES[table.load].can_reread else Reset.TO_LAST_INSERT
            change = change.plus(Verb.RESET, "it has no commit record") if was else change
            change = replace(change, reset=reset)
        change = replace(change, result=Result.PENDING if change.reset else None)
    return change


def loses_rows_on_reset(table: Table) -> bool:
    """Whether a reset has to drop its rows too."""
    header = table.header
    return header.has_load_procedure and not (STRATEGIES[table.load].can_reread or header.prohibit_rebuild)


def _existing(change: Change, table: Table, verdict: Verdict, live: Relation) -> Change:
    was, now, compiled = verdict.was, change.definition, change.compiled
    assert now and compiled and compiled.target and compiled.relation
    columns = table_difference(live, compiled.relation, compiled.target, verdict.renames)
    breaking, resets = columns.breaking, bool(verdict.change)
    if was and not live.is_view:
        # Compare with the recorded columns too: an interrupted Build may have altered the table already.
        since = difference(was.columns, now.columns, verdict.renames)
        breaking = [*breaking, *_recreating_keys(was.rules, now.rules, {**verdict.renames, **since.renamed})]
        appends = table.header.has_load_procedure and not STRATEGIES[table.load].can_reread
        resets |= bool(since.added or since.widened or since.breaking) and not appends
    if resets or breaking:
        change = replace(change, definition=now._replace(generation=verdict.generation))
    if breaking and table.header.prohibit_rebuild:
        return change.prohibited(breaking[0])
    if breaking or (resets and loses_rows_on_reset(table)):
        reasons = breaking or [READS_TWICE]
        # A full table that is becoming incremental may hold rows that its new body will not read.
        can_refill = bool(was and was.rules.is_rebuildable and now.rules.is_rebuildable)
        return change.plus(Verb.RECREATE, *reasons).dropping(reasons[0], can_refill=can_refill)

    if columns.renamed:
        change = change.plus(Verb.RENAME, *columns.reasons, columns=columns)
    if columns.added or columns.widened or columns.unsigned:
        change = change.plus(Verb.ALTER, *columns.reasons, columns=columns)
    # With its old signatures, the next load would take every stored row for a changed one.
    compares_otherwise = columns or (was and (was.rules, was.columns) != (now.rules, now.columns))
    if compares_otherwise and ROW_SIGNATURE in compiled.relation.columns:
        change = replace(change, signs_rows=True)
    if not was:
        return change.plus(Verb.ADOPT, "it exists, but the catalogue does not know it")
    if resets and table.header.prohibit_rebuild:
        reason = "Prohibit rebuild keeps its rows and bookmark"
        change = change.plus(Verb.INSTALL, reason, classification=Classification.PROHIBITED)
    elif resets and table.header.has_load_procedure:
        change = change.plus(Verb.RESET, reset=Reset.TO_START)
    if now.rules.is_rebuildable and not was.rules.is_rebuildable:
        before = f"{change.id} would now be loaded in full, which deletes whichever of its"
        change = replace(change, loss=Loss(live.name, before, " its source has lost"))
    return change


def _recreating_keys(was: Rules, now: Rules, renames: Mapping[str, str]) -> list[str]:
    before = (was.keys, renamed(was, renames).keys)
    keys = keys_that(Effect.RECREATES)
    return [f"its {key} changed" for key in keys if all(now.keys.get(key) != old.get(key) for old in before)]


def window_warning(table: Table) -> str | None:
    if any(window.blind_spot for window in table.windows):
        return (
            f"{table.id} is append-only, and its stamp is too coarse to tell the rows that come just after a "
            "load from those before it. Give it a Primary key, or compare a stamp with six fractional digits."
        )
    is_deliberate = table.header.incremental or "Incremental" in table.lines or isinstance(table, RawTable)
    if is_deliberate or not table.windows:
        return None
    return (
        f"{table.id} reads from {{{{DELTA_CUTOFF}}}} but is not Incremental, so each load will "
        "delete the rows of earlier windows. Add Incremental: true, or false if that is meant."
    )
