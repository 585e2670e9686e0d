"""One estate's life: moves chosen by a seed, and after each the question whether green means right.

The model knows only what a user does: the source's rows, the files, and which commands succeeded.
"""

import json
import random
import re
import shlex
from collections import Counter
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from datetime import UTC, datetime, timedelta
from itertools import count, product

import weaver
from tests.life import mill
from tests.life.mill import TABLES, Design, Sack
from tests.support.backups import Backup
from tests.support.workers import intercepted
from weaver.errors import CommandError, DatabaseError
from weaver.sql.types import TableName

MOST_REMEDIES = 8
# To add a move, write a method of this name, and give it a weight.
MOVES = {
    "change_source": 4,
    "load": 6,
    "load_one": 2,
    "failing_load": 2,
    "reload": 2,
    "edit": 3,
    "revert": 2,
    "set_bookmark": 1,
    "drop_table": 1,
    "delete_rows": 1,
    "back_up": 2,
    "restore": 3,
    "follow_remedies": 1,
}


class Killed(BaseException):
    pass


class Life:
    def __init__(self, estate, targets, seed):
        """The estate has the first `Design`, and is built and loaded from an empty source."""
        self.estate, self.targets, self.chance = estate, targets, random.Random(seed)
        self.tables = {name: table for name, table in TABLES.items() if name.split("/")[0] in targets}
        self.warehouses = [estate.catalogue, *targets.values()]
        self.sacks, self.designs = {}, [Design()]
        # What a green table may show: a design that is built, of the source as its root last read it.
        self.built = {Design()}
        self.read = {table.root: [{}] for table in self.tables.values()}
        self.backup = self.backed_up = None
        self.restored = set()
        self.story, self.seen, self.opened = [], Counter(), ExitStack()

    def play(self, moves):
        with self.opened:
            self.opened.enter_context(self.estate.server.held())
            self._play(moves)

    @contextmanager
    def closed(self):
        """DuckDB is slow to open, so it stays open except while its files are copied."""
        self.opened.close()
        yield
        self.opened.enter_context(self.estate.server.held())

    def _play(self, moves):
        self.change_source()
        self.load()
        for move in self.chance.choices(list(MOVES), MOVES.values(), k=moves):
            self.note(move)
            getattr(self, move)()
            if move not in (
                "change_source",
                "back_up",
            ):  # they leave the tables and their health as they were
                self.check()
        self.note("the end")
        self.follow_remedies()
        self.load()
        assert not self.check(), "A load after the remedies left findings."

    def note(self, move, *details):
        self.story.append(" ".join(map(str, (move, *details))))
        self.seen[move.strip()] += 1

    # The question

    def check(self):
        """Every table that health does not name must be right. Gives the findings."""
        findings = weaver.health().findings
        named = {each.object_id.removeprefix("Warehouse/") for each in findings}
        unsound = {each.object_id.split("/")[1] for each in findings if each.code == "target_disagrees"}
        for name, table in self.tables.items():
            if name not in named and name.split("/")[0] not in unsound:
                self.assert_right(name, table)
        self.seen.update({each.code for each in findings})
        return findings

    def assert_right(self, name, table):
        columns = table.columns.replace(", ", '", "')
        rows = sorted(self.sql(name, f'select "{columns}" from {{}}'))
        gone = {id for id, sack in self.sacks.items() if sack.is_gone}
        for design, sacks in product(self.built, self.read[table.root]):
            wanted = sorted(table.rows(design, {id: each for id, each in sacks.items() if not each.is_gone}))
            # An append-only table keeps a sack that has gone, if it saw it, but only once.
            kept = [row for row in rows if row in wanted or row[0] not in gone] if table.appends else rows
            if kept == wanted and (not table.appends or len({row[0] for row in rows}) == len(rows)):
                self.seen["green and right"] += 1
                return
        raise AssertionError(f"{name} is green, but holds {rows} and not {wanted}.")

    def sql(self, name, template):
        item, local = name.split("/")
        dialect, target = self.estate.server.dialect, self.targets[item]
        with self.estate.server.session(target) as session:
            found = session.results(template.format(dialect.table(TableName(target, *local.split(".")))))
        return found[-1].rows if found else None

    # The source

    def change_source(self):
        now = datetime.now(UTC).replace(tzinfo=None)
        for id in [id for id, sack in self.sacks.items() if not sack.is_gone]:
            if (luck := self.chance.random()) < 0.4:
                self.sacks[id] = self.sacks[id]._replace(
                    kilos=self.chance.randint(1, 3), changed=now, is_gone=luck < 0.1
                )
        for _ in range(self.chance.randint(1, 3)):
            self.sacks[len(self.sacks) + 1] = Sack(self.chance.randint(1, 3), self.chance.randint(1, 9), now)
        self.write_source()

    def write_source(self):
        literal = self.estate.server.dialect.literal
        rows = [(id, *sack[:3], int(sack.is_gone)) for id, sack in self.sacks.items()]
        values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
        self.sql("Mill/Feed.Sack", f"delete from {{0}}; insert into {{0}} values {values}")
        mill.drop_files(self.estate, self.sacks)

    # Loads

    def load(self, **options):
        try:
            report = self.estate.load(**options)
        except (CommandError, weaver.CatalogueStateError):
            self.seen["refused load"] += 1
            return
        self.took(report.to_mapping())

    def took(self, report):
        for node in report["nodes"]:
            root = node["logical_id"].removeprefix("Warehouse/Mill/")
            if root in self.read and node["status"] == "succeeded":
                self.read[root] = [dict(self.sacks)]

    def selection(self):
        item, local = self.chance.choice(list(self.tables)).split("/")
        options = {"names": local, "descendants": self.chance.random() < 0.6}
        options |= {"items": f"Warehouse/{item}"} if self.chance.random() < 0.3 else {}
        self.note("  of", options)
        return options

    def load_one(self):
        self.load(**self.selection())

    def reload(self):
        options = self.selection()
        with self.failing() if self.chance.random() < 0.5 else nullcontext():
            self.load(**options, reload=True)

    def failing_load(self):
        with self.failing():
            self.load(fault_tolerant=self.chance.random() < 0.5)

    def failing(self):
        """One table's load fails at the last moment, with its rows written."""
        schema, name = self.chance.choice(list(self.tables)).split("/")[1].split(".")
        self.note("  failing", schema, name)

        def fail(database, sql):
            if (
                sql.startswith("insert")
                and f"'{schema}', '{name}'" in sql
                and '"Receipt"' in sql
                and "'Succeeded'" in sql
            ):
                raise DatabaseError("The disk is full.")

        return intercepted(self.estate, fail)

    def set_bookmark(self):
        name = self.chance.choice([name for name, table in self.tables.items() if not table.appends])
        to = self.chance.choice(["1900-01-01", (datetime.now(UTC) - timedelta(hours=1)).isoformat()])
        self.note("  of", name, to)
        # Only a bookmark that moves forward skips rows, and then on purpose.
        rows = self.estate.cli("bookmark", "list", "--json").output
        now = re.search(rf'"Warehouse/{name}",\s+"load": "[^"]+",\s+"bookmark_datetime": "([^"]+)"', rows)
        if now and now[1] > to:
            self.estate.cli("bookmark", "set", f"Warehouse/{name}", "--to", to)

    # Builds

    def edit(self):
        design = self.designs[-1]
        for key in self.chance.sample(Design._fields, self.chance.randint(1, 2)):
            was = getattr(design, key)
            design = design._replace(
                **{key: self.chance.choice([each for each in mill.CHOICES[type(was)] if each != was])}
            )
        self.redesign(design)

    def revert(self):
        self.redesign(self.designs[-2 if len(self.designs) > 1 else 0])

    def redesign(self, design):
        self.designs.append(design)
        mill.write(self.estate, design)
        items = self.chance.choice([None, None, *(f"Warehouse/{item}" for item in self.targets)])
        commits = self.chance.randint(1, 14) if self.chance.random() < 0.4 else None
        self.note("  killed Build" if commits else "  Build", items, commits, design)
        self.build(items, commits)

    def build(self, items=None, commits=None):
        """With consent to whatever it asks for. It dies as it is about to make its `commits`-th commit."""
        design, made = self.designs[-1], count(1)

        def die(database, sql):
            if sql == "commit" and next(made) == commits:
                raise Killed

        builds_mill = items != "Warehouse/Bakery"
        if builds_mill:  # a Build that dies may leave each table at any mix of the designs
            self.built = {Design(*mix) for mix in product(*map(set, zip(design, *self.built, strict=True)))}
        # One item cannot be built on another that is damaged.
        with suppress(Killed, *([weaver.MetadataError] if items else [])), intercepted(self.estate, die):
            result = weaver.build(items=items, allow_drop=[f"Warehouse/{name}" for name in self.tables])
            assert result.succeeded or items, result.errors
            if builds_mill:
                self.built = {design}

    # Accidents

    def drop_table(self):
        name = self.chance.choice(list(self.tables))
        self.note("  of", name)
        self.sql(name, "drop table if exists {} cascade")

    def delete_rows(self):
        name = self.chance.choice(list(self.tables))
        some = self.chance.random() < 0.5 and "Id" in self.tables[name].columns
        self.note("  of", name, some)
        with suppress(DatabaseError):  # it may have been dropped
            self.sql(name, 'delete from {} where "Id" % 2 = 0' if some else "delete from {}")

    def back_up(self):
        with self.closed():
            self.backup = Backup(self.estate, *self.warehouses)
        self.backed_up, self.restored = (set(self.built), {**self.read}), set()

    def restore(self):
        if not self.backup:
            return self.back_up()
        chosen = self.chance.sample(self.warehouses, self.chance.choice([1, 1, 2]))
        self.note("  of", *chosen)
        with self.closed():
            self.backup.restore(*chosen)
        self.write_source()
        self.restored |= {*chosen}
        if self.restored >= {self.estate.catalogue, self.estate.target}:
            # Nothing is left that knows of the time since the backup.
            built, read = self.backed_up
            self.built |= built
            self.read = {root: [*self.read[root], *read[root]] for root in read}
        return None

    # Remedies

    def follow_remedies(self):
        """Do what health says, the most specific command first, until it is green."""
        for _ in range(MOST_REMEDIES):
            messages = [each.message for each in self.check()]
            if not messages:
                return
            commands = [
                found[1]
                for each in messages
                if (found := re.search(r"run: (weaver .*?)(?:, then |\. )", each))
            ]
            if any("Run weaver build" in each for each in messages):
                self.note("  remedy build")
                self.build()
            elif commands:
                self.note("  remedy", commands[0])
                result = self.estate.cli(*shlex.split(commands[0])[1:], "--json")
                report = json.loads(result.stdout)
                if "nodes" in report or "report" in report:
                    self.took(report.get("report", report))
                if result.exit_code:
                    self.note("  remedy failed", report.get("error"))
                    self.load(fault_tolerant=True)
            else:
                self.note("  remedy load")
                self.load(fault_tolerant=True)
        raise AssertionError(f"The remedies did not lead to green: {messages}")
