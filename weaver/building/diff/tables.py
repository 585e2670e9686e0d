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
from weaver.project.model import HistoryTable, Table
from weaver.sql.types import Relation, names

READS_TWICE = "an append-only table cannot read its history twice"
_UNKNOWN = "it exists, but the catalogue does not know it"


def table_change(change: Change, table: Table, verdict: Verdict) -> Change:
    live, was, header = change.found.relation, verdict.was, table.header
    change = _existing(change, table, verdict, live) if live else change.plus(Verb.CREATE, "it is new")
    if header.has_load_procedure:
        if change.does(Verb.CREATE, Verb.RECREATE):
            change = replace(change, reset=Reset.AS_NEW)
        elif not (change.reset or (was and was.rules.load and change.found.has_fence)):
            # Its rows have no known history. An append-only table must not read them again.
            to_start = Reset.REDEFINED if change.columns else Reset.TO_START
            reset = to_start if STRATEGIES[table.load].can_reread else Reset.TO_LAST_INSERT
            change = change.plus(Verb.RESET, "it has no commit record") if was else change
            change = replace(change, reset=reset)
        elif not change.reset and change.found.is_moved:
            reset = Reset.TO_START if STRATEGIES[table.load].can_reread else Reset.NOWHERE
            change = change.plus(Verb.ADOPT, _UNKNOWN, reset=reset)
        elif not change.reset and change.found.is_unrecorded:
            change = change.plus(
                Verb.RECORD, "the catalogue does not have its last Build", reset=Reset.NOWHERE
            )
        elif not change.reset and _has_lost_waiting_rows(change):
            change = _without_waiting_rows(change, table)
        elif not change.reset and was and table.seed is not None and was.rechecks != verdict.now.rechecks:
            change = change.plus(Verb.RESET, "its file changed", reset=Reset.TO_START)
        elif not change.reset and was and (why := _why_recheck(change, was.rechecks != verdict.now.rechecks)):
            change = change.plus(Verb.INSTALL, why, reset=Reset.NOWHERE)
        change = replace(
            change, result=Result.PENDING if change.reset not in (None, Reset.STAYS_REDEFINED) else None
        )
    return change


def _has_lost_waiting_rows(change: Change) -> bool:
    return bool(change.found.facts and change.found.facts.has_quarantine and not change.found.quarantine)


def _without_waiting_rows(change: Change, table: Table) -> Change:
    if STRATEGIES[table.load].can_reread and not table.header.prohibit_rebuild:
        return change.plus(Verb.RESET, "its quarantine was dropped", reset=Reset.TO_START)
    warning = f"The quarantine of {change.id} was dropped. Only a --reload reads any rows that waited in it."
    return change.plus(Verb.INSTALL, "its quarantine was dropped", warning=warning)


def _why_recheck(change: Change, has_other_keys: bool) -> str:
    """A receipt from the Build makes its next load look at every row, even if it is `auto`."""
    history = change.compiled.target.history if change.compiled and change.compiled.target else None
    if history and isinstance(history.table, HistoryTable) and history.table.is_new:
        return "its history starts with its next load"
    return "its checks, audits or history changed" if has_other_keys else ""


def loses_rows_on_reset(table: Table) -> bool:
    """Whether a reset has to drop its rows too."""
    header = table.header
    return header.has_load_procedure and not (STRATEGIES[table.load].can_reread or header.prohibit_rebuild)


