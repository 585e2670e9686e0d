"""Fabric's rules of concurrency, over SQLite.

What is committed is a serialised database. Each session works on a copy of its own, which is its snapshot.
No key is enforced. Of two overlapping transactions that update or delete in one table, whichever rows,
the second to commit is rolled back; plain inserts never conflict; and compaction may abort a lone writer.
"""

import re
import sqlite3
from datetime import datetime, timedelta
from types import SimpleNamespace

from tests.simulation.world import Broken
from weaver.engines.dialect import Dialect
from weaver.engines.fabric.dialect import FabricDialect
from weaver.engines.hosts import Host
from weaver.engines.server import Server
from weaver.engines.session import Rows, Session
from weaver.errors import DatabaseError
from weaver.program.steps import Run

_WRITE = re.compile(r'(insert into|update|delete from) ("[^"]+")')


class Sqlite(Dialect):
    """Times are ISO text. A table's name holds its Warehouse's, so that one file can hold several."""

    name, title, now = "sqlite", "SQLite", "now()"
    fence = FabricDialect.fence

    def table(self, name):
        return self.quote(".".join(name))

    foreign = table

    def literal(self, value):
        return super().literal(_text(value) if isinstance(value, datetime) else value)

    def type_name(self, type):
        return "integer" if "int" in type.name else "text"

    def earlier(self, moment, by):
        return f"earlier({moment}, {by.total_seconds()})"

    def remember_types(self, name, columns):
        return []

    def stage(self, name, columns, query, count=None):
        return [Run(self.create_work(name, columns)), Run(f"insert into {self.work(name)}\n{query}", count)]

    def delete(self, table, source, match):
        return f"delete from {table} as t where exists (select 1 from {source} as s where {match})"

    def _unused(self, *_):
        raise NotImplementedError

    _bytes = _identity = hashed = _unused


DIALECT = Sqlite()


def _text(moment):
    return moment.isoformat(timespec="microseconds")


def _typed(value):
    is_time = isinstance(value, str) and len(value) == 26 and value[10] == "T" and value[19] == "."
    return datetime.fromisoformat(value) if is_time else value


def image_of(statements):
    connection = sqlite3.connect(":memory:", isolation_level=None)
    connection.execute("pragma page_size = 1024")
    for statement in statements:
        connection.execute(statement)
    return connection.serialize()


class Store:
    """One committed image. `watch` is told of each commit, and of the tables that it wrote."""

    def __init__(self, image, watch):
        self.image, self.watch = image, watch
        self.version = 0
        self.updated_at = {}


class Warehouses(Server):
    engine, place = SimpleNamespace(dialect=DIALECT, host=Host(DIALECT)), "memory"

    def __init__(self, world, stores):
        super().__init__()
        self.world, self._stores = world, stores
        self.down_until = dict.fromkeys(stores, 0)

    def connect(self, database):
        return _Session(self, database, self._stores[database])

    def rest(self, seconds):
        self.world.sleep(seconds * 15)  # fewer polls, for speed


