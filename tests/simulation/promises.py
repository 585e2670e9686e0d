"""The promises, checked against what the Warehouses really committed."""

import re
from collections import Counter

from tests.simulation import mill
from tests.simulation.mill import DELIVERY, FEED_DELIVERY, FEED_SACK, LOADS, MOVEMENT, SACK, STOCK, quoted
from tests.simulation.world import Broken
from weaver.basics.identity import ObjectId

_BEGINNING = "1900-01-01T00:00:00.000000"
_RECEIPTS = """select "Item name", "Schema name", "Object name", "Workflow ID", Outcome, "Bookmark datetime"
    from "{}._.Receipt" where rowid > {} order by "Fence number" """
_POSITION = """select Input, "Input fence number" from "{}._.Input" where "Object name" = '{}'
    order by "Fence number" """
_CHANGED = """select max(coalesce("Changed fence number", "Fence number")) from "Mill._.Receipt"
    where "Object name" = '{}'"""


def require(holds, promise, *about):
    if not holds:
        raise Broken(" ".join([f"{promise}:", *map(str, about)]))


class Promises:
    def __init__(self):
        self.rows = {id: [] for id in (*LOADS, FEED_SACK, FEED_DELIVERY)}
        self.bookmarks = dict.fromkeys(LOADS, _BEGINNING)
        self.receipts = {}  # (workflow, table) -> the outcome, and the rows inserted, updated and deleted
        self.announced = Counter()
        self.has_raced = False  # whether a load has been called outside any run
        self.is_half_reloaded = False  # whether Sack was reloaded, and its append-only reader was not
        self._receipts_read = Counter(id.item for id in LOADS)

    def committed(self, connection, written):
        """After each commit to a target."""
        receipts = {}
        for name in ("Mill", "Shop"):
            if f'"{name}._.Receipt"' in written:
                for *id, workflow, outcome, bookmark in connection.execute(
                    _RECEIPTS.format(name, self._receipts_read[name])
                ):
                    receipts.setdefault(ObjectId(*id), []).append((workflow, outcome, bookmark))
                    self._receipts_read[name] += 1
        for id, before in self.rows.items():
            if quoted(id) in written:
                self.rows[id] = connection.execute(f"select * from {quoted(id)}").fetchall()
            if id in receipts:
                self._receipt(id, before, receipts[id])
            else:
                require(id not in LOADS or self.rows[id] == before, "Atomic", id, "changed with no receipt")
        if receipts:
            self._no_gap()
            self._auto_equals_whole(connection)

    def _auto_equals_whole(self, connection):
        """Whenever a table's position says that it has read every change, it holds its query's rows."""
        for id in mill.AUTO:
            read = dict(connection.execute(_POSITION.format(id.item, id.name)))
            changed = {
                str(p): connection.execute(_CHANGED.format(p.name)).fetchone()[0] for p in LOADS[id].parents
            }
            if all(read.get(name, -1) >= fence for name, fence in changed.items()):
                wanted = sorted(connection.execute(mill.in_sqlite(LOADS[id].query)))
                require(sorted(row[:2] for row in self.rows[id]) == wanted, "Auto", id, "is not", wanted)

    def _receipt(self, id, before, receipts):
        workflow, outcome, bookmark = receipts[-1]
        if outcome == "Rewound":  # its input was reloaded without it. The clock here never goes back
            require((self.rows[id], bookmark) == (before, _BEGINNING), "Atomic", id, "was wrongly rewound")
            self.bookmarks[id] = bookmark
            return
        require(workflow, "Atomic", id, "was emptied for a reload, and not filled")
        require((workflow, id) not in self.receipts, "Once", id, "has two receipts of", workflow)
        if outcome == "Succeeded":
            require(bookmark > self.bookmarks[id], "No gap", "the bookmark went back in", id)
        elif outcome != "Reset":
            unchanged = (self.rows[id], bookmark) == (before, self.bookmarks[id])
            require(unchanged, "Atomic", id, "changed, though its outcome is", outcome)
        reloaded = len(receipts) > 1
        if id in (SACK, MOVEMENT) and (reloaded or outcome == "Reset"):
            self.is_half_reloaded = id == SACK and self.bookmarks[MOVEMENT] != _BEGINNING
        self.receipts[workflow, id] = outcome, _changes(id, [] if reloaded else before, self.rows[id])
        self.bookmarks[id] = bookmark

    def _no_gap(self):
        """Each table holds, once, everything that its sources stamped before its bookmark."""
        rows, bookmarks = self.rows, self.bookmarks
        tickets, moves = Counter(row[0] for row in rows[DELIVERY]), Counter(row[:3] for row in rows[MOVEMENT])
        for table, counted in ((DELIVERY, tickets), (MOVEMENT, moves)):
            require(max(counted.values(), default=1) == 1, "Once", table, "holds a row twice")
        for ticket, _, arrived in rows[FEED_DELIVERY]:
            require(arrived > bookmarks[DELIVERY] or tickets[ticket], "No gap", DELIVERY, "lacks", ticket)
        weights, stock = ({row[0]: row[1:3] for row in rows[id]} for id in (SACK, STOCK))
        require(len(weights) + len(stock) == len(rows[SACK]) + len(rows[STOCK]), "Once", "a key is repeated")
        for sack, weight, changed in rows[FEED_SACK]:
            is_current = weights.get(sack, [None])[0] == weight
            require(changed > bookmarks[SACK] or is_current, "No gap", SACK, "missed", sack)
        for sack, weight, _, stamp, _ in rows[SACK]:
            is_moved = moves[sack, weight, stamp]
            require(stamp > bookmarks[MOVEMENT] or is_moved, "No gap", MOVEMENT, "missed", sack)
            delivered = [row[3] for row in rows[DELIVERY] if row[1] == sack]
            is_current = stock.get(sack) == (weight, len(delivered))
            require(
                max([stamp, *delivered]) > bookmarks[STOCK] or is_current, "No gap", STOCK, "missed", sack
            )

    def reported(self, report):
        """At the very end, when no outcome can still be unknown."""
        id = report.workflow_id
        require(report.finished_at, "Ends", id, "is still", report.status)
        require(self.announced[id] <= 1, "Once", "the end of", id, "was announced twice")
        loaded = set()
        for node in report.nodes:
            table = ObjectId.parse(node.logical_id, "")
            outcome, changes = self.receipts.get((id, table), (None, None))
            for note in node.messages:
                require(note.code != "outcome_unknown", "Ends", table, "is still unknown in", id)
                require(not re.match(r"\w+Error: ", note.message), "A bug", note.message)
            if node.refresh == "unchanged":  # it has no receipt, and no rival attempt may commit one later
                require(
                    outcome != "Succeeded" or self.has_raced, "Once", table, "was loaded after all in", id
                )
                loaded.add(node.node_id)
                continue
            is_true = (node.status == "succeeded") == (outcome == "Succeeded")
            require(is_true, "Once", table, "is reported as", node.status, "but its receipt says", outcome)
            if outcome == "Succeeded":
                counts = node.rows.rows_inserted, node.rows.rows_updated, node.rows.rows_deleted
                require(counts == changes, "Once", table, "is reported with", counts, "but changed", changes)
                loaded.add(node.node_id)
        for parent, child in report.edges:
            require(parent in loaded or child not in loaded, "No gap", child, "loaded without", parent)
        if report.status == "succeeded":
            require(len(loaded) == len(report.nodes), "Ends", id, "succeeded with a load left undone")


def _changes(id, before, after):
    if not LOADS[id].key:
        return len(after) - len(before), 0, 0
    old, new = ({row[0]: row for row in rows} for rows in (before, after))
    return len(new.keys() - old), sum(old[key] != new[key] for key in old.keys() & new), len(old.keys() - new)
