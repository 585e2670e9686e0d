"""`weaver import`: a Source and a Dataset for each table that matches a pattern."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

import yaml

from weaver.basics.identity import warehouse_name
from weaver.basics.report import Report
from weaver.engines.inventory import Inventory
from weaver.errors import CommandError, ConfigError, ProjectError, did_you_mean, writing
from weaver.operations.scope import Scope
from weaver.project.companions import COMPANIONS
from weaver.project.datasets.declarations import read_dataset, read_source
from weaver.project.model import Shortcut
from weaver.project.project import Project
from weaver.project.reader import read_project
from weaver.reading.problems import Problems
from weaver.sources.base import SourceReader
from weaver.sources.database import DatabaseReader
from weaver.sources.registry import open_source
from weaver.sql.types import Relation, TableName


@dataclass(frozen=True)
class Imported(Report):
    table: str
    files: list[str]
    natural_key: list[str]
    skipped: str | None = None  # why no file was written


class _Found(NamedTuple):
    parts: tuple[str, ...]  # as `From` names it
    relation: Relation  # the table itself, which a shortcut only points to

    @property
    def name(self) -> str:
        return ".".join(self.parts)


def import_tables(
    scope: Scope, pattern: str, *, item: str | None = None, source: str | None = None, schema: str = "Core"
) -> list[Imported]:
    """`pattern` is a glob over Schema.Table, in any case. A Warehouse's name may come first."""
    project = read_project(scope.folder, scope.configuration.dialect)
    item = _item(project, item)
    other = pattern.split(".", 2)[:-2]  # the Warehouse, if one is named
    reader = open_source(source, tuple(pattern.split(".", 2))) if source else _own_server(scope, item, other)
    scope.observer.connected(reader)
    with reader.held(scope.observer.say):
        if source or other:
            readable = [_Found((*other, *each.name[1:]), each) for each in reader.columns()]
        else:
            readable = list(_in_target(project, item, scope))
        readable = [each for each in readable if each.parts[-2] != "_"]
        matches = [each for each in readable if fnmatchcase(each.name.lower(), pattern.lower())]
        if not matches:
            advice = " Write a glob such as 'Sales.*', or 'Crm.Sales.*' for another Warehouse's tables."
            hint = did_you_mean(pattern, [each.name for each in readable]) or advice
            raise CommandError(f'No table to import in {reader} matches "{pattern}".{hint}')
        keys = [reader.key(each.relation) for each in matches]
    writer = _Writer(project, item, source and source.upper(), schema, matches)
    return [writer.write(each, key) for each, key in zip(matches, keys, strict=True)]


def _own_server(scope: Scope, item: str, other: Sequence[str]) -> SourceReader:
    if item not in scope.configuration.targets:
        raise ConfigError(f"Warehouse/{item} has no target. Add it under targets in the configuration.")
    if other and not scope.server.reads_across_databases:
        raise CommandError(
            f"{scope.server} cannot read one database from another. "
            "Put that database's URL in WEAVER_SOURCE_NAME, and add --source NAME."
        )
    return DatabaseReader(scope.server, other[0] if other else scope.configuration.targets[item])


def _item(project: Project, named: str | None) -> str:
    if not named and len(project.items) == 1:
        return next(iter(project.items))
    item = named and warehouse_name(named)
    if item not in project.items:
        known = ", ".join(f"Warehouse/{each}" for each in project.items) or "none, so make Warehouse/Name"
        raise CommandError(f"Name the item to import into with --item. The project has {known}.")
    return item


def _in_target(project: Project, item: str, scope: Scope) -> Iterator[_Found]:
    """The item's shortcuts, built or not, and whatever its target holds that the project did not make."""
    inventory, targets, ours = Inventory(scope.server), scope.configuration.targets, set()
    for id, declared in project.objects.items():
        if id.item != item:
            continue
        name = TableName(targets[item], id.schema, id.name)
        ours |= {str(each).lower() for each in (name, *(companion.of(name) for companion in COMPANIONS))}
        if isinstance(declared, Shortcut):
            behind = declared.source
            database = targets.get(behind.database) if declared.logical else behind.database
            if relation := inventory.find(behind._replace(database=database) if database else name):
                yield _Found((id.schema, id.name), relation)
    for relation in inventory.relations(targets[item]):
        if str(relation.name).lower() not in ours:
            yield _Found(relation.name[1:], relation)


