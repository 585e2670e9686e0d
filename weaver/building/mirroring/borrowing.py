"""Which of a mirror's borrowed objects a Build makes local: those that have changed, and all below them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from weaver.basics.graphs import reach
from weaver.basics.identity import ObjectId
from weaver.building.compile.compiler import Compiler
from weaver.building.diff.definitions import manner_of, rechecks_of, rules_of, tokens_of
from weaver.building.mirroring.guard import refuse_writes
from weaver.building.snapshot import Snapshot
from weaver.catalogue import dictionaries
from weaver.catalogue.definitions import Definition
from weaver.catalogue.mirror import Original
from weaver.engines.inventory import NotYet
from weaver.errors import WeaverError
from weaver.project.model import Declared, History, Table
from weaver.project.project import Project

Graph = Mapping[ObjectId, Collection[ObjectId]]


class Takeover(NamedTuple):
    reasons: Mapping[ObjectId, str] = {}  # why each borrowed object is made local
    copied: Collection[ObjectId] = ()  # those that bring their rows with them. The rest start empty


def take_over(
    snapshot: Snapshot, upstream: Graph, compiler: Compiler, protected: Collection[str]
) -> Takeover:
    """`upstream` has the objects to build, producers first. `protected` are the original's Warehouses."""
    borrowed = {id for id in upstream if id in snapshot.borrowed}
    if not borrowed or not (original := Original.of(snapshot.catalogue)):
        return Takeover(dict.fromkeys(borrowed, "this is no longer a mirror"))
    judge = _Judge(snapshot, original, compiler, protected)
    project, reasons = judge.compiler.project, dict[ObjectId, str]()
    follows: dict[ObjectId, list[tuple[ObjectId, str]]] = defaultdict(list)
    for id, declared in project.objects.items():
        for parent in (*declared.parents, *upstream.get(id, ())):
            follows[parent].append((id, f"it reads {parent.local}, which is local"))
        follows[id] += [
            (each, f"it loads with {id.local}, which is local") for each in _parts(declared, project)
        ]

    def spread(id: ObjectId) -> Iterator[ObjectId]:
        for each, reason in follows[id]:
            if each in borrowed:
                reasons.setdefault(each, reason)
                yield each

    reach([id for id in project.objects if id not in snapshot.borrowed], spread)
    for id in upstream:
        if id in borrowed and id not in reasons and (reason := judge.why(project.objects[id])):
            reasons[id] = reason
            reach([id], spread)
    kept = [id for id in reasons if id in original.irreplaceable]
    return Takeover(reasons, original.copied_with(kept) & snapshot.borrowed.keys())


def _parts(declared: Declared, project: Project) -> list[ObjectId]:
    """A Dataset's Raw tables and Stage view hold only its own window, and a history has its table's load."""
    if isinstance(declared, History):
        return list(declared.parents)
    dataset = project.items[declared.id.item].datasets.get(declared.id.local)
    if not dataset:
        return []
    return [dataset.stage, *(each.raw for each in dataset.sources if each.keys.raw_table)]


class _Judge:
    def __init__(
        self, snapshot: Snapshot, original: Original, compiler: Compiler, protected: Collection[str]
    ) -> None:
        self._snapshot, self._original, self.compiler = snapshot, original, compiler
        self._protected = protected
        self._files = {
            ObjectId(item, schema, name): signature
            for item in compiler.project.items
            for schema, name, *_, signature in snapshot.published.rows("Registry", item)
        }

    def why(self, declared: Declared) -> str | None:
        """Why it cannot stay borrowed, though all that it reads can."""
        snapshot, id = self._snapshot, declared.id
        was, known = snapshot.definitions[id], snapshot.facts.get(id)
        if not (known and known.certified and snapshot.held.find(self.compiler.shapes.targets.of(id))):
            return "the mirror has no view of it"
        if self._original.has_moved_on(id, was):
            return f"Warehouse/{was.borrowed} has changed it since it was borrowed"
        if was.rules.ignores_case != self.compiler.dialect.ignores_case:
            return "the collation changed"
        # With the same file there is no need to reach a source, to which a developer may have no access.
        is_same = self._files.get(id) == dictionaries.signature(declared.file_hash)
        # A table's hash covers its functions, but not its procedures.
        is_same &= not isinstance(declared, Table) or manner_of(declared) == was.manner
        if is_same or isinstance(declared, History) or self._means_the_same(declared, was):
            return None
        return "its definition changed"

    def _means_the_same(self, declared: Declared, was: Definition) -> bool:
        compiler = self.compiler
        try:
            declared = compiler.concrete(declared)
            now = (
                rules_of(declared, compiler.dialect),
                tokens_of(declared, compiler.project.dialect),
                rechecks_of(declared),
            )
            if now != (was.rules, was.body, was.rechecks) or manner_of(declared) != was.manner:
                return False
            if not isinstance(declared, Table):
                return True
            refuse_writes(compiler.project, [declared.id], [declared.id.item], self._protected)
            theirs = self._original.estate.objects[declared.id]
            manner = declared.is_auto, bool(declared.header.range_by), declared.header.static
            is_loaded_alike = manner == (
                theirs.following is not None,
                theirs.range is not None,
                theirs.static,
            )
            return is_loaded_alike and compiler.checked_target(declared).supplied == was.columns
        except (WeaverError, NotYet):  # it is reported when the object is planned
            return False
