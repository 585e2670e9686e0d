"""Planning the declared objects one at a time, producers first: compile, diff, ask for consent, render."""

from dataclasses import replace

from weaver.basics.identity import ObjectId
from weaver.basics.states import Verb
from weaver.basics.text import digest
from weaver.building.change import Change
from weaver.building.compile import contract
from weaver.building.compile.compiler import Compiled, Compiler
from weaver.building.consent import Consent
from weaver.building.diff.definitions import rules_of, tokens_of
from weaver.building.diff.objects import diff, postpone
from weaver.building.diff.verdict import Verdict, judge
from weaver.building.render import Action, render
from weaver.building.snapshot import Found, Snapshot
from weaver.catalogue.definitions import Definition
from weaver.catalogue.migrations.v0002_queries import is_only_respelled
from weaver.engines.inventory import NotYet, folded
from weaver.project.model import Declared, Stored, Validation
from weaver.sql.types import TableName


class Planner:
    """It remembers what it has planned, since an object's change depends on those of its parents."""

    def __init__(self, compiler: Compiler, snapshot: Snapshot, consent: Consent) -> None:
        self.compiler, self._snapshot, self._consent = compiler, snapshot, consent
        self._latest = dict(snapshot.definitions)
        self._generation = 1 + max((each.generation for each in self._latest.values()), default=0)
        self._deferred: set[ObjectId] = set()
        self._reshaped: set[TableName] = set()
        self.concrete: dict[ObjectId, Declared] = {}

    def plan(self, declared: Declared) -> Action:
        """A deferred object is planned again during the Build, once what it reads is there."""
        compiler, id = self.compiler, declared.id
        name, verdict = compiler.shapes.targets.of(id), None
        contract.check_lengths(name[1:], compiler.dialect)
        blank = Change(id, name, declared.path, declared.kind, self._snapshot.found(id, name, declared.kind))
        try:
            self.concrete[id] = declared = compiler.concrete(declared)
            verdict = self._judge(declared, blank.found)
            reads = (verdict.was if verdict.was and verdict.is_frozen else verdict.now).reads
            reshaped = not self._reshaped.isdisjoint(map(folded, reads))
            compiled = self._compile(declared, blank.found, verdict)
            change = diff(blank, declared, verdict, compiled, inputs_reshaped=reshaped)
        except NotYet:
            change = postpone(blank, declared, verdict)
        if self._deferred.intersection(declared.parents) or change.is_deferred:
            change = replace(change, is_deferred=True, verbs=change.verbs or (Verb.INSTALL,))
        self._remember(change, declared, change.definition or (verdict and verdict.now))
        return render(self._consent.ask(change), self._snapshot)

    def _remember(self, change: Change, declared: Declared, definition: Definition | None) -> None:
        if definition:
            self._latest[change.id] = definition
        if change.is_deferred:
            self._deferred.add(change.id)
        else:
            self._deferred.discard(change.id)
        if change.reshapes:
            self._reshaped.add(folded(change.name))
        if not isinstance(declared, Validation):
            relation = change.compiled.relation if change.compiled else None
            self.compiler.shapes.plan(change.name, relation, pending=change.reshapes or not relation)

    def _judge(self, declared: Declared, found: Found) -> Verdict:
        compiler, was = self.compiler, found.definition
        rules, body = rules_of(declared), tokens_of(declared, compiler.project.dialect)
        own = compiler.shapes.targets.of(declared.id)
        reads = tuple(each for each in compiler.reads(declared) if each != own)
        inputs = digest([rules, body, compiler.inferred_from(declared, reads)])
        now = Definition(rules, body, reads, inputs, declared.origins if isinstance(declared, Stored) else {})
        if was and is_only_respelled(declared, was, now, self._snapshot.published):
            found = found._replace(definition=was._replace(body=body))
        parents = [self._latest[each] for each in declared.parents if each in self._latest]
        return judge(declared, found, now, parents, self._generation)

    def _compile(self, declared: Declared, found: Found, verdict: Verdict) -> Compiled:
        """Inferring columns may run the body, so it is skipped while the recorded ones give the same text."""
        compiler, was = self.compiler, verdict.was
        if was and verdict.is_frozen:
            return compiler.view(declared, was.columns, was.queries[0])
        is_there = found.relation or isinstance(declared, Validation)
        if was and is_there and was.inputs == verdict.now.inputs and not verdict.change:
            again = compiler.compile(declared, was.results, was.queries)
            if (again.queries, again.digest) == (was.queries, was.program):
                return again
        return compiler.compile_anew(declared, found.relation)
