"""Reading and writing the catalogue's Warehouse, with the retries that every caller wants."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import TypeVar

from weaver.engines.dialect import Dialect
from weaver.engines.server import Server
from weaver.engines.session import Row, Session
from weaver.sql.types import TableName

T = TypeVar("T")
_ROWS_PER_INSERT = 500


class Sql(str):
    """Text that is SQL already, and so is not quoted."""


class Database:
    """Our own tables, in schema `_` of one Warehouse."""

    def __init__(self, server: Server, name: str, limit: float | None = None, patience: float = 0) -> None:
        """`limit` is the most seconds to wait for an answer, and `patience` for it to be back in service."""
        self.patience = patience
        self.server, self.name, self.dialect, self.limit = server, name, server.dialect, limit
        self.now = Sql(server.dialect.now)

    def beside(self, name: str) -> "Database":
        """Another Warehouse of the same server."""
        return Database(self.server, name, self.limit)

    def table(self, name: str) -> TableName:
        return TableName(self.name, "_", name)

    def sql(self, template: str, **values: object) -> Sql:
        """Quote a template's `[Column]` and `_.Table`, and fill in each `{value}`. A list is for `in (…)`."""
        filled = {name: self._value(value) for name, value in values.items()}
        return Sql(_spelled(self.dialect, self.name, template).format(now=self.now, **filled))

    def _value(self, value: object) -> str:
        if isinstance(value, list):
            return ", ".join(map(self._value, value)) or "null"
        return value if isinstance(value, Sql) else self.dialect.literal(value)

    def inserts(self, table: str, rows: Iterable[Mapping[str, object]]) -> list[str]:
        """Plain INSERTs, the one kind of write that never conflicts on Fabric."""
        rows = list(rows)
        columns = dict.fromkeys(name for row in rows for name, value in row.items() if value is not None)
        listed = ", ".join(map(self.dialect.quote, columns))
        into = f"insert into {self.dialect.table(self.table(table))} ({listed})"
        values = [f"({', '.join(self._value(row.get(name)) for name in columns)})" for row in rows]
        batches = (values[at : at + _ROWS_PER_INSERT] for at in range(0, len(values), _ROWS_PER_INSERT))
        return [f"{into}\nvalues " + ",\n".join(batch) for batch in batches]

    def read(self, template: str, **values: object) -> Sequence[Row]:
        return self.attempt(lambda session: session.rows(self.sql(template, **values)))

    def write(self, *statements: str) -> None:
        """One transaction. After a lost reply it is run again, so readers tolerate repeated rows."""
        if len(statements) == 1:
            self.attempt(lambda session: session.run(*statements))
        elif statements:
            self.atomically(lambda session: session.run(*statements))

    def attempt(self, work: Callable[[Session], T]) -> T:
        return self.server.attempt(self.name, work, self.limit, self.patience)

    def atomically(self, work: Callable[[Session], T]) -> T:
        def in_transaction(session: Session) -> T:
            with session.transaction():
                return work(session)

        return self.attempt(in_transaction)


@cache
def _spelled(dialect: Dialect, database: str, template: str) -> str:
    def spell(match: re.Match[str]) -> str:
        name = dialect.quote(match[1]) if match[1] else dialect.table(TableName(database, "_", match[2]))
        return name.replace("{", "{{").replace("}", "}}")

    return re.sub(r"\[([\w ]+)\]|\b_\.(\w+)", spell, template)
