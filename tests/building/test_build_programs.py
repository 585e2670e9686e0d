"""An installed program follows the text that this release generates, and each header key has its effect."""

import weaver
from tests.support.building import SACKS, assert_settled, feed_sacks, header, is_reset, load_all, work
from tests.support.estate import node_of, on
from weaver.program.strategies import base
from weaver.project.header.datasets import DatasetKeys, SourceKeys
from weaver.project.header.documents import HEADERS, TableHeader
from weaver.project.header.effects import Effect, effects


def test_a_release_that_generates_other_sql_replaces_the_program_and_resets_nothing(estate, monkeypatch):
    feed_sacks(estate)
    estate.table("Grain.Sack", header(incremental=False), SACKS)
    estate.table("Grain.Spared", header("Allow empty: true", incremental=False), SACKS)
    estate.build()
    load_all(estate)

    monkeypatch.setattr(base, "EMPTY_LIMIT", 2)
    assert work(estate.build()) == {"Grain.Sack": ["install"]}
    assert not is_reset(estate, "Grain.Sack")
    estate.query("delete from Feed.Sack")
    assert "would delete 2 rows" in node_of(estate.load(names="Grain.Sack"), "Grain.Sack").rows.error_message
    assert_settled(estate)


@on("sqlserver")
def test_the_entry_procedures_are_replaced_when_their_text_differs(estate, monkeypatch):
    estate.table("Grain.One", "", "select 1 as Id")
    estate.build()
    host = estate.server.engine.host
    names = host.entry_points("Mill", estate.target, None)
    later = {name: [f"create procedure [_].[{name.name}] as select 'later'"] for name in names}
    later = {name: [host.dialect.drop(name, "procedure"), *each] for name, each in later.items()}
    monkeypatch.setattr(host, "entry_points", lambda *_: later)
    estate.build()
    assert estate.query("exec [_].[Load]") == [("later",)]
    assert_settled(estate)


@on("duckdb")
def test_a_new_comment_keeps_the_rejects_and_the_last_test_result(estate):
    estate.configure(dialect="duckdb")

    def write(comment):
        estate.table("Grain.Sack", "Primary key: Id", f"select /* {comment} */ unnest([1, 1]) as Id")
        estate.document(
            "Assumption", "Grain.Few", "", f"select /* {comment} */ Id from Grain.Sack where Id > 1"
        )

    write("one")
    estate.build()
    estate.load(fault_tolerant=True)
    weaver.test()
    write("two")
    assert work(estate.build()) == {"Grain.Sack": ["install"], "Grain.Few": ["install"]}
    assert estate.query("select Id from Grain.Sack_Reject") == [(1,)]
    assert weaver.health().sections["tests"].status == "green"


def test_every_header_key_says_what_a_change_to_it_means():
    for model in (*HEADERS.values(), SourceKeys, DatasetKeys):
        assert effects(model).keys() == model.model_fields.keys()
        # Build compares these on the Table that the file becomes, so any other would be ignored.
        compared = {
            name for name, each in effects(model).items() if each in (Effect.RESETS, Effect.RECREATES)
        }
        assert compared <= TableHeader.model_fields.keys()


CHANGES = {
    "description": "",
    "lineage": "",
    "dependencies": "",
    "notes": "Notes: Weighed at the gate.",
    "revision_notes": "Revision notes: [2030-01-31 Begun.]",
    "unique_keys": "Unique keys: [Crop]",
    "foreign_keys": "Foreign keys: [{Id: 'Grain.Sack[Id]'}]",
    "column_notes": "Column notes: {Crop: What is in it.}",
    "static": "Static: true",
    "prohibit_rebuild": "Prohibit rebuild: true",
    "not_null": "Not null: [Crop]",
    "comparison_columns": "Comparison columns: Crop",
    "identity": "Identity: Line",
    "delete_threshold": "Delete percentage threshold: 50",
    "update_threshold": "Update percentage threshold: 50",
    "stability_rows": "Stability row threshold: 10",
    "allow_empty": "Allow empty: true",
    "retries": "Retries: 1",
    "timeout": "Timeout: 5 minutes",
    "lookback": "Lookback: 5 minutes",
    "grants": "",  # DuckDB has none, so test_build_grants.py has these
    "primary_key": "",
    "history": "History: true",
    "history_columns": "",  # these two need History, so tests/history has them
    "history_time": "",
    "checks": "Checks: {Weighs something: Kilos > 0}",
    "audits": "Audits: Grain.Weighed",
    "range_by": "Range by: Kilos",
}
VERBS = {
    Effect.RECORDS: ([], ["record"], ["comment"]),
    Effect.REINSTALLS: (["install"],),
    Effect.RECHECKS: (["install"],),
    Effect.RESETS: (["reset"],),
    Effect.RECREATES: (["recreate"],),
}


@on("duckdb")
def test_build_does_what_each_key_of_a_table_declares(estate):
    """A key that is not in CHANGES fails here, so a new one cannot be forgotten."""
    feed_sacks(estate)
    body = "select Id, Crop, Kilos from Feed.Sack where sysutcdatetime() > {{DELTA_CUTOFF}}"
    schema = {"Id": "int", "Crop": "varchar(10)", "Kilos": "int"}
    estate.table("Grain.Sack", header("# Holds the body's line.", **schema), body)
    estate.document("Assumption", "Grain.Weighed", "", "select Id from Grain.Sack where Kilos is null")
    estate.build()
    for name, effect in effects(TableHeader).items():
        if effect != Effect.DERIVES and CHANGES[name]:
            estate.table("Grain.Sack", header(CHANGES[name], **schema), body)
            assert work(estate.build(dry_run=True)).get("Grain.Sack", []) in VERBS[effect], name
