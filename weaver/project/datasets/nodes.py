"""An item's Sources and Datasets as nodes of the graph, and the faults that need no database to find."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal

from weaver.basics.identity import ObjectId
from weaver.basics.states import Kind
from weaver.errors import GraphError, did_you_mean
from weaver.project.datasets import shapes
from weaver.project.datasets.declarations import SOURCE_ID, Dataset, Declaration, Source
from weaver.project.datasets.shapes import DeclarationFault
from weaver.project.documents.columns import stored_columns
from weaver.project.graph import Names
from weaver.project.header import fields
from weaver.project.header.documents import DescribedHeader, LoadKeys, StoredKeys
from weaver.project.model import Dependency, Generated, Table
from weaver.project.references import References
from weaver.reading.files import file_hash
from weaver.sql.names import Read


class DatasetNodes:
    """Every Source and Dataset of a project, by item and ID."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.sources: dict[tuple[str, str], Source] = {}
        self.datasets: dict[ObjectId, Dataset] = {}
        self.broken_sources: set[tuple[str, str]] = set()
        self._consumers: dict[tuple[str, str], list[Dataset]] = {}

    def add_source(self, source: Source) -> None:
        other = self.sources.setdefault((source.item, source.name), source)
        if other is not source:
            self._report(
                [DeclarationFault(source, "Source ID", f"is also declared in {other.path}. Keep one.")]
            )
        elif source.keys.raw_table:
            self._add(source, _node(source, source.raw, "raw", is_view=False))

    def add_dataset(self, dataset: Dataset) -> None:
        """Its item's Sources must have been added."""
        wanted = [(dataset.item, ".".join(each)) for each in dataset.keys.sources]
        for item, name in (each for each in wanted if each not in self.sources):
            if (item, name) not in self.broken_sources:
                hint = did_you_mean(name, (each for owner, each in self.sources if owner == item))
                message = f'Sources names "{name}", which has no file in Warehouse/{item}/sources/.{hint}'
                self.names.problems.add(dataset.path, dataset.line("Sources"), message, GraphError)
        if not all(each in self.sources for each in wanted):
            self.names.broken |= {dataset.id, dataset.stage}
            return
        dataset = replace(dataset, sources=tuple(self.sources[each] for each in wanted))
        if self._add(dataset, _node(dataset, dataset.id, "dataset", dataset.is_view)):
            self._add(dataset, _node(dataset, dataset.stage, "stage", is_view=True))
            self.datasets[dataset.id] = dataset
            for each in wanted:
                self._consumers.setdefault(each, []).append(dataset)

    def described(self) -> dict[ObjectId, DescribedHeader]:
        raw: dict[ObjectId, DescribedHeader] = {
            each.raw: each.keys for each in self.sources.values() if each.keys.raw_table
        }
        return raw | {each.id: each.keys for each in self.datasets.values()}

    def link(self, references: References) -> dict[ObjectId, Generated]:
        """Check everything, resolve its references, and return the nodes with their dependencies."""
        nodes: list[Generated] = []
        reads: dict[tuple[str, str], tuple[Dependency, ...]] = {}
        for key, source in self.sources.items():
            node = _node(source, source.raw, "raw", False, self._consumers.get(key, ()))
            reads[key] = self.names.dependencies(node, _reads(source), may_be_outside=True)
            self._report(_source_faults(source))
            if source.keys.columns:
                self._report(
                    shapes.source_faults(source, shapes.carried(source), self._declared_columns(source))
                )
            self.sources[key] = replace(source, keys=references.resolved(node, source.keys))
            if source.keys.raw_table:
                nodes.append(replace(node, dependencies=reads[key]))
        for dataset in list(self.datasets.values()):
            nodes += self._link_dataset(dataset, reads, references)
        return {each.id: each for each in nodes}

    def built_after(self) -> dict[ObjectId, list[ObjectId]]:
        """The objects to build before each Dataset, since a hashed reference needs its parent's key types."""
        return {
            each.id: [
                self.datasets[to].stage if to in self.datasets else to
                for to in each.parents.values()
                if to != each.id
            ]
            for each in self.datasets.values()
            if each.parents
        }

    def _link_dataset(
        self, dataset: Dataset, reads: dict[tuple[str, str], tuple[Dependency, ...]], references: References
    ) -> list[Generated]:
        stage = _node(dataset, dataset.stage, "stage", True, dataset.sources)
        node = _node(dataset, dataset.id, "dataset", dataset.is_view, dataset.sources)
        staged: list[Dependency] = []
        own = [Dependency(stage.id.local, stage.id)]
        for source in dataset.sources:
            direct = reads[source.item, source.name]
            staged += [Dependency(source.raw.local, source.raw)] if source.keys.raw_table else direct
            own += direct if dataset.delete_scope == "all keys" else ()
        derived = [
            Read(name, dataset.line("Derive")) for each in dataset.derived.values() for name in each.reads
        ]
        staged += self.names.dependencies(stage, derived)
        keys = references.resolved(node, dataset.keys)
        parents = {name: references.behind(parent) for name, parent in dataset.parents.items()}
        dataset = self.datasets[dataset.id] = replace(dataset, keys=keys, parents=parents)
        self._report(self._reference_faults(dataset, references))
        self._report(_dataset_faults(dataset))
        return [
            replace(stage, dependencies=tuple(dict.fromkeys(staged))),
            replace(node, dependencies=tuple(dict.fromkeys(own))),
        ]

    def _add(self, owner: Declaration, node: Generated) -> bool:
        if len(node.id.name.encode()) > fields.NAME_BYTES:
            message = f"The name {node.id.local} would be over {fields.NAME_BYTES} bytes. Shorten the ID."
            self.names.problems.add(owner.path, owner.line(""), message)
        return self.names.add(node)

    def _report(self, faults: Iterable[DeclarationFault]) -> None:
        for owner, key, message in faults:
            self.names.problems.add(owner.path, owner.line(key), f"{key} {message}")

    def _declared_columns(self, source: Source) -> list[str]:
        """The columns of `From`, if it is a Table of the item with a declared shape."""
        if source.keys.connection or len(source.keys.table) != 2:
            return []
        table = self.names.objects.get(ObjectId(source.item, *source.keys.table))
        if isinstance(table, Table) and table.header.columns:
            return stored_columns(table, table.header.columns)
        return []

    def _reference_faults(self, dataset: Dataset, references: References) -> Iterator[DeclarationFault]:
        for name, identity in dataset.parents.items():
            parent, key = self.names.objects.get(identity), None
            if (other := self.datasets.get(identity)) and other.keys.surrogate_key:
                key = other.sources[0].keys.natural_key
                key += (SOURCE_ID,) if other.keys.combine == "union" else ()
            elif isinstance(parent, Table) and parent.hashed_keys:
                key = parent.primary_key
            if parent is None and identity not in self.names.broken:
                yield DeclarationFault(
                    dataset, "References", f"> {name} names {references.unknown(identity)}"
                )
            elif parent and key is None:
                yield DeclarationFault(
                    dataset, "References", f"> {name} names {identity.local}, which has no Surrogate key."
                )
            elif key and len(key) != len(dataset.keys.references[name][1]):
                message = (
                    f"> {name} needs one column for each in the key of {identity.local}: {', '.join(key)}."
                )
                yield DeclarationFault(dataset, "References", message)
            if name.casefold() in (
                (each or "").casefold() for each in (dataset.keys.surrogate_key, dataset.keys.identity)
            ):
                yield DeclarationFault(
                    dataset, "References", f'adds the column "{name}", as another key does. Rename one.'
                )