def _existing(change: Change, table: Table, verdict: Verdict, live: Relation) -> Change:
    was, now, compiled = verdict.was, change.definition, change.compiled
    assert now and compiled and compiled.target and compiled.relation
    columns = table_difference(live, compiled.relation, compiled.target, verdict.renames)
    breaking, held = columns.breaking, {name.lower() for name in names(now.columns)}
    if isinstance(table, HistoryTable):
        breaking = [*table.breaking, *breaking]
    if verdict.has_twins:
        breaking = [*breaking, "it has keys that differ only by case"]
    # A column that is only removed leaves the others as they are.
    resets = bool(verdict.change) and (verdict.columns is None or not held.isdisjoint(verdict.columns))
    is_whole = False
    if was and not live.is_view:
        # Compare with the recorded columns too: an interrupted Build may have altered the table already.
        since = difference(was.columns, now.columns, verdict.renames)
        breaking = [*breaking, *_recreating_keys(was.rules, now.rules, {**verdict.renames, **since.renamed})]
        appends = table.header.has_load_procedure and not STRATEGIES[table.load].can_reread
        # Text that an earlier release inferred too narrow made a load fail, so no stored value was cut.
        widened = [new for old, new in since.widened if was.is_format_6 or not old.type.is_text]
        grown = [] if appends else [*since.added, *widened]
        resets |= bool(grown or (since.breaking and not appends))
        is_whole |= bool(since.breaking) or any(each.name in table.primary_key for each in grown)
        changed = dict.fromkeys((each.name.lower() for each in (*grown, *since.removed)), verdict.generation)
        now = now._replace(changed={**now.changed, **changed})
    if verdict.is_forward and breaking:
        cause = f"{change.id} cannot be built with --forward-only, since {breaking[0]}."
        return replace(change, refusal=f"{cause} Undo that, or leave the option out.")
    # A table that is loaded in full has no old rows to keep, so only its readers are spared.
    is_whole &= not verdict.is_forward
    if verdict.is_forward and resets and table.header.incremental:
        change, resets = change.plus(Verb.INSTALL, "its stored rows keep the old logic"), False
        left = {*(verdict.columns or ()), *(each.name.lower() for each in columns.added)}
        now = now._replace(uneven=tuple(sorted({*now.uneven, *left})))
    if (ranged := table.header.range_by or "").lower() in now.uneven and not table.primary_key:
        cause = f'{change.id} has no key, and --forward-only leaves "{ranged}" as it was in its stored rows.'
        return replace(
            change, refusal=f"{cause} A range would add them again. Take out Range by, or that option."
        )
    recreates = breaking or (resets and loses_rows_on_reset(table))
    if recreates or (resets and is_whole):
        now = now._replace(generation=verdict.generation, changed={})
    change = replace(change, definition=now)
    if (breaking or columns.removed) and table.header.prohibit_rebuild:
        return change.prohibited(breaking[0] if breaking else f'"{columns.removed[0].name}" is removed')
    # A full table that is becoming incremental may hold rows that its new body will not read.
    can_refill = bool(was and was.rules.is_rebuildable and now.rules.is_rebuildable)
    # No load wrote a column that someone else added.
    can_refill &= bool(was and {*names(columns.removed)} <= {*was.stored, was.rules.keys.get("Identity")})
    if recreates:
        reasons = breaking or [READS_TWICE]
        change = change.plus(Verb.RECREATE, *reasons)
        return change.dropping(reasons[0], can_refill=can_refill, is_keyed=bool(table.primary_key))

    if columns.renamed:
        change = change.plus(Verb.RENAME, *columns.reasons, columns=columns)
    if columns.added or columns.widened or columns.removed or columns.unsigned:
        change = change.plus(Verb.ALTER, *columns.reasons, columns=columns)
    if columns.removed and not can_refill:
        listed = ", ".join(f'"{name}"' for name in names(columns.removed))
        before = f"{change.id} would lose {listed}, which no load can be sure to bring back for its"
        change = replace(change, loss=Loss(live.name, before))
    # With its old signatures, the next load would take every stored row for a changed one.
    compares_otherwise = columns or (was and (was.rules, was.columns) != (now.rules, now.columns))
    if compares_otherwise and ROW_SIGNATURE in compiled.relation.columns:
        change = replace(change, signs_rows=True)
    if not was:
        return change.plus(Verb.ADOPT, _UNKNOWN)
    if resets and table.header.prohibit_rebuild:
        reason = "Prohibit rebuild keeps its rows and bookmark"
        change = change.plus(Verb.INSTALL, reason, classification=Classification.PROHIBITED)
        if was.rules.load and change.found.has_fence and now.rules.load and not table.header.static:
            change = replace(change, reset=Reset.STAYS_REDEFINED)
    elif resets and table.header.has_load_procedure:
        change = change.plus(Verb.ADOPT if change.found.is_moved else Verb.RESET, reset=Reset.REDEFINED)
    if now.rules.is_rebuildable and not was.rules.is_rebuildable:
        before = f"{change.id} would now be loaded in full, which deletes whichever of its"
        change = replace(change, loss=Loss(live.name, before, " its source has lost"))
    return change


def _recreating_keys(was: Rules, now: Rules, renames: Mapping[str, str]) -> list[str]:
    before = (was.keys, renamed(was, renames).keys)
    keys = keys_that(Effect.RECREATES)
    return [f"its {key} changed" for key in keys if all(now.keys.get(key) != old.get(key) for old in before)]
