"""Build as a plan: dry runs, faults, reports, and the tables that it makes."""

import json
import re
import shutil
from contextlib import suppress
from itertools import count

import pytest

import weaver
from tests.support.building import (
    SACKS,
    assert_settled,
    feed_sacks,
    files,
    header,
    is_reset,
    load_all,
    relations,
    remove,
    rows,
    types,
    work,
)
from tests.support.estate import on
from weaver.engines.duckdb import server as duckdb
from weaver.engines.inventory import Inventory
from weaver.run import local


@on("duckdb")
def test_a_dry_run_says_why_changes_no_file_and_exits_as_the_build_would(estate):
    rye = "select 1 as Id, 'Rye' as Crop"
    estate.table("Grain.Sack", header(), rye)
    before = files(estate)
    planned = estate.cli("build", "--dry-run")
    assert (planned.exit_code, files(estate)) == (0, before)
    assert "Warehouse/Mill/Grain.Sack  (it is new)" in planned.stdout

    report = json.loads(estate.cli("build", "--json").stdout)
    keys = "source items bundle_id installation bundle_path status errors actions report_path"
    assert list(report)[:9] == keys.split()
    assert report["actions"] == {"total": 1, "succeeded": 1, "skipped": 0, "failed": 0}
    load_all(estate)

    estate.table("Grain.Sack", header(Id="int"), "select 1 as Id")
    before = files(estate)
    for flags in (["--dry-run"], []):
        refused = estate.cli("build", "--json", *flags)
        report = json.loads(refused.stdout)
        assert (refused.exit_code, report["status"], files(estate)) == (1, "failed", before)
        assert list(report["errors"][0]) == ["id", "type", "message", "artefact", "source"]
        assert '"Crop" is removed' in report["preview"]["objects"][0]["reason"]
        assert "--allow-drop Grain.Sack" in refused.stderr
    assert estate.cli("build", "--dry-run", "--allow-drop", "Grain.Sack").exit_code == 0
    assert files(estate) == before


FAULTS = {
    "Extra": (header(), "select Id, Crop, Kilos from Feed.Sack", '"Kilos", which is not in Schema'),
    "Lacking": (header(), "select Id from Feed.Sack", 'Schema has "Crop"'),
    "Case": (header(), "select Id, Crop as crop from Feed.Sack", 'Did you mean "Crop"'),
    "Keys": (header(), f"{SACKS}; {SACKS}", "not in Primary key"),
    "Audit": ("", "select 1 as Id, 2 as [row update datetime]", "which loads fill in"),
    "Identity": ("Identity: Id", "select 1 as ID", "which loads fill in"),
    "Twice": ("", "select 1 as Id, 2 as ID", "ID|id"),
    "Nameless": ("", "select 1 as Id, 2", "no name"),
    "Source": ("Dependencies: []", "select Id from Feed.Sock", "(?i)sock"),
}


def test_every_faulty_body_is_named_with_its_line_and_nothing_is_built(estate):
    feed_sacks(estate)
    estate.table("Grain.Good", header(), SACKS)
    for name, (keys, body, _) in FAULTS.items():
        estate.table(f"Grain.{name}", keys, body)
    estate.table("Grain.Header", "Primary key: Nr", "select 1 as Id")
    with pytest.raises(weaver.MetadataError) as raised:
        weaver.build()

    found = {each.path.split(".")[1]: each for each in raised.value.problems}
    header_fault = found.pop("Header")
    assert (header_fault.line, header_fault.message[:22]) == (5, 'Primary key names "Nr"')
    assert sorted(found) == sorted(FAULTS)
    for name, problem in found.items():
        assert re.search(FAULTS[name][2], problem.message), problem
        assert problem.line == len((estate.folder / problem.path).read_text().splitlines()), problem

    estate.table("Grain.Syntax", "", "select 1 as Id where where")
    with pytest.raises(weaver.MetadataError, match=r"Grain\.Syntax\.sql:7: "):
        weaver.build()
    assert list(relations(estate)) == ["feed.sack"]
    with pytest.raises(weaver.CatalogueStateError, match="no catalogue yet"):
        weaver.load()


INFERRED = {
    "tinyint": "smallint",
    "bit": "bit",
    "real": "real",
    "numeric(7,2)": "decimal(7,2)",
    "money": "decimal(19,4)",
    "smallmoney": "decimal(10,4)",
    "char(3)": "varchar(3)",
    "nvarchar(9)": "varchar(27)",
    "nvarchar(max)": "varchar(max)",
    "binary(4)": "varbinary(4)",
    "datetime": "datetime2(6)",
    "smalldatetime": "datetime2(0)",
    "datetime2(3)": "datetime2(3)",
    "datetime2": "datetime2(6)",
    "time": "time(6)",
    "date": "date",
    "uniqueidentifier": "uniqueidentifier",
}


