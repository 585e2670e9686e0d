"""Sources and Datasets as ordinary Tables and Views, so that they share the one load algorithm."""

from collections.abc import Callable, Iterable
from dataclasses import fields
from typing import Any

from weaver.basics.identity import ObjectId
from weaver.project.datasets import shapes
from weaver.project.datasets.declarations import Dataset, Source
from weaver.project.datasets.selects import Selects, cutoffs
from weaver.project.datasets.shapes import Carried, Fault, Shape
from weaver.project.documents.bodies import CUTOFF, body_of
from weaver.project.model import Declared, Extract, Generated, HashedKey, Project, Prose, Table, View, Window
from weaver.reading.problems import Problems
from weaver.sql.native_types import read_type
from weaver.sql.types import Column, parse_type

# (item, the name of a Connection or None, the parts of `From`) -> its columns as they are now
SourceColumns = Callable[[str, str | None, tuple[str, ...]], tuple[Column, ...]]


def expand(project: Project, generated: Generated, columns_of: SourceColumns) -> Table | View:
    """`columns_of` is called only for a Source that leaves a type undeclared. Raises MetadataError."""
    expansion = _Expansion(project, generated, columns_of)
    item = project.items[generated.id.item]
    if generated.layer == "raw":
        return expansion.raw(item.sources[generated.declaration])
    dataset = item.datasets[generated.declaration]
    return expansion.stage(dataset) if generated.layer == "stage" else expansion.dataset(dataset)


def _refuse(faults: Iterable[Fault]) -> None:
    problems = Problems()
    for owner, key, message in faults:
        problems.add(owner.path, owner.line(key), f"{key} {message}")
    problems.raise_any()


def _window(source: Source, variable: str, of_dataset: bool) -> Window:
    raw = source.raw if of_dataset and source.keys.raw_table else None
    return Window(variable, source.keys.lookback, source.keys.time_zone, raw)


def _origins(shape: Shape) -> dict[str, str]:
    first = {each.name: next(iter(each.inputs.items())) for each in shape.columns if each.inputs}
    return {name: f"{source}[{carried.at_source}]" for name, (source, carried) in first.items()}


