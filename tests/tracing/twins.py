"""An estate in which each generated query is loaded twice, by an `auto` table and by a full twin."""

import random
import re
from collections import Counter
from datetime import timedelta

from tests.support.estate import counts
from tests.support.workers import intercepted
from tests.tracing.grammar import Grammar
from weaver.catalogue import retention
from weaver.catalogue.database import Database
from weaver.catalogue.workflows import Workflows
from weaver.errors import DatabaseError
from weaver.sql.types import TableName

TEXTS = ["a", "a ", "A", "b", "b  ", "c", "d", None]
NUMBERS = [1, 2, 3, 4, 5, None]
# Each source's columns, with the values that they take. The first is the key, except for visits.
SOURCES = {
    "sale": {"id": range(1, 15), "shop": NUMBERS, "crop": TEXTS, "kilos": NUMBERS},
    "shop": {"shop": range(1, 7), "town": NUMBERS, "label": TEXTS},
    "crop": {"crop": ["a", "b ", "c", "d", "e"], "town": NUMBERS, "price": NUMBERS},
    "visit": {"shop": NUMBERS, "crop": TEXTS, "hour": NUMBERS},
}
ACCIDENTS = {"partial_run": 3, "failed_run": 3, "strict_run": 1, "reload": 1, "rebuild": 2, "prune": 1}


