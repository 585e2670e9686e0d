"""Reading a whole project: every file, then everything that ties one file to another."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

from weaver.basics.grants import Grant
from weaver.basics.graphs import reach
from weaver.basics.identity import ObjectId
from weaver.basics.states import Kind, Otherwise
from weaver.config.configuration import BodyDialect, Configuration
from weaver.errors import DiscoveryError, GraphError
from weaver.project.calls import after_what_it_runs, with_calls, with_hidden_reads
from weaver.project.companions import QUARANTINE, REJECTS
from weaver.project.consulted import audit_faults, consulted
from weaver.project.datasets.declarations import read_dataset, read_source
from weaver.project.datasets.nodes import DatasetNodes
from weaver.project.datasets.seeds import read_seed
from weaver.project.documents.checks import unknown_columns
from weaver.project.documents.document import read_document
from weaver.project.documents.item_files import read_programmable, read_schema, read_shortcuts
from weaver.project.documents.settings import Settings
from weaver.project.graph import Names, first_line, in_order
from weaver.project.header.documents import LoadKeys
from weaver.project.header.fields import NAME_BYTES
from weaver.project.history import history_header, history_of
from weaver.project.layout import discover
from weaver.project.lineage.objects import trace
from weaver.project.model import (
    Check,
    Declared,
    Dependency,
    Document,
    Generated,
    History,
    Programmable,
    Schema,
    Shortcut,
    Table,
    Validation,
)
from weaver.project.project import Item, Project
from weaver.project.references import References
from weaver.reading.files import file_hash, read_or_report
from weaver.reading.problems import Problems
from weaver.sql.names import Read

_FOLDER_OF = {Kind.TEST: "tests", Kind.ASSUMPTION: "assumptions"}


def read_project(folder: Path, dialect: BodyDialect = "tsql") -> Project:
    """A project that takes nothing else from a configuration."""
    return configured_project(folder, Configuration("", dialect=dialect))


def configured_project(folder: Path, configuration: Configuration) -> Project:
    """Raises a ProjectError that lists every problem."""
    return _Reader(folder, configuration).project()


def read_validation(path: Path, item: str, configuration: Configuration) -> Validation:
    """One Test or Assumption on its own. The names that it reads and refers to are not checked."""
    problems = Problems()
    text = read_or_report(path, str(path), problems)
    settings = Settings(configuration, problems)
    draft = None if text is None else read_document(text, str(path), item, settings, problems)
    if draft and not isinstance(draft.document, Validation):
        message = f"This is a {draft.document.kind}. Give a file with a Test ID or an Assumption ID."
        problems.add(str(path), first_line(draft.document), message)
    problems.raise_any()
    assert draft
    assert isinstance(draft.document, Validation)
    reads = dict.fromkeys(Dependency(".".join(read.parts), None) for read in draft.reads)
    return replace(draft.document, dependencies=tuple(reads))


def read_programmables(folder: Path, item: str, configuration: Configuration, script: str) -> Item:
    """An item with nothing but its programmables, and with none unless the script may call one."""
    files = (folder / "Warehouse" / item / "programmables").glob("*.*")
    if not any(each.stem.rpartition(".")[2].casefold() in script.casefold() for each in files):
        return Item(item, {}, ())
    reader = _Reader(folder, configuration)
    programmables = reader.programmables(item)
    reader.problems.raise_any()
    return Item(item, {}, programmables)


class _Reader:
    def __init__(self, folder: Path, configuration: Configuration) -> None:
        self.folder, self.dialect = folder, configuration.dialect
        self.ignores_case, self.problems = configuration.ignores_case, Problems()
        self.settings = Settings(configuration, self.problems)
        self.layout = discover(folder, self.problems)
        self.names = Names(self.problems)
        self.nodes = DatasetNodes(self.names)
        self.reads: dict[ObjectId, list[Read]] = {}

    def project(self) -> Project:
        items = {name: self._item(name) for name in sorted(self.layout.items)}
        objects = self.names.objects
        documents = {each.id: each.header for each in objects.values() if isinstance(each, Document)}
        histories = {id: history_header(each) for id, each in objects.items() if isinstance(each, History)}
        references = References(self.names, {**documents, **histories, **self.nodes.described()})
        generated = self.nodes.link(references)
        linked = {id: self._linked(generated.get(id, each), references) for id, each in objects.items()}
        linked = {id: self._with_grants(self._with_checks(each, linked)) for id, each in linked.items()}
        linked = {id: self._with_calls(each, items[id.item]) for id, each in linked.items()}
        if self.dialect == "tsql":
            after_what_it_runs(linked, self.names)
        ordered = in_order(linked, self.nodes.built_after(), self.problems)
        for source in self.nodes.sources.values():
            items[source.item].sources[source.name] = source
        for dataset in self.nodes.datasets.values():
            items[dataset.item].datasets[dataset.name] = dataset
        self.problems.raise_any()
        self._check_rules(ordered)
        self._check_audits(ordered)
        self.problems.raise_any()
        not_built = tuple(sorted(self.layout.not_built))
        return Project(self.folder, self.dialect, items, ordered, not_built, self.ignores_case)

    def _files(self, item: str, role: str) -> Iterator[tuple[str, str, str]]:
        """The text, path and stem of each readable file in this role."""
        for file in self.layout.items[item].get(role, ()):
            path = file.relative_to(self.folder).as_posix()
            text = read_or_report(file, path, self.problems)
            if text is None:
                self._mark_broken(item, file.stem)
            else:
                yield text, path, normalize("NFC", file.stem)  # macOS may store an accent as two characters

    def _mark_broken(self, item: str, stem: str) -> None:
        schema, _, name = stem.partition(".")
        self.names.broken |= {ObjectId(item, schema, name), history_of(ObjectId(item, schema, name))}

    def _check_stem(self, item: str, path: str, stem: str, name: str, line: int) -> None:
        if normalize("NFC", name) != stem:
            message = f'The ID is "{name}" but the file is named "{stem}". Make them agree, case included.'
            self.problems.add(path, line, message, DiscoveryError)
            self._mark_broken(item, stem)

    def _item(self, item: str) -> Item:
        known = len(self.names.objects)
        for role in ("documents", "tests", "assumptions"):
            for text, path, stem in self._files(item, role):
                self._document(text, path, stem, item, role)
        for text, path, _ in self._files(item, "shortcuts"):
            for shortcut in read_shortcuts(text, path, item, self.problems):
                self.names.add(shortcut)
        self._seeds(item)
        self._sources_and_datasets(item)
        for each in list(self.names.objects.values())[known:]:
            self._history(each)
        programmables = tuple(with_hidden_reads(each, self.names) for each in self.programmables(item))
        declared = list(self.names.objects.values())[known:]
        users = [(each.id.schema, each.path, first_line(each)) for each in declared]
        users += [(each.id.schema, each.path, 1) for each in programmables]
        return Item(item, self._schemas(item, users), programmables)

    def _document(self, text: str, path: str, stem: str, item: str, role: str) -> None:
        draft = read_document(text, path, item, self.settings, self.problems)
        if not draft:
            self._mark_broken(item, stem)
            return
        document, home = draft.document, _FOLDER_OF.get(draft.document.kind, "documents")
        self._check_stem(item, path, stem, document.id.local, first_line(document))
        if home != role:
            place = f"Warehouse/{item}/" + ("" if home == "documents" else f"{home}/")
            message = f"This {document.kind} belongs in {place}. Move it there."
            self.problems.add(path, first_line(document), message, DiscoveryError)
        if self.names.add(document):
            self.reads[document.id] = draft.reads

    def _seeds(self, item: str) -> None:
        files = list(self._files(item, "seeds"))
        headers = {stem: (text, path) for text, path, stem in files if not path.lower().endswith(".csv")}
        for text, path, stem in (each for each in files if each[1].lower().endswith(".csv")):
            if found := read_seed(
                text, path, stem, headers.pop(stem, None), item, self.settings, self.problems
            ):
                self.nodes.add_source(found[0])
                self.nodes.add_dataset(found[1])
            else:
                self._mark_broken(item, stem)
        for stem, (_, path) in headers.items():
            if "." in stem and ObjectId(item, *stem.split(".", 1)) not in self.names.broken:
                self.problems.add(path, 1, f"There is no {stem}.csv beside it. Add that, or remove this.")

    def _sources_and_datasets(self, item: str) -> None:
        unread = {(item, normalize("NFC", file.stem)) for file in self.layout.items[item].get("sources", ())}
        for text, path, stem in self._files(item, "sources"):
            if source := read_source(text, path, item, self.settings, self.problems):
                self._check_stem(item, path, stem, source.name, source.line("Source ID"))
                self.nodes.add_source(source)
        for _, stem in unread - self.nodes.sources.keys():
            self.nodes.broken_sources.add((item, stem))
            self._mark_broken(item, f"Raw.{stem.replace('.', '_')}")
        for text, path, stem in self._files(item, "datasets"):
            if dataset := read_dataset(text, path, item, self.settings, self.problems):
                self._check_stem(item, path, stem, dataset.name, dataset.line("Dataset ID"))
                self.nodes.add_dataset(dataset)
            else:
                self._mark_broken(item, stem)
                self._mark_broken(item, f"Stage.{stem.replace('.', '_')}")

    def _loaded(self, declared: Declared) -> tuple[LoadKeys, tuple[Check, ...]] | None:
        """The keys and checks of a Table or Dataset."""
        if isinstance(declared, Table):
            return declared.header, declared.checks
        dataset = self.nodes.datasets.get(declared.id)
        return (dataset.keys, dataset.checks) if dataset and not dataset.is_view else None

    def _history(self, table: Declared) -> None:
        if not (loaded := self._loaded(table)) or not loaded[0].history:
            return
        id, line = history_of(table.id), table.lines.get("History", 1)
        if other := self.names.ignoring_case(id.item, id.local):
            message = f'History keeps its versions in "{id.local}", which {other.path} declares. Rename that.'
            self.problems.add(table.path, line, message)
        elif len(id.name.encode()) > NAME_BYTES:
            self.problems.add(
                table.path, line, f"{id.local} would be over {NAME_BYTES} bytes. Shorten the ID."
            )
        else:
            own = (Dependency(table.id.local, table.id),)
            self.names.add(
                History(
                    id=id,
                    path=table.path,
                    file_hash=table.file_hash,
                    dependencies=own,
                    lines={"History": line},
                )
            )

    def _with_checks(self, declared: Declared, linked: Mapping[ObjectId, Declared]) -> Declared:
        loaded = self._loaded(declared)
        if not loaded or not (loaded[0].checks or loaded[0].audits):
            return declared
        return replace(declared, consulted=consulted(declared, *loaded, self.names, linked))

    def _with_calls(self, declared: Declared, item: Item) -> Declared:
        if not item.programmables or self.dialect != "tsql":
            return declared
        texts = self.nodes.expressions(declared) if isinstance(declared, Generated) else []
        texts += [declared.body.text] if isinstance(declared, Document) else []
        texts += [each.query.text for each in getattr(declared, "cursors", ()) if each.query]
        rules = [each.rule for each in loaded[1]] if (loaded := self._loaded(declared)) else []
        return with_calls(declared, texts, rules, item.programmables, self.names)

    def _with_grants(self, declared: Declared) -> Declared:
        """Whoever may read a table may read its history, which only its load writes."""
        is_history = isinstance(declared, History)
        owner = self.names.objects[declared.parents[0]] if is_history else declared
        keys = self.nodes.datasets[owner.id].keys if owner.id in self.nodes.datasets else None
        written = getattr(owner.header if isinstance(owner, Document) else keys, "grants", None) or ()
        grants = [Grant(privilege, name) for privilege, names in written for name in names]
        kept = tuple(sorted(each for each in grants if each.is_for_reading or not is_history))
        return replace(declared, grants=kept) if kept else declared

    def _check_rules(self, objects: Mapping[ObjectId, Declared]) -> None:
        """Where only the engine can tell a query's columns, this is left to Build."""
        tables = [each for each in objects.values() if isinstance(each, Table) and each.checks]
        inferred = [each.id for each in tables if not each.header.columns]
        above = set(reach(inferred, lambda id: objects[id].row_parents))
        traced = trace(self.dialect, {id: each for id, each in objects.items() if id in above})
        for table in tables:
            # Other dialects have stars that rename columns.
            is_plain = self.dialect == "tsql" or "*" not in table.body.text.replace("(*)", "")
            if table.header.columns or (is_plain and traced[table.id].is_whole):
                columns = [
                    *(table.header.columns or traced[table.id].columns),
                    *(k.name for k in table.hashed_keys),
                ]
                for line, message in unknown_columns(table.checks, columns):
                    self.problems.add(table.path, line, message)

    def _check_audits(self, objects: Mapping[ObjectId, Declared]) -> None:
        for table in (each for each in objects.values() if isinstance(each, Table)):
            for message in audit_faults(table, [objects[id] for id in table.audits], self.dialect):
                self.problems.add(table.path, table.lines["Audits"], message)

    def programmables(self, item: str) -> tuple[Programmable, ...]:
        found: dict[str, Programmable] = {}
        for text, path, stem in self._files(item, "programmables"):
            each = read_programmable(text, path, stem, item, self.settings, self.problems)
            if each and (other := found.setdefault(stem.casefold(), each)) is not each:
                self.problems.add(path, 1, f"This {each.kind} is also declared in {other.path}. Keep one.")
        return tuple(found.values())

    def _schemas(self, item: str, users: list[tuple[str, str, int]]) -> dict[str, Schema]:
        """The schemas in use. `users` has the schema, path and line of each object in the item."""
        files: dict[str, Schema] = {}
        mentions = []
        for text, path, stem in self._files(item, "schemas"):
            if found := read_schema(text, path, self.problems):
                schema, line = found
                self._check_stem(item, path, stem, schema.name, line)
                if files.setdefault(schema.name, schema) is not schema:
                    self.problems.add(path, line, f'The schema "{schema.name}" has two files. Keep one.')
                mentions.append((schema.name, path, line))
        spellings: dict[str, tuple[str, str]] = {}
        for name, path, line in mentions + users:
            first, first_path = spellings.setdefault(name.casefold(), (name, path))
            if first != name:
                message = f'The schema "{name}" differs only by case from "{first}" in {first_path}. Use one.'
                self.problems.add(path, line, message)
        used = sorted({name for name, _, _ in users})
        return {name: files.get(name) or Schema(name, None, file_hash(name)) for name in used}

    def _linked(self, declared: Declared, references: References) -> Declared:
        self._check_companion_name(declared)
        if isinstance(declared, Shortcut):
            self._check_source(declared)
        if not isinstance(declared, Document):
            return declared
        dependencies = self.names.dependencies(declared, self.reads[declared.id])
        header = references.resolved(declared, declared.header)
        return replace(declared, dependencies=dependencies, header=header)

    def _check_companion_name(self, declared: Declared) -> None:
        local = declared.id.local
        for suffix, holds, *_ in (REJECTS, QUARANTINE):
            if local.lower().endswith(suffix.lower()) and not isinstance(declared, Validation):
                table = self.names.ignoring_case(declared.id.item, local[: -len(suffix)])
                checks = loaded[1] if table and (loaded := self._loaded(table)) else ()
                has_it = suffix == REJECTS.suffix or any(c.otherwise == Otherwise.QUARANTINE for c in checks)
                if table and table.kind == Kind.TABLE and has_it:
                    message = f'"{local}" is where loads put {holds} of {table.id.local}. Rename it.'
                    self.problems.add(declared.path, first_line(declared), message)

    def _check_source(self, shortcut: Shortcut) -> None:
        source, hint = ObjectId(*shortcut.source), ""
        if not shortcut.logical or source in self.names.broken:
            return
        if shortcut.source_type == "Lakehouse":
            if f"Lakehouse/{source.item}" in self.layout.not_built:
                return
        elif source not in self.names.objects:
            hint = self.names.hint(source)
        elif not isinstance(self.names.objects[source], Validation):
            return
        remedy = hint or ' For an object outside it, use the "physical" section.'
        message = f'"{shortcut.written}" is not a Table, View or shortcut of this project.{remedy}'
        self.problems.add(shortcut.path, first_line(shortcut), message, GraphError)
