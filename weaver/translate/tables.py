"""The tables that a script can see: the database's, and those that the script itself has made or dropped."""

import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from sqlglot import exp

from weaver.errors import SqlError, did_you_mean
from weaver.sql.tsql.faults import fault, inside, line_of, refusal
from weaver.sql.tsql.nodes import is_temporary, temporary_name
from weaver.sql.tsql.routines import Routine, routine_of
from weaver.sql.types import Column, Relation, SqlType, TableName, names
from weaver.translate.engine_functions import USUAL_SETTINGS, Functions

_TYPES = {"procedure": "P", "scalar function": "FN", "table function": "IF"}  # as in sys.objects
_MOST_CALLS, _DEEPEST_CALL = 2000, 32


class NotThere(SqlError):
    """A table or procedure that does not exist. T-SQL reports it only if the statement runs."""


class Surroundings(NamedTuple):
    """What a script's meaning depends on, besides its tables."""

    routines: Mapping[str, str] = {}  # the SQL that creates each, by its Schema.Name in lower case
    ignores_case: bool = False

    def has(self, parts: Sequence[exp.Expr]) -> bool:
        return bool(self.routines.get(routine_key(parts)))


def routine_key(parts: Sequence[exp.Expr]) -> str:
    """A name of three parts is taken for one in another database, and so is never found."""
    return ".".join([*(["dbo"] if len(parts) == 1 else []), *(each.name for each in parts)]).casefold()


@lru_cache(maxsize=4096)
def _listed(text: str) -> tuple[str, str, str] | None:
    with suppress(SqlError):  # one that cannot be translated cannot be used either
        routine = routine_of(text)
        return routine.schema, routine.name, _TYPES[routine.kind]
    return None


@dataclass(frozen=True)
class KnownTable:
    sql: str
    columns: tuple[Column, ...] = ()
    name: TableName | None = None  # a temporary table has none
    is_view: bool = False
    identity: str | None = None  # known only for a table that this script made
    temporary: str = ""  # a temporary table's name in the engine
    is_assumed: bool = False  # a statement that may have been skipped gave it these columns
    copies: tuple["Copied", ...] = ()  # of its columns, those that SELECT … INTO took as they were

    def type_name(self, e: Functions, type: SqlType) -> str:
        """The engine's type for a column. A temporary table uses the types that values have in a query."""
        return e.dialect.type_name(type) if self.name else e.type_name(type)

    def defaults(self, e: Functions) -> str:
        """The FROM and WHERE of a query for its columns `o.c` that have a default, whose SQL is `o.value`."""
        place = zip("dst", self.name, strict=True) if self.name else [("d", "tempdb"), ("t", self.temporary)]
        tests = " and ".join(f"o.{column} = {e.literal(name)}" for column, name in place)
        return f"from ({e.defaults}) as o(d, s, t, c, value) where {tests}"

    def identities(self, e: Functions) -> str:
        return f"{self.defaults(e)} and o.value like 'nextval(%'"

    def column(self, name: str) -> Column:
        for column in self.columns:
            if column.name.casefold() == name.casefold():
                return column
        raise fault(f'The table has no column "{name}".{did_you_mean(name, names(self.columns))}')


class Copied(NamedTuple):
    column: str
    source: KnownTable
    source_column: str


def _is_local(key: str) -> bool:
    return key.startswith("#") and not key.startswith("##")


def _differ(one: KnownTable, other: KnownTable) -> bool:
    return one.sql == other.sql and [c[:2] for c in one.columns] != [c[:2] for c in other.columns]


