"""What is installed before a Build: the catalogue's records, and what the targets hold. It only reads."""

import time
from collections.abc import Collection, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from weaver.basics.grants import Grant
from weaver.basics.identity import ObjectId
from weaver.basics.states import Kind, Task
from weaver.catalogue import dictionaries, tables
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import DEFINITION, Definition, Estate, Facts, read_definitions
from weaver.catalogue.installed import Installed, read_installed
from weaver.catalogue.migrations import latest_format
from weaver.engines.attachments import Attachment, read_attachments, read_comments, read_grants
from weaver.engines.dialect import Dialect
from weaver.engines.inventory import Inventory, folded
from weaver.project.companions import COMPANIONS, QUARANTINE
from weaver.sql.types import Relation, TableName

_FIRST_TIMED_GENERATION = 10**12


class Found(NamedTuple):
    """All that the snapshot has about one object."""

    facts: Facts | None = None
    definition: Definition | None = None
    relation: Relation | None = None
    companions: tuple[Relation, ...] = ()
    has_fence: bool = False
    has_program: bool = False
    signature: str = ""  # of the definition that its target records
    is_moved: bool = False  # the catalogue does not have its item in this target yet
    was_borrowed: bool = False  # a view of the mirrored one is in its place, and has to go

    @property
    def is_unrecorded(self) -> bool:
        """Whether its target may have had a Build that the catalogue knows nothing of."""
        known = self.facts
        return bool(self.signature) and not (known and known.signature == self.signature)

    @property
    def quarantine(self) -> Relation | None:
        return next(filter(QUARANTINE.matches, self.companions), None)

    @property
    def is_built_view(self) -> bool:
        was = self.definition
        return bool(was and was.rules.kind != Kind.TABLE and self.relation and self.relation.is_view)


