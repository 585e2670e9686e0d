"""What is installed: for each object, the facts that runs plan with, its definition and its program."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

from weaver.basics.grants import Grant
from weaver.basics.graphs import reach
from weaver.basics.identity import ObjectId, warehouse_name
from weaver.basics.inputs import Following, Input
from weaver.basics.states import Deletes, Kind, LoadKind, Task
from weaver.basics.text import digest
from weaver.catalogue.database import Database
from weaver.catalogue.records import Codec
from weaver.engines.session import Row
from weaver.errors import CommandError, did_you_mean
from weaver.program.cursors import Mark
from weaver.program.steps import Program
from weaver.program.strategies import STRATEGIES
from weaver.program.strategies.base import Strategy
from weaver.program.target import HASH
from weaver.sql.types import Column, SqlType, TableName

MOST_LISTED = 500  # the most names in one `in (…)`
NAMES = "[Item name], [Schema name], [Object name]"  # the columns that hold an `ObjectId`


class Facts(NamedTuple):
    """What a run needs to know about an object, to plan without reading its definition."""

    kind: Kind
    parents: tuple[ObjectId, ...] = ()
    load: LoadKind | None = None  # for a Table that has one
    static: bool = False
    identity: bool = False
    peppered: bool = False
    retries: int | None = None
    timeout: float | None = None
    raw_tables: tuple[ObjectId, ...] = ()
    outside: tuple[str, ...] = ()  # the three- and four-part names that it reads
    inputs: tuple[Input, ...] = ()
    following: Following | None = None  # for an `auto` table
    consulted: tuple[ObjectId, ...] = ()  # the parents that only its checks and audits read
    audits: tuple[ObjectId, ...] = ()
    has_checks: bool = False
    has_quarantine: bool = False
    history: ObjectId | None = None  # which its load writes
    is_history: bool = False  # of its one parent
    cursors: tuple[Mark, ...] | None = None  # a Raw table has its Datasets', and so an empty list
    has_window: bool = False  # with `cursors`: it also reads by its bookmark
    range: SqlType | None = None  # of its bounds, if it has `Range by`
    is_seed: bool = False
    borrowed: str = ""  # in a mirror, the Warehouse whose object it is a view of
    signature: str = ""  # of its definition, which its target records too
    certified: bool = True  # false from when a Build starts on it until that Build has finished it

    @property
    def strategy(self) -> type[Strategy]:
        assert self.load
        return STRATEGIES[self.load]

    @property
    def minded(self) -> list[Input]:
        """The inputs whose state its loads record."""
        return [each for each in self.inputs if each.minds]

    @property
    def followed(self) -> tuple[Input, ...]:
        """The inputs whose changes decide how much an `auto` table loads."""
        return self.following.inputs if self.following else ()

    @property
    def is_validation(self) -> bool:
        return self.kind in (Kind.TEST, Kind.ASSUMPTION)

    @property
    def task(self) -> Task | None:
        return Task(self.kind) if self.is_validation else Task.LOAD if self.load else None


class Rules(NamedTuple):
    """What decides which rows a table holds, besides its body."""

    kind: Kind
    load: LoadKind | None = None
    deletes: Deletes | None = None
    hashed: tuple[tuple[str, ...], ...] = ()  # each key's name, its columns, and its parent's types
    keys: Mapping[str, Any] = {}  # the header keys that reset or recreate it, unless they have their default
    ignores_case: bool = False  # never on a T-SQL engine, which goes by its own collation

    @property
    def is_rebuildable(self) -> bool:
        return self.load is not None and STRATEGIES[self.load].is_rebuildable


class Definition(NamedTuple):
    """What a Build records about an object, so that the next can tell what has changed."""

    rules: Rules
    body: list[list[str]]  # the tokens of its SQL, without comments and layout
    reads: tuple[TableName, ...] = ()
    inputs: str = ""  # a digest of all that its columns are inferred from; empty if it was built in format 1
    origins: Mapping[str, str] = {}  # a generated column -> the "Source ID[column]" that it comes from
    generation: int = 0  # rises when the definition changes; a reader with a lower one has to be reset
    changed: Mapping[str, int] = {}  # the same for single columns, in lower case, that changed after that
    followed: Mapping[str, int] = {}  # for a shortcut to another item, the `versions` of its source
    renamed: Mapping[str, str] = {}  # new -> old, for readers that are built later
    results: tuple[tuple[Column, ...], ...] = ()  # the columns of each of its queries
    queries: tuple[str, ...] = ()  # a view's SQL, or that of a table's extractions
    program: str = ""  # a digest of its program's text
    language: str = "tsql"  # of its body
    rechecks: str = ""  # a digest of the header keys that give its next load work to do
    added: Mapping[str, int] = {}  # for a history: `HistoryTable.added`
    at_source: tuple[tuple[Column, ...], ...] = ()  # what each of its extractions found
    exact: tuple[str, ...] = ()  # the columns in those that may never be rounded
    uneven: tuple[str, ...] = ()  # in lower case, the columns whose stored rows --forward-only left behind
    allowed: int = 0  # the generation of the last Build that installed it with --forward-only
    is_format_6: bool = False  # or later. Until then, inferred text had no room for some characters
    borrowed: str = ""  # as in `Facts`
    # The `Grants` that a Build gave, and so may revoke: on it, and on each companion by that one's suffix.
    granted: Mapping[str, tuple[Grant, ...]] = {}
    manner: str = ""  # a digest of what else bears on the rows that its next loads write
    described: tuple[str, ...] = ()  # a digest of each comment that a Build wrote, and so may replace

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.results[0] if self.results else ()

    @property
    def stored(self) -> dict[str, SqlType]:
        """The type of each column that its body or its hashed keys give it."""
        return {name: HASH for name, *_ in self.rules.hashed} | {
            each.name: each.type for each in self.columns
        }

    @property
    def latest(self) -> int:
        """The generation of its last change of any kind, which allowed for its parents' changes till then."""
        return max(self.generation, *self.changed.values(), self.allowed)

    @property
    def versions(self) -> dict[str, int]:
        """The generation of each changed column and, with no name, that of its rows."""
        return {"": self.generation, **self.changed}

    def changes_in(self, parent: "Definition") -> set[str]:
        """Those of a parent's `versions` that it has not allowed for."""
        if self.followed:  # the parent's target may have been restored, which takes its generations back
            return {name for name, _ in parent.versions.items() ^ self.followed.items()}
        return {name for name, generation in parent.versions.items() if generation > self.latest}

    @property
    def signature(self) -> str:
        return digest(DEFINITION.encode(self))


