"""The load algorithm, for every kind of Table and every engine.

A load stages and judges its rows before it opens a transaction. The transaction then moves the fence,
writes the rows and appends the receipt, so the rows and the bookmark commit together. A refused load
writes its receipt in the same way, but no rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

from weaver.basics.states import Result
from weaver.program import checks, keys, quarantine, rejects
from weaver.program import variables as v
from weaver.program.checks import NO_RULES, Rules
from weaver.program.contents import choose_stamp
from weaver.program.cursors import Cursors
from weaver.program.files import FileSteps
from weaver.program.history import History
from weaver.program.inputs import require_loaded
from weaver.program.ledger import Ledger
from weaver.program.positions import position_of
from weaver.program.ranges import range_of
from weaver.program.refresh import Refreshing, Tracing
from weaver.program.steps import Assign, Comment, Copy, Not, Run, Set, Step, Transaction, when
from weaver.program.strategies import STRATEGIES
from weaver.program.strategies.base import Strategy
from weaver.program.target import Target
from weaver.program.vocabulary import Vocabulary
from weaver.sql.types import START_OF_TIME


class Queries(NamedTuple):
    """The author's SQL, as steps that fill working tables."""

    body: Sequence[Step]  # "staging", and "keys" if it has a second result
    cursors: Sequence[Step] = ()  # that of each cursor with a query
    pending: Sequence[Step] = ()  # `ranges.PENDING`


def before_extracting(target: Target, sql: Vocabulary) -> list[Step]:
    """What has to be known before rows are fetched from elsewhere, ahead of the program."""
    table, ledger = target.table, Ledger(sql, target.table.id, target.name.database)
    range, steps = range_of(target, sql), position_of(table, sql, ledger).before_extracting()
    if table.header.static:
        is_loaded = f"{ledger.latest(table.id, v.BOOKMARK)} > {sql.literal(START_OF_TIME)}"
        steps.append(
            Assign([v.LOADED], [f"case when {is_loaded} and coalesce({v.RELOAD}, 0) = 0 then 1 end"])
        )
    return [
        *steps,
        *(range.read_bounds() if range else ()),
        *Cursors(table, sql, ledger).before_extracting(),
        *FileSteps(target, sql, ledger).before_extracting(),
    ]


def load_program(
    target: Target,
    sql: Vocabulary,
    queries: Queries,
    tracing: Tracing | None = None,
    rules: Rules = NO_RULES,
) -> list[Step]:
    """An `auto` table has `tracing`."""
    ledger = Ledger(sql, target.table.id, target.name.database)
    strategy = STRATEGIES[target.table.load](target, sql, ledger, tracing.scope if tracing else None)
    position = position_of(target.table, sql, ledger)
    refresh, hashing = (
        Refreshing(target, sql, ledger, tracing) if tracing else None,
        keys.hash_keys(target, sql),
    )
    cursors, files, range = Cursors(target.table, sql, ledger), FileSteps(target, sql, ledger), strategy.range
    opening = [*position.verify(), *files.verify(), *position.open(), *cursors.open(queries.cursors)]
    body = [*queries.body, *files.settle()]
    record = refresh.record() if refresh else position.inputs.record()
    advance = [*position.advance(), *cursors.record(), *files.record()]
    if range:
        own = queries.cursors if not target.table.range_body else ()
        whole = [*range.open(), *position.open_all(), *cursors.open_all(own)]
        opening = [*range.read_bounds(), when(v.IS_RANGED, then=whole, otherwise=opening)]
        after = [range.narrow()] if target.table.listed else []
        after += range.check_pending([*position.open(), *queries.pending]) if queries.pending else []
        body += [when(v.IS_RANGED, then=after)] if after else []
        record = [when(Not(v.IS_RANGED), then=record)] if record else []
        advance = [when(Not(v.IS_RANGED), then=advance)]
    body += quarantine.stage_waiting(target, sql, strategy.files)
    reading = [
        *keys.check_pepper(target, sql),
        *(refresh.decide() if refresh else ()),
        *require_loaded(target.table.needs, sql, ledger),
        when(v.RELOAD, then=_empty_for_reload(target, sql, ledger)),
        *opening,
        *(refresh.read(body, hashing) if refresh else (Comment("The body."), *body, *hashing)),
        *rejects.judge(target, sql, rules.checked),
        when(Not(v.REFUSAL), then=strategy.find_changes()),
    ]
    if target.table.header.static:
        skip: list[Step] = [Set(v.OUTCOME, Result.SKIPPED), Set(v.IS_STATIC_SKIP, 1), Set(v.SUCCEEDED, 1)]
        if target.history:  # it may have been turned on since the table's one load
            skip = [*keys.check_pepper(target, sql), choose_stamp(sql, v.WRITTEN), *skip]
        reading = [when(v.LOADED, Not(v.RELOAD), then=skip, otherwise=reading)]
    return [
        Comment("Read the fence, then the receipts. In the other order, two attempts could both commit."),
        *ledger.read(),
        Comment("Nothing is done yet."),
        *(Set(name, 0) for name in (*v.ROW_COUNTS, v.SUCCEEDED, v.IS_STATIC_SKIP, v.IS_REFUSAL)),
        Copy(v.SINCE, v.BOOKMARK),
        *reading,
        *_commit(strategy, record, advance, rules),
        *sql.throw_refusal(),
    ]


