"""What `health` finds in a target about each table's checks and history."""

import json
from collections.abc import Iterator, Sequence
from operator import methodcaller

from weaver.basics.identity import ObjectId, load_command
from weaver.basics.states import Otherwise
from weaver.basics.text import counted
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import Estate
from weaver.catalogue.health import Flaw
from weaver.catalogue.standing import missing_rows, read_standings
from weaver.program.ledger import OWNER_FENCE
from weaver.project.companions import QUARANTINE
from weaver.project.history import IS_CURRENT


def check_findings(target: Database, estate: Estate, item: str, tables: Sequence[ObjectId]) -> Iterator[Flaw]:
    """The counts are those of each table's last load. A refusal is a finding already."""
    sql, checked = target.dialect, [id for id in tables if estate.objects[id].has_checks]
    for id, standing in (
        read_standings(target, "Receipt", item, checked, ["Checks"]).items() if checked else ()
    ):
        for check in (each for each in json.loads(standing.more[0] or "[]") if each["failures"]):
            if check["otherwise"] in set(Otherwise):
                failed = f'{counted(check["failures"], "row")} failed the check "{check["name"]}"'
                yield id, "load_check", f"In its last load, {failed} ({check['otherwise']})."
    for id in (id for id in tables if estate.objects[id].has_quarantine):
        name = QUARANTINE.of(estate.targets.of(id))
        [(waiting,)] = target.attempt(methodcaller("rows", f"select {sql.count_rows} from {sql.table(name)}"))
        if waiting:
            yield (
                id,
                "load_quarantined",
                f"It lacks the {counted(waiting, 'row')} in {name.schema}.{name.name}.",
            )


def history_doubts(target: Database, estate: Estate, item: str, tables: Sequence[ObjectId]) -> Iterator[Flaw]:
    """`tables` have histories that are soundly installed. One that awaits a load is pending already."""
    sql, owners = target.dialect, {history: id for id in tables if (history := estate.objects[id].history)}
    if not owners:
        return
    receipts = read_standings(
        target, "Receipt", item, [*owners, *tables], [OWNER_FENCE.name, "Changed fence number"]
    )
    lost = missing_rows(target, [*owners])
    for history, id in owners.items():
        if history not in receipts or (receipts[history].more[0] or 0) < (receipts[id].more[1] or 0):
            continue
        rows, versions = (
            f"select {sql.count_rows} from {sql.table(estate.targets.of(each))}" for each in (id, history)
        )
        query = f"select ({rows}), ({versions} where {sql.column(IS_CURRENT)} = {sql.literal(True)})"
        [(stored, current)] = target.attempt(methodcaller("rows", query))
        whole = load_command(id, "--whole")
        if stored != current:
            cause = f"It has {stored:,} rows, but {history.local} has {current:,} open versions."
            yield id, "history_out_of_step", f"{cause} To bring that up to date, run: {whole}"
        elif history in lost:
            now, then = lost[history]
            cause = f"{history.local} has {now:,} of the {then:,} versions that loads left in it."
            yield (
                id,
                "history_rows_missing",
                f"{cause} Restore them or, if they were meant to go, run: {whole}",
            )