class _Session(Session):
    def __init__(self, server, database, store):
        super().__init__(DIALECT, database)
        self._server, self._world, self._store = server, server.world, store
        self._copy = sqlite3.connect(":memory:", isolation_level=None, cached_statements=0)
        self._copy.execute("pragma temp_store = memory")
        self._copy.create_function(
            "earlier", 2, lambda at, by: at and _text(datetime.fromisoformat(at) - timedelta(seconds=by))
        )
        self._copy.create_function("concat", -1, lambda *values: "".join(str(each or "") for each in values))
        self._version = self._snapshot = None
        self._reset()

    def _reset(self):
        self._began = self._pinned = False
        self._written, self._updated = {}, set()

    def results(self, sql, pepper=None):
        rows, _ = self._send(sql)
        return [] if rows is None else [Rows((), [tuple(map(_typed, row)) for row in rows])]

    def columns_of(self, query):
        self._send(query)
        return [column[0] for column in self._copy.execute(query).description]

    def write(self, sql, pepper=None):
        return self._send(sql)[1]

    def at_once(self, *statements):
        """A transaction that takes no time and meets no fault, for a source whose stamps can be trusted."""
        for sql in ("begin", *statements):
            self._execute(sql)
        self._updated.clear()
        self._commit()

    def _send(self, sql):
        world = self._world
        world.travel()
        if self.database != "Catalogue" and world.strikes("partition"):
            self._server.down_until[self.database] = world.now + (seconds := world.random.uniform(200, 500))
            world.process.frozen_until = world.now + seconds + world.random.uniform(0, 100)
            world.sleep(0)
        if world.now < self._server.down_until[self.database] or world.strikes("lost connection"):
            raise DatabaseError(f"Warehouse/{self.database} cannot be reached.", transient=True)
        if "weaver_staging" in sql and world.strikes("refusal"):
            raise DatabaseError("Divide by zero.")
        try:
            answer = self._execute(sql)
            committing = sql == "commit" or (self._written and not self._began)
            if committing:
                self._commit()
        except sqlite3.Error as error:
            raise Broken(f"{error}: {sql}") from None
        if sql.startswith("insert into weaver_staging"):
            world.sleep(world.latency * world.random.uniform(0, 40))  # a load takes longer than the rest
        elif committing:
            world.travel()
            if world.strikes("lost reply"):
                raise DatabaseError("The connection was lost.", transient=True)
        return answer

    def _execute(self, sql):
        if sql == "begin":
            self._began = True
        elif sql == "rollback":
            self._roll_back()
        elif sql != "commit":
            if not self._pinned:  # the first statement of a transaction fixes its snapshot
                self._refresh()
                self._pinned = self._began
            if "now()" in sql:
                sql = sql.replace("now()", f"'{self._world.stamp()}'")
            cursor = self._copy.execute(sql)
            if write := _WRITE.match(sql):
                self._written[write[2]] = True
                # Whether an update of no rows conflicts is not documented, so it may or may not.
                if write[1] != "insert into" and (cursor.rowcount or self._world.random.random() < 0.5):
                    self._updated.add(write[2])
            return cursor.fetchall() if cursor.description else None, cursor.rowcount
        return None, 0

    def _refresh(self):
        if self._version != self._store.version:
            self._snapshot, self._version = self._store.image, self._store.version
            self._copy.deserialize(self._snapshot)

    def _roll_back(self):
        self._version = None
        self._reset()

    def _commit(self):
        store, world, written = self._store, self._world, list(self._written)
        conflict = any(store.updated_at.get(table, 0) > self._version for table in self._updated)
        if conflict or (self._updated and world.strikes("compaction")):
            world.seen["conflict"] += conflict
            self._roll_back()
            raise DatabaseError("Snapshot isolation transaction aborted.", number=24556, conflict=True)
        if written:
            if self._version != store.version:
                self._rebase(written)
            store.image, store.version = self._copy.serialize(), store.version + 1
            store.updated_at |= dict.fromkeys(self._updated, store.version)
            self._snapshot, self._version = store.image, store.version
            store.watch(self._copy, written)
        self._reset()

    def _rebase(self, written):
        """Carry this transaction's changes of rows over to what has been committed since its snapshot."""
        copy = self._copy

        def rows():
            return {table: set(copy.execute(f"select rowid, * from {table}")) for table in written}

        after = rows()
        copy.deserialize(self._snapshot)
        before = rows()
        self._refresh()
        for table in written:
            for row in before[table] - after[table]:
                copy.execute(f"delete from {table} where rowid = {row[0]}")
            for row in sorted(after[table] - before[table]):
                copy.execute(f"insert into {table} values ({', '.join('?' * (len(row) - 1))})", row[1:])

    def forget(self):
        for (name,) in self._copy.execute("select name from temp.sqlite_master").fetchall():
            self._copy.execute(f"drop table temp.{name}")
        return True

    def cancel(self):
        pass  # a statement takes no time here, and the executor stops before its next

    def close(self):
        self._copy.close()

    def _unused(self, *_):
        raise NotImplementedError

    describe = export = take = _unused
