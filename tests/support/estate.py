"""A project and its Warehouses on one engine, driven as a user drives them."""

import json
import os
import textwrap
import time
import uuid
from contextlib import contextmanager, nullcontext, suppress

import pytest
from click.testing import CliRunner

import weaver
from weaver.basics.identity import ObjectId
from weaver.building.wipe import Contents, empty
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import PROGRAM, read_programs
from weaver.cli.main import cli
from weaver.engines.registry import open_server
from weaver.engines.scripts import run_script
from weaver.errors import DatabaseError
from weaver.program import variables as v
from weaver.run.calls import Call

ENGINES = ("duckdb", "postgres", "sqlserver")
# Opening DuckDB for each command would double the time of these folders' tests. The others still do so.
_KEEP_DUCKDB_OPEN = (
    "building",
    "checks",
    "history",
    "mirror",
    "operations",
    "program",
    "project",
    "run",
    "sources",
    "tracing",
)
_SUFFIX, _MADE = uuid.uuid4().hex[:8], []


def _administer(server, statement):
    with server.session({"postgres": "postgres", "sqlserver": "master"}[server.dialect.name]) as session:
        session.run(statement)


@pytest.fixture(scope="session")
def drop_databases():
    """PostgreSQL's go with its throwaway server."""
    yield
    for server, name in _MADE:
        server.close_idle()
        # The server ends a closed session a moment later.
        for patience in range(30, -1, -1) if server.engine.host.runs_procedures else ():
            with suppress(*(DatabaseError,) if patience else ()):
                _administer(server, f"drop database {server.dialect.quote(name)}")
                break
            time.sleep(1)