def test_inferred_types_are_ones_that_fabric_stores_and_columns_come_in_order(estate):
    casts = ", ".join(f"cast(null as {type}) as C{n}" for n, type in enumerate(INFERRED))
    estate.table(
        "dbo.Kinds", "Primary key: Id\nIdentity: Row key\nNot null: [C0]", f"select 1 as Id, {casts}"
    )
    estate.view("Grain.One", "select 1 as Id")
    estate.build()
    # ODBC describes datetime2(3) exactly as it does datetime, and a varchar may be in a code page there.
    own = {"datetime2(3)": "datetime2(6)"} | {each: each for each in INFERRED if "nvarchar" in each}
    wanted = INFERRED | (own if estate.engine == "sqlserver" else {})
    assert dict(zip(INFERRED, list(types(estate, "dbo.Kinds").values())[1:], strict=True)) == wanted
    audit = [f"Row {verb} datetime" for verb in ("insert", "update", "delete")]
    audit += ["Row signature"] if estate.engine == "sqlserver" else []
    columns = relations(estate)["dbo.kinds"]
    assert [c.name for c in columns] == ["Row key", "Id", *(f"C{n}" for n in range(len(INFERRED))), *audit]
    assert [c.name for c in columns if not c.nullable] == ["Row key", "Id", "C0", *audit]
    assert_settled(estate)


@on("duckdb", "postgres")  # Babelfish cannot read "]]" in a name
def test_names_with_spaces_accents_brackets_and_quotes_are_built_altered_and_dropped(estate):
    name, quoted = "Blé d'or.Sac [vieux]", "[Blé d'or].[Sac [vieux]]]"
    keys = "Primary key: N° d'or]\nIncremental: true\nIdentity: Clé"
    estate.table(name, keys, "select 1 as [N° d'or]]], cast('a' as varchar(3)) as [Poids {net} \"%s\"]")
    estate.view("Blé d'or.Vue", f"select [N° d'or]]] from {quoted}")
    estate.build()
    load_all(estate)
    former = '\nFormer names: {"L\'autre]": "Poids {net} \\"%s\\""}'
    estate.table(name, keys + former, "select 1 as [N° d'or]]], cast('a' as varchar(9)) as [L'autre]]]")
    assert work(estate.build())[name] == ["rename", "alter", "reset"]
    assert estate.loaded(name) == (1, 0, 0, 0, 0)
    assert estate.query(f"select [L'autre]]] from {quoted}") == [("a",)]
    remove(estate, name, "Blé d'or.Vue")
    estate.build(allow_drop=name)
    assert relations(estate) == {}


class Killed(BaseException):
    pass


def state(estate):
    with estate.server.held():
        held = {r.name: r for r in Inventory(estate.server).relations(estate.target)}
        tables = [name for name in relations(estate) if name.startswith("grain.")]
        facts = {name: (rows(estate, name), is_reset(estate, name.title())) for name in tables}
        registry = "select [Object name], [Signature] from _.Registry order by 1"
        statuses = "select [Object name], [Result] from _.LoadStatus order by 1"
        return held, facts, estate.query(registry, estate.catalogue), estate.query(statuses, estate.catalogue)


def kill_at_each_commit(estate, monkeypatch, **options):
    """Each Build dies one commit later than the one before, on a fresh copy, and the next must finish it."""
    folder, saved = estate.folder / ".weaver", estate.folder / "saved"
    shutil.copytree(folder, saved)
    estate.build(**options)
    wanted, execute = state(estate), duckdb._Session._execute
    for allowed in count(1):
        shutil.rmtree(folder)
        shutil.copytree(saved, folder)
        commits, is_open = 0, False

        def dying(session, sql, *arguments, allowed=allowed):
            nonlocal commits, is_open
            if commits == allowed:
                raise Killed
            result, verb = execute(session, sql, *arguments), sql.split()[0]
            is_open = verb == "begin" or (is_open and verb not in ("commit", "rollback"))
            commits += not is_open and verb not in ("select", "use", "with")
            return result

        with estate.server.held():
            with monkeypatch.context() as patch, suppress(Killed):
                patch.setattr(duckdb._Session, "_execute", dying)
                patch.setattr(local, "PROCESS", "another process")
                weaver.build(**options)
            if commits < allowed:
                return allowed
            estate.build(**options)
            assert state(estate) == wanted, allowed


@on("duckdb")
@pytest.mark.copies_files
def test_a_build_killed_after_any_commit_is_finished_by_the_next(estate, monkeypatch):
    feed_sacks(estate)
    estate.table("Grain.Sack", header(), SACKS)
    estate.view("Grain.Stock", "select Id from Grain.Sack")
    estate.table("Grain.Ledger", "Primary key: Id\nIncremental: true", "select Id from Grain.Stock")
    estate.table("Grain.Narrow", header(), SACKS)
    estate.table("Grain.Old", header(incremental=False), SACKS)
    estate.build()
    load_all(estate)

    renamed = header("Former names: {Kind: Crop}", Id="int", Kind="varchar(10)")
    estate.table("Grain.Sack", renamed, "select Id, Crop as Kind from Feed.Sack")
    estate.view("Grain.Stock", "select Id from Grain.Sack where Id > 0")
    estate.table("Grain.Narrow", header(Id="int"), "select Id from Feed.Sack")
    estate.table("Grain.New", header(), SACKS)
    remove(estate, "Grain.Old")
    assert kill_at_each_commit(estate, monkeypatch, allow_drop=["Grain.Narrow", "Grain.Old"]) > 8
    assert state(estate)[1] == {
        "grain.sack": (2, False),
        "grain.stock": (2, False),
        "grain.ledger": (2, True),
        "grain.narrow": (2, False),
        "grain.new": (0, True),
    }


@on("duckdb")
@pytest.mark.copies_files
def test_a_first_build_killed_after_any_commit_is_finished_by_the_next(estate, monkeypatch):
    feed_sacks(estate)
    estate.table("Grain.Sack", header(), SACKS)
    assert kill_at_each_commit(estate, monkeypatch) > 5
