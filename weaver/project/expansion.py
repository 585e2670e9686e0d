"""Sources and Datasets as ordinary Tables and Views, so that they share the one load algorithm."""

from dataclasses import fields, replace
from typing import Any

from weaver.basics.identity import ObjectId
from weaver.basics.states import Deletes
from weaver.project import model
from weaver.project.calls import reading_through_functions
from weaver.project.companions import QUARANTINE
from weaver.project.datasets import shapes
from weaver.project.datasets.declarations import SOURCE_ID, Dataset, Source
from weaver.project.datasets.reads import Reads, SourceColumns, refuse
from weaver.project.datasets.rows import Rows
from weaver.project.datasets.selects import Selects, cutoffs
from weaver.project.datasets.shapes import Shape
from weaver.project.documents.bodies import body_of
from weaver.project.header.documents import LoadKeys, StoredKeys, TableHeader, ViewHeader
from weaver.project.header.fields import Prose
from weaver.project.model import Declared, Extract, Generated, HashedKey, Table, View, Window
from weaver.project.project import Project
from weaver.sql.native_types import read_type
from weaver.sql.statements import CUTOFF
from weaver.sql.types import Column


def expand(
    project: Project, generated: Generated, columns_of: SourceColumns, *, has_code_pages: bool = False
) -> Table | View:
    """`columns_of` is called only for a Source that leaves a type undeclared. Raises MetadataError."""
    expansion = _Expansion(project, generated, columns_of, has_code_pages)
    item = project.items[generated.id.item]
    if generated.layer == "raw":
        made: Table | View = expansion.raw(item.sources[generated.declaration])
    else:
        dataset = item.datasets[generated.declaration]
        made = expansion.stage(dataset) if generated.layer == "stage" else expansion.dataset(dataset)
    return reading_through_functions(
        replace(made, routines=generated.routines, functions=generated.functions)
    )


def _origins(shape: Shape) -> dict[str, str]:
    first = {each.name: next(iter(each.inputs.items())) for each in shape.columns if each.inputs}
    return {name: f"{source}[{carried.at_source}]" for name, (source, carried) in first.items()}


