"""The project that an example builds: the objects that it loads for real, over stand-ins for their inputs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from weaver.basics.identity import ObjectId
from weaver.basics.states import Kind, LoadKind
from weaver.operations.examples.columns import Shape
from weaver.operations.examples.holders import FILE, Appended, Folder, Holder, Keyed
from weaver.operations.examples.scratch import OWN, Scratch
from weaver.project.datasets.declarations import Source
from weaver.project.datasets.selects import Selects
from weaver.project.documents.bodies import body_of
from weaver.project.examples.inputs import SOURCE_DATABASE, Inputs
from weaver.project.examples.model import Input, Outside, target_of
from weaver.project.examples.reader import Playable
from weaver.project.header.documents import TableHeader, ViewHeader
from weaver.project.header.fields import MANAGED, Prose
from weaver.project.history import history_of
from weaver.project.model import Declared, Table, View
from weaver.project.project import Item, Project
from weaver.reading.problems import Fault
from weaver.reading.yaml_text import fold
from weaver.sql.types import Column, TableName, column_named, names

_ABOUT = dict.fromkeys(("description", "lineage"), Prose("The rows that an example gives."))


class StandIns:
    def __init__(self, playable: Playable, inputs: Inputs, scratch: Scratch) -> None:
        (self._example, self._extent), self._inputs, self._scratch = playable, inputs, scratch
        self._given = self._example.given
        self.holders: dict[Input, Holder] = {}
        self._objects: dict[ObjectId, Declared] = {}
        self.loaded_once: set[ObjectId] = (
            set()
        )  # they lack their keys, so a second load would renew every row

    def add(self, input: Input, shape: Shape) -> None:
        """Raises `Fault`."""
        columns = tuple(Column(each.name, each.type) for each in shape.columns)
        hidden = TableName(OWN, "given", f"rows{len(self.holders)}")
        if isinstance(input, ObjectId):
            holder = self._managed(input, shape._replace(columns=columns), hidden)
        elif input.is_files:
            [source], root = self._inputs.sources_of[input], self._scratch.folder / hidden.name
            assert source.files
            holder = Folder(self._scratch, hidden, (*columns, FILE), files=source.files, root=root)
        else:
            holder = Holder(self._scratch, input.table, columns, input.connection)
        holder.create()
        self.holders[input] = holder if self._has_load(input) else self._filled_directly(input, holder)

    def _has_load(self, input: Input) -> bool:
        declared = self._inputs.project.objects[input] if isinstance(input, ObjectId) else None
        return not isinstance(declared, Table) or declared.header.has_load_procedure

    def _filled_directly(self, id: Input, holder: Holder) -> Holder:
        assert isinstance(id, ObjectId)
        return replace(holder, table=TableName(target_of(id.item), id.schema, id.name))

    def _managed(self, id: ObjectId, shape: Shape, hidden: TableName) -> Holder:
        """A table's stand-in is loaded, so that its readers find real stamps, receipts and a feed."""
        if self._inputs.project.objects[id].kind == Kind.VIEW:
            header = ViewHeader.model_construct(None, **_ABOUT)
            self._objects[id] = View(**self._common(id, shape.columns, hidden), header=header)
            return Holder(self._scratch, hidden, shape.columns)
        keys, given, key = self._inputs.load_keys(id), self._given.get(id), self._key(id, shape)
        named = {name.casefold() for name in (given.named if given else ())}

        def is_computed(name: str, inputs: Sequence[str] = ()) -> bool:
            return name.casefold() not in named and all(each in names(shape.columns) for each in inputs)

        identity = keys.identity if keys and keys.identity and is_computed(keys.identity) else None
        hashed = tuple(each for each in shape.hashed if is_computed(each.name, each.columns))
        added = {identity, *(each.name for each in hashed)}
        columns = tuple(
            each for each in shape.columns if each.name not in added and fold(each.name) not in MANAGED
        )
        own: dict[str, Any] = {"primary_key": key, "identity": identity, "allow_empty": True}
        own |= {"columns": {each.name: str(each.type) for each in columns}, "increments": self._appends(id)}
        if keys and history_of(id) in self._extent.real:
            own |= {"history": True, "history_time": keys.history_time}
            own |= {"history_columns": keys.history_columns or keys.comparison_columns}
        if keys and keys.surrogate_key in added:
            own["surrogate_key"] = keys.surrogate_key
        table = TableHeader.model_construct(None, **_ABOUT, **own, has_load_procedure=self._has_load(id))
        self._objects[id] = Table(**self._common(id, columns, hidden), header=table, hashed_keys=hashed)
        if key:
            return Keyed(self._scratch, hidden, columns, key=key)
        return (Appended if table.incremental else Holder)(self._scratch, hidden, columns)

    def _appends(self, id: ObjectId) -> bool:
        declared = self._inputs.project.objects[id]
        if dataset := self._inputs.dataset(id):
            return dataset.appends and dataset.has_stage  # a file's rows can be replaced
        return isinstance(declared, Table) and self._has_load(id) and declared.load == LoadKind.APPEND

    def _key(self, id: ObjectId, shape: Shape) -> tuple[str, ...]:
        """Rows that never change can do without theirs."""
        found = [column.name for name in shape.key if (column := column_named(shape.columns, name))]
        rows = self._given[id].rows if id in self._given else ()
        filled = (
            {name.casefold() for name, cell in row.cells.items() if cell.text is not None} for row in rows
        )
        if len(found) == len(shape.key) and all(each >= {*map(str.casefold, found)} for each in filled):
            return tuple(found)
        if not (
            history_of(id) in self._extent.real or any(id in each.given for each in self._example.steps[1:])
        ):
            self.loaded_once.add(id)
            return ()
        if len(found) < len(shape.key):
            cause = f"{self._example.name_of(id)} needs its key, {', '.join(shape.key)}, to tell its changes."
            raise Fault(f"{cause} Add that to its Columns and its rows.", self._example.declared[id].line)
        return tuple(found)

    def _common(self, id: ObjectId, columns: Sequence[Column], hidden: TableName) -> dict[str, Any]:
        example, sql = self._example, Selects(self._inputs.project.dialect)
        line = self._given[id].line if id in self._given else example.line
        body = body_of(sql.select(sql.columns(names(columns)), sql.name(*hidden)), sql.dialect, line)
        return {"id": id, "path": example.path, "file_hash": "", "lines": {"Schema": line}, "body": body}

    def project(self) -> Project:
        """Once every input has been added."""
        whole, real = self._inputs.project, self._extent.real
        objects = {
            id: self._objects.get(id, each)
            for id, each in whole.objects.items()
            if id in real or id in self._objects
        }
        items = {name: self._item(whole.items[name], [*objects]) for name in {id.item for id in objects}}
        return replace(whole, items=dict(sorted(items.items())), objects=objects, not_built=())

    def _item(self, item: Item, objects: Sequence[ObjectId]) -> Item:
        own = [id for id in objects if id.item == item.name]
        real = [id for id in own if id in self._extent.real]
        used = {each.name: each for id in real for each in self._inputs.sources(id)}
        sources = {name: self._redirected(each) for name, each in used.items()}
        # A full Dataset stays even if it is not built, since it has its Sources read whole for the others.
        datasets = {
            name: replace(each, sources=tuple(sources.get(s.name, s) for s in each.sources))
            for name, each in item.datasets.items()
            if each.id in real or each.stage in real or not each.is_incremental
        }
        schemas = {id.schema: item.schemas[id.schema] for id in own}
        return replace(item, schemas=schemas, sources=sources, datasets=datasets)

    def _redirected(self, source: Source) -> Source:
        """Its rows are really extracted, but from the example's own server or folder."""
        if not source.keys.connection:
            return source
        input, files = self._inputs.of_source(source)[0], source.files
        assert isinstance(input, Outside)
        if isinstance(holder := self.holders[input], Folder):
            place, files = (
                str(holder.root),
                holder.files._replace(format="parquet", decimal_separator=".", date_format="YYYY-MM-DD"),
            )
        else:
            place = f"duckdb:{self._scratch.server(input.connection).place}/{SOURCE_DATABASE}.duckdb"
        keys = source.keys.model_copy(update={"connection": self._scratch.setting(place)})
        return replace(source, keys=keys, files=files)