def _node(
    owner: Declaration,
    identity: ObjectId,
    layer: Literal["raw", "stage", "dataset"],
    is_view: bool,
    others: Iterable[Declaration] = (),
) -> Generated:
    """`others` are the further files that its definition comes from."""
    hashes = [each.file_hash for each in (owner, *others)]
    return Generated(
        id=identity,
        path=owner.path,
        file_hash=file_hash("\0".join(hashes)),
        lines=owner.lines,
        layer=layer,
        kind=Kind.VIEW if is_view else Kind.TABLE,
        declaration=owner.name,
    )


def _reads(source: Source) -> list[Read]:
    if source.keys.connection:
        return []
    filters = {"Static filter": source.static, "Increment filter": source.increment}
    within = [Read(name, source.line(key)) for key, each in filters.items() if each for name in each.reads]
    return [Read(source.keys.table, source.line("From")), *within]


def _source_faults(source: Source) -> Iterator[DeclarationFault]:
    keys = source.keys
    if keys.connection and not keys.raw_table:
        yield DeclarationFault(
            source, "Raw table", "cannot be false with a Connection, since a view cannot read another server."
        )
    if keys.connection and len(keys.table) != 2:
        yield DeclarationFault(
            source, "From", "must be Schema.Table with a Connection, whose address names the database."
        )
    if keys.lookback and not source.is_windowed:
        yield DeclarationFault(
            source, "Lookback", "has no effect without {{DELTA_CUTOFF}} in an Increment filter. Add one."
        )