class Tables:
    def __init__(
        self,
        e: Functions,
        database: str,
        find: Callable[[TableName], Relation | None],
        temporary: Mapping[str, tuple[Column, ...]],
        routines: Mapping[str, str],
    ) -> None:
        self.routines = ChainMap[str, str]({}, routines)  # type: ignore[arg-type]
        self.surroundings = Surroundings(self.routines, e.ignores_case)
        self.running: list[Routine] = []  # those whose statements are being translated, the innermost last
        self.calls, e.routines = 0, self._listed_routines
        self._callers: dict[str, KnownTable | None] = {}  # the tables that the innermost one was called with
        self.e, self.database, self._find = e, database, find
        self._changed: dict[str, KnownTable | None] = {
            f"#{name.lower()}": KnownTable(e.temporary(e.quote(name)), columns, temporary=name)
            for name, columns in temporary.items()
        }
        self._uncertain: set[str] = set()  # changed inside an IF or WHILE, which may not have run
        self.conditional = False  # whether the statement being translated is inside an IF or WHILE
        self.is_tried = False  # or inside a TRY, which may be left before it
        self.is_repeated = False  # whether it is inside a WHILE
        self.guards = ""  # the conditions of the IFs around it in the same routine, in lower case
        self._doubted: dict[KnownTable, None] = {}

    @property
    def may_be_skipped(self) -> bool:
        """Whether the script can get past the statement being translated without running it."""
        return self.conditional or self.is_tried

    def routine(self, parts: Sequence[exp.Expr], kind: str) -> Routine | None:
        is_own = len(parts) == 3 and parts[0].name.casefold() == self.database.casefold()
        name = routine_key(parts[is_own:])
        if not (text := self.routines.get(name)):
            return None
        with inside(name):
            found = routine_of(text)
        return found if found.kind == kind else None

    def _listed_routines(self) -> Iterator[tuple[str, str, str]]:
        return filter(None, map(_listed, filter(None, self.routines.values())))

    @contextmanager
    def within(self, routine: Routine) -> Iterator[Callable[[], list[str]]]:
        """Its temporary tables end with it. This gives a function for the statements that drop them."""
        self.calls += 1
        if routine.name and any(each is routine for each in self.running):
            raise refusal(f"{routine}, which calls itself,")
        if self.calls > _MOST_CALLS or len(self.running) >= _DEEPEST_CALL:
            raise refusal(
                f"More than {_MOST_CALLS:,} calls of routines, or {_DEEPEST_CALL} within each other,"
            )

        def made() -> list[str]:
            own = (
                each for key, each in self._changed.items() if _is_local(key) and not self._is_callers(key)
            )
            return [f"drop table if exists {each.sql}" for each in own if each]

        outer, self._callers = (
            self._callers,
            {k: each for k, each in self._changed.items() if _is_local(k)},
        )
        guards, self.guards = self.guards, ""
        self.running.append(routine)
        try:
            with inside(str(routine)) if routine.name else nullcontext():
                yield made
        finally:
            self.running.pop()
            self._changed = {k: each for k, each in self._changed.items() if not _is_local(k)} | {
                key: (self._is_callers(key) and self._changed.get(key)) or each
                for key, each in self._callers.items()
            }
            self._callers, self.guards = outer, guards

    def _is_callers(self, key: str) -> bool:
        ours, theirs = self._changed.get(key), self._callers.get(key)
        return bool(theirs) and (ours is None or (theirs is not None and ours.sql == theirs.sql))

    def lookup(self, node: exp.Table) -> KnownTable | None:
        key = self._key(node)
        if key in self._changed or is_temporary(node):
            return self._changed.get(key)
        found = self._find(self._name(node))
        if found is None:
            return None
        return KnownTable(self.e.dialect.table(found.name), found.columns, found.name, found.is_view)

    def get(self, node: exp.Table) -> KnownTable:
        if table := self.lookup(node):
            if table.is_view:
                self.check_settings()
            if table.is_assumed:
                self._doubted[table] = None
            return table
        shown = ".".join(part.name for part in node.parts)
        if is_temporary(node):
            shown = temporary_name(node).replace("#@", "@")
        hint = did_you_mean(shown, [key for key, table in self._changed.items() if table])
        hint = hint or " Check its name and schema."
        raise NotThere(f'There is no table or view "{shown}".{hint}', line_of(node))

    def take_doubted(self) -> list[KnownTable]:
        """The tables used since the last call whose columns have to be confirmed when the script runs."""
        doubted, self._doubted = [*self._doubted], {}
        return doubted

    def standing(self, node: exp.Table) -> KnownTable | None:
        """The table that is already there, if a CREATE of this name is surely meant to be skipped."""
        key = self._key(node)
        is_guarded = self._is_callers(key) and re.search(rf"{re.escape(key)}\b", self.guards)
        may_be_skipped = is_guarded if is_temporary(node) else self.may_be_skipped
        return self.lookup(node) if may_be_skipped and key not in self._uncertain else None

    def check_settings(self) -> None:
        """In T-SQL a view follows its reader's date settings. A translated view has fixed ones."""
        if self.e.settings | {"rowcount": "0"} != USUAL_SETTINGS:
            raise refusal("A view after SET DATEFIRST or DATEFORMAT", "Use the view before the SET.")

    def new(self, node: exp.Table) -> KnownTable:
        """The table that this name would be created as, with no columns yet."""
        if is_temporary(node):
            name = temporary_name(node)
            name += f" {len(self.running)}" if self._callers.get(name) else ""  # it hides its caller's
            return KnownTable(self.e.temporary(self.e.quote(name)), temporary=name)
        return KnownTable(self.e.dialect.table(self._name(node)), name=self._name(node))

    def surely_exists(self, node: exp.Table) -> bool:
        key = self._key(node)
        return not (self.conditional or key in self._uncertain or self._is_callers(key)) and bool(
            self.lookup(node)
        )

    def record(self, node: exp.Table, table: KnownTable | None) -> None:
        """Note that a table was made, altered or, with None, dropped."""
        key = self._key(node)
        if self.may_be_skipped:
            self._uncertain.add(key)
            if table is None:
                return
            was = self.lookup(node)
            # Someone else may make a table of this name before the script runs.
            is_assumed = (was.is_assumed or _differ(was, table)) if was else bool(table.name)
            table = replace(table, is_assumed=is_assumed and not table.is_view)
        else:
            self._uncertain.discard(key)
        self._changed[key] = table

    def forget(self, node: exp.Table) -> None:
        self._changed.pop(self._key(node), None)

    def forget_skipped_changes(self) -> None:
        """Forget a change made under an IF, if the database now shows that the table has other columns."""
        for key in [key for key in self._uncertain if not key.startswith("#")]:
            table = self._changed.get(key)
            if table and table.name and (found := self._find(table.name)) and found.columns != table.columns:
                del self._changed[key]

    def _name(self, node: exp.Table) -> TableName:
        """A routine looks for a name with no schema in its own schema first."""
        if not node.db and self.running and (schema := self.running[-1].schema):
            own = TableName(self.database, schema, node.name)
            if self._changed.get(f"{schema}.{node.name}".casefold()) or self._find(own):
                return own
        return TableName(node.catalog or self.database, node.db or "dbo", node.name)

    def _key(self, node: exp.Table) -> str:
        if is_temporary(node):
            return temporary_name(node)
        database, schema, name = (part.casefold() for part in self._name(node))
        return f"{schema}.{name}" if database == self.database.casefold() else f"{database}.{schema}.{name}"
