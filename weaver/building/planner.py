"""Deciding what a Build does to each declared object, and why.

For each object, producers first: `verdict` says whether its definition has changed, and then `tables`,
`views` or the few lines here for validations turn that into statements.
"""

from collections.abc import Mapping

from weaver.basics.identity import ObjectId
from weaver.building.actions import Action
from weaver.building.compile import contract
from weaver.building.compile.compiler import Compiler
from weaver.building.consent import Consent
from weaver.building.definition import Definition
from weaver.building.existing import Existing
from weaver.building.prune import retire
from weaver.building.tables import TablePlan
from weaver.building.verdict import Verdict, Verdicts
from weaver.building.views import ViewPlan
from weaver.catalogue.definitions import Facts
from weaver.engines.inventory import NotYet
from weaver.project.model import DatasetTable, Declared, Shortcut, Table, Validation, View


class Planner:
    def __init__(
        self,
        compiler: Compiler,
        existing: Existing,
        consent: Consent,
        facts: Mapping[ObjectId, Facts],
        installed: Mapping[ObjectId, Definition],
    ) -> None:
        self._compiler, self._existing, self._consent = compiler, existing, consent
        self._facts, self._installed = facts, installed
        self._verdicts = Verdicts(compiler, installed)
        self._deferred: set[ObjectId] = set()
        self.concrete: dict[ObjectId, Declared] = {}

    def decide(self, declared: Declared) -> Action:
        """A deferred object is decided again while the plan is applied, once what it reads is there."""
        shapes, id = self._compiler.shapes, declared.id
        action = Action(id, shapes.physical(id), declared.path)
        contract.check_lengths(action.name[1:], self._compiler.dialect)
        self._deferred.discard(id)
        try:
            self.concrete[id] = declared = self._compiler.concrete(declared)
            self._decide(action, declared)
        except NotYet:
            action = self._postponed(action)
        if action.is_deferred or self._deferred.intersection(declared.parents):
            action.is_deferred = True
            action.verbs = action.verbs or ["install"]
            self._deferred.add(id)
        if not isinstance(declared, Validation):
            shapes.plan(action.name, action.relation, pending=action.reshapes or not action.relation)
        return action

    def _decide(self, action: Action, declared: Declared) -> None:
        compiler, existing = self._compiler, self._existing
        live = None if isinstance(declared, Validation) else compiler.shapes.live.find(action.name)
        verdict, known = self._verdicts.judge(declared), self._facts.get(declared.id)
        action.facts, action.definition = _facts(declared), verdict.now
        action.reads = (verdict.was or verdict.now).reads
        if not (verdict.was if isinstance(declared, Validation) else live):
            action.classification = "new"
        elif verdict.change or not verdict.was:
            action.classification, action.reasons = verdict.change or "changed", verdict.reasons
        if known and not known.certified:
            verdict = verdict._replace(is_current=False)
        if known and (known.kind, bool(known.load)) != (action.facts.kind, bool(action.facts.load)):
            retire(action, known, existing)

        self._verdicts.settle(declared.id, verdict)  # all that its readers will know, if it is deferred
        if isinstance(declared, Table):
            TablePlan(compiler, existing, self._consent, action, declared, verdict, live).decide()
        elif isinstance(declared, View | Shortcut):
            ViewPlan(compiler, existing, self._consent, action, declared, verdict, live).decide()
        elif isinstance(declared, Validation):
            self._validation(action, declared, verdict)

        self._verdicts.settle(declared.id, verdict)
        if not action.verbs and (known != action.facts or verdict.was != verdict.now):
            action.will("record", "its entry in the catalogue changed")
        if action.verbs and action.classification == "unchanged":
            action.classification = "changed"
        if action.reshapes:
            existing.reshape(action.name)

    def _validation(self, action: Action, validation: Validation, verdict: Verdict) -> None:
        if not verdict.is_current or not self._existing.has_procedure(action.name, validation.kind):
            action.reasons += [] if verdict.was else ["it is new"]
            results = self._compiler.result_columns(validation)
            action.install(self._compiler.installed_validation(validation, results))
            action.status = "Pending"

    def _postponed(self, begun: Action) -> Action:
        """All that can be said of an object whose columns only the engine can tell."""
        action = Action(begun.id, begun.name, begun.path, refusal=begun.refusal, is_deferred=True)
        was = self._installed.get(action.id)
        action.reads, is_new = was.reads if was else begun.reads, not was
        action.classification = "new" if is_new else begun.classification
        action.will("create" if is_new else "install", *begun.reasons)
        action.reasons.append("its columns are known once what it reads is built")
        return action


def _facts(declared: Declared) -> Facts:
    parents = list(declared.parents)
    outside = [
        each.reference for each in declared.dependencies if not each.on and each.reference.count(".") > 1
    ]
    if not isinstance(declared, Table):
        return Facts(declared.kind, parents, raw_tables=[], outside=outside)
    return Facts(
        "Table",
        parents,
        load=declared.load if declared.header.has_load_procedure else None,
        static=declared.header.static,
        identity=bool(declared.header.identity),
        peppered=bool(declared.hashed_keys),
        retries=declared.header.retries,
        timeout=declared.header.timeout.total_seconds() if declared.header.timeout else None,
        raw_tables=list(declared.raw_tables) if isinstance(declared, DatasetTable) else [],
        outside=outside,
    )
