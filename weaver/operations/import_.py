"""`weaver import`: a Source and a Dataset for each table that matches a pattern."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import NamedTuple

from weaver.basics.identity import warehouse_name
from weaver.basics.report import Report
from weaver.config.configuration import Configuration
from weaver.engines.inventory import Inventory
from weaver.errors import CommandError, ConfigError, DatabaseError, ProjectError, did_you_mean, writing
from weaver.operations.import_keys import Proposal, as_yaml, for_files, for_table
from weaver.operations.scope import Scope
from weaver.project.companions import COMPANIONS
from weaver.project.datasets.declarations import files_of, read_dataset, read_source
from weaver.project.documents.settings import Settings
from weaver.project.header.datasets import SourceKeys
from weaver.project.header.files import file_pattern
from weaver.project.model import Shortcut
from weaver.project.project import Project
from weaver.project.reader import configured_project
from weaver.reading.problems import Problems
from weaver.sources.base import SourceReader
from weaver.sources.database import DatabaseReader
from weaver.sources.files.inference import infer_columns
from weaver.sources.files.reader import FileReader, holds_files
from weaver.sources.registry import open_source
from weaver.sql.types import Relation, TableName


@dataclass(frozen=True)
class Imported(Report):
    table: str
    files: list[str]
    natural_key: list[str]
    skipped: str | None = None  # why no file was written
    advice: list[str] = field(default_factory=list)  # the comments in its Source


class _Found(NamedTuple):
    parts: tuple[str, ...]  # as `From` names it
    relation: Relation  # the table itself, which a shortcut only points to

    @property
    def name(self) -> str:
        return ".".join(self.parts)


def import_tables(
    scope: Scope, pattern: str, *, item: str | None = None, source: str | None = None, schema: str = "Core"
) -> list[Imported]:
    """`pattern` is a glob over Schema.Table, in any case. A Warehouse's name may come first.

    If the `source` is a folder or a container, it is a pattern of files.
    """
    project = configured_project(scope.folder, scope.configuration)
    item = _item(project, item)
    writer = _Writer(project, item, source and source.upper(), schema)
    has_code_pages = scope.server.dialect.has_code_pages
    if source and holds_files(source):
        return [_import_files(writer, source, pattern, has_code_pages=has_code_pages)]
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
    counts, imported = Counter(each.parts[-1].lower() for each in matches), []
    for table, key in zip(matches, keys, strict=True):
        columns = table.relation.as_input.columns
        proposal = for_table(columns, key, is_extracted=bool(source), has_code_pages=has_code_pages)
        place, is_shared = {"From": ".".join(map(_quoted, table.parts))}, counts[table.parts[-1].lower()] > 1
        imported.append(writer.write(table.name, table.parts[-2:], place, proposal, is_shared=is_shared))
    return imported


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
    def __init__(self, project: Project, item: str, connection: str | None, schema: str) -> None:
        self.project, self.item, self.connection, self.schema = project, item, connection, schema
        self.taken = {id.local.lower() for id in project.objects if id.item == item}
        sources = project.items[item].sources.values()
        self.taken |= {each.raw.local.lower() for each in sources}
        self.imported = {(s.keys.connection, ".".join(s.keys.table).lower()): s.path for s in sources}

    def write(
        self,
        label: str,
        parts: Sequence[str],
        place: Mapping[str, str],
        proposal: Proposal,
        *,
        is_shared: bool = False,
    ) -> Imported:
        """`parts` give the Source its ID. Its name `is_shared` if another that is imported has it too."""
        key = list(proposal.key)
        if path := self.imported.get((self.connection, label.lower())):
            return Imported(label, [], key, f"{path} already reads it.")
        system, name = map(_as_name, parts)
        source = f"{system}.{name}"
        dataset = f"{self.schema}.{name}"
        if is_shared or self._is_taken(dataset):
            dataset = f"{self.schema}.{system}_{name}"
        objects = [f"Raw.{system}_{name}", f"Stage.{dataset.replace('.', '_')}", dataset]
        if clash := next(filter(self._is_taken, objects), None):
            return Imported(label, [], key, f"The project already has {clash}.")

        source_keys = {"Source ID": source, **place, "Connection": self.connection, **proposal.source}
        comments = "".join(f"# {line}\n" for line in proposal.advice)
        texts = {
            f"Warehouse/{self.item}/sources/{source}.yml": as_yaml(source_keys) + comments,
            f"Warehouse/{self.item}/datasets/{dataset}.yml": as_yaml(
                {"Dataset ID": dataset, "Sources": [source], **proposal.dataset}
            ),
        }
        problems = Problems()
        settings = Settings(Configuration("", dialect=self.project.dialect), problems)
        for read, (path, text) in zip((read_source, read_dataset), texts.items(), strict=True):
            read(text, path, self.item, settings, problems)
        try:
            problems.raise_any()
        except ProjectError as error:
            return Imported(label, [], key, error.problems[0].message)
        for path, text in texts.items():
            file = self.project.folder / path
            with writing(file):
                file.parent.mkdir(exist_ok=True)
                with file.open("x", encoding="utf-8") as opened:
                    opened.write(text)
        self.taken |= {each.lower() for each in objects}
        return Imported(label, list(texts), key, advice=proposal.advice)

    def _is_taken(self, name: str) -> bool:
        return name.lower() in self.taken


def _import_files(writer: _Writer, connection: str, pattern: str, *, has_code_pages: bool) -> Imported:
    try:
        files = files_of(SourceKeys.model_construct(files=file_pattern(pattern)))
    except ValueError as error:
        raise CommandError(f"The pattern {error}") from None
    if not (files and files.format):
        raise CommandError(f'"{pattern}" has to end in .csv, .tsv, .parquet or .jsonl, with or without .gz.')
    reader = FileReader(connection, files)
    if not (listed := reader.listed()):
        raise CommandError(
            f"No file in {reader.store.place} matches \"{pattern}\". Write one such as 'clicks/**/*.csv'."
        )
    is_pattern, names = (
        files.pattern != listed[0].name,
        files.pattern.removesuffix(".gz").rpartition(".")[0].split("/"),
    )
    try:
        columns = infer_columns(reader, (), {})
    except DatabaseError as error:  # the remedy is a key of the Source, so that has to be written
        if error.transient:
            raise
        proposal = for_files((), is_pattern=is_pattern, has_code_pages=has_code_pages)
        proposal.advice.insert(0, f"It has no Columns yet. {' '.join(str(error).split())}")
    else:
        if files.format != "json lines" and sum(each.nullable for each in columns) > len(columns) / 2:
            raise CommandError(
                f'The files that match "{pattern}" share few columns. Import each kind with its own pattern.'
            )
        proposal = for_files(columns, is_pattern=is_pattern, has_code_pages=has_code_pages)
    name = next(
        (each for part in reversed(names) if (each := re.sub(r"[*?]", "", part).strip("-_ "))), "Files"
    )
    return writer.write(files.pattern, (connection.capitalize(), name), {"Files": files.pattern}, proposal)


def _as_name(text: str) -> str:
    """A name that is valid both for an object and for a file on any system."""
    return re.sub(r'[_/\\.:*?"<>|$\[\]]+', "_", text).strip("_ ") or "Unnamed"


def _quoted(part: str) -> str:
    return part if part.isidentifier() else f"[{part.replace(']', ']]')}]"