class Twins:
    def __init__(self, estate, language, seed, queries):
        self.estate, self.language, self.chance = estate, language, random.Random(seed)
        self.grammar = Grammar(self.chance, language, picks_any_text=estate.engine == "sqlserver")
        self.pairs, self.rows = {}, {name: [] for name in SOURCES}
        self.factor, self.story, self.seen, self.narrowed = 1, [], Counter(), set()
        estate.configure(dialect=language)
        for name, columns in SOURCES.items():
            typed = (
                f"{each} {'varchar(9)' if isinstance(values[0], str) else 'int'}"
                for each, values in columns.items()
            )
            self.sql(f"create table {self.name('feed', name)} ({', '.join(typed)})", schema=not self.story)
            self.story.append(f"create {name}")
        self.write_inputs()
        for number in range(queries):
            self.write_pair(number)

    def name(self, schema, table):
        return self.estate.server.dialect.table(TableName(self.estate.target, schema, table))

    def sql(self, text, schema=False):
        server = self.estate.server
        server.create(self.estate.target)
        with server.session(self.estate.target) as session:
            session.run(*(server.dialect.create_schema(self.estate.target, "feed") if schema else ()))
            found = session.results(text)
        return found[-1].rows if found else None

    # The project

    def write_inputs(self):
        """One of each kind that keeps a feed: full, full with an identity, incremental, and append-only."""
        table, outside = self.estate.table, "Dependencies: []"
        sales = f"select id, shop, crop, kilos * {self.factor} as kilos from feed.sale"
        table("farm.sale", f"{outside}\nPrimary key: id", sales)
        table(
            "farm.shop",
            f"{outside}\nPrimary key: shop\nIdentity: serial",
            "select shop, town, label from feed.shop",
        )
        crops = "select crop, town, price from feed.crop"
        table(
            "farm.crop", f"{outside}\nPrimary key: crop\nIncremental: true\nHandle deletes: farm.known", crops
        )
        self.estate.view("farm.known", "select crop from feed.crop", outside)
        table("farm.visit", f"{outside}\nIncremental: true", "select shop, crop, hour from feed.visit")

    def write_pair(self, number, *, is_auto=True):
        if number not in self.pairs:
            self.pairs[number] = found = self.grammar.table()
            if len(found.columns) > len(found.key) and self.chance.random() < 0.05:
                self.pairs[number] = found._replace(
                    sql=f"{found.sql}\n-- Unique keys: [{found.columns[-1].sql}]"
                )
            elif self.chance.random() < 0.04 and self.estate.engine != "sqlserver":
                self.grammar.tables.append(found._replace(sql=f"farm.auto{number}"))
        found = self.pairs[number]
        header = f"Primary key: {', '.join(found.key)}\n{found.sql.partition('-- ')[2]}"
        self.estate.table(f"farm.full{number}", header, found.sql)
        self.estate.table(
            f"farm.auto{number}", f"{header}\nIncremental: {'auto' if is_auto else 'false'}", found.sql
        )
        for name, query in self.grammar.views.items():
            self.estate.view(name, query)
        self.grammar.views.clear()

    def change_sources(self, most=2):
        """Several at once. A row may come, go, take other values or take another key."""
        chance, literal = self.chance, self.estate.server.dialect.literal
        for name, columns in SOURCES.items():
            rows, drawn = self.rows[name], lambda: [chance.choice(each) for each in columns.values()]  # noqa: B023
            if name == "visit":
                rows.clear()  # each load appends whatever is there
            for _ in range(most if most > 2 else chance.choice([0, 0, 1, 1, most])):
                new, old = drawn(), chance.choice(rows) if rows and name != "visit" and most <= 2 else None
                if old and chance.random() < 0.7:
                    rows.remove(old)
                    place = chance.randrange(len(new))
                    new = [*old[:place], new[place], *old[place + 1 :]] if chance.random() < 0.75 else None
                if new and (name == "visit" or all(each[0] != new[0] for each in rows)):
                    rows.append(new)
            values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
            table = self.name("feed", name)
            self.sql(f"delete from {table}" + (f"; insert into {table} values {values}" if rows else ""))

    # The story

    def play(self, rounds):
        self.change_sources(most=9)
        self.estate.build()
        self.load()
        for _ in range(rounds):
            self.change_sources()
            if self.chance.random() < 0.5:
                accident = self.chance.choices(list(ACCIDENTS), ACCIDENTS.values())[0]
                self.story.append(accident)
                self.seen[accident] += 1
                getattr(self, accident)()
                self.change_sources()
            self.load()

    def some_pairs(self):
        return self.chance.sample(list(self.pairs), max(len(self.pairs) // 4, 1))

    def names(self, numbers):
        return [f"farm.(auto|full){number}" for number in numbers]

    def partial_run(self):
        self.load(
            names=[
                *(f"farm.{name}" for name in self.chance.sample(list(SOURCES), 3)),
                *self.names(self.some_pairs()),
            ]
        )

    def failed_run(self):
        """Some loads fail at the last moment, with their rows, feed and position written."""
        failing = [f"{side}{number}" for number in self.some_pairs() for side in ("auto", "full")]
        failing += self.chance.sample(list(SOURCES), self.chance.choice([0, 1]))

        def fail(database, sql):
            is_receipt = sql.startswith("insert") and '"Receipt" (' in sql and "'Failed'" not in sql
            if any(
                f"'farm', '{name}'" in sql if is_receipt else f"[Load farm.{name}]" in sql for name in failing
            ):
                raise DatabaseError("The disk is full.")

        with intercepted(self.estate, fail):
            self.load(is_sabotaged=True)

    def strict_run(self):
        self.load(names=[f"farm.{name}" for name in SOURCES])
        for number in self.some_pairs()[:2]:
            reports = [self.estate.load(names=f"farm.{side}{number}") for side in ("auto", "full")]
            self.compare([node for each in reports for node in each.nodes])

    def reload(self):
        self.load(
            names=[f"farm.{self.chance.choice(list(SOURCES))}", *self.names(self.some_pairs())], reload=True
        )

    def rebuild(self):
        """An input is redefined, a query is replaced, or some tables are full for one load."""
        kind, chosen = self.chance.choice(["input", "query", "full"]), self.some_pairs()
        if kind == "input":
            self.factor = 3 - self.factor
            self.write_inputs()
        read = " ".join(each.sql for each in self.grammar.tables) + " "
        for number in chosen[:1] if kind == "query" else chosen if kind == "full" else ():
            if kind == "query" and f"auto{number} " not in read:
                tables, self.grammar.tables = self.grammar.tables, self.grammar.tables[:6]
                del self.pairs[number]
                self.write_pair(number)
                self.grammar.tables = tables
            self.write_pair(number, is_auto=kind != "full")
        self.estate.build()
        if kind == "full":
            self.load()
            for number in chosen:
                self.write_pair(number)
            self.estate.build()

    def prune(self):
        self.load(names=[f"farm.{name}" for name in SOURCES])
        catalogue = Database(self.estate.server, self.estate.catalogue)
        retention.prune(Workflows(catalogue), timedelta(days=self.chance.choice([0, 30])))

    # The question

    def load(self, is_sabotaged=False, **options):
        self.story.append(f"load {options}")
        self.compare(self.estate.load(fault_tolerant=True, **options).nodes, is_sabotaged)

    def compare(self, nodes, is_sabotaged=False):
        by_name = {node.logical_id.rpartition(".")[2]: node for node in nodes}
        for number, found in self.pairs.items():
            auto, full = (by_name.get(f"{side}{number}") for side in ("auto", "full"))
            if not auto or (is_sabotaged and full.status == "failed"):
                continue
            about = "\n".join(
                [f"auto{number}: {auto.refresh}: {auto.refresh_reason}", *auto.following, found.sql]
            )
            assert auto.status == full.status, f"{about}\n{auto.messages}\n{full.messages}"
            assert "met an error" not in (auto.refresh_reason or ""), about
            self.seen[full.status] += 1
            if full.status == "failed":
                assert full.rows.is_refusal, f"{about}\n{full.messages}"
            elif full.rows:
                ours, theirs = (self.stored(f"{side}{number}", found) for side in ("auto", "full"))
                assert ours == theirs, (
                    f"{about}\nonly in auto: {ours - theirs}\nonly in full: {theirs - ours}"
                )
                assert auto.rows.rows_rejected == full.rows.rows_rejected, about
                assert self.grammar.picks_any_text or counts(auto)[1:] == counts(full)[1:], about
                self.seen[auto.refresh or "full"] += 1
                if auto.refresh == "whole":
                    self.seen["whole: " + re.sub(r"farm\.\w+|\(c\d.*", "…", auto.refresh_reason)] += 1
                if auto.refresh == "changes":
                    self.narrowed.add(number)
                    self.seen["rows read by changes"] += auto.rows.rows_read
                    self.seen["rows read by their twins"] += full.rows.rows_read

    def stored(self, table, found):
        rows = self.sql(
            f"select {', '.join(each.sql for each in found.columns)} from {self.name('farm', table)}"
        )
        if not self.grammar.picks_any_text:
            return Counter(map(tuple, rows))
        return Counter(tuple(v.rstrip().lower() if isinstance(v, str) else v for v in row) for row in rows)
