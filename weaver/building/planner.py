"""Planning the declared objects one at a time, producers first: compile, diff, ask for consent, render."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from weaver.basics.identity import ObjectId
from weaver.basics.states import Kind, Verb
from weaver.basics.text import digest
from weaver.building.change import Change, Classification
from weaver.building.compile import contract
from weaver.building.compile.compiler import Compiled, Compiler
from weaver.building.compile.history import Past
from weaver.building.consent import Consent
from weaver.building.diff.attachments import keeping_attachments
from weaver.building.diff.comments import with_comments
from weaver.building.diff.definitions import manner_of, rechecks_of, rules_of, tokens_of
from weaver.building.diff.grants import with_grants
from weaver.building.diff.objects import diff, postpone
from weaver.building.diff.verdict import Verdict, going_forward, judge
from weaver.building.render import Action, render
from weaver.building.snapshot import Found, Snapshot
from weaver.catalogue.definitions import Definition
from weaver.catalogue.migrations.v0002_queries import respelled
from weaver.catalogue.migrations.v0006_queries import unconverted
from weaver.engines.inventory import NotYet, folded
from weaver.project.history import history_of
from weaver.project.model import Declared, Document, HistoryTable, Stored, Table, Validation
from weaver.sql.types import TableName, names


class Planner:
    """It remembers what it has planned, since an object's change depends on those of its parents."""

    def __init__(
        self,
        compiler: Compiler,
        snapshot: Snapshot,
        consent: Consent,
        latest: dict[ObjectId, Definition],
        forward_only: Collection[ObjectId] = (),
    ) -> None:
        """It keeps `latest` up to date with each definition that it plans."""
        self.compiler, self._snapshot, self._consent, self._latest = compiler, snapshot, consent, latest
        self._forward_only, self._deferred = forward_only, set[ObjectId]()
        self._reshaped: set[TableName] = set()
        self.concrete: dict[ObjectId, Declared] = {}

    def plan(self, declared: Declared) -> Action:
        """A deferred object is planned again during the Build, once what it reads is there."""
        compiler, id = self.compiler, declared.id
        name, verdict = compiler.shapes.targets.of(id), None
        contract.check_lengths(name[1:], compiler.dialect)
        bare = Change(id, name, declared.path, declared.kind, self._snapshot.found(id, name, declared.kind))
        if id in self._snapshot.borrowed:
            return Action(bare)
        try:
            self.concrete[id] = declared = compiler.concrete(declared)
            verdict = self._judge(declared, bare.found)
            if isinstance(declared, Table):
                declared = self._with_companions(declared, bare.found, verdict)
            reads = (verdict.was if verdict.was and verdict.is_frozen else verdict.now).reads
            reshaped = not self._reshaped.isdisjoint(map(folded, reads))
            compiled = self._compile(declared, bare.found, verdict)
            change = diff(bare, declared, verdict, compiled, inputs_reshaped=reshaped)
        except NotYet:
            change = postpone(bare, declared, verdict)
        if self._deferred.intersection(declared.parents) or change.is_deferred:
            change = replace(change, is_deferred=True, verbs=change.verbs or (Verb.INSTALL,))
        if reason := self._snapshot.made_local.get(id):
            change = replace(change, reasons=(reason,), classification=Classification.CHANGED)
        change = self._with_attachments(change, declared)
        self._remember(change, declared, change.definition or (verdict and verdict.now))
        return render(self._consent.ask(change), self._snapshot)

    def _with_attachments(self, change: Change, declared: Declared) -> Change:
        """Other people's, and then the grants and comments that the project declares."""
        snapshot, sql, name = self._snapshot, self.compiler.dialect, change.name
        if change.is_work and not change.found.was_borrowed:
            any_case = self.compiler.project.ignores_case and self.compiler.engine.host.runs_procedures
            attached = snapshot.attachments(name, change.id)
            change = keeping_attachments(change, attached, sql, names_ignore_case=any_case)
        if sql.grants_query and (declared.grants or (change.definition and change.definition.granted)):
            principals, automatic = snapshot.principals(name.database), snapshot.automatic_grants(name)
            change = with_grants(change, declared.grants, snapshot.grants, principals, automatic)
        return with_comments(change, declared, snapshot.comments(name), sql) if sql.comments_query else change

    def _with_companions(self, table: Table, found: Found, verdict: Verdict) -> Table:
        """What is left of its history and its quarantine bears on its load."""
        snapshot = self._snapshot
        if table.header.history:
            id = history_of(table.id)
            history = snapshot.found(id, self.compiler.shapes.targets.of(id), Kind.TABLE)
            added = history.definition.added if history.definition else {}
            # An earlier rename counts while the table still has that column. History may have been off.
            current = {*verdict.renames, *names(found.relation.columns if found.relation else ())}
            renames = {new: old for new, old in verdict.now.renamed.items() if new in current}
            self.compiler.pasts[table.id] = Past(history.relation, added, renames, snapshot.generation)
        waiting = found.quarantine
        if (
            table.header.has_load_procedure
            and not table.has_quarantine
            and table.header.incremental
            and waiting
        ):
            return replace(table, has_waiting_rows=bool(snapshot.count_rows(waiting.name)))
        return table

    def _remember(self, change: Change, declared: Declared, definition: Definition | None) -> None:
        if definition:
            self._latest[change.id] = definition
        if change.is_deferred:
            self._deferred.add(change.id)
        else:
            self._deferred.discard(change.id)
        if change.disturbs_views:
            self._reshaped.add(folded(change.name))
        if not isinstance(declared, Validation):
            relation = change.compiled.relation if change.compiled else None
            self.compiler.shapes.plan(change.name, relation, pending=change.reshapes or not relation)
            self.compiler.shapes.plan_companions(
                change.name, change.compiled.companions if change.compiled else ()
            )

    def _judge(self, declared: Declared, found: Found) -> Verdict:
        compiler, was = self.compiler, found.definition
        rules, body = rules_of(declared, compiler.dialect), tokens_of(declared, compiler.project.dialect)
        own = compiler.shapes.targets.of(declared.id)
        reads = tuple(each for each in compiler.reads(declared) if each != own)
        inputs = digest([rules, body, compiler.inferred_from(declared, reads)])
        now = Definition(rules, body, reads, inputs, declared.origins if isinstance(declared, Stored) else {})
        now = now._replace(
            language=compiler.project.dialect, rechecks=rechecks_of(declared), is_format_6=True
        )
        now = now._replace(manner=manner_of(declared))
        now = now._replace(granted=was.granted, described=was.described) if was else now
        if was and was.origins and not was.is_format_6:
            old = unconverted(was.body)
            old = old if was.inputs else respelled(old, body)  # format 1 recorded no `inputs`
            found = found._replace(definition=was._replace(body=old))
        parents = [self._latest[each] for each in declared.row_parents if each in self._latest]
        if isinstance(declared, HistoryTable):  # a change to its table leaves the versions as they are
            now, parents = now._replace(added=declared.added), []
        verdict = judge(
            declared,
            found,
            now,
            parents,
            self._snapshot.generation,
            is_opaque=self._is_opaque(declared, reads),
        )
        if was and rules.ignores_case and not was.rules.ignores_case and found.relation:
            verdict = verdict._replace(
                has_twins=self._snapshot.has_twins(found.relation, was, compiler.dialect)
            )
        return going_forward(verdict) if declared.id in self._forward_only else verdict

    def _is_opaque(self, declared: Declared, reads: Sequence[TableName]) -> bool:
        if not isinstance(self.compiler.project.objects[declared.id], Document) or not declared.row_parents:
            return False
        targets = self.compiler.shapes.targets
        parents, named = {folded(targets.of(each)) for each in declared.row_parents}, {*map(folded, reads)}
        others = (
            self._snapshot.held.find(each)
            for each in named - parents
            if each.schema != "_" and each.database == targets[declared.id.item]
        )
        return not parents <= named or any(each and each.is_view for each in others)

    def _compile(self, declared: Declared, found: Found, verdict: Verdict) -> Compiled:
        """Inferring columns may run the body, so it is skipped while the recorded ones give the same text."""
        compiler, was = self.compiler, verdict.was
        if was and verdict.is_frozen:
            return compiler.view(declared, was.columns, was.queries[0])
        is_there = found.relation or isinstance(declared, Validation)
        if was and is_there and was.is_format_6 and was.inputs == verdict.now.inputs and not verdict.change:
            again = compiler.compile(declared, was.results, was)
            if (again.queries, again.digest) == (was.queries, was.program):
                return again
        return compiler.compile_anew(declared, found.relation, None if verdict.change else was)
