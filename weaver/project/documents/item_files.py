"""An item's smaller files: shortcuts, schemas and programmables."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from weaver.basics.identity import ObjectId, is_name, warehouse_name
from weaver.errors import DiscoveryError, IdentityError, SqlError
from weaver.project.documents.bodies import one_batch
from weaver.project.documents.settings import Settings
from weaver.project.header import fields
from weaver.project.header.documents import Header
from weaver.project.model import Dependency, Programmable, Schema, Shortcut
from weaver.reading.files import file_hash
from weaver.reading.keys import Keys, read_keys
from weaver.reading.problems import Problems
from weaver.sql.names import normal_form, relations
from weaver.sql.types import TableName

_PART = r"(?:\[((?:[^\]]|\]\])+)\]|\"([^\"]+)\"|([\w@#$]+))"
_ROUTINE = re.compile(rf"(?i)\bcreate\s+or\s+alter\s+(procedure|function)\s+{_PART}\s*\.\s*{_PART}")


class _Shortcuts(Keys):
    logical: dict[str, Any] = Field({})
    physical: dict[str, Any] = Field({})


def read_shortcuts(text: str, path: str, item: str, problems: Problems) -> Iterator[Shortcut]:
    checked = read_keys(_Shortcuts, text, path, problems)
    if not checked:
        return
    for section, entries in checked.keys:
        for destination, source in entries.items():
            line = checked.yaml.line(section, destination)
            try:
                yield _shortcut(item, section, destination, fields.text(source), path, line)
            except ValueError as error:
                problems.add(path, line, f'The shortcut "{destination}" {error}')


def _shortcut(item: str, section: str, destination: str, written: str, path: str, line: int) -> Shortcut:
    prefix, logical = f"Warehouse/{item}/", section == "logical"
    if not destination.startswith(prefix):
        raise ValueError(f"must be in this item. Write it as {prefix}Schema.Object.")
    schema, name = fields.declared_name(destination.removeprefix(prefix))
    place = "Lakehouse/Name/Tables" if written.lower().startswith("lakehouse/") else "Warehouse/Name"
    malformed = ValueError(f'has the source "{written}". Write it as {place}/Schema.Object.')
    match written.split("/"):
        case ["Warehouse", database, local]:
            from_warehouse = True
        case ["Lakehouse", database, "Tables", local]:
            from_warehouse = False
        case ["Lakehouse", database, local] if not logical:
            from_warehouse = False
        case _:
            raise malformed
    try:
        source = TableName(warehouse_name(f"Warehouse/{database}"), *fields.local_name(local))
    except (IdentityError, ValueError):
        raise malformed from None
    in_project = logical and from_warehouse
    if in_project and source.database == item:
        raise ValueError("has its source in the same item. Read that object directly, or write a View.")
    return Shortcut(
        id=ObjectId(item, schema, name),
        path=path,
        file_hash=file_hash("\0".join((item, f"{schema}__{name}", "view", section, written, ""))),
        dependencies=(Dependency(written, ObjectId(*source)),) if in_project else (),
        lines={"Shortcut": line},
        logical=logical,
        source_type="Warehouse" if from_warehouse else "Lakehouse",
        source=source,
        written=written,
    )


def _schema_name(name: str) -> str:
    if not is_name(name) or name == "_" or len(name.split()) > 1:
        raise ValueError('must be a name with no dot or space, and not "_".')
    return fields.fits(name, fields.NAME_BYTES)


_Description = Annotated[fields.Text, AfterValidator(lambda text: fields.fits(text, fields.PROSE_BYTES))]


class _SchemaFile(Header):
    id: Annotated[fields.Text, AfterValidator(_schema_name)] = Field(alias="Schema ID")
    description: _Description | None = None


def read_schema(text: str, path: str, problems: Problems) -> tuple[Schema, int] | None:
    """A schema, and the line of its ID."""
    checked = read_keys(_SchemaFile, text, path, problems)
    if not checked:
        return None
    return Schema(checked.keys.id, checked.keys.description, file_hash(text)), checked.lines["Schema ID"]


def read_programmable(
    text: str, path: str, stem: str, item: str, settings: Settings, problems: Problems
) -> Programmable | None:
    try:
        identity = ObjectId(item, *fields.local_name(stem))
    except ValueError as error:
        problems.add(path, 1, f"The file's name {error}", DiscoveryError)
        return None
    if identity.schema == "_":
        problems.add(path, 1, 'The schema "_" is kept for generated objects. Choose another.', DiscoveryError)
    found = list(_ROUTINE.finditer(text))
    found = [each for each in found if each[1].lower() == "procedure"] or found  # which may make a function
    line = text.count("\n", 0, found[-1].start()) + 1 if found else 1
    guess = "function" if re.search(r"(?i)create\s+function", text) else "procedure"
    kind = found[0][1].lower() if found else guess
    if len(found) != 1:
        wanted = f'"create or alter {kind} {stem}"'
        problems.add(path, line, f"The file needs exactly one {wanted}, in full, but has {len(found)}.")
    elif (
        name := ".".join(filter(None, found[0].groups()[1:])).replace("]]", "]")
    ).casefold() != stem.casefold():
        problems.add(path, line, f'The {kind} is "{name}" but the file is "{stem}". Make them agree.')
    try:
        text = settings.in_sql(text, 1) if settings.dialect == "tsql" else text
        batch, first = one_batch(text, "tsql", 1)
        reads = tuple(dict.fromkeys(each.parts for each in relations(batch)))
    except SqlError as error:
        problems.add(path, error.line, str(error))
        return None
    kept = text if batch == text.strip() else "\n" * (first - 1) + batch
    # A new comment is no reason to replace a function, which views may be holding on to.
    signed = " ".join(normal_form(kept)) if kind == "function" else text
    return Programmable(identity, path, file_hash(signed), kept, kind == "function", reads)
