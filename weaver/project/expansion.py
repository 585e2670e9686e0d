"""Sources and Datasets as ordinary Tables and Views, so that they share the one load algorithm."""

from collections.abc import Callable, Iterable
from dataclasses import fields
from typing import Any

from weaver.basics.identity import ObjectId
from weaver.basics.states import Deletes
from weaver.project import model
from weaver.project.companions import QUARANTINE
from weaver.project.datasets import shapes
from weaver.project.datasets.declarations import Dataset, Declaration, Source
from weaver.project.datasets.selects import Selects, cutoffs
from weaver.project.datasets.shapes import Carried, Shape
from weaver.project.documents.bodies import body_of
from weaver.project.documents.columns import KeyFault
from weaver.project.header.documents import LoadKeys, StoredKeys, TableHeader, ViewHeader
from weaver.project.header.fields import Prose
from weaver.project.model import Declared, Extract, Generated, HashedKey, Table, View, Window
from weaver.project.project import Project
from weaver.project.stamps import margin, stamps_in
from weaver.reading.problems import Problems
from weaver.sql.native_types import read_type
from weaver.sql.statements import CUTOFF
from weaver.sql.types import Column, parse_type

# (item, the name of a Connection or None, the parts of `From`) -> its columns as they are now
SourceColumns = Callable[[str, str | None, tuple[str, ...]], tuple[Column, ...]]


def expand(
    project: Project, generated: Generated, columns_of: SourceColumns, *, has_code_pages: bool = False
) -> Table | View:
    """`columns_of` is called only for a Source that leaves a type undeclared. Raises MetadataError."""
    expansion = _Expansion(project, generated, columns_of, has_code_pages)
    item = project.items[generated.id.item]
    if generated.layer == "raw":
        return expansion.raw(item.sources[generated.declaration])
    dataset = item.datasets[generated.declaration]
    return expansion.stage(dataset) if generated.layer == "stage" else expansion.dataset(dataset)


def _refuse(owner: Declaration, faults: Iterable[KeyFault]) -> None:
    problems = Problems()
    owner.report(faults, problems)
    problems.raise_any()


def _origins(shape: Shape) -> dict[str, str]:
    first = {each.name: next(iter(each.inputs.items())) for each in shape.columns if each.inputs}
    return {name: f"{source}[{carried.at_source}]" for name, (source, carried) in first.items()}