FACTS, DEFINITION, PROGRAM = Codec("facts", Facts), Codec("definition", Definition), Codec("program", Program)


class Locations(dict[str, str]):
    """The physical Warehouse of each item."""

    def of(self, id: ObjectId) -> TableName:
        return TableName(self[id.item], id.schema, id.name)


class Estate:
    """Every installed object, and where its item is built."""

    def __init__(self, catalogue: Database, read: Callable[[str], Sequence[Row]] | None = None) -> None:
        """`read` is for a caller that is inside a transaction."""
        read = read or catalogue.read
        self.targets = Locations(sorted(read("select [Item name], [Target name] from _.Installation")))
        rows = read(f"select {NAMES}, [Is certified], [Facts] from _.Definition")
        self.objects: dict[ObjectId, Facts] = {}
        for *names, certified, text in rows:
            self.objects[ObjectId(*names)] = FACTS.decode(text)._replace(certified=bool(certified))
        self.borrowed = {id for id, facts in self.objects.items() if facts.borrowed}
        self._tables = {id for id, facts in self.objects.items() if facts.kind == Kind.TABLE}
        self._written = {id for id in self._tables if not self.objects[id].is_history}

    def items(self, requested: Iterable[str] | None) -> list[str]:
        """The names of the requested items, or of all."""
        items = [warehouse_name(each) for each in requested or ()]
        for item in items:
            if item not in self.targets:
                hint = did_you_mean(item, self.targets) or " Run weaver build, or correct the name."
                raise CommandError(f"Warehouse/{item} is not installed.{hint}", "items")
        return list(dict.fromkeys(items)) or list(self.targets)

    def misplaced(self, configured: Mapping[str, str]) -> dict[str, str]:
        """A message for each item that is installed elsewhere than the configuration says."""
        return {
            item: f"Warehouse/{item} is installed in Warehouse/{self.targets[item]}, but the configuration "
            f"says Warehouse/{target}, which no run loads. Run weaver build, or correct the configuration."
            for item, target in configured.items()
            if self.targets.get(item, target) != target
        }

    @cached_property
    def children(self) -> Mapping[ObjectId, list[ObjectId]]:
        children: dict[ObjectId, list[ObjectId]] = {id: [] for id in self.objects}
        for id in self.objects:
            for parent in self.parents(id):
                children[parent].append(id)
        return children

    def parents(self, id: ObjectId) -> list[ObjectId]:
        return [parent for parent in self.objects[id].parents if parent in self.objects]

    def tables_read(self, id: ObjectId) -> set[ObjectId]:
        """The tables whose rows become an object's: directly, or through views and shortcuts."""
        consulted = self.objects[id].consulted
        return self._behind([each for each in self.parents(id) if each not in consulted], self._tables)

    def tables_awaited(self, id: ObjectId) -> set[ObjectId]:
        """Those, and the ones that its checks and audits read. A history counts as its table."""
        return self._behind(self.parents(id), self._written)

    def _behind(self, ids: Sequence[ObjectId], tables: set[ObjectId]) -> set[ObjectId]:
        return tables.intersection(reach(ids, lambda each: () if each in tables else self.parents(each)))


