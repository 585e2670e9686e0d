"""The tables whose targets do not bear out what the catalogue says of their loads."""

import shlex
from collections.abc import Iterator, Sequence

from weaver.basics.graphs import reach
from weaver.basics.identity import ObjectId, load_command, reload_command
from weaver.basics.text import iso
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import Estate
from weaver.catalogue.health import Flaw
from weaver.catalogue.standing import Standing, compare_standings, missing_rows, read_standings, upsets
from weaver.catalogue.workflows import Workflows
from weaver.program.inputs import consequence
from weaver.sql.types import START_OF_TIME

_LOST = "{} has lost this table's last load, as after a restore. Run weaver load."


def doubts(catalogue: Database, estate: Estate, item: str, tables: Sequence[ObjectId]) -> Iterator[Flaw]:
    """`tables` are those of the item that are soundly installed."""
    target = catalogue.beside(estate.targets[item])
    standings = compare_standings(catalogue, target, item, tables)
    # A live run may not have told the catalogue yet, or only just. A load called from SQL never does.
    excused = {None, *(each.id for each in Workflows(catalogue).live())}
    ahead = [
        id
        for id, (copied, own) in standings.items()
        if own.fence > copied.fence and own.workflow not in excused
    ]
    later = read_standings(catalogue, "BookmarkHistory", item, ahead) if ahead else {}
    for id, (copied, own) in standings.items():
        if own.fence < copied.fence:
            yield id, "load_rolled_back", _LOST.format(f"Warehouse/{target.name}")
        elif id in later and own.fence > later[id].fence:
            yield id, "load_unrecorded", _LOST.format("The catalogue")
    counted = [id for id in tables if estate.objects[id].signature]  # earlier formats kept no count
    for id, (now, then) in missing_rows(target, counted).items():
        cause = f"It has {now:,} of the {then:,} rows that its loads left in it."
        yield id, "load_rows_missing", f"{cause} {_refill(estate, id, standings[id][1])}"
    for id, upset in upsets(catalogue, estate, tables).items():
        if estate.objects[id].strategy.can_reread:
            yield id, "load_input_changed", f"{upset} since this table last read it. Run weaver load."
        else:
            yield id, "load_out_of_step", upset + consequence(id, _items_below(estate, id))


def _items_below(estate: Estate, id: ObjectId) -> list[str]:
    """Those that a reload has to take in. One with a table of the same name is left for the user to name."""
    items = {each.item for each in reach([id], estate.children.__getitem__)}
    namesakes = (each for each in estate.objects if each.local.lower() == id.local.lower())
    return sorted(items - {each.item for each in namesakes if estate.objects[each].load})


def _refill(estate: Estate, id: ObjectId, standing: Standing) -> str:
    facts, set_to = estate.objects[id], f"weaver bookmark set {shlex.quote(str(id))} --to"
    if facts.followed:
        return f"To put them back, run: {load_command(id, '--whole')}. Then run weaver load."
    is_at_start = facts.strategy.can_reread and standing.bookmark == START_OF_TIME
    if is_at_start or (facts.strategy.is_rebuildable and not facts.static):
        return "Run weaver load."
    again = f"{set_to} 1900-01-01, then weaver load"
    if not facts.strategy.can_reread:
        again = reload_command(id, _items_below(estate, id))
    accept = f"{set_to} {iso(standing.bookmark)}"
    return f"To read them again, run: {again}. If they were meant to go, run: {accept}"
