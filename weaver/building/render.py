"""A change as the statements that make it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from weaver.basics.states import INSERTED, Verb
from weaver.building.change import Change, Reset
from weaver.building.diff.columns import Difference
from weaver.building.snapshot import Snapshot
from weaver.engines.dialect import Dialect
from weaver.engines.inventory import folded
from weaver.program import variables as v
from weaver.program.ledger import Ledger
from weaver.program.steps import Variable
from weaver.program.target import ROW_SIGNATURE, Target
from weaver.project.companions import FEED, QUARANTINE
from weaver.sql.types import START_OF_TIME, Relation, TableName, names

_COPY = QUARANTINE._replace(suffix=" copy", is_internal=True)


class Action(NamedTuple):
    """The statements commit together, and with a receipt if there is one."""

    change: Change
    statements: Sequence[str] = ()
    receipt: Mapping[Variable, object] | None = None  # the values that it changes
    afterwards: Sequence[str] = ()  # these run once the others have committed, and can be run again


def render(change: Change, snapshot: Snapshot) -> Action:
    engine, compiled = snapshot.catalogue.server.engine, change.compiled
    known, live = change.found.facts, change.found.relation
    sql, statements = engine.dialect, []
    if change.retires and known and known.task and (routine := engine.host.routine(known.task, change.name)):
        statements.append(sql.drop(routine, "procedure"))
    if change.found.was_borrowed:
        statements.append(sql.drop(change.name, "view"))
    stays = sql.alters_views and change.is_view_for_view
    if live and change.does(Verb.RECREATE, Verb.REPLACE, Verb.DROP) and not stays:
        statements.append(sql.drop(live.name, "view" if live.is_view else "table"))
    if compiled and compiled.target:
        statements += _table(change, compiled.target, sql)
    elif compiled and change.reshapes:
        statements.append((sql.replace_view if stays else sql.create_view)(change.name, compiled.queries[0]))
        statements += sql.remember_types(change.name, compiled.results[0])
    statements += [each.create for each in change.reattached if each.create and each.kind != "owner"]
    statements += _companions(change, sql)
    statements += [
        *(sql.revoke(*each) for each in change.revokes),
        *(sql.grant(*each) for each in change.grants),
    ]
    if compiled and compiled.relation:
        statements += [sql.comment(compiled.relation, *each) for each in change.comments]
    # Last, since handing an object over may end the right to change it.
    statements += [each.create for each in change.reattached if each.create and each.kind == "owner"]
    if known and known.is_history and not (change.facts and change.facts.is_history):
        # They were written with no fence, so their numbers would mislead a load of that name.
        ledger = Ledger(sql, change.id, change.name.database)
        statements.insert(0, f"delete from {ledger.receipts} where {ledger.about()}")
    if compiled and change.installs:
        routine = compiled.program and engine.host.routine(compiled.program.task, change.name)
        statements += [*compiled.statements, *(permissions(routine, snapshot) if routine else ())]
    # A Build that was cut short may have committed a widening, and no more.
    is_widened = live and ((change.columns and change.columns.widened) or (known and not known.certified))
    afterwards = sql.after_widening(compiled.target) if is_widened and compiled and compiled.target else []
    return Action(change, statements, _receipt(change, snapshot), afterwards)


def permissions(routine: TableName, snapshot: Snapshot) -> list[str]:
    """The statements that give a procedure its grants back, since installing it may drop it first."""
    return [each.create for each in snapshot.attachments(routine) if each.create]


def render_procedure(change: Change, script: str | None, snapshot: Snapshot) -> Action:
    host = snapshot.catalogue.server.engine.host
    _, kind = snapshot.held.routines(change.name.database).get(folded(change.name), (None, "procedure"))
    if script is None:
        return Action(change, [host.dialect.drop(change.name, kind)])
    return Action(
        change,
        [*host.install_script(change.name, script, kind), *permissions(change.name, snapshot)]
        if change.verbs
        else (),
    )


def _companions(change: Change, sql: Dialect) -> list[str]:
    stale, lacking = change.companions
    statements = [sql.drop(each.name, "table") for each in stale]
    for table in lacking:
        statements += [
            sql.create_table(table.name, table.columns),
            *sql.remember_types(table.name, table.columns),
        ]
        statements += sql.index(table.name, [FEED.marker.name]) if FEED.matches(table) else ()
    if not change.waiting or change.waiting[0] not in stale:
        return statements
    # The waiting rows move to the new quarantine by way of a copy, which suits any change of columns.
    old, new = change.waiting
    renamed = change.columns.renamed if change.columns else {}
    kept = [
        (renamed.get(c.name, c.name), c)
        for c in new.columns
        if renamed.get(c.name, c.name) in names(old.columns)
    ]
    copy, columns = _COPY.of(change.name), [column for _, column in kept]
    into, taken = sql.listed(columns), ", ".join(sql.quote(name) for name, _ in kept)
    return [
        sql.create_table(copy, columns),
        f"insert into {sql.table(copy)} ({into})\nselect {taken} from {sql.table(old.name)}",
        *statements,
        f"insert into {sql.table(new.name)} ({into})\nselect {into} from {sql.table(copy)}",
        sql.drop(copy, "table"),
    ]


def _table(change: Change, target: Target, sql: Dialect) -> list[str]:
    if change.does(Verb.CREATE, Verb.RECREATE):
        return [*sql.create_target(target), *sql.remember_types(target.name, target.columns)]
    live = change.found.relation
    statements: list[str] = []
    if live and change.columns:
        identity = target.table.header.identity
        identity = change.columns.renamed.get(identity or "", identity)
        drops = [each.drop for each in change.detached if each.drop]
        statements += sql.detach(live, identity, drops) if change.detached else ()
        statements += _alterations(live, target, change.columns, sql)
    if change.signs_rows:
        column, signature = sql.column(ROW_SIGNATURE), sql.signature(target)
        update = f"update {sql.table(target.name)} set {column} = {signature}"
        statements.append(f"{update}\nwhere {column} is null or {column} <> {signature}")
    return statements


def _alterations(live: Relation, target: Target, columns: Difference, sql: Dialect) -> list[str]:
    now = {old: new for new, old in columns.renamed.items()}
    gone = [*names(columns.removed), *([ROW_SIGNATURE.name] if columns.unsigned else [])]
    statements = [f"alter table {sql.table(target.name)} drop column {sql.quote(name)}" for name in gone]
    statements += [sql.rename_column(target.name, old, new) for old, new in now.items()]
    statements += [sql.add_column(target.name, column) for column in columns.added]
    if columns.widened:
        kept = [each for each in live.columns if each.name not in gone]
        stored = [column._replace(name=now.get(column.name, column.name)) for column in kept]
        stored += [column._replace(nullable=True) for column in columns.added]
        statements += sql.widen(target, columns.widened, stored)
    return [
        *statements,
        *sql.remember_types(target.name, [*columns.added, *(new for _, new in columns.widened)]),
    ]


def _receipt(change: Change, snapshot: Snapshot) -> dict[Variable, object] | None:
    match change.reset:
        case Reset.AS_NEW:
            # Receipts that never had a stamp would take the next filling for the table's first.
            found = change.found
            is_unstamped = found.was_borrowed or (found.relation and not found.definition)
            had_rows = {v.WRITTEN: START_OF_TIME} if is_unstamped else {}
            return {v.BOOKMARK: START_OF_TIME, v.IS_RESET: 0, **had_rows} | dict.fromkeys(
                [v.WINDOW, v.FINGERPRINT, v.FILLED, v.STORED]
            )
        case Reset.TO_LAST_INSERT if not change.refusal:
            last = snapshot.ask(f"max({snapshot.catalogue.dialect.quote(INSERTED)})", change.name)
            return {v.BOOKMARK: last or START_OF_TIME}
        case Reset.TO_START:
            return {v.BOOKMARK: START_OF_TIME}
        case Reset.REDEFINED:
            return {v.BOOKMARK: START_OF_TIME, v.IS_RESET: 1}
        case Reset.STAYS_REDEFINED:
            return {v.IS_RESET: 1}
        case Reset.NOWHERE:
            return {}
        case Reset.REMOVED:  # whatever writes its rows from now on will not count them
            return {v.BOOKMARK: None, v.STORED: None, v.IS_RESET: 0}
    return None