def read_programs(catalogue: Database, ids: Sequence[ObjectId]) -> dict[ObjectId, str]:
    query = f"select {NAMES}, [Program] from _.Definition where [Object name] in ({{names}})"
    rows = catalogue.read(query, names=sorted({id.name for id in ids}))
    return {ObjectId(*row[:3]): row[3] for row in rows}


def read_definitions(catalogue: Database) -> dict[ObjectId, str]:
    rows = catalogue.read(f"select {NAMES}, [Definition] from _.Definition")
    return {ObjectId(*row[:3]): row[3] for row in rows}


def for_objects(catalogue: Database, statement: str, ids: Iterable[ObjectId]) -> list[str]:
    """An UPDATE or DELETE of the rows about these objects, in as few statements as are safe."""
    where = "where [Item name] = {item} and [Schema name] = {schema} and [Object name] in ({names})"
    statements: list[str] = []
    for (item, schema), group in groupby(sorted(ids), key=lambda id: id[:2]):
        names = [id.name for id in group]
        for at in range(0, len(names), MOST_LISTED):
            some = names[at : at + MOST_LISTED]
            statements.append(catalogue.sql(f"{statement} {where}", item=item, schema=schema, names=some))
    return statements


def uncertify(catalogue: Database, ids: Iterable[ObjectId]) -> list[str]:
    return for_objects(catalogue, "update _.Definition set [Is certified] = 0", ids)


def certified_row(
    id: ObjectId, facts: Facts, definition: Definition, program: Program | None
) -> dict[str, object]:
    records = {
        "Facts": FACTS.encode(facts._replace(certified=True)),
        "Definition": DEFINITION.encode(definition),
    }
    return {
        **about(id),
        "Is certified": int(facts.certified),
        **records,
        "Program": program and PROGRAM.encode(program),
    }


def about(id: ObjectId) -> dict[str, object]:
    return {"Item name": id.item, "Schema name": id.schema, "Object name": id.name}
