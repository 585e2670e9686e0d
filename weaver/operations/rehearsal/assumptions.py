"""What the product takes for granted of an engine. Each is tried alone, in the SQL that the product sends."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from weaver.basics.text import counted
from weaver.building.plan import hashes_as_utf8
from weaver.engines.attachments import read_attachments
from weaver.engines.batches import batch_rows, line_of, spool
from weaver.engines.inventory import Inventory, folded, read_relation
from weaver.engines.session import Session
from weaver.errors import DatabaseError
from weaver.operations.checkup import Checkup
from weaver.operations.rehearsal.scratch import Scratch
from weaver.operations.rehearsal.trials import TOWNS, Trial, Untried, expect
from weaver.sql.types import INT, Column, TableName, names, parse_type

_BULK_ROWS = 3000
_WAIT_SECONDS = 30


class Bench:
    """A new table with the three towns in it, and a new session."""

    def __init__(self, server: Scratch, session: Session, name: TableName, other: str | None) -> None:
        """`other` is another Warehouse."""
        self.server, self.session, self.name, self.other = server, session, name, other
        self.sql = sql = server.dialect
        self.id, self.town = (
            Column("id", INT, False),
            Column("town", sql.own_type(parse_type("nvarchar(40)"))),
        )
        self.columns, self.table = [self.id, self.town], sql.table(name)
        session.run(sql.create_table(name, self.columns))
        session.fill(self.table, self.columns, list(enumerate(TOWNS)))

    def towns(self, table: str = "", session: Session | None = None) -> tuple[str, ...]:
        query = f"select town from {table or self.table} order by id"
        return tuple(town for (town,) in (session or self.session).rows(query))

    def staged(self, session: Session, source: str) -> str:
        work = self.sql.work("tried")
        session.run(self.sql.create_work("tried", self.columns), f"insert into {work} select * from {source}")
        return work

    def keys(self, one: str, other: str) -> str:
        self.session.fill(self.table, self.columns, [(8, one), (9, other)])
        pairs = f"{self.table} as a join {self.table} as b on {self.sql.same([self.town], 'a', 'b')}"
        is_same = self.session.rows(f"select a.id from {pairs} where a.id = 8 and b.id = 9")
        return "one key" if is_same else "two keys"


Attempt = Callable[[Bench], None]
_TRIALS: list[tuple[Trial, Attempt]] = []


def _trial(trial: Trial) -> Callable[[Attempt], None]:
    return lambda attempt: _TRIALS.append((trial, attempt))


def try_assumptions(server: Scratch, database: str, other: str | None) -> Iterator[Checkup]:
    def on_a_bench(attempt: Attempt, number: int) -> None:
        with closing(server.connect(database)) as session:
            attempt(Bench(server, session, TableName(database, server.schema, f"Trial{number}"), other))

    for number, (trial, attempt) in enumerate(_TRIALS):
        yield trial.verdict(partial(on_a_bench, attempt, number))


@_trial(
    Trial(
        "Row counts",
        "INSERT, UPDATE and DELETE say how many rows they wrote.",
        "A load cannot tell that a rival came first, and its counts are wrong.",
    )
)
def _row_counts(bench: Bench) -> None:
    statements = (
        f"insert into {bench.table} select id + 10, town from {bench.table}",
        f"update {bench.table} set id = id + 10 where id > 10",
        f"update {bench.table} set id = 0 where id < 0",
        f"delete from {bench.table} where id = 10",
    )
    expect([bench.session.write(each) for each in statements], [3, 2, 0, 1])


@_trial(
    Trial(
        "Working tables",
        "A temporary table keeps non-Latin text, and joins to a stored one on it.",
        'Every row passes through one, so such text would become "?", or a text key would fail its load.',
    )
)
def _working_tables(bench: Bench) -> None:
    work = bench.staged(bench.session, bench.table)
    expect(bench.towns(work), TOWNS)
    joined = f"{work} as s join {bench.table} as t on {bench.sql.same([bench.town], 's', 't')}"
    expect(bench.session.rows(f"select count(*) from {joined}")[0][0], len(TOWNS))


@_trial(
    Trial(
        "Two Warehouses",
        "A temporary table can be filled from another Warehouse.",
        "A table that reads another item, or a shortcut, cannot load.",
    )
)
def _two_warehouses(bench: Bench) -> None:
    if not (bench.other and bench.server.reads_across_databases):
        raise Untried("there is no other Warehouse that this server can read from.")
    with closing(bench.server.connect(bench.other)) as there:
        expect(bench.towns(bench.staged(there, bench.sql.foreign(bench.name)), there), TOWNS)


@_trial(
    Trial(
        "Bulk rows",
        f"{_BULK_ROWS:,} rows enter a temporary table at once, unchanged.",
        "Files, seeds and Sources with a Connection cannot load, or lose characters.",
    )
)
def _bulk_rows(bench: Bench) -> None:
    towns, work = TOWNS * (_BULK_ROWS // len(TOWNS)), bench.sql.work("tried")
    bench.session.run(bench.sql.create_work("tried", bench.columns))
    with TemporaryDirectory() as folder:
        for file in spool(map(line_of, enumerate(towns)), Path(folder)):
            bench.session.take(work, bench.columns, f"select cast(t1 as int), t2 from {batch_rows(file, 2)}")
    expect(bench.towns(work), towns)


@_trial(
    Trial(
        "Trailing spaces",
        "'a' and 'a ' are one key.",
        "Keys that differ only by trailing spaces are two rows here, and one on a laptop.",
    )
)
def _trailing_spaces(bench: Bench) -> None:
    expect(bench.keys("a", "a "), "one key")


@_trial(
    Trial(
        "Case",
        "'a' and 'A' are two keys.",
        "Keys that differ only by case are one row here. A laptop needs collation: case-insensitive.",
        "warning",
    )
)
def _case(bench: Bench) -> None:
    expect(bench.keys("a", "A"), "two keys")


@_trial(
    Trial(
        "Hashed keys",
        "Text is hashed as UTF-8.",
        "Build refuses a Surrogate key here, until the database has a UTF-8 collation.",
        "warning",
    )
)
def _hashed_keys(bench: Bench) -> None:
    is_same = hashes_as_utf8(Inventory(bench.server), bench.name.database)
    expect("the same hash" if is_same else "another hash", "the same hash")


@_trial(
    Trial(
        "Rollback",
        "A rollback undoes changes to rows and to tables.",
        "A load or a Build that fails half-way leaves half of its work.",
    )
)
def _rollback(bench: Bench) -> None:
    sql, made = bench.sql, bench.name._replace(name="Undone")
    bench.session.run(sql.begin, f"delete from {bench.table}", sql.create_table(made, bench.columns))
    bench.session.run(sql.rollback)
    expect((bench.towns(), bool(read_relation(bench.session, made))), (TOWNS, False))


@_trial(
    Trial(
        "Readers",
        "A reader neither waits for a load, nor sees its rows before they commit.",
        "Queries wait for loads. On SQL Server, turn READ_COMMITTED_SNAPSHOT on.",
        "warning",
    )
)
def _readers(bench: Bench) -> None:
    with bench.session.transaction():
        bench.session.run(f"delete from {bench.table}")
        read = partial(bench.towns, bench.table)
        expect(bench.server.once(bench.name.database, read, _WAIT_SECONDS), TOWNS)


@_trial(
    Trial(
        "Rival writers",
        "Of two transactions that move one counter from the same number, one commits.",
        "Two workers could both apply one load.",
    )
)
def _rival_writers(bench: Bench) -> None:
    move = f"update {bench.table} set id = 100 where id = 0"

    def rival_commits(session: Session) -> int:
        with suppress(DatabaseError):
            with session.transaction():
                has_begun.set()
                moved = session.write(move)
            return moved
        return 0

    # The rival may wait for the first, overtake it, or be refused. Any of those will do.
    with closing(bench.server.connect(bench.name.database)) as other, ThreadPoolExecutor(1) as thread:
        has_begun, rivals, total = threading.Event(), [], 0
        with suppress(DatabaseError):
            with bench.session.transaction():
                began, moved = time.monotonic(), bench.session.write(move)
                took = time.monotonic() - began
                rivals.append(thread.submit(rival_commits, other))
                has_begun.wait(_WAIT_SECONDS)
                wait(rivals, 0.2 + 3 * took)  # long enough for its write to arrive, however slow the server
            total = moved
        total += sum(each.result() for each in rivals)
    expect(counted(total, "commit"), "1 commit")


@_trial(
    Trial(
        "Adding a column",
        "A column can be added and filled in one transaction.",
        "Build fails when a keyed table gains a column, unless the table is made anew.",
    )
)
def _adding_a_column(bench: Bench) -> None:
    with bench.session.transaction():
        bench.session.run(bench.sql.add_column(bench.name, Column("added", INT)))
        bench.session.run(f"update {bench.table} set added = 1")
    expect(bench.session.rows(f"select sum(added) from {bench.table}")[0][0], len(TOWNS))


@_trial(
    Trial(
        "Renaming a key",
        "A column of a primary key can be renamed.",
        "Build fails for Former names of a key's column.",
    )
)
def _renaming_a_key(bench: Bench) -> None:
    bench.session.run(*bench.sql.primary_key(bench.name, [bench.id]))
    with bench.session.transaction():
        bench.session.run(bench.sql.rename_column(bench.name, "id", "number"))
    found = read_relation(bench.session, bench.name)
    expect(found and names(found.columns), ["number", "town"])


def _attached(kind: str, bench: Bench) -> None:
    if not (statement := bench.sql.sample_attachments(bench.name, bench.town).get(kind)):
        raise Untried(f"{bench.sql.title} has none.")
    try:
        bench.session.run(statement)
    except DatabaseError as error:
        raise Untried(f"this identity could not make one. {error}") from None
    found = read_attachments(Inventory(bench.server), bench.name.database).get(folded(bench.name), ())
    expect([each.kind for each in found if each.kind == kind], [kind])


for _kind in ("grant", "mask"):
    _trial(
        Trial(
            f"{_kind.capitalize()}s",
            f"Build can see a table's {_kind}s.",
            f"A table that Build widens or makes anew would lose its {_kind}s without a word.",
        )
    )(partial(_attached, _kind))
