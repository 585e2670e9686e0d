"""The columns of an example's inputs: from the project wherever it tells them, or else from the example."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from weaver.basics.files import SOURCE_FILE
from weaver.basics.identity import ObjectId
from weaver.building.compile.compiler import Compiler, located
from weaver.building.compile.shapes import Shapes, catalogue_view
from weaver.engines.inventory import Inventory, NotYet
from weaver.engines.registry import ENGINES
from weaver.errors import ProjectError
from weaver.operations.examples.scratch import Scratch
from weaver.program.target import AUDIT, HASH
from weaver.project.datasets import shapes
from weaver.project.datasets.declarations import SOURCE_ID, Source
from weaver.project.examples.inputs import Inputs
from weaver.project.examples.model import Example, Input, Outside, target_of
from weaver.project.expansion import expand
from weaver.project.history import VERSION
from weaver.project.model import Generated, HashedKey, History, Shortcut, Table, View
from weaver.sql.types import BIGINT, Column, Relation, TableName, column_named, common_type, parse_type


class Shape(NamedTuple):
    columns: tuple[Column, ...]  # as a body would find them
    key: tuple[str, ...] = ()
    hashed: tuple[HashedKey, ...] = ()


class Unknown(Exception):
    """Why an input's columns cannot be told. `lacking` are those whose names, at least, are known."""

    def __init__(self, cause: str, lacking: Sequence[str] = (), source: Source | None = None) -> None:
        super().__init__(cause)
        self.lacking, self.source = lacking, source


class _Needs(Exception):
    def __init__(self, input: Input) -> None:
        self.input = input


