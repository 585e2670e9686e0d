"""The queries that give one Dataset its rows and its keys, with the extracts that they read."""

from collections.abc import Callable, Sequence

from weaver.project.companions import REJECTS
from weaver.project.datasets.declarations import Dataset
from weaver.project.datasets.reads import Reads, refuse
from weaver.project.datasets.selects import Selects, cursors
from weaver.project.datasets.shapes import Shape, Staged
from weaver.project.model import Cursor, Extract
from weaver.sql.ordered import ordered_type
from weaver.sql.types import DATETIME, parse_type

_REASON = REJECTS.marker.name


class Rows:
    def __init__(self, dataset: Dataset, shape: Shape, sources: Sequence[Reads], sql: Selects) -> None:
        self._dataset, self.shape, self._sources, self._sql = dataset, shape, sources, sql
        self.names = [*shape.names, *dataset.derived]
        self.extracts: list[Extract] = []  # it grows as queries are asked for
        self._files: dict[str, Extract] = {}
        numbered = cursors(dataset)
        self.cursors = {
            each.source.name: self._cursor(each, numbered[each.source.name].number)
            for each in sources
            if each.source.name in numbered
        }
        for each in (each for each in sources if each.source.files):
            extract = each.files_extract(number := len(self.extracts) + 1)
            self._files[each.source.name] = self._add(
                extract._replace(listing="" if each.source.is_seed else f"files_{number}")
            )

    def _cursor(self, reads: Reads, number: int) -> Cursor:
        cursor, source = reads.cursor(number), reads.source
        if self._dataset.appends and cursor.type == DATETIME:
            fault = f"append needs a Cursor that no two commits share, but that of {source.name} is a time."
            refuse(self._dataset, [("Incremental strategy", f"{fault} Use a growing number, or merge.")])
        return (
            cursor._replace(raw=source.raw)
            if source.keys.raw_table
            else cursor._replace(query=reads.bounds(cursor))
        )

    def _add(self, extract: Extract) -> Extract:
        self.extracts.append(extract)
        return extract

    @property
    def is_one_extract(self) -> bool:
        """Whether its rows are those of one extract, just as they are."""
        [first, *others] = self._dataset.sources
        return bool(first.files) and not (
            others or first.static or self._dataset.derived or self._dataset.keys.combine
        )

    @property
    def appended_column(self) -> Staged | None:
        """That of the cursor of an append-only Dataset."""
        if not (self._dataset.appends and self.cursors):
            return None
        [source] = self._dataset.sources
        staged = {name.casefold(): to for name, to in self.shape.staged_as(source).items()}
        return next(
            each for each in self.shape.columns if each.name == staged[(source.keys.cursor or "").casefold()]
        )

    def staged(self) -> str:
        """The query of its Stage view or, where it has none, of its rows."""
        return self._combined(self._window)

    def usual(self) -> str:
        sql, stage = self._sql, self._dataset.stage
        if not self._dataset.has_stage:
            return self.staged()
        column = self.appended_column
        window = [sql.appended(column.name, c, column.type) for c in self.cursors.values()] if column else []
        return sql.select(sql.columns(self.names), sql.name(stage.schema, stage.name), window)

    def in_range(self) -> str:
        """All history, or at least all of it that is in the range."""
        return self._combined(self._history)

    def surviving_keys(self) -> str:
        return "\nunion all\n".join(map(self._keys, self._sources))

    def _combined(self, rows: Callable[[Reads], str]) -> str:
        queries = {each.source.name: rows(each) for each in self._sources}
        return self._sql.stage(self._dataset, self.shape, queries, *([_REASON] if self._files else []))

    def _outputs(self, reads: Reads, *, is_stored: bool) -> dict[str, str]:
        outputs = self._sql.outputs(reads.source, self.shape.columns, is_stored)
        reason = self._sql.name(_REASON) if reads.source.files else self._sql.no_reason()
        return outputs | ({_REASON: reason} if self._files else {})

    def _window(self, reads: Reads) -> str:
        source = reads.source
        outputs = self._outputs(reads, is_stored=source.keys.raw_table or bool(source.files))
        if source.files:
            return self._sql.from_files(source, outputs, reads.carried, self._files[source.name].into)
        unread = reads.unread(self.cursors.get(source.name))
        return self._sql.input(self._dataset, source, outputs, reads.spellings, *unread)

    def _history(self, reads: Reads) -> str:
        sql, source = self._sql, reads.source
        if source.files:
            return self._window(reads)
        outputs, filters = self._outputs(reads, is_stored=source.is_extracted), self._near_range(reads)
        if column := self.appended_column:
            carried, cursor = column.inputs[source.name], self.cursors[source.name]
            filters.append(sql.appended(carried.at_source, cursor, carried.type))
        if not source.is_extracted:
            return sql.from_source(source, outputs, reads.spellings, sql.first_day(), *filters)
        extract = reads.extract(reads.carried, len(self.extracts) + 1, sql.first_day(), *filters)
        return sql.select(outputs, sql.extracted(self._add(extract._replace(is_for_range=True)).into))

    def _near_range(self, reads: Reads) -> list[str]:
        """None where a row outside the range can outrank one inside it, or the source has text."""
        keys = self._dataset.keys
        columns = [each for each in self.shape.columns if each.name == keys.range_by]
        carried = columns[0].inputs.get(reads.source.name) if columns and keys.combine != "ranked" else None
        is_ordered = carried and ordered_type(carried.found or parse_type(carried.type or ""))
        return [self._sql.near_range(carried)] if carried and is_ordered else []

    def _keys(self, reads: Reads) -> str:
        sql, source, number = self._sql, reads.source, len(self.extracts) + 1
        key = [each for name in self.shape.key for each in self.shape.columns if each.name == name]
        outputs = sql.outputs(source, key, is_stored=source.is_extracted)
        if not source.is_extracted:
            return sql.from_source(source, outputs, reads.spellings, None)
        if source.files:
            return sql.from_files(source, outputs, reads.carried, self._add(reads.files_extract(number)).into)
        extract = reads.extract([each.inputs[source.name] for each in key if each.inputs], number, None)
        is_for_range = False if self._dataset.keys.range_by else None
        return sql.select(outputs, sql.extracted(self._add(extract._replace(is_for_range=is_for_range)).into))
