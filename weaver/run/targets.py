"""What a process learns once in each run: its programs, and whether each target agrees with the catalogue."""

from datetime import datetime
from functools import cache, cached_property, lru_cache

from weaver.basics.identity import ObjectId
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import NAMES, Estate, for_objects, read_programs
from weaver.catalogue.installed import require_agreement
from weaver.catalogue.standing import compare_standings
from weaver.run.plan import Node
from weaver.run.runs import Run
from weaver.run.unchanged import Unchanged

_READ_TOGETHER = 50


class Targets:
    def __init__(self, catalogue: Database, run: Run) -> None:
        self._catalogue, self._run = catalogue, run
        self._verify = cache(self._verify_item)
        self._programs = lru_cache(maxsize=8)(self._read_programs)
        self._by_urgency = sorted(run.plan.order, key=lambda node: run.plan.priority[node.id])
        self._batch = {node.id: place // _READ_TOGETHER for place, node in enumerate(self._by_urgency)}

    def program(self, node: Node) -> str:
        return self._programs(self._batch[node.id])[node.object]

    def _read_programs(self, batch: int) -> dict[ObjectId, str]:
        """Those of nodes that are likely to run at about the same time."""
        nodes = self._by_urgency[batch * _READ_TOGETHER :][:_READ_TOGETHER]
        return read_programs(self._catalogue, [node.object for node in nodes])

    @cached_property
    def _estate(self) -> Estate:
        return Estate(self._catalogue)

    @cached_property
    def unchanged(self) -> Unchanged:
        return Unchanged(self._catalogue, self._estate, self._run)

    def verify(self, node: Node) -> None:
        self._verify(node.object.item, node.target)

    def _verify_item(self, item: str, name: str) -> None:
        catalogue, target = self._catalogue, self._catalogue.beside(name)
        require_agreement(target, self._estate, item)
        self.unchanged.look(item)
        # After a target is restored, the catalogue has bookmarks of loads that the target no longer has.
        loaded = [node.object for node in self._run.plan.order if node.is_load and node.object.item == item]
        for id, (copied, own) in compare_standings(catalogue, target, item, loaded).items():
            if copied.fence > own.fence:
                lost = " and [Fence number] > {fence} and [Workflow ID] <> {run}"
                [delete] = for_objects(catalogue, "delete from _.BookmarkHistory", [id])
                catalogue.write(delete + catalogue.sql(lost, fence=own.fence, run=self._run.workflow.id))

    def not_before(self, node: Node) -> datetime | None:
        """If the clock has gone back, rows must still be stamped after the bookmarks of their readers."""
        readers = (id for id in self._ahead if node.object in self._estate.tables_read(id))
        return max((self._ahead[id] for id in readers), default=None)

    @cached_property
    def _ahead(self) -> dict[ObjectId, datetime]:
        rows = self._catalogue.read(
            f"""select {NAMES}, max([Bookmark datetime]) from _.BookmarkHistory
            where [Bookmark datetime] > {{now}} group by {NAMES}"""
        )
        return {id: row[3] for row in rows if (id := ObjectId(*row[:3])) in self._estate.objects}
