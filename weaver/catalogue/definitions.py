"""What is installed: for each object, the facts that runs plan with, its definition and its program."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from weaver.basics.graphs import reach
from weaver.basics.identity import ObjectId, warehouse_name
from weaver.basics.states import LoadKind
from weaver.catalogue.database import Database
from weaver.catalogue.records import Codec
from weaver.engines.session import Row
from weaver.errors import CommandError, did_you_mean
from weaver.program.programs import Program
from weaver.program.strategies import STRATEGIES
from weaver.program.strategies.base import Strategy
from weaver.sql.types import TableName

_LISTED = 500
PROGRAM = Codec("program", Program)


class Facts(NamedTuple):
    kind: str  # "Table", "View", "Shortcut", "Test" or "Assumption"
    parents: Sequence[ObjectId] = ()
    load: str | None = None  # the kind of load, for a Table that has one
    static: bool = False
    identity: bool = False
    peppered: bool = False
    retries: int | None = None
    timeout: float | None = None
    raw_tables: Sequence[ObjectId] = ()
    outside: Sequence[str] = ()  # the three- and four-part names that it reads
    certified: bool = True  # false from when a Build starts on it until that Build has finished it

    @property
    def strategy(self) -> type[Strategy]:
        assert self.load
        return STRATEGIES[LoadKind(self.load)]

    @property
    def is_validation(self) -> bool:
        return self.kind in ("Test", "Assumption")


class Estate:
    """Every installed object, and where its item is built."""

    def __init__(self, catalogue: Database, read: Callable[[str], Sequence[Row]] | None = None) -> None:
        """`read` is for a caller that is inside a transaction."""
        read = read or catalogue.read
        bound = read("select [Item name], [Target name] from _.Installation")
        self.targets: dict[str, str] = dict(sorted(bound))
        self.objects: dict[ObjectId, Facts] = {}
        for item, schema, name, certified, text in read(
            "select [Item name], [Schema name], [Object name], [Is certified], [Facts] from _.Definition"
        ):
            facts = json.loads(text)
            facts |= {each: [ObjectId(*id) for id in facts[each]] for each in ("parents", "raw_tables")}
            self.objects[ObjectId(item, schema, name)] = Facts(**facts | {"certified": bool(certified)})

    def items(self, requested: Iterable[str] | None) -> list[str]:
        """The names of the requested items, or of all."""
        items = [warehouse_name(each) for each in requested or ()]
        for item in items:
            if item not in self.targets:
                hint = did_you_mean(item, self.targets) or " Run weaver build, or correct the name."
                raise CommandError(f"Warehouse/{item} is not installed.{hint}", "items")
        return list(dict.fromkeys(items)) or list(self.targets)

    def physical(self, id: ObjectId) -> TableName:
        return TableName(self.targets[id.item], id.schema, id.name)

    @cached_property
    def children(self) -> Mapping[ObjectId, list[ObjectId]]:
        children: dict[ObjectId, list[ObjectId]] = {id: [] for id in self.objects}
        for id, facts in self.objects.items():
            for parent in self.parents(id) if facts.parents else ():
                children[parent].append(id)
        return children

    def parents(self, id: ObjectId) -> list[ObjectId]:
        return [parent for parent in self.objects[id].parents if parent in self.objects]

    def tables_read(self, id: ObjectId) -> set[ObjectId]:
        """The tables whose rows an object reads: directly, or through views and shortcuts."""
        reached = reach(
            self.parents(id), lambda each: () if self.objects[each].kind == "Table" else self.parents(each)
        )
        return {each for each in reached if self.objects[each].kind == "Table"}


def read_programs(catalogue: Database, ids: Sequence[ObjectId]) -> dict[ObjectId, str]:
    query = "select [Item name], [Schema name], [Object name], [Program] from _.Definition"
    rows = catalogue.read(
        f"{query} where [Object name] in ({{names}})", names=sorted({id.name for id in ids})
    )
    return {ObjectId(*row[:3]): row[3] for row in rows}


def read_definitions(catalogue: Database) -> dict[ObjectId, str]:
    rows = catalogue.read("select [Item name], [Schema name], [Object name], [Definition] from _.Definition")
    return {ObjectId(*row[:3]): row[3] for row in rows}


def for_objects(catalogue: Database, statement: str, ids: Iterable[ObjectId]) -> list[str]:
    """An UPDATE or DELETE of the rows about these objects, in as few statements as are safe."""
    where = "where [Item name] = {item} and [Schema name] = {schema} and [Object name] in ({names})"
    statements: list[str] = []
    for (item, schema), group in groupby(sorted(ids), key=lambda id: id[:2]):
        names = [id.name for id in group]
        statements += [
            catalogue.sql(f"{statement} {where}", item=item, schema=schema, names=names[at : at + _LISTED])
            for at in range(0, len(names), _LISTED)
        ]
    return statements


def uncertify(catalogue: Database, ids: Iterable[ObjectId]) -> list[str]:
    return for_objects(catalogue, "update _.Definition set [Is certified] = 0", ids)


def certified_row(id: ObjectId, facts: Facts, definition: str, program: str | None) -> dict[str, object]:
    stored = json.dumps({name: value for name, value in facts._asdict().items() if name != "certified"})
    return {**about(id), "Is certified": 1, "Facts": stored, "Definition": definition, "Program": program}


def about(id: ObjectId) -> dict[str, object]:
    return {"Item name": id.item, "Schema name": id.schema, "Object name": id.name}