def _empty_for_reload(target: Target, sql: Vocabulary, ledger: Ledger) -> list[Step]:
    return [
        Comment("A reload shows the body an empty table and the 1900 bookmark, inside its transaction."),
        Transaction("begin"),
        Set(v.WRITING, 1),
        *ledger.move_fence(),
        Run(f"delete from {sql.table(target.name)}", v.CLEARED),
        ledger.append({v.WORKFLOW: None, v.OUTCOME: Result.RELOADING, v.BOOKMARK: START_OF_TIME}),
        *ledger.renumber(rolled_back=False),
        Assign([v.SINCE], [sql.literal(START_OF_TIME)]),
        Set(v.LOADED, 0),
    ]


def _undo_write(target: Target, sql: Vocabulary, ledger: Ledger) -> list[Step]:
    return [
        Comment("An audit has found rows. The write is undone, and only the refusal commits."),
        *rejects.hand_over(target, sql),
        Transaction("rollback"),
        Set(v.UNDONE, 1),
        when(v.WRITING, then=ledger.renumber(rolled_back=True)),
        ledger.read_again(),
        *(Set(each, None) for each in (v.MOVED_TO, v.WARNING)),
        Set(v.SUCCEEDED, 0),
        Transaction("begin"),
        *ledger.move_fence(),
    ]


def _commit(strategy: Strategy, record: Sequence[Step], advance: Sequence[Step], rules: Rules) -> list[Step]:
    """`record` notes what was read of each input, and `advance` moves the position after a clean load."""
    target, sql, ledger = strategy.target, strategy.sql, strategy.ledger
    undo_reload: list[Step] = [
        *rejects.hand_over(target, sql),
        Transaction("rollback"),
        Set(v.WRITING, 0),
        Set(v.UNDONE, 1),
        *ledger.renumber(rolled_back=True),
    ]
    refused: list[Step] = [
        Set(v.OUTCOME, Result.FAILED),
        Set(v.IS_REFUSAL, 1),
        *(Set(count, 0) for count in (v.ROWS_INSERTED, v.ROWS_UPDATED, v.ROWS_DELETED)),
        Set(v.ROWS_UNREAD, None),
        *([Set(v.ROWS_QUARANTINED, None)] if target.table.has_quarantine else []),
    ]
    clean: list[Step] = [
        Set(v.OUTCOME, Result.SUCCEEDED),
        Set(v.SUCCEEDED, 1),
        *advance,
        Copy(v.MOVED_TO, v.BOOKMARK),
    ]
    rejected: list[Step] = [
        Set(v.OUTCOME, Result.REJECTED),
        Comment("The bookmark stays where this load read from, which after a reload is 1900."),
        Copy(v.BOOKMARK, v.SINCE),
    ]
    accepted: list[Step] = [
        *strategy.commit(),
        *quarantine.keep(target, sql, strategy.range),
        *record,
        *keys.remember_pepper(target),
        when(v.ROWS_REJECTED, then=rejected, otherwise=clean),
    ]
    audits = checks.audit(target, sql, rules)
    if target.table.header.static:
        accepted = [when(Not(v.IS_STATIC_SKIP), then=accepted)]
        audits = [when(Not(v.IS_STATIC_SKIP), then=audits)] if audits else []
    if target.history:
        history = History(target, sql)
        accepted = [*history.before_write(), *accepted, *history.write()]
    if audits:
        accepted += [*audits, when(v.REFUSAL, then=[*_undo_write(target, sql, ledger), *refused])]
    return [
        Comment("A refused reload is undone."),
        when(v.REFUSAL, v.WRITING, then=undo_reload),
        Comment("Commit the rows, the rejects and the receipt together. The fence moves first."),
        when(Not(v.WRITING), then=[Transaction("begin")]),
        *ledger.move_fence(),
        when(v.REFUSAL, then=refused, otherwise=accepted),
        *rejects.keep(target, sql),
        *checks.record(target, sql, rules),
        Comment("The receipt holds the outcome and the bookmark."),
        ledger.append(),
        Transaction("commit"),
    ]
