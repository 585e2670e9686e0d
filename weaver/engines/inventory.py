"""What tables and views a server holds, and their columns."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from weaver.basics.states import Task
from weaver.engines.server import Server
from weaver.engines.session import Row, Session
from weaver.errors import DatabaseError, SqlError
from weaver.sql.standard import split_comment
from weaver.sql.types import Column, Relation, TableName, parse_type


def read_relations(session: Session, only: TableName | None = None) -> list[Relation]:
    dialect = session.dialect
    only_table, literal = dialect.only_table, dialect.literal
    narrowed = only_table.format(schema=literal(only.schema), name=literal(only.name)) if only else ""
    found: dict[tuple[TableName, bool], list[tuple[Column, Column]]] = defaultdict(list)
    query = dialect.columns_query.replace("{only}", narrowed)
    for schema, name, is_view, column, spelled, nullable, note in session.rows(query):
        type = dialect.read_type(spelled)
        read_as = dialect.input_type(type)
        if written := note and split_comment(note)[1]:
            noted = parse_type(written)
            # The note is out of date if someone has altered the column by hand.
            if is_view or dialect.read_type(dialect.type_name(noted)).name == type.name:
                type = read_as = noted
        pair = Column(column, type, bool(nullable)), Column(column, read_as, bool(nullable))
        found[TableName(session.database, schema, name), bool(is_view)].append(pair)
    relations = []
    for (table, is_view), pairs in found.items():
        stored, read = zip(*pairs, strict=True)
        relations.append(Relation(table, stored, is_view, read if read != stored else ()))
    return relations


def read_relation(session: Session, name: TableName) -> Relation | None:
    """Whatever its case. An exact spelling wins."""
    found = read_relations(session, name)
    return next((each for each in found if each.name == name), found[0] if found else None)


def folded(name: TableName) -> TableName:
    return TableName(name.database, name.schema.lower(), name.name.lower())


class Inventory:
    """Each database is read once, when it is first asked about."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.routines, self.schemas = cache(self._routines), cache(self._schemas)
        self._of = cache(self._relations)

    def _relations(self, database: str) -> dict[TableName, Relation]:
        if not self.server.exists(database):
            return {}
        with self.server.session(database) as session:
            found = read_relations(session)
        # An exact spelling wins where two names differ only by case.
        return {folded(each.name): each for each in found} | {each.name: each for each in found}

    def rows(self, database: str, query: str | None) -> Sequence[Row]:
        if not query or not self.server.exists(database):
            return []
        return self.server.attempt(database, lambda session: session.rows(query))

    def _routines(self, database: str) -> dict[TableName, tuple[TableName, str]]:
        """Procedures and functions with their kinds, by their names in lower case."""
        rows = self.rows(database, self.server.dialect.routines_query)
        named = [(TableName(database, schema, name), kind) for schema, name, kind in rows]
        return {folded(name): (name, kind) for name, kind in named}

    def has_program(self, task: Task, name: TableName) -> bool:
        routine = self.server.engine.host.routine(task, name)
        return not routine or folded(routine) in self.routines(name.database)

    def _schemas(self, database: str) -> list[str]:
        return [name for (name,) in self.rows(database, self.server.dialect.schemas_query)]

    def user_schemas(self, database: str) -> list[str]:
        system = self.server.dialect.system_schemas
        return [name for name in self.schemas(database) if name.lower() not in system]

    def relations(self, database: str) -> list[Relation]:
        return sorted(set(self._of(database).values()), key=lambda relation: relation.name)

    def find(self, name: TableName) -> Relation | None:
        known = self._of(name.database)
        return known.get(name) or known.get(folded(name))


class NotYet(Exception):
    """Only the engine can tell a shape, and what it would have to read is not built yet."""


class Refused(SqlError):
    """The engine would not run a body."""


def describe(server: Server, database: str, script: Sequence[str]) -> list[list[Column]]:
    """Run a body for the shapes of its results, and undo whatever else it does."""
    if not server.exists(database):
        raise NotYet
    with server.session(database, scratch=not server.dialect.scopes_temporary_tables) as session:
        session.run(server.dialect.begin)
        try:
            return [columns for statement in script for columns in session.describe(statement)]
        except DatabaseError as error:
            if error.transient:
                raise
            raise Refused(f"{server.dialect.title} refused this SQL: {error}", 0) from None
        finally:
            session.abandon()