class Columns(Shapes):
    """Build's own compiler infers them, from only as far upstream as it has to look."""

    def __init__(self, example: Example, inputs: Inputs, scratch: Callable[[], Scratch]) -> None:
        """`scratch` makes a server in which DuckDB can try a body that is in its own dialect."""
        self._example, self._inputs, self._project, self._scratch = (
            example,
            inputs,
            inputs.project,
            cache(scratch),
        )
        targets = {item: target_of(item) for item in self._project.items}
        super().__init__(lambda: Inventory(self._scratch().server()), "", targets)
        self._compiler = cache(lambda: Compiler(self._project, self, ENGINES["duckdb"]))
        self._known: dict[Input, Shape | Unknown] = {}
        self._made: set[Input] = set()
        self.told: set[Input] = set()  # by the project

    def of(self, input: Input) -> Shape:
        """Raises `Unknown`. A stack takes the place of recursion, since a chain of views can be long."""
        pending = [] if input in self._known else [input]
        while pending:
            try:
                self._known[pending[-1]] = self._work_out(pending[-1])
            except _Needs as needs:
                if needs.input not in pending:
                    pending.append(needs.input)
                    continue
                self._known[pending[-1]] = self._declared(pending[-1], Unknown("it reads itself"))
            pending.pop()
        return self._ready(input)

    def _ready(self, input: Input) -> Shape:
        if input not in self._known:
            raise _Needs(input)
        if isinstance(found := self._known[input], Unknown):
            raise found
        return found

    def _work_out(self, input: Input) -> Shape | Unknown:
        if isinstance(input, Outside):
            return self._outside(input)
        try:
            with located(self._project.objects[input]):
                shape = self._inferred_shape(input)
        except Unknown as unknown:
            return self._declared(input, Unknown(str(unknown), source=unknown.source))
        except (ProjectError, NotYet) as error:
            return self._declared(input, Unknown(f"DuckDB cannot work them out ({str(error).rstrip('.')})"))
        self.told.add(input)
        return shape

    def _outside(self, input: Outside) -> Shape | Unknown:
        sources, found = self._inputs.sources_of.get(input, []), dict[str, Column]()
        for name, entry in (pair for each in sources for pair in (each.keys.columns or {}).items()):
            if entry.type:
                type, other = parse_type(entry.type), found.get(name.casefold())
                found[name.casefold()] = Column(name, (other and common_type(other.type, type)) or type)
        if declared := self._example.declared.get(input):
            found |= {each.name.casefold(): each for each in declared.columns}
        if found:
            return Shape(tuple(found.values()))
        if sources:
            return Unknown(f"{sources[0].path} declares no types", _used(sources[0]), sources[0])
        return Unknown(f"{input.name} is outside the project")

    def require_source(self, source: Source) -> None:
        """Raises `Unknown` if the Source names a column of an outside table that has no type."""
        for input in map(self._inputs.behind, self._inputs.of_source(source)[:1]):
            if isinstance(input, Outside):
                columns = self.of(input).columns
                if lacking := [name for name in _used(source) if not column_named(columns, name)]:
                    raise Unknown(f"{source.path} gives no type for {', '.join(lacking)}", lacking, source)

    def _declared(self, input: Input, unknown: Unknown) -> Shape | Unknown:
        if not (declared := self._example.declared.get(input)) or isinstance(input, Outside):
            return unknown
        columns, key, keys = declared.columns, self._key(input), self._inputs.load_keys(input)
        hashed = [HashedKey(keys.surrogate_key, key)] if keys and keys.surrogate_key else []
        if dataset := self._inputs.dataset(input):
            hashed += [HashedKey(name, children) for name, (_, children) in dataset.keys.references.items()]
        if keys:
            added = [*(Column(each.name, HASH) for each in hashed), *AUDIT]
            added += [Column(keys.identity, BIGINT)] if keys.identity else []
            columns += tuple(each for each in added if not column_named(columns, each.name))
        return Shape(columns, key, tuple(hashed))

    def _key(self, id: ObjectId) -> tuple[str, ...]:
        declared = self._project.objects[id]
        if isinstance(declared, History):
            return (*self._key(declared.parents[0]), VERSION.name)
        if (dataset := self._inputs.dataset(id)) and not dataset.is_view:
            key = shapes.natural_key(dataset.sources[0], shapes.carried(dataset.sources[0]))
            return (*key, SOURCE_ID) if key and dataset.keys.combine == "union" else key
        return declared.primary_key if isinstance(declared, Table) else ()

    def _inferred_shape(self, id: ObjectId) -> Shape:
        declared, compiler = self._project.objects[id], self._compiler()
        if isinstance(declared, Shortcut):
            return Shape(self._ready(self._inputs.behind(id)).columns)
        if isinstance(declared, History):
            if self._ready(declared.parents[0]) and declared.parents[0] not in self.told:
                raise Unknown(f"those of {declared.parents[0].local} are not")
            history = compiler.history(id)
            return Shape(
                compiler.relation(history).columns, (*self._ready(declared.parents[0]).key, VERSION.name)
            )
        if isinstance(declared, Generated):
            declared = expand(self._project, declared, self.source_columns)
        if isinstance(declared, View):
            self._prepare(declared)
            return Shape(compiler.view_columns(declared))
        assert isinstance(declared, Table)
        if not (target := compiler.declared_target(declared)):
            self._prepare(declared)
            target = compiler.checked_target(compiler.with_cursor_type(declared))
        compiler.with_history(target)
        return Shape(compiler.relation(target).columns, declared.primary_key, declared.hashed_keys)

    def _prepare(self, reader: Table | View) -> None:
        """The translator asks for columns. DuckDB needs the tables themselves."""
        if self._project.dialect != "tsql":
            self._scratch().create_database(self.targets[reader.id.item])
            for name in self._compiler().reads(reader):
                if name.schema != "_" and (input := self._inputs.at(name)) not in self._made:
                    self._scratch().create_table(name, self._ready(input).columns)
                    self._made.add(input)

    def find(self, name: TableName, reader: str) -> Relation | None:
        input = self._inputs.at(name)
        spelled = self.targets.of(input) if isinstance(input, ObjectId) else name
        return catalogue_view(name) or Relation(spelled, self._ready(input).columns)

    def source_columns(self, declared: Source) -> tuple[Column, ...]:
        if declared.is_seed:
            return super().source_columns(declared)
        self.require_source(declared)
        return self._ready(self._inputs.of_source(declared)[0]).columns


def _used(source: Source) -> list[str]:
    """The columns that its file names."""
    keys, filters = source.keys, filter(None, (source.static, source.increment))
    named = [*(keys.columns or keys.natural_key), *(name for each in filters for name in each.columns)]
    named += [keys.cursor] if keys.cursor else []
    own = [name for name in named if not (source.files and name.casefold() == SOURCE_FILE.casefold())]
    return list({name.casefold(): name for name in reversed(own)}.values())[::-1]