def _dataset_faults(dataset: Dataset) -> Iterator[DeclarationFault]:
    keys = dataset.keys
    if len(dataset.sources) > 1 and not keys.combine:
        yield DeclarationFault(
            dataset, "Sources", 'lists several, so say how they meet: "Combine: union" or "Combine: ranked".'
        )
    if dataset.is_view and dataset.merges:
        yield DeclarationFault(
            dataset, "Materialization", 'cannot be view for a merge. Use "Incremental strategy: full".'
        )
    elif dataset.is_view:
        for_tables = {*(LoadKeys.model_fields.keys() - StoredKeys.model_fields.keys()), "references"}
        for name in sorted(keys.model_fields_set & for_tables):
            key = type(keys).model_fields[name].alias or name
            yield DeclarationFault(
                dataset, key, 'needs a table. Remove it, or remove "Materialization: view".'
            )
    if dataset.merges and "Delete scope" in dataset.lines and "Handle deletes" not in dataset.lines:
        yield DeclarationFault(
            dataset, "Delete scope", 'has no effect by itself. Add "Handle deletes: true".'
        )
    needs_key = {
        "Incremental strategy": dataset.merges,
        "Combine": keys.combine == "ranked",
        "Surrogate key": keys.surrogate_key,
        "Comparison columns": keys.comparison_columns,
    }
    needing = next((key for key, needs in needs_key.items() if needs), None)
    keyless = [source.name for source in dataset.sources if not source.keys.natural_key]
    if needing and keyless:
        what = {"Incremental strategy": "merge ", "Combine": "ranked "}.get(needing, "")
        yield DeclarationFault(
            dataset, needing, f"{what}needs a Natural key, and {keyless[0]} has none. Add one to it."
        )
    for source in dataset.sources:
        if keys.combine == "ranked" and source.increment:
            message = f"ranked needs whole Sources, but {source.name} has an Increment filter."
            yield DeclarationFault(dataset, "Combine", f"{message} Remove it, or use union.")
        if dataset.delete_scope == "window" and source.increment and source.increment.has_subquery:
            message = (
                f"cannot apply the Increment filter of {source.name} to stored rows, since it has a subquery."
            )
            yield DeclarationFault(dataset, "Handle deletes", f'{message} Use "Delete scope: all keys".')
    inputs = [shapes.carried(source) for source in dataset.sources]
    if not (needing and keyless):
        yield from shapes.key_faults(dataset, inputs)
    if all(inputs) and not any(
        any(shapes.source_faults(*pair)) for pair in zip(dataset.sources, inputs, strict=True)
    ):
        yield from shapes.dataset_faults(dataset, shapes.combined(dataset, inputs))