class _Writer:
    def __init__(
        self, project: Project, item: str, connection: str | None, schema: str, tables: Sequence[_Found]
    ) -> None:
        self.project, self.item, self.connection, self.schema = project, item, connection, schema
        self.name_counts = Counter(each.parts[-1].lower() for each in tables)
        self.taken = {id.local.lower() for id in project.objects if id.item == item}
        sources = project.items[item].sources.values()
        self.imported = {(s.keys.connection, ".".join(s.keys.table).lower()): s.path for s in sources}

    def write(self, table: _Found, key: list[str]) -> Imported:
        if path := self.imported.get((self.connection, table.name.lower())):
            return Imported(table.name, [], key, f"{path} already reads it.")
        system, name = map(_as_name, table.parts[-2:])
        source = f"{system}.{name}"
        dataset = f"{self.schema}.{name}"
        if self.name_counts[table.parts[-1].lower()] > 1 or self._is_taken(dataset):
            dataset = f"{self.schema}.{system}_{name}"
        objects = [f"Raw.{system}_{name}", f"Stage.{dataset.replace('.', '_')}", dataset]
        if clash := next(filter(self._is_taken, objects), None):
            return Imported(table.name, [], key, f"The project already has {clash}.")

        key = [] if any("," in column for column in key) else key  # a key's columns are listed with commas
        dataset_keys = {"Dataset ID": dataset, "Sources": [source], "Incremental strategy": "full"}
        texts = {
            f"Warehouse/{self.item}/sources/{source}.yml": self._source(source, table, key),
            f"Warehouse/{self.item}/datasets/{dataset}.yml": _yaml(dataset_keys),
        }
        problems = Problems()
        for read, (path, text) in zip((read_source, read_dataset), texts.items(), strict=True):
            read(text, path, self.item, self.project.dialect, problems)
        try:
            problems.raise_any()
        except ProjectError as error:
            return Imported(table.name, [], key, error.problems[0].message)
        for path, text in texts.items():
            file = self.project.folder / path
            with writing(file):
                file.parent.mkdir(exist_ok=True)
                with file.open("x", encoding="utf-8") as opened:
                    opened.write(text)
        self.taken |= {each.lower() for each in objects}
        return Imported(table.name, list(texts), key)

    def _is_taken(self, name: str) -> bool:
        return name.lower() in self.taken

    def _source(self, id: str, table: _Found, key: Sequence[str]) -> str:
        written = ".".join(map(_quoted, table.parts))
        keys = {
            "Source ID": id,
            "From": written,
            "Connection": self.connection,
            "Natural key": ", ".join(key),
        }
        columns = table.relation.columns
        stamps = [each.name for each in columns if "datetime" in each.type.name and each.name.isidentifier()]
        advice = [] if key else ["It has no primary key. Add a Natural key, and loads will merge its rows."]
        if stamps:
            advice.append(
                "To read only changes, set the Dataset's strategy to merge, and add such a line as:"
            )
            advice.append(f"Increment filter: {stamps[-1]} >= {{{{DELTA_CUTOFF}}}}")
        comments = "".join(f"# {line}\n" for line in advice)
        return _yaml({name: value for name, value in keys.items() if value}) + comments


def _as_name(text: str) -> str:
    """A name that is valid both for an object and for a file on any system."""
    return re.sub(r'[_/\\.:*?"<>|$\[\]]+', "_", text).strip("_ ") or "Unnamed"


def _quoted(part: str) -> str:
    return part if part.isidentifier() else f"[{part.replace(']', ']]')}]"


def _yaml(keys: Mapping[str, object]) -> str:
    return yaml.safe_dump(dict(keys), sort_keys=False, allow_unicode=True, width=1000)