class _Expansion:
    def __init__(self, project: Project, generated: Generated, columns_of: SourceColumns) -> None:
        self.project, self.generated, self.columns_of = project, generated, columns_of
        self.sql = Selects(project.dialect)
        self._found: dict[tuple[str, str], tuple[Column, ...]] = {}

    def raw(self, source: Source) -> Table:
        columns = self._carried(source)
        query = self._extraction(source, columns, f"@{CUTOFF}")
        extracts: tuple[Extract, ...] = ()
        if source.keys.connection:
            extracts = (self._extract(source, columns, query, 1),)
            query = self.sql.select(
                self.sql.columns([each.raw for each in columns]), self.sql.extracted(extracts[0].into)
            )
        datasets = self.project.items[source.item].datasets.values()
        consumers = [each for each in datasets if any(other.name == source.name for other in each.sources)]
        # Beside another Source's rows, the Dataset's own guard would not see that this one is empty.
        is_guarded = not source.increment and any(
            len(each.sources) > 1 and not each.keys.allow_empty for each in consumers
        )
        own_names = {
            each.at_source.casefold(): each.raw
            for each in columns
            if each.raw.casefold() == each.at_source.casefold()
        }
        renamed = source.keys.former_names.items()
        return Table(
            **self._common(query),
            description=source.keys.description,
            lineage=Prose(f"Extracted from {'.'.join(source.keys.table)}."),
            schema={each.raw: each.type or "" for each in columns},
            windows=(_window(source, CUTOFF, False),) if source.is_windowed else (),
            former_names={
                own_names[new.casefold()]: old for new, old in renamed if new.casefold() in own_names
            },
            origins={each.raw: f"{source.name}[{each.at_source}]" for each in columns},
            allow_empty=source.keys.allow_empty or not is_guarded,
            retries=source.keys.retries,
            timeout=source.keys.timeout,
            extracts=extracts,
            streams=bool(extracts),
            datasets=tuple(each.id for each in consumers) if all(each.merges for each in consumers) else (),
        )

    def stage(self, dataset: Dataset) -> View:
        shape = self._shape(dataset)
        direct = [each for each in dataset.sources if not each.keys.raw_table]
        variables = cutoffs(dataset)
        windows = tuple(
            _window(each, variables[each.name], False) for each in direct if each.name in variables
        )
        spellings = {each.name: self._spellings(each) for each in dataset.sources}
        return View(
            **self._common(self.sql.stage(dataset, shape, spellings)),
            description=Prose(f"The rows that {dataset.name} takes from its Sources."),
            lineage=dataset.stored["lineage"],
            windows=windows,
            windows_of=dataset.id if windows else None,
            former_names=self._former_names(dataset, shape),
            origins=_origins(shape),
        )

    def dataset(self, dataset: Dataset) -> Table | View:
        shape, keys = self._shape(dataset), dataset.keys
        names = [*(each.name for each in shape.columns), *dataset.derived]
        query = self.sql.select(
            self.sql.columns(names), self.sql.name(dataset.stage.schema, dataset.stage.name)
        )
        stored: dict[str, Any] = dataset.stored | {"primary_key": shape.key, "origins": _origins(shape)}
        stored["former_names"] = self._former_names(dataset, shape)
        if dataset.is_view:
            return View(**self._common(query), **stored)
        extracts: list[Extract] = []
        if dataset.delete_scope == "window":
            query += ";\n\n-- Stored keys that the rows above would hold if they still existed.\n"
            query += self.sql.keys_in_window(dataset, shape)
            stored["second_result"] = "keys in window"
        elif dataset.delete_scope:
            arms = [self._surviving_keys(source, shape, extracts) for source in dataset.sources]
            query += ";\n\n-- Every key that still exists.\n" + "\nunion all\n".join(arms)
            stored["second_result"] = "surviving keys"
        variables, types = cutoffs(dataset), {each.name: each.type or "" for each in shape.columns}
        return Table(
            **self._common(query),
            **stored,
            **keys.loaded(),
            schema=None if dataset.derived else types,
            known_types=types,
            incremental=dataset.merges,
            windows=tuple(
                _window(each, variables[each.name], True)
                for each in dataset.sources
                if each.name in variables
            ),
            hashed_keys=self._hashed_keys(dataset, shape, names),
            extracts=tuple(extracts),
            streams=any(each.keys.connection for each in dataset.sources),
            raw_tables=tuple(each.raw for each in dataset.sources if each.keys.raw_table),
            reads_source_directly=not all(each.keys.raw_table for each in dataset.sources),
        )

    def _common(self, query: str) -> dict[str, Any]:
        declared = {field.name: getattr(self.generated, field.name) for field in fields(Declared)}
        return declared | {"body": body_of(query, self.project.dialect)}

    def _real_columns(self, source: Source) -> tuple[Column, ...]:
        keys = source.keys
        if keys.columns and all(each.type for each in keys.columns.values()):
            return ()
        if (source.item, source.name) not in self._found:
            found = self._found[source.item, source.name] = self.columns_of(
                source.item, keys.connection, keys.table
            )
            if not found:
                _refuse(
                    [
                        Fault(
                            source,
                            "From",
                            f"names {'.'.join(keys.table)}, which was not found. Check its name.",
                        )
                    ]
                )
        return self._found[source.item, source.name]

    def _carried(self, source: Source) -> list[Carried]:
        found = self._real_columns(source)
        columns = shapes.carried(source, found)
        _refuse(shapes.source_faults(source, columns, [each.name for each in found]))
        return columns

    def _spellings(self, source: Source) -> list[str]:
        return [each.name for each in self._real_columns(source)] or list(source.keys.columns or ())

    def _shape(self, dataset: Dataset) -> Shape:
        inputs = [self._carried(source) for source in dataset.sources]
        shape = shapes.combined(dataset, inputs)
        _refuse([*shapes.key_faults(dataset, inputs), *shapes.dataset_faults(dataset, shape)])
        return shape

    def _extraction(self, source: Source, columns: list[Carried], cutoff: str | None) -> str:
        outputs = {each.raw: self.sql.at_source(each) for each in columns}
        conditions = self.sql.filters(source, self._spellings(source), cutoff)
        return self.sql.select(outputs, self.sql.name(*source.keys.table), conditions)

    def _extract(self, source: Source, columns: list[Carried], query: str, number: int) -> Extract:
        typed = tuple(Column(each.raw, parse_type(each.type or "")) for each in columns)
        body = body_of(query, self.project.dialect)
        return Extract(source.keys.connection or "", body, f"weaver_extract_{number}", typed)

    def _surviving_keys(self, source: Source, shape: Shape, extracts: list[Extract]) -> str:
        key = [each for name in shape.key for each in shape.columns if each.name == name]
        outputs = self.sql.outputs(source, key, is_stored=bool(source.keys.connection))
        if not source.keys.connection:
            conditions = self.sql.filters(source, self._spellings(source), None)
            return self.sql.select(outputs, self.sql.name(*source.keys.table), conditions)
        columns = [each.inputs[source.name] for each in key if each.inputs]
        extracts.append(
            self._extract(source, columns, self._extraction(source, columns, None), len(extracts) + 1)
        )
        return self.sql.select(outputs, self.sql.extracted(extracts[-1].into))

    def _former_names(self, dataset: Dataset, shape: Shape) -> dict[str, str]:
        """A Source's rename reaches Stage, unless `As` keeps the name or the old one is still in use."""
        names = {each.name.casefold(): each for each in shape.columns}
        inherited = {
            column.name: old
            for source in dataset.sources
            for new, old in source.keys.former_names.items()
            if (column := names.get(new.casefold()))
            and (old.casefold() not in names or old.casefold() == new.casefold())
        }
        return inherited | dataset.keys.former_names

    def _hashed_keys(self, dataset: Dataset, shape: Shape, names: list[str]) -> tuple[HashedKey, ...]:
        spelled = {name.casefold(): name for name in names}
        own = [HashedKey(dataset.keys.surrogate_key, shape.key)] if dataset.keys.surrogate_key else []
        references = [
            HashedKey(
                name, tuple(spelled[each.casefold()] for each in columns), self._key_of(dataset.parents[name])
            )
            for name, (_, columns) in dataset.keys.references.items()
        ]
        return (*own, *references)

    def _key_of(self, identity: ObjectId) -> tuple[Column, ...]:
        """A parent's key columns; none for a SQL Table whose shape is inferred."""
        parent = self.project.objects[identity]
        if isinstance(parent, Table):
            key, types = parent.primary_key, parent.schema or {}
        else:
            shape = self._shape(self.project.items[identity.item].datasets[identity.local])
            key, types = shape.key, {each.name: each.type or "" for each in shape.columns}
        return tuple(
            Column(name, read_type(types[name], self.project.dialect), False) for name in key if types
        )
