"""`weaver import`: a Source and a Dataset for each table that matches a pattern."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import yaml

from weaver.basics.identity import warehouse_name
from weaver.basics.report import Report
from weaver.engines.inventory import Inventory, folded
from weaver.engines.primary_keys import PRIMARY_KEYS
from weaver.engines.server import Server
from weaver.engines.servers import open_source
from weaver.errors import CommandError, ConfigError, ProjectError, did_you_mean
from weaver.operations.files import writing
from weaver.operations.scope import Scope
from weaver.project.companions import COMPANIONS
from weaver.project.datasets.declarations import read_dataset, read_source
from weaver.project.model import Shortcut
from weaver.project.project import Project
from weaver.project.reader import read_project
from weaver.reading.problems import Problems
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
    if source:
        server, database = open_source(source, tuple(pattern.split(".", 2)))
    elif item in scope.configuration.targets:
        server, database = scope.server, other[0] if other else scope.configuration.targets[item]
    else:
        raise ConfigError(f"Warehouse/{item} has no target. Add it under targets in the configuration.")
    if other and not source and not server.reads_across_databases:
        raise CommandError(
            f"{server} cannot read one database from another. "
            "Put that database's URL in WEAVER_SOURCE_NAME, and add --source NAME."
        )
    scope.observer.connected(server)
    with server.held(scope.observer.say):
        inventory = Inventory(server)
        if source or other:
            readable = [_Found((*other, *each.name[1:]), each) for each in inventory.relations(database)]
        else:
            readable = list(_in_target(project, item, scope, inventory))
        readable = [each for each in readable if each.parts[-2] != "_"]
        matches = [each for each in readable if fnmatchcase(each.name.lower(), pattern.lower())]
        if not matches:
            hint = did_you_mean(pattern, [each.name for each in readable]) or (
                " Write a glob such as 'Sales.*', or 'Crm.Sales.*' for another Warehouse's tables."
            )
            raise CommandError(f'No table to import in Warehouse/{database} matches "{pattern}".{hint}')
        keys: dict[TableName, list[str]] = {}
        for name in {each.relation.name.database for each in matches}:
            keys |= _primary_keys(server, name)
    writer = _Writer(project, item, source and source.upper(), schema, matches)
    return [writer.write(each, _key_of(each.relation, keys)) for each in matches]


def _item(project: Project, named: str | None) -> str:
    if not named and len(project.items) == 1:
        return next(iter(project.items))
    item = named and warehouse_name(named)
    if item not in project.items:
        known = ", ".join(f"Warehouse/{each}" for each in project.items) or "none, so make Warehouse/Name"
        raise CommandError(f"Name the item to import into with --item. The project has {known}.")
    return item


def _in_target(project: Project, item: str, scope: Scope, inventory: Inventory) -> Iterator[_Found]:
    """The item's shortcuts, built or not, and whatever its target holds that the project did not make."""
    targets, ours = scope.configuration.targets, set()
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
        self.namesakes = Counter(each.parts[-1].lower() for each in tables)
        self.taken = {id.local.lower() for id in project.objects if id.item == item}
        self.imported = {
            (each.keys.connection, ".".join(each.keys.table).lower()): each.path
            for each in project.items[item].sources.values()
        }

    def write(self, table: _Found, key: list[str]) -> Imported:
        if path := self.imported.get((self.connection, table.name.lower())):
            return Imported(table.name, [], key, f"{path} already reads it.")
        system, name = map(_as_name, table.parts[-2:])
        source = f"{system}.{name}"
        is_ambiguous = self.namesakes[table.parts[-1].lower()] > 1 or self._is_taken(f"{self.schema}.{name}")
        dataset = f"{self.schema}.{system}_{name}" if is_ambiguous else f"{self.schema}.{name}"
        objects = [f"Raw.{system}_{name}", f"Stage.{dataset.replace('.', '_')}", dataset]
        if clash := next(filter(self._is_taken, objects), None):
            return Imported(table.name, [], key, f"The project already has {clash}.")

        key = [] if any("," in column for column in key) else key  # a key's columns are listed with commas
        texts = {
            f"Warehouse/{self.item}/sources/{source}.yml": self._source(source, table, key),
            f"Warehouse/{self.item}/datasets/{dataset}.yml": _yaml(
                {"Dataset ID": dataset, "Sources": [source], "Incremental strategy": "full"}
            ),
        }
        problems = Problems()
        for read, (path, text) in zip((read_source, read_dataset), texts.items(), strict=True):
            read(text, path, self.item, self.project.dialect, problems)
        try:
            problems.raise_any()
        except ProjectError as error:
            return Imported(table.name, [], key, error.problems[0].message)
        for path, text in texts.items():
            _create(self.project.folder / path, text)
        self.taken |= {each.lower() for each in objects}
        return Imported(table.name, list(texts), key)

    def _is_taken(self, name: str) -> bool:
        return name.lower() in self.taken

    def _source(self, id: str, table: _Found, key: Sequence[str]) -> str:
        keys = {
            "Source ID": id,
            "From": ".".join(map(_quoted, table.parts)),
            "Connection": self.connection,
            "Natural key": ", ".join(key),
        }
        stamps = [
            c.name for c in table.relation.columns if "datetime" in c.type.name and c.name.isidentifier()
        ]
        advice = [] if key else ["It has no primary key. Add a Natural key, and loads will merge its rows."]
        if stamps:
            advice += [
                "To read only changes, set the Dataset's strategy to merge, and add such a line as:",
                f"Increment filter: {stamps[-1]} >= {{{{DELTA_CUTOFF}}}}",
            ]
        return _yaml({name: value for name, value in keys.items() if value}) + "".join(
            f"# {line}\n" for line in advice
        )


def _as_name(text: str) -> str:
    """What both an object and a file on any system may be called."""
    return re.sub(r'[_/\\.:*?"<>|$\[\]]+', "_", text).strip("_ ") or "Unnamed"


def _quoted(part: str) -> str:
    return part if part.isidentifier() else f"[{part.replace(']', ']]')}]"


def _yaml(keys: Mapping[str, object]) -> str:
    return yaml.safe_dump(dict(keys), sort_keys=False, allow_unicode=True, width=1000)


def _create(file: Path, text: str) -> None:
    with writing(file):
        file.parent.mkdir(exist_ok=True)
        with file.open("x", encoding="utf-8") as opened:
            opened.write(text)


def _primary_keys(server: Server, database: str) -> dict[TableName, list[str]]:
    keys = defaultdict(list)
    with server.session(database) as session:
        for schema, table, column in session.rows(PRIMARY_KEYS[server.dialect.name]):
            keys[TableName(database, schema, table)].append(column)
    return keys


def _key_of(relation: Relation, keys: Mapping[TableName, list[str]]) -> list[str]:
    """A server that ignores case may spell a constraint's names otherwise than the table's own."""
    name, columns = relation.name, [column.name for column in relation.columns]
    key = keys.get(name) or next((keys[each] for each in keys if folded(each) == folded(name)), [])
    spelled = {each.lower(): each for each in columns} | {each: each for each in columns}
    found = [spelled.get(each) or spelled.get(each.lower(), "") for each in key]
    return found if all(found) else []
