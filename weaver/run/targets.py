"""Holding a target against the catalogue, once in each run, before anything runs in it."""

from datetime import datetime
from functools import cache, cached_property

from weaver.basics.identity import ObjectId
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import NAMES, Estate, for_objects
from weaver.catalogue.installed import require_agreement
from weaver.catalogue.standing import compare_standings
from weaver.run.plan import Node
from weaver.run.runs import Run
from weaver.run.unchanged import Unchanged


class Targets:
    def __init__(self, catalogue: Database, run: Run) -> None:
        self._catalogue, self._run = catalogue, run
        self._verify = cache(self._verify_item)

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