class Snapshot:
    def __init__(self, catalogue: Database, bindings: Mapping[str, str]) -> None:
        """`bindings` gives the target of each item that is to be built."""
        self.catalogue, self.held = catalogue, Inventory(catalogue.server)
        self._bindings = bindings
        self.made_local: Mapping[ObjectId, str] = {}
        self._counted: dict[TableName, int] = {}
        self.format = tables.format_of(catalogue)
        self.targets, facts, definitions = self._records = self._read_records()
        # What was built in another target says nothing about the tables in this one.
        self.moved = [item for item, target in bindings.items() if self.targets.get(item, target) != target]
        # A copy of a catalogue forgets the items that it is not told about, which are the original's.
        if self.format and tables.former_name(catalogue):
            self.moved += [item for item in self.targets if item not in bindings]
            self.targets = {}
        self.facts = {id: each for id, each in facts.items() if id.item not in self.moved}
        self.definitions = {id: DEFINITION.decode(definitions[id]) for id in self.facts}
        self._installed = self._read_installed(self.held)
        self.generation = self._trust_targets()
        self.borrowed = {id: each.borrowed for id, each in self.definitions.items() if each.borrowed}
        self._attached = cache(partial(read_attachments, self.held))
        self._grants = cache(partial(read_grants, self.held))
        self._comments = cache(partial(read_comments, self.held))
        self._automatic = cache(partial(self.held.rows, query=catalogue.dialect.automatic_grants_query))
        self.principals = cache(self._read_principals)
        self.published = dictionaries.Published(catalogue, exists=bool(self.format), without=self.moved)

    def make_local(self, reasons: Mapping[ObjectId, str]) -> None:
        """From now on these borrowed objects are found as if they had been dropped."""
        self.made_local = reasons
        self.borrowed = {id: each for id, each in self.borrowed.items() if id not in reasons}

    def _read_records(self) -> tuple[dict[str, str], dict[ObjectId, Facts], dict[ObjectId, str]]:
        if not tables.format_of(self.catalogue):
            return {}, {}, {}
        estate = Estate(self.catalogue)
        targets = {item: target for item, target in estate.targets.items() if item != tables.OWN_ITEM}
        return targets, estate.objects, read_definitions(self.catalogue)

    def _read_installed(self, held: Inventory) -> dict[ObjectId, Installed]:
        each = (
            read_installed(self.catalogue.beside(name), item, held) for item, name in self._bindings.items()
        )
        return {id: installed for found in each for id, installed in found.items()}

    def _trust_targets(self) -> int:
        """Take each definition from its target, where the two differ. Gives this Build's generation."""
        copies = dict(self.definitions)
        copied = {id: facts.signature for id, facts in self.facts.items() if id.item in self._bindings}
        for id in dict.fromkeys([*copied, *self._installed]):
            installed = self._installed.get(id, Installed())
            if installed.definition and installed.signature != copied.get(id):
                self.definitions[id] = DEFINITION.decode(installed.definition)
            elif copied.get(id) and not installed.definition:
                # Its target is from before format 3, so it has lost any change that has a time for a number.
                body = copies[id].body if copies[id].latest < _FIRST_TIMED_GENERATION else []
                self.definitions[id] = copies[id]._replace(body=body, program="")
        # By the clock too, since a restored catalogue has forgotten the latest numbers.
        latest = max((each.latest for each in (*copies.values(), *self.definitions.values())), default=0)
        return max(latest + 1, time.time_ns() // 1_000_000)

    def attachments(self, name: TableName, id: ObjectId | None = None) -> Sequence[Attachment]:
        """With `id`, those that an unfinished Build set aside count too."""
        aside = self._installed[id].set_aside if id in self._installed and not self.held.find(name) else ()
        return aside or self._attached(name.database).get(folded(name), ())

    def grants(self, name: TableName) -> Mapping[Grant, bool]:
        return self._grants(name.database).get(folded(name), {})

    def automatic_grants(self, name: TableName) -> set[Grant]:
        """In lower case, those that the engine itself gives on a new object there."""
        rows = self._automatic(name.database)
        return {
            Grant(privilege, role).folded for schema, privilege, role in rows if schema in (None, name.schema)
        }

    def comments(self, name: TableName) -> Mapping[str, str]:
        return self._comments(name.database).get(folded(name), {})

    def _read_principals(self, database: str) -> list[str] | None:
        query = self.catalogue.dialect.principals_query
        return [name for (name,) in self.held.rows(database, query)] if query else None

    def found(self, id: ObjectId, name: TableName, kind: Kind) -> Found:
        facts, definition, find = self.facts.get(id), self.definitions.get(id), self.held.find
        if definition and id in self.made_local:
            signature = self._installed.get(id, Installed()).signature
            return Found(None, definition._replace(borrowed=""), signature=signature, was_borrowed=True)
        is_validation = kind in (Kind.TEST, Kind.ASSUMPTION)
        companions = [(each, find(each.of(name))) for each in COMPANIONS]
        ledger = (self.catalogue.dialect.fence(name), TableName(name.database, "_", "Receipt"))
        return Found(
            facts,
            definition,
            None if is_validation else self._with_recorded_types(find(name), definition),
            tuple(table for each, table in companions if table and each.matches(table)),
            has_fence=all(map(find, ledger)),
            has_program=self.held.has_program(Task(kind) if is_validation else Task.LOAD, name),
            signature=self._installed.get(id, Installed()).signature,
            is_moved=self.targets.get(id.item) != name.database and not facts,
        )

    def _with_recorded_types(self, live: Relation | None, was: Definition | None) -> Relation | None:
        """Some engines keep a column's T-SQL type in its comment, which a user may have replaced."""
        sql, recorded = self.catalogue.dialect, was.stored if was else {}
        types = {(name, sql.unnoted(type)): type for name, type in recorded.items()}
        return live and live._replace(
            columns=tuple(c._replace(type=types.get((c.name, c.type), c.type)) for c in live.columns)
        )

    def strays(self, item: str, declared: Collection[ObjectId]) -> list[ObjectId]:
        """What another catalogue built in an item's new target, and the project does not declare."""
        is_new = self.targets.get(item) != self._bindings[item]
        return [
            id
            for id in self._installed
            if is_new and id.item == item and id not in declared and id not in self.facts
        ]

    def ask(self, aggregate: str, name: TableName) -> Any:
        query = f"select {aggregate} from {self.catalogue.dialect.table(name)}"
        return self.held.rows(name.database, query)[0][0]

    def has_twins(self, table: Relation, was: Definition, sql: Dialect) -> bool:
        """Whether two of its rows have a key that `sql` would take for the same."""
        keys = was.rules.keys
        for names in filter(None, [keys.get("Primary key"), *keys.get("Unique keys", ())]):
            key = [each for each in table.columns if each.name in names]
            known = " and ".join(f"{sql.column(each)} is not null" for each in key)
            groups = f"1 from {sql.table(table.name)} where {known}"
            groups += f" group by {sql.grouped(key)} having count(*) > 1"
            if any(each.type.is_text for each in key) and self.held.rows(
                table.name.database, sql.first(1, groups)
            ):
                return True
        return False

    def count_rows(self, name: TableName) -> int:
        self._counted[name] = int(self.ask(self.catalogue.dialect.count_rows, name))
        return self._counted[name]

    def is_stale(self) -> bool:
        """Whether anything has changed since it was read, as it may while a Build waits for its turn."""
        now = Inventory(self.catalogue.server)
        return (
            self._read_records() != self._records
            or self._read_installed(now) != self._installed
            or tables.format_of(self.catalogue) != (self.format or latest_format())
            or any(now.relations(each) != self.held.relations(each) for each in self._bindings.values())
            or any(self.count_rows(name) != count for name, count in [*self._counted.items()])
        )
