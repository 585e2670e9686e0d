"""What each `auto` table follows in its project, and so which columns each table has to feed."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple

from weaver.basics.graphs import reach
from weaver.basics.identity import ObjectId
from weaver.basics.inputs import Input
from weaver.basics.states import Kind
from weaver.building.diff.definitions import tokens_of
from weaver.catalogue.definitions import Definition, Facts, Locations
from weaver.engines.inventory import folded
from weaver.errors import WeaverError
from weaver.project.companions import EVERY_COLUMN
from weaver.project.model import Declared, Generated, Shortcut, Table, View
from weaver.project.project import Project
from weaver.sql.types import TableName
from weaver.tracing.mentions import followed_columns
from weaver.tracing.survey import Survey, Unforeseeable, Untraceable, ViewText, pure_functions


class Installation(NamedTuple):
    """What a Build knows besides the project's files."""

    items: Collection[str]  # those that it builds
    facts: Mapping[ObjectId, Facts] = {}
    definitions: Mapping[ObjectId, Definition] = {}  # as planned so far, or else as installed
    borrowed: Mapping[ObjectId, str] = {}  # in a mirror, the Warehouse in which each of those really is

    def signature(self, id: ObjectId) -> str:
        if id.item not in self.items:
            return self.facts[id].signature
        return self.definitions[id].signature if id in self.definitions else ""


class Reading(NamedTuple):
    survey: Survey
    inputs: dict[TableName, Input]
    views: list[Input]  # those in other items, which may be built without this table
    columns: set[str]  # that it wants in the feeds


class Followers:
    def __init__(
        self,
        project: Project,
        targets: Locations,
        installation: Installation,
        expanded: Callable[[Declared], Declared],
        source_of: Callable[[Shortcut], TableName],
    ) -> None:
        self._project, self._targets, self.installation = project, targets, installation
        self._expanded, self._source_of = expanded, source_of
        self._at = {
            folded(targets.of(id)): each
            for id, each in project.objects.items()
            if id.item in targets and each.kind not in (Kind.TEST, Kind.ASSUMPTION)
        }
        self._readings: dict[ObjectId, Reading] = {}

    def reading(self, table: Table) -> Reading:
        """Raises `Unforeseeable`."""
        if table.id not in self._readings:
            self._readings[table.id] = self._read(table, self._expanded)
        return self._readings[table.id]

    def _read(self, table: Table, expanded: Callable[[Declared], Declared]) -> Reading:
        views: dict[Input, None] = {}
        resolve, database = partial(self._resolve, table, views, expanded), self._targets[table.id.item]
        pure = pure_functions({each.id.name: each.text for each in table.functions})
        survey, columns = Survey(table.body.text, self._project.dialect, database, resolve, pure), set()
        with suppress(Untraceable):
            survey.query()
            columns = followed_columns(survey, table.primary_key) if table.primary_key else set()
        inputs = {name: Input(self._at[folded(name)].id, name.database) for name in survey.inputs}
        return Reading(survey, inputs, [*views], columns)

    def _resolve(
        self,
        reader: Table,
        views: dict[Input, None],
        expanded: Callable[[Declared], Declared],
        name: TableName,
    ) -> TableName | ViewText:
        declared = self._at.get(folded(name))
        if not declared:
            is_near = name.database == self._targets[reader.id.item]
            shown = ".".join(filter(None, name[1:] if is_near else name))
            raise Unforeseeable(f"It reads {shown}, which the project does not load.")
        id, name = declared.id, self._targets.of(declared.id)
        if id == reader.id:
            raise Unforeseeable("It reads itself.")
        if id in self.installation.borrowed:
            raise Unforeseeable(f"It reads {id.local}, which is borrowed.")
        if declared.kind != Kind.TABLE:
            declared = expanded(declared)
        if isinstance(declared, Generated) and declared.kind == Kind.VIEW:
            return ViewText(name, "select 1 as unknown")
        if not self._is_as_installed(declared):
            raise Unforeseeable(
                f"{id} is not installed as its file has it. Build that item, and then this one."
            )
        if isinstance(declared, Table) and not declared.header.has_load_procedure:
            raise Unforeseeable(f"It reads {id.local}, which has no load.")
        if isinstance(declared, Table) and declared.may_write_itself:
            raise Unforeseeable(f"It reads {id.local}, whose body may change its rows unseen.")
        if id.item != reader.id.item and declared.kind != Kind.TABLE:
            views[Input(id, name.database)] = None
        if isinstance(declared, Shortcut):
            return self._resolve(reader, views, expanded, self._source_of(declared))
        if isinstance(declared, View) and (declared.header.prohibit_rebuild or declared.windows):
            cause = (
                "depends on a bookmark"
                if declared.windows
                else "may keep an earlier query, by Prohibit rebuild"
            )
            raise Unforeseeable(f"The view {id.local} {cause}.")
        if not isinstance(declared, View):
            return name
        return ViewText(
            name, declared.body.text, pure_functions({f.id.name: f.text for f in declared.functions})
        )

    def _is_as_installed(self, declared: Declared) -> bool:
        items, facts, definitions, _ = self.installation
        if declared.id.item in items:
            return True
        known = facts.get(declared.id)
        if not known or known.kind != declared.kind:
            return False
        if declared.kind == Kind.TABLE:
            return bool(known.load or known.is_history) or (
                isinstance(declared, Table) and not declared.header.has_load_procedure
            )
        return bool(known.signature) and definitions[declared.id].body == tokens_of(
            declared, self._project.dialect
        )

    @cached_property
    def fed(self) -> Mapping[ObjectId, set[str]]:
        """For followers in the project's files, and for those that this Build leaves as they are."""
        fed, (items, facts, *_) = defaultdict[ObjectId, set[str]](set), self.installation
        for id, known in facts.items():
            for input in known.followed if id.item not in items else ():
                fed[input.id] |= {*known.following.columns} if known.following else set()
        for declared in filter(self._may_be_auto, self._at.values()):
            # The SQL of a Source's view cannot be written before the tables that it reads are planned.
            generated = [id for id in self._above([declared.id]) if self._is_generated_view(id)]
            for id in self._above(generated):
                fed[id].add(EVERY_COLUMN)
            if isinstance(declared, Table):
                with suppress(Unforeseeable, WeaverError):  # its faults are reported when it is planned
                    reading = self._read(declared, lambda each: each) if generated else self.reading(declared)
                    for input in reading.inputs.values():
                        fed[input.id] |= reading.columns
        return fed

    def _above(self, ids: Collection[ObjectId]) -> list[ObjectId]:
        """These objects, and all that they read directly or through views and shortcuts."""
        objects = self._project.objects
        return reach(
            ids, lambda id: objects[id].row_parents if id in ids or objects[id].kind != Kind.TABLE else ()
        )

    def _is_generated_view(self, id: ObjectId) -> bool:
        declared = self._project.objects[id]
        return isinstance(declared, Generated) and declared.kind == Kind.VIEW

    def _may_be_auto(self, declared: Declared) -> bool:
        if declared.id in self.installation.borrowed:
            return False
        if isinstance(declared, Generated) and declared.layer == "dataset":
            keys = self._project.items[declared.id.item].datasets[declared.declaration].keys
            return keys.incremental_strategy == "auto"
        return isinstance(declared, Table) and declared.is_auto
