"""The names of items and objects."""

import re
import shlex
from collections.abc import Iterable
from typing import NamedTuple

from weaver.errors import CommandError, IdentityError, did_you_mean


class ObjectId(NamedTuple):
    """`Warehouse/<item>/<schema>.<name>`, where the item is the logical one."""

    item: str
    schema: str
    name: str

    def __str__(self) -> str:
        return f"Warehouse/{self.item}/{self.local}"

    @property
    def local(self) -> str:
        return f"{self.schema}.{self.name}"

    @classmethod
    def parse(cls, text: str, item: str | None = None) -> "ObjectId":
        """Read a full identity, or `Schema.Object` within `item`."""
        *owner, local = text.split("/")
        schema, _, name = local.partition(".")
        if len(owner) == 2 and owner[0] == "Warehouse":
            item = owner[1]
        elif owner:
            item = None
        if item is None or not all(map(is_name, (item, schema, name))):
            raise IdentityError(
                f'"{text}" is not the name of an object. Write Schema.Object or Warehouse/Item/Schema.Object.'
            )
        return cls(item, schema, name)


def is_name(text: str) -> bool:
    return bool(text) and text == text.strip() and text.isprintable() and not set(text) & set("/\\.:")


def warehouse_name(text: str) -> str:
    """The name in `Warehouse/<name>`, for an item or a physical Warehouse."""
    kind, _, name = text.partition("/")
    name = name.strip()
    if kind != "Warehouse" or not name.strip(".") or not name.isprintable() or set(name) & set('/\\:*?"<>|'):
        raise IdentityError(f'"{text}" is not the name of a Warehouse. Write it as Warehouse/Name.')
    return name


def find_object(text: str, known: Iterable[ObjectId]) -> ObjectId:
    """The object that a user means by `Schema.Object` or by its full name."""
    known = list(known)
    found = [id for id in known if text in (str(id), id.local)]
    found = found or [id for id in known if text.lower() in (str(id).lower(), id.local.lower())]
    if len(found) > 1:
        raise CommandError(f'"{text}" could be {" or ".join(map(str, found))}. Give the full name.')
    if not found:
        hint = did_you_mean(text, [id.local for id in known]) or " Write it as Schema.Object."
        raise CommandError(f'There is no object "{text}".{hint}')
    return found[0]


def reload_command(id: ObjectId, items: Iterable[str] = ()) -> str:
    """The command that reloads one table and its descendants, in its own item and these others."""
    return load_command(id, "--reload", "--descendants", items=items)


def load_command(id: ObjectId, *flags: str, items: Iterable[str] = ()) -> str:
    named = (f"Warehouse/{item}" for item in dict.fromkeys([id.item, *items]))
    pattern = ".".join(map(re.escape, id[1:]))
    return shlex.join(["weaver", "load", *named, "--name", pattern, *flags])