class _Expansion:
    def __init__(
        self, project: Project, generated: Generated, columns_of: SourceColumns, has_code_pages: bool
    ) -> None:
        self.project, self.generated, self.columns_of = project, generated, columns_of
        self.sql, self.has_code_pages = Selects(project.dialect), has_code_pages
        self._known: dict[tuple[str, str], Reads] = {}

    def _reads(self, source: Source) -> Reads:
        if (key := (source.item, source.name)) not in self._known:
            self._known[key] = Reads(source, self.sql, self.columns_of, has_code_pages=self.has_code_pages)
        return self._known[key]

    def raw(self, source: Source) -> Table:
        reads, keys = self._reads(source), source.keys
        columns, cursor = reads.carried, reads.cursor() if keys.cursor else None
        extracts: list[Extract] = []
        if keys.connection:
            extracts += [reads.bounds_extract(cursor)] if cursor else []
            extracts.append(reads.extract(columns, 1, f"@{CUTOFF}", *reads.unread(cursor)))
            outputs = self.sql.columns([each.raw for each in columns])
            query = self.sql.select(outputs, self.sql.extracted(extracts[-1].into))
        else:
            query = reads.query(columns, f"@{CUTOFF}", *reads.unread(cursor))
            cursor = cursor and cursor._replace(query=reads.bounds(cursor))
        datasets = self.project.items[source.item].datasets.values()
        consumers = [each for each in datasets if any(other.name == source.name for other in each.sources)]
        # A Dataset of several Sources cannot tell that one is empty, so Raw must refuse an empty extract.
        combined = [each for each in consumers if len(each.sources) > 1]
        is_whole = not (source.increment or cursor)
        is_guarded = is_whole and any(not each.keys.allow_empty for each in combined)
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
        is_windowed = all(each.is_incremental for each in consumers)
        return model.RawTable(
            **self._common(query),
            header=header,
            windows=(reads.window(),) if source.is_windowed else (),
            cursors=(cursor,) if cursor else (),
            origins={each.raw: f"{source.name}[{each.at_source}]" for each in columns},
            extracts=tuple(extracts),
            adopted=extracts[-1].work if extracts else "",
            memory_limited=bool(extracts),
            datasets=tuple(each.id for each in consumers) if is_windowed else (),
        )

    def stage(self, dataset: Dataset) -> View:
        rows = self._rows(dataset)
        windows = tuple(each for each in self._windows(dataset) if not each.raw)  # Raw has applied the others
        cursors = tuple(each._replace(query=None) for each in rows.cursors.values() if not each.raw)
        header = ViewHeader.model_construct(
            description=Prose(f"The rows that {dataset.name} takes from its Sources."),
            lineage=dataset.keys.lineage,
            former_names=self._former_names(dataset, rows.shape),
        )
        return View(
            **self._common(rows.staged()),
            header=header,
            windows=windows,
            cursors=cursors,
            windows_of=dataset.id if windows or cursors else None,
            origins=_origins(rows.shape),
        )

    def dataset(self, dataset: Dataset) -> Table | View:
        rows, keys = self._rows(dataset), dataset.keys
        shape, query = rows.shape, rows.usual()
        # Every key that a Dataset shares with a Table or View is handed on as it is.
        header_keys = StoredKeys if dataset.is_view else LoadKeys
        shared = {name: getattr(keys, name) for name in header_keys.model_fields}
        shared |= {"primary_key": shape.key, "former_names": self._former_names(dataset, shape)}
        if dataset.is_view:
            header = ViewHeader.model_construct(**shared)
            return View(**self._common(query), header=header, origins=_origins(shape))

        deletes, waiting_keys = None, ""
        if dataset.delete_scope == "window" and not all(each.files for each in dataset.sources):
            query += ";\n\n-- Stored keys that the rows above would hold if they still existed.\n"
            query += self.sql.keys_in_window(dataset, shape)
            deletes = Deletes.KEYS_IN_WINDOW
            waiting_keys = self.sql.keys_in_window(dataset, shape, QUARANTINE.suffix)
        elif dataset.delete_scope == "all keys":
            query += f";\n\n-- Every key that still exists.\n{rows.surviving_keys()}"
            deletes = Deletes.SURVIVING_KEYS
        range_body = body_of(rows.in_range(), self.project.dialect) if keys.range_by else None
        increments = "auto" if keys.incremental_strategy == "auto" else dataset.is_incremental
        shared |= {"columns": None if dataset.derived else shape.types, "increments": increments}
        if appended := rows.appended_column:  # no load could tell whether it had read a row with a null
            shared["not_null"] = tuple(dict.fromkeys([*keys.not_null, appended.name]))
        hashed_keys = self._hashed_keys(dataset, shape, rows.names)
        is_plain = rows.is_one_extract and not (hashed_keys or deletes)
        table = Table(
            **self._common(query),
            header=TableHeader.model_construct(**shared),
            origins=_origins(shape),
            known_types=shape.types,
            windows=self._windows(dataset),
            cursors=tuple(rows.cursors.values()),
            hashed_keys=hashed_keys,
            checks=dataset.checks,
            deletes=deletes,
            waiting_keys=waiting_keys,
            extracts=tuple(rows.extracts),
            adopted=rows.extracts[0].work if is_plain else "",
            range_body=range_body,
            source_column=SOURCE_ID if keys.combine == "union" else "",
            replaces_files=not dataset.has_stage and (dataset.appends or dataset.delete_scope == "window"),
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
            self._reads(each)
            .window()
            ._replace(variable=variables[each.name], raw=each.raw if each.keys.raw_table else None)
            for each in dataset.sources
            if each.name in variables
        )

    def _common(self, query: str) -> dict[str, Any]:
        declared = {field.name: getattr(self.generated, field.name) for field in fields(Declared)}
        return declared | {"body": body_of(query, self.project.dialect)}

    def _rows(self, dataset: Dataset) -> Rows:
        return Rows(dataset, self._shape(dataset), [*map(self._reads, dataset.sources)], self.sql)

    def _shape(self, dataset: Dataset) -> Shape:
        inputs = [self._reads(source).carried for source in dataset.sources]
        shape = shapes.combined(dataset, inputs)
        refuse(dataset, [*shapes.key_faults(dataset, inputs), *shapes.dataset_faults(dataset, shape)])
        return shape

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
