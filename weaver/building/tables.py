"""What a Build does to a declared Table: create it, alter it in place, reset it or recreate it."""

from dataclasses import dataclass
from datetime import datetime

from weaver.building import compare
from weaver.building.actions import Action
from weaver.building.compile.compiler import Compiler
from weaver.building.consent import Consent, option, rows
from weaver.building.existing import Existing
from weaver.building.verdict import Verdict
from weaver.engines.inventory import NotYet
from weaver.program import variables as v
from weaver.program.target import ROW_SIGNATURE, Target
from weaver.project.model import RawTable, Table
from weaver.sql.types import START_OF_TIME, Relation

_TWICE = "an append-only table cannot read its history twice"


@dataclass
class TablePlan:
    compiler: Compiler
    existing: Existing
    consent: Consent
    action: Action
    table: Table
    verdict: Verdict
    live: Relation | None

    def decide(self) -> None:
        action, table, verdict = self.action, self.table, self.verdict
        target = self._target()
        action.relation, verdict.now.columns = self.compiler.relation(target), target.supplied
        if self.live:
            self._change(target, self.live)
        else:
            action.will("create", "it is new")
            self._create(target)
        if table.header.has_load_procedure:
            self._load(target)
        keeps_one_window = table.windows and not table.header.incremental and not isinstance(table, RawTable)
        if action.verbs and keeps_one_window and "Incremental" not in table.lines:
            action.warning = (
                f"{action.id} reads from {{{{DELTA_CUTOFF}}}} but is not Incremental, so each load will "
                "delete the rows of earlier windows. Add Incremental: true, or false if that is meant."
            )
        if action.verbs and (rejects := self.existing.rejects_of(action.name)):
            action.statements.append(self.compiler.dialect.drop(rejects.name, "table"))

    def _target(self) -> Target:
        """Its columns. Those that are declared are held against the body's as soon as that can be done."""
        compiler, action, was = self.compiler, self.action, self.verdict.was
        if was and self.verdict.is_current and self.live:
            return Target(self.table, action.name, was.columns)
        declared = compiler.declared_target(self.table)
        if declared:  # for a body that reads its own table
            compiler.shapes.plan(action.name, compiler.relation(declared), pending=False)
        try:
            return compiler.checked_target(self.table, self.live)
        except NotYet:
            if not declared:
                if self.live and self._must_start_again(resets=bool(self.verdict.change)):
                    self.consent.ask(action, self.live, None, _TWICE)  # now, while nothing has changed
                raise
            action.is_deferred = True
            return declared

    def _create(self, target: Target) -> None:
        sql, action = self.compiler.dialect, self.action
        action.statements += [*sql.create_target(target), *sql.remember_types(target.name, target.columns)]
        if self.table.header.has_load_procedure:
            action.in_force = {v.BOOKMARK: START_OF_TIME, v.WINDOW: None, v.FINGERPRINT: None}
        action.reshapes = True

    def _change(self, target: Target, live: Relation) -> None:
        action, table, verdict, was = self.action, self.table, self.verdict, self.verdict.was
        change = compare.table_difference(live, target, verdict.renames, self.compiler.dialect)
        resets, is_append_only = bool(verdict.change), verdict.now.rules.kind == "append-only"
        if was and not live.is_view:
            # Against the last Build, since one that was cut short may have altered the table already.
            since = compare.difference(was.columns, target.supplied, verdict.renames)
            change.breaking += compare.rekeyed(
                was.rules, verdict.now.rules, {**verdict.renames, **since.renamed}
            )
            resets |= bool(since.added or since.widened or since.breaking) and not is_append_only
        if resets or change.breaking:
            verdict.impact_readers()

        if table.header.prohibit_rebuild and change.breaking:
            action.prohibit(change.breaking[0])
        elif change.breaking or self._must_start_again(resets=resets):
            self._recreate(target, live, change.breaking or [_TWICE])
        else:
            self._alter(target, live, change)
            self._keep_rows(live, resets=resets)

    def _must_start_again(self, *, resets: bool) -> bool:
        return (
            resets and self.verdict.now.rules.kind == "append-only" and not self.table.header.prohibit_rebuild
        )

    def _recreate(self, target: Target, live: Relation, reasons: list[str]) -> None:
        action, sql = self.action, self.compiler.dialect
        action.will("recreate", *reasons)
        # It may be about to become incremental with the rows that it has.
        was = self.verdict.was if self.verdict.now.rules.is_rebuildable else None
        self.consent.ask(action, live, was, reasons[0])
        action.statements.append(sql.drop(live.name, "view" if live.is_view else "table"))
        self._create(target)

    def _alter(self, target: Target, live: Relation, change: compare.Difference) -> None:
        action, sql, (was, now) = self.action, self.compiler.dialect, self.verdict[:2]
        if change.renamed:
            action.will("rename", *change.reasons)
        if change.added or change.widened or change.unsigned:
            action.will("alter", *change.reasons)
        if change:
            action.statements += compare.alterations(live, target, change, sql)
            action.reshapes = True
        is_signed = ROW_SIGNATURE in target.stored(signed=sql.signs_rows)
        if is_signed and (change or (was and (was.rules, was.columns) != (now.rules, now.columns))):
            # Otherwise the next load would take every stored row for a changed one.
            column, signature = sql.column(ROW_SIGNATURE), sql.signature(target)
            action.statements.append(
                f"update {sql.table(target.name)} set {column} = {signature}\n"
                f"where {column} is null or {column} <> {signature}"
            )

    def _keep_rows(self, live: Relation, *, resets: bool) -> None:
        action, (was, now) = self.action, self.verdict[:2]
        if not was:
            action.will("adopt", "it exists, but the catalogue does not know it")
        elif resets and self.table.header.prohibit_rebuild:
            action.classification = "prohibited"
            action.will("install", "Prohibit rebuild keeps its rows and bookmark")
        elif resets and self.table.header.has_load_procedure:
            action.will("reset")
            action.in_force = {v.BOOKMARK: START_OF_TIME}
        becomes_full = was and now.rules.is_rebuildable and not was.rules.is_rebuildable
        if becomes_full and not self.consent.allows(action, live):
            action.refusal = (
                f"{action.id} would now be loaded in full, which deletes whichever of its {rows(action)} "
                f"its source has lost. To go on, add: {option(action)}"
            )

    def _safe_bookmark(self, live: Relation) -> datetime:
        """For rows of unknown history. An append-only table was last stamped by the load that set its own."""
        return (self.table.load == "append-only" and self.existing.last_insert(live.name)) or START_OF_TIME

    def _load(self, target: Target) -> None:
        action, existing, was = self.action, self.existing, self.verdict.was
        is_recorded = was and was.rules.is_loaded and existing.has_fence(action.name)
        if self.live and not (action.in_force or action.refusal or is_recorded):
            if was:
                action.will("reset", "it has no commit record")
            action.in_force = {v.BOOKMARK: self._safe_bookmark(self.live)}
        if action.in_force:
            action.status = "Pending"
        if action.verbs or not self.verdict.is_current or not existing.has_procedure(action.name, "Load"):
            self.compiler.shapes.plan(action.name, action.relation, pending=action.reshapes)
            action.install(self.compiler.installed_load(target))
