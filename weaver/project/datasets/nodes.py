"""An item's Sources and Datasets as nodes of the graph, and the faults that need no database to find."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from weaver.basics.identity import ObjectId
from weaver.basics.states import Kind
from weaver.errors import GraphError, did_you_mean
from weaver.project.datasets import faults, shapes
from weaver.project.datasets.declarations import SOURCE_ID, Dataset, Declaration, Source
from weaver.project.documents.columns import KeyFault, stored_columns
from weaver.project.graph import Names
from weaver.project.header import fields
from weaver.project.header.documents import DescribedHeader
from weaver.project.model import Dependency, Generated, Layer, Table
from weaver.project.references import References
from weaver.reading.files import file_hash
from weaver.sql.names import Read


class DatasetNodes:
    """Every Source and Dataset of a project, by item and ID."""

    def __init__(self, names: Names) -> None:
        self.names, self.problems = names, names.problems
        self.sources: dict[tuple[str, str], Source] = {}
        self.datasets: dict[ObjectId, Dataset] = {}
        self.broken_sources: set[tuple[str, str]] = set()
        self._consumers: dict[tuple[str, str], list[Dataset]] = {}

    def add_source(self, source: Source) -> None:
        other = self.sources.setdefault((source.item, source.name), source)
        if other is not source:
            source.report([("Source ID", f"is also declared in {other.path}. Keep one.")], self.problems)
        elif source.keys.raw_table:
            self._add(source, _node(source, source.raw, "raw"))

    def add_dataset(self, dataset: Dataset) -> None:
        """Call this after adding every Source of its item."""
        wanted = [(dataset.item, ".".join(each)) for each in dataset.keys.sources]
        missing = [each for each in wanted if each not in self.sources]
        for item, name in missing:
            if (item, name) not in self.broken_sources:
                hint = did_you_mean(name, (each for owner, each in self.sources if owner == item))
                message = f'Sources names "{name}", which has no file in Warehouse/{item}/sources/.{hint}'
                self.problems.add(dataset.path, dataset.line("Sources"), message, GraphError)
        if missing:
            self.names.broken |= {dataset.id, dataset.stage}
            return
        dataset = replace(dataset, sources=tuple(self.sources[each] for each in wanted))
        if self._add(dataset, _node(dataset, dataset.id, "dataset")):
            if dataset.has_stage:
                self._add(dataset, _node(dataset, dataset.stage, "stage"))
            self.datasets[dataset.id] = dataset
            for each in wanted:
                self._consumers.setdefault(each, []).append(dataset)

    def described(self) -> dict[ObjectId, DescribedHeader]:
        raw = {each.raw: each.keys for each in self.sources.values() if each.keys.raw_table}
        return {**raw, **{each.id: each.keys for each in self.datasets.values()}}

    def link(self, references: References) -> dict[ObjectId, Generated]:
        """Check everything, resolve its references, and return the nodes with their dependencies."""
        nodes: list[Generated] = []
        reads: dict[tuple[str, str], tuple[Dependency, ...]] = {}
        for key, source in self.sources.items():
            node = _node(source, source.raw, "raw", self._consumers.get(key, ()))
            reads[key] = self.names.dependencies(node, _reads(source), may_be_outside=True)
            source.report(faults.of_source(source), self.problems)
            if source.keys.columns:
                real = self._declared_columns(source)
                source.report(shapes.source_faults(source, shapes.carried(source), real), self.problems)
            self.sources[key] = replace(source, keys=references.resolved(node, source.keys))
            if source.keys.raw_table:
                nodes.append(replace(node, dependencies=reads[key]))
        for dataset in list(self.datasets.values()):
            nodes += self._link_dataset(dataset, reads, references)
        return {each.id: each for each in nodes}

    def expressions(self, node: Generated) -> list[str]:
        """The author's SQL that may run in its own query. An extracted Source's filters run at the source."""
        key = node.id.item, node.declaration
        if node.layer == "raw":
            sources, derived = [self.sources[key]], []
        else:
            dataset = self.datasets[ObjectId.parse(node.declaration, node.id.item)]
            sources = list(dataset.sources)
            derived = [*dataset.derived.values()] if node.layer == "stage" or not dataset.has_stage else []
        filters = (
            each for s in sources if not s.keys.connection or s.files for each in (s.static, s.increment)
        )
        return [each.text for each in (*derived, *filters) if each]

    def built_after(self) -> dict[ObjectId, list[ObjectId]]:
        """The objects to build before each Dataset, since a hashed reference needs its parent's key types."""
        stages = {each.id: each.stage for each in self.datasets.values() if each.has_stage}
        return {
            each.id: [stages.get(parent, parent) for parent in each.parents.values() if parent != each.id]
            for each in self.datasets.values()
        }

    def _link_dataset(
        self, dataset: Dataset, reads: dict[tuple[str, str], tuple[Dependency, ...]], references: References
    ) -> list[Generated]:
        stage = _node(dataset, dataset.stage, "stage", dataset.sources)
        node = _node(dataset, dataset.id, "dataset", dataset.sources)
        stage_reads: list[Dependency] = []
        dataset_reads = [Dependency(stage.id.local, stage.id)] if dataset.has_stage else []
        for source in dataset.sources:
            direct = reads[source.item, source.name]
            stage_reads += [Dependency(source.raw.local, source.raw)] if source.keys.raw_table else direct
            if dataset.delete_scope == "all keys" or dataset.keys.range_by or _takes_bound(dataset, source):
                dataset_reads += direct
        line = dataset.line("Derive")
        derived = [Read(name, line) for each in dataset.derived.values() for name in each.reads]
        stage_reads += self.names.dependencies(stage, derived)
        keys = references.resolved(node, dataset.keys)
        parents = {name: references.through_shortcuts(parent) for name, parent in dataset.parents.items()}
        dataset = self.datasets[dataset.id] = replace(dataset, keys=keys, parents=parents)
        dataset.report(self._reference_faults(dataset, references), self.problems)
        dataset.report(faults.of_dataset(dataset), self.problems)
        if not dataset.has_stage:
            return [replace(node, dependencies=tuple(dict.fromkeys([*stage_reads, *dataset_reads])))]
        return [
            replace(stage, dependencies=tuple(dict.fromkeys(stage_reads))),
            replace(node, dependencies=tuple(dict.fromkeys(dataset_reads))),
        ]

    def _add(self, owner: Declaration, node: Generated) -> bool:
        if len(node.id.name.encode()) > fields.NAME_BYTES:
            message = f"The name {node.id.local} would be over {fields.NAME_BYTES} bytes. Shorten the ID."
            self.problems.add(owner.path, owner.line(""), message)
        return self.names.add(node)

    def _declared_columns(self, source: Source) -> list[str]:
        """The columns of `From`, if it is a Table of the item that has a Schema."""
        if source.keys.connection or len(source.keys.table) != 2:
            return []
        table = self.names.objects.get(ObjectId(source.item, *source.keys.table))
        if isinstance(table, Table) and table.header.columns:
            return stored_columns(table, table.header.columns)
        return []

    def _reference_faults(self, dataset: Dataset, references: References) -> Iterator[KeyFault]:
        added = {name.casefold() for name in (dataset.keys.surrogate_key, dataset.keys.identity) if name}
        for name, identity in dataset.parents.items():
            parent, key = self.names.objects.get(identity), None
            if (other := self.datasets.get(identity)) and other.keys.surrogate_key:
                key = other.sources[0].keys.natural_key
                if other.keys.combine == "union":
                    key += (SOURCE_ID,)
            elif isinstance(parent, Table) and parent.hashed_keys:
                key = parent.primary_key
            if parent is None and identity not in self.names.broken:
                yield "References", f"> {name} names {references.unknown(identity)}"
            elif parent and key is None:
                yield "References", f"> {name} names {identity.local}, which has no Surrogate key."
            elif key and len(key) != len(dataset.keys.references[name][1]):
                wanted = f"one column for each in the key of {identity.local}: {', '.join(key)}"
                yield "References", f"> {name} needs {wanted}."
            if name.casefold() in added:
                yield "References", f'adds the column "{name}", as another key does. Rename one.'


def _node(owner: Declaration, id: ObjectId, layer: Layer, others: Iterable[Declaration] = ()) -> Generated:
    """`others` are the further files that its definition comes from."""
    is_view = layer == "stage" or (isinstance(owner, Dataset) and owner.is_view)
    hashes = [each.file_hash for each in (owner, *others)]
    return Generated(
        id=id,
        path=owner.path,
        file_hash=file_hash("\0".join(hashes)),
        lines=owner.lines,
        layer=layer,
        kind=Kind.VIEW if is_view else Kind.TABLE,
        declaration=owner.name,
    )


def _takes_bound(dataset: Dataset, source: Source) -> bool:
    return bool(source.keys.cursor and dataset.is_incremental and not source.keys.raw_table)


def _reads(source: Source) -> list[Read]:
    if source.is_extracted:
        return []
    filters = {"Static filter": source.static, "Increment filter": source.increment}
    within = [Read(name, source.line(key)) for key, each in filters.items() if each for name in each.reads]
    return [Read(source.keys.table, source.line("From")), *within]
