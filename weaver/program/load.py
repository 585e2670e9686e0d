"""The load algorithm, for every kind of Table and every engine.

A load stages and judges its rows before it opens a transaction. The transaction then moves the fence,
writes the rows and appends the receipt, so the rows and the bookmark commit together. A refusal takes
the same road, with no rows written.
"""

from collections.abc import Sequence

from weaver.program import changes, keys, rejects, windows
from weaver.program.ledger import Ledger
from weaver.program.signature import COUNTS
from weaver.program.steps import Assign, Comment, Result, Run, Set, Step, Transaction, variable, when
from weaver.program.target import Target
from weaver.program.vocabulary import Vocabulary
from weaver.sql.types import START_OF_TIME


def load_program(target: Target, sql: Vocabulary, body: Sequence[Step]) -> list[Step]:
    """`body` fills the working table "staging", and "keys" if it has a second result."""
    ledger = Ledger(sql, target.table.id, target.name.database)
    reading = [
        *keys.check_pepper(target, sql),
        when("reload", then=_empty_for_reload(target, sql, ledger)),
        *windows.open_windows(target.table, sql, ledger),
        Comment("The body."),
        *body,
        *keys.hash_keys(target, sql),
        *rejects.judge(target, sql),
        when("not refusal", then=changes.find(target, sql, ledger)),
    ]
    if target.table.header.static:
        skip = [Set("outcome", "Skipped"), Set("is_static_skip", 1), Set("succeeded", 1)]
        reading = [when("loaded", "not reload", then=skip, otherwise=reading)]
    return [
        Comment("Read the fence, then the receipts. In the other order, two attempts could both commit."),
        *ledger.read(),
        Comment("Nothing is done yet."),
        *(Set(name, 0) for name in (*COUNTS, "succeeded", "is_static_skip", "is_refusal")),
        Set("since", variable("bookmark")),
        *reading,
        *_commit(target, sql, ledger),
        *sql.throw_refusal(),
    ]


def _empty_for_reload(target: Target, sql: Vocabulary, ledger: Ledger) -> list[Step]:
    return [
        Comment("A reload shows the body an empty table and the 1900 bookmark, inside its transaction."),
        Transaction("begin"),
        Set("writing", 1),
        *ledger.move_fence(),
        Run(f"delete from {sql.table(target.name)}", "cleared"),
        ledger.append(workflow=None, outcome="Reloading", bookmark=START_OF_TIME),
        *ledger.renumber("fence"),
        Assign(["since"], [sql.literal(START_OF_TIME)]),
        Set("loaded", 0),
    ]


def _commit(target: Target, sql: Vocabulary, ledger: Ledger) -> list[Step]:
    undo_reload: list[Step] = [
        Comment("The rollback takes the rejects with it, so the caller is handed them to keep."),
        when("rows_rejected", then=[Result(rejects.sample(target, sql))]),
        Transaction("rollback"),
        Set("writing", 0),
        Set("undone", 1),
        *ledger.renumber("fence_read"),
    ]
    refused: list[Step] = [
        Set("outcome", "Failed"),
        Set("is_refusal", 1),
        *(Set(count, 0) for count in ("rows_inserted", "rows_updated", "rows_deleted")),
        Set("rows_unread", None),
    ]
    clean: list[Step] = [
        Set("outcome", "Succeeded"),
        Set("succeeded", 1),
        *windows.advance(target.table),
        Set("bookmark_datetime", variable("bookmark")),
    ]
    rejected: list[Step] = [
        Set("outcome", "Rejected"),
        Comment("The bookmark stays where this load read from, which after a reload is 1900."),
        Set("bookmark", variable("since")),
    ]
    accepted: list[Step] = [
        *changes.write(target, sql),
        *([Set("fingerprint", variable("next_fingerprint"))] if target.hashed else []),
        when("rows_rejected", then=rejected, otherwise=clean),
    ]
    if target.table.header.static:
        accepted = [when("not is_static_skip", then=accepted)]
    return [
        Comment("A refused reload is undone."),
        when("refusal", "writing", then=undo_reload),
        Comment("Commit the rows, the rejects and the receipt together. The fence moves first."),
        when("not writing", then=[Transaction("begin")]),
        *ledger.move_fence(),
        when("refusal", then=refused, otherwise=accepted),
        *rejects.keep(target, sql),
        Comment("The receipt holds the outcome and the bookmark."),
        ledger.append(),
        Transaction("commit"),
    ]