class _Expansion:
    def __init__(
        self, project: Project, generated: Generated, columns_of: SourceColumns, has_code_pages: bool
    ) -> None:
        self.project, self.generated, self.columns_of = project, generated, columns_of
        self.has_code_pages = has_code_pages
        self.sql = Selects(project.dialect)
        self._found: dict[str, tuple[Column, ...]] = {}  # by the path of the Source's file

    def raw(self, source: Source) -> Table:
        columns, keys = self._carried(source), source.keys
        extracts: tuple[Extract, ...] = ()
        if keys.connection:
            extracts = (self._extract(source, columns, f"@{CUTOFF}", 1),)
            outputs = self.sql.columns([each.raw for each in columns])
            query = self.sql.select(outputs, self.sql.extracted(extracts[0].into))
        else:
            query = self._extraction(source, columns, f"@{CUTOFF}")
        datasets = self.project.items[source.item].datasets.values()
        consumers = [each for each in datasets if any(other.name == source.name for other in each.sources)]
        # A Dataset of several Sources cannot tell that one is empty, so Raw must refuse an empty extract.
        combined = [each for each in consumers if len(each.sources) > 1]
        is_guarded = not source.increment and any(not each.keys.allow_empty for each in combined)
        unchanged = [each.raw for each in columns if each.raw.casefold() == each.at_source.casefold()]
        kept = {name.casefold(): name for name in unchanged}
        renamed = keys.former_names.items()
        header = TableHeader.model_construct(
            description=keys.description,
            lineage=Prose(f"Extracted from {'.'.join(keys.table)}."),
            columns={each.raw: each.type or "" for each in columns},
            former_names={kept[new.casefold()]: old for new, old in renamed if new.casefold() in kept},
            allow_empty=keys.allow_empty or not is_guarded,
            retries=keys.retries,
            timeout=keys.timeout,
        )
        return model.RawTable(
            **self._common(query),
            header=header,
            windows=(self._window(source),) if source.is_windowed else (),
            origins={each.raw: f"{source.name}[{each.at_source}]" for each in columns},
            extracts=extracts,
            memory_limited=bool(extracts),
            datasets=tuple(each.id for each in consumers) if all(each.merges for each in consumers) else (),
        )

    def stage(self, dataset: Dataset) -> View:
        shape = self._shape(dataset)
        windows = tuple(each for each in self._windows(dataset) if not each.raw)  # Raw has applied the others
        spellings = {each.name: self._spellings(each) for each in dataset.sources}
        header = ViewHeader.model_construct(
            description=Prose(f"The rows that {dataset.name} takes from its Sources."),
            lineage=dataset.keys.lineage,
            former_names=self._former_names(dataset, shape),
        )
        return View(
            **self._common(self.sql.stage(dataset, shape, spellings)),
            header=header,
            windows=windows,
            windows_of=dataset.id if windows else None,
            origins=_origins(shape),
        )

    def dataset(self, dataset: Dataset) -> Table | View:
        shape, keys = self._shape(dataset), dataset.keys
        names = [*shape.names, *dataset.derived]
        stage = self.sql.name(dataset.stage.schema, dataset.stage.name)
        query = self.sql.select(self.sql.columns(names), stage)
        # Every key that a Dataset shares with a Table or View is handed on as it is.
        header_keys = StoredKeys if dataset.is_view else LoadKeys
        shared = {name: getattr(keys, name) for name in header_keys.model_fields}
        shared |= {"primary_key": shape.key, "former_names": self._former_names(dataset, shape)}
        if dataset.is_view:
            header = ViewHeader.model_construct(**shared)
            return View(**self._common(query), header=header, origins=_origins(shape))

        extracts: list[Extract] = []
        deletes, waiting_keys = None, ""
        if dataset.delete_scope == "window":
            query += ";\n\n-- Stored keys that the rows above would hold if they still existed.\n"
            query += self.sql.keys_in_window(dataset, shape)
            deletes = Deletes.KEYS_IN_WINDOW
            waiting_keys = self.sql.keys_in_window(dataset, shape, QUARANTINE.suffix)
        elif dataset.delete_scope:
            queries = [self._surviving_keys(source, shape, extracts) for source in dataset.sources]
            query += ";\n\n-- Every key that still exists.\n" + "\nunion all\n".join(queries)
            deletes = Deletes.SURVIVING_KEYS
        increments = "auto" if keys.incremental_strategy == "auto" else dataset.merges
        shared |= {"columns": None if dataset.derived else shape.types, "increments": increments}
        table = Table(
            **self._common(query),
            header=TableHeader.model_construct(**shared),
            origins=_origins(shape),
            known_types=shape.types,
            windows=self._windows(dataset),
            hashed_keys=self._hashed_keys(dataset, shape, names),
            checks=dataset.checks,
            deletes=deletes,
            waiting_keys=waiting_keys,
            extracts=tuple(extracts),
            memory_limited=any(each.keys.connection for each in dataset.sources),
        )
        raw = tuple(each.raw for each in dataset.sources if each.keys.raw_table)
        if not raw:
            return table
        reads_directly = len(raw) < len(dataset.sources)
        return model.DatasetTable(**vars(table), raw_tables=raw, reads_source_directly=reads_directly)

    def _windows(self, dataset: Dataset) -> tuple[Window, ...]:
        variables = cutoffs(dataset)
        return tuple(
            self._window(each)._replace(
                variable=variables[each.name], raw=each.raw if each.keys.raw_table else None
            )
            for each in dataset.sources
            if each.name in variables
        )

    def _window(self, source: Source) -> Window:
        assert source.increment
        keys, stamps = source.keys, stamps_in(source.increment.text, self.project.dialect)
        declared = [Column(each.at_source, parse_type(each.type or "")) for each in self._carried(source)]
        columns = self._real_columns(source) or declared
        # A stamp with its own offset is compared in UTC, whatever the source's clock shows.
        has_offset = {type.name == "datetimeoffset" for stamp in stamps for type in stamp.types(columns)}
        if len(has_offset) > 1 and keys.time_zone != "UTC":
            fault = (
                "cannot serve stamps with an offset and stamps without. Remove it, and convert in the filter."
            )
            _refuse(source, [("Time zone", fault)])
        zone = "UTC" if True in has_offset else keys.time_zone
        return Window(CUTOFF, keys.lookback + margin(stamps, columns), zone)

    def _common(self, query: str) -> dict[str, Any]:
        declared = {field.name: getattr(self.generated, field.name) for field in fields(Declared)}
        return declared | {"body": body_of(query, self.project.dialect)}

    def _real_columns(self, source: Source) -> tuple[Column, ...]:
        keys = source.keys
        if keys.columns and all(each.type for each in keys.columns.values()):
            return ()
        if source.path not in self._found:
            self._found[source.path] = self.columns_of(source.item, keys.connection, keys.table)
        found = self._found[source.path]
        if not found:
            _refuse(source, [("From", f"names {'.'.join(keys.table)}, which was not found. Check its name.")])
        return found

    def _carried(self, source: Source) -> list[Carried]:
        found = self._real_columns(source)
        columns = shapes.carried(source, found, has_code_pages=self.has_code_pages)
        _refuse(source, shapes.source_faults(source, columns, [each.name for each in found]))
        return columns

    def _spellings(self, source: Source) -> list[str]:
        """The names of the columns, in the case that the source uses."""
        return [each.name for each in self._real_columns(source)] or list(source.keys.columns or ())

    def _shape(self, dataset: Dataset) -> Shape:
        inputs = [self._carried(source) for source in dataset.sources]
        shape = shapes.combined(dataset, inputs)
        _refuse(dataset, [*shapes.key_faults(dataset, inputs), *shapes.dataset_faults(dataset, shape)])
        return shape

    def _extraction(self, source: Source, columns: list[Carried], cutoff: str | None) -> str:
        is_extracted = bool(source.keys.connection)
        outputs = {each.raw: self.sql.at_source(each, is_extracted=is_extracted) for each in columns}
        return self.sql.from_source(source, outputs, self._spellings(source), cutoff)

    def _extract(self, source: Source, columns: list[Carried], cutoff: str | None, number: int) -> Extract:
        typed = tuple(Column(each.raw, parse_type(each.type or "")) for each in columns)
        body = body_of(self._extraction(source, columns, cutoff), self.project.dialect)
        at_source = tuple(each.at_source for each in columns)
        return Extract(source.keys.connection or "", body, f"weaver_extract_{number}", typed, at_source)

    def _surviving_keys(self, source: Source, shape: Shape, extracts: list[Extract]) -> str:
        key = [each for name in shape.key for each in shape.columns if each.name == name]
        outputs = self.sql.outputs(source, key, is_stored=bool(source.keys.connection))
        if not source.keys.connection:
            return self.sql.from_source(source, outputs, self._spellings(source), None)
        columns = [each.inputs[source.name] for each in key if each.inputs]
        extracts.append(self._extract(source, columns, None, len(extracts) + 1))
        return self.sql.select(outputs, self.sql.extracted(extracts[-1].into))

    def _former_names(self, dataset: Dataset, shape: Shape) -> dict[str, str]:
        """Stage inherits a Source's rename, unless `As` keeps the name or the old one is still in use."""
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
        hashed = [HashedKey(dataset.keys.surrogate_key, shape.key)] if dataset.keys.surrogate_key else []
        for name, (_, written) in dataset.keys.references.items():
            columns = tuple(spelled[each.casefold()] for each in written)
            hashed.append(HashedKey(name, columns, self._key_of(dataset.parents[name])))
        return tuple(hashed)

    def _key_of(self, identity: ObjectId) -> tuple[Column, ...]:
        """A parent's key columns; none for a SQL Table with no Schema."""
        parent = self.project.objects[identity]
        if isinstance(parent, Table):
            key, types = parent.primary_key, parent.header.columns or {}
        else:
            shape = self._shape(self.project.items[identity.item].datasets[identity.local])
            key, types = shape.key, shape.types
        dialect = self.project.dialect
        return tuple(Column(name, read_type(types[name], dialect), False) for name in key) if types else ()