class Estate:
    """The item `Warehouse/Mill` is built into `self.target`. The catalogue is a Warehouse of its own.

    Outside sources go in the target's schema `Feed`, which every engine can read.
    """

    def __init__(self, folder, engine, url, target="Mill"):
        self.folder, self.engine, self.url = folder, engine, url
        self.server = open_server(url, folder)
        self._used = []
        self.catalogue, self.target = (
            self.warehouse("Catalogue" if target == "Mill" else f"{target}Catalogue"),
            self.warehouse(target),
        )
        self.settings = {
            "workspace": "Test",
            "catalogue": f"Warehouse/{self.catalogue}",
            "targets": {"Warehouse/Mill": self.target},
        }
        if engine == "sqlserver":
            self.settings["collation"] = "case-insensitive"
        (folder / "Warehouse/Mill").mkdir(parents=True)
        self.configure()

    def warehouse(self, name):
        """An empty physical Warehouse's name. A server's are used again, since warm sessions are quicker."""
        if self.engine == "duckdb":
            return name
        name += _SUFFIX
        if (self.server, name) not in _MADE:
            _administer(self.server, f"create database {self.server.dialect.quote(name)}")
            _MADE.append((self.server, name))
        self._used.append(name)
        return name

    def close(self):
        """In rounds, since a view in one Warehouse may hold on to a table in another."""
        left = self._used[::-1]
        for last in (False, False, True):
            for name in list(left):
                with suppress(*() if last else (DatabaseError,)):
                    empty([Contents(Database(self.server, name), spare_catalogue=False)])
                    left.remove(name)

    def configure(self, **settings):
        self.settings |= settings
        self.write("workspace-config.yml", json.dumps(self.settings))

    def write(self, path, text):
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")

    def document(self, kind, name, header, body, item="Mill"):
        folder = {"Test": "tests/", "Assumption": "assumptions/"}.get(kind, "")
        prose = "Description: An example.\n" + ("" if folder else "Lineage: An example.\n")
        header, body = (textwrap.dedent(text).strip() for text in (header, body))
        self.write(
            f"Warehouse/{item}/{folder}{name}.sql", f"/*\n{kind} ID: {name}\n{prose}{header}\n*/\n{body}\n"
        )

    def table(self, name, header, body, item="Mill"):
        self.document("Table", name, header, body, item)

    def view(self, name, body, header="", item="Mill"):
        self.document("View", name, header, body, item)

    def feed(self, name, columns, values=None):
        """Create the outside table `Feed.<name>`. A document that reads it needs `Dependencies`."""
        self.query("if schema_id('Feed') is null exec('create schema Feed')")
        self.query(f"create table Feed.{name} ({columns})")
        if values:
            self.query(f"insert into Feed.{name} values {values}")

    def query(self, sql, warehouse=None):
        """The rows of a T-SQL script's last result."""
        if self.engine == "sqlserver":
            with self.server.session(warehouse or self.target) as session:
                result = next(reversed(session.results(sql)), None)
        else:
            result = run_script(self.server, warehouse or self.target, sql)
        return [tuple(row) for row in result.rows] if result else None

    def native(self, sql):
        """Run SQL in the engine's own language. Gives the rows of its last result."""
        with self.server.session(self.target) as session:
            results = session.results(sql)
        return [tuple(row) for row in results[-1].rows] if results else None

    def bookmark(self, name, warehouse=None):
        schema, table = name.split(".")
        where = f"[Schema name] = '{schema}' and [Object name] = '{table}'"
        rows = self.query(
            f"select [Bookmark datetime] from [_].[Bookmark] where {where}", warehouse or self.catalogue
        )
        return rows[0][0] if rows else None

    def build(self, **options):
        result = weaver.build(**options)
        assert result.succeeded, result.errors
        return result

    def load(self, **options):
        """The report, whether or not a node failed."""
        try:
            return weaver.load(**options)
        except weaver.LoadError as error:
            return error.report

    def loaded(self, name, **options):
        """Load, and give one table's rows read, inserted, updated, deleted and rejected."""
        node = node_of(self.load(**options), name)
        assert node.status in ("succeeded", "succeeded_with_rejects", "skipped"), node.messages
        return counts(node)

    def call(self, name):
        """Run one program with no run around it, as a caller in SQL can. Gives its error, if any."""
        id = ObjectId.parse(name, "Mill")
        program = PROGRAM.decode(read_programs(Database(self.server, self.catalogue), [id])[id])
        try:
            with self.server.session(self.target, scratch=True) as session:
                Call(self.server.engine.host, program, {v.RELOAD: 0}).run(session)
        except DatabaseError as error:
            return str(error)
        return None

    def cli(self, *arguments, input=None):
        """Run the command in this process. An error that would show a traceback is raised."""
        return CliRunner().invoke(cli, list(arguments), input=input, catch_exceptions=False)

    def environment(self, **more):
        """For a process of its own, started in `self.folder`."""
        return os.environ | more


def node_of(report, name):
    return next(node for node in report.nodes if node.logical_id.endswith(f"/{name}"))


def counts(node):
    rows = node.rows
    return rows.rows_read, rows.rows_inserted, rows.rows_updated, rows.rows_deleted, rows.rows_rejected


def url_of(request, engine, folder):
    return f"duckdb:{folder / '.weaver'}" if engine == "duckdb" else request.getfixturevalue(f"{engine}_url")


@contextmanager
def open_estate(request, engine, folder, monkeypatch):
    url = url_of(request, engine, folder)
    request.getfixturevalue("drop_databases")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("WEAVER_CONNECTION", url)
    made = Estate(folder, engine, url)
    keeps_open = request.path.parent.name in _KEEP_DUCKDB_OPEN and engine == "duckdb"
    keeps_open &= not request.node.get_closest_marker("copies_files")
    try:
        with made.server.held() if keeps_open else nullcontext():
            yield made
    finally:
        made.close()


@pytest.fixture(params=ENGINES)
def estate(request, tmp_path, monkeypatch):
    """Once on each engine. Narrow it with `@on("duckdb")`."""
    with open_estate(request, request.param, tmp_path, monkeypatch) as made:
        yield made


def on(*engines):
    return pytest.mark.parametrize("estate", engines, indirect=True)
