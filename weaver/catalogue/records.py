"""The one codec for everything that is stored as JSON.

A record is stored with named keys and a `format`. A key that has its default is left out, so a record that
uses no new feature stays readable by older releases. An unknown key or a newer format is refused, since to
ignore it could load the wrong rows.
"""

import json
from collections.abc import Mapping
from dataclasses import is_dataclass
from functools import cache, cached_property
from inspect import signature
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from weaver.catalogue.migrations import MIGRATIONS
from weaver.catalogue.migrations.base import Json
from weaver.errors import CatalogueStateError
from weaver.program.steps import Variable

T = TypeVar("T")
_UNKNOWN = ("unexpected_keyword_argument", "extra_forbidden", "union_tag_invalid", "enum")


class NewerFormat(CatalogueStateError):
    """A later release wrote the record, and only such a release can use it."""


class Damaged(CatalogueStateError):
    """No release would have written the record."""


class Codec(Generic[T]):
    def __init__(self, name: str, record: type[T], remedy: str = "Upgrade weaver-functions.") -> None:
        """`name` is the record's key in a migration's `upgrades`, and its name in messages."""
        self._name, self._record, self._remedy = name, record, remedy
        self._migrations = [each for each in MIGRATIONS if name in each.upgrades]
        self._format = max((each.number for each in self._migrations), default=1)

    def dump(self, record: T, format: int | None = None) -> Json:
        """`format` is the catalogue's, which is older than this release's until a Build migrates it."""
        stored = {"format": self._format, **_plain(record)}
        for migration in reversed(self._migrations):
            if format and migration.number > format:
                stored = migration.downgrades[self._name](stored)
        return stored

    def load(self, stored: Mapping[str, Any]) -> T:
        stored = dict(stored)
        format = stored.pop("format", 1)
        if format > self._format:
            raise self._newer(f"is in format {format}, and this release reads up to {self._format}")
        for migration in self._migrations:
            if migration.number > format:
                stored = migration.upgrades[self._name](stored)
        try:
            return self._adapter.validate_python([stored])[0]
        except ValidationError as error:
            faults = error.errors()
        fault = next((each for each in faults if "missing" in each["type"]), faults[0])
        key = ".".join(map(str, fault["loc"][1:]))[:200]
        if fault["type"] in _UNKNOWN:
            raise self._newer(f'has "{key}" in a form that this release does not know')
        raise Damaged(f'A stored {self._name} is damaged at "{key}". Restore the catalogue.')

    def encode(self, record: T, format: int | None = None) -> str:
        return json.dumps(self.dump(record, format), separators=(",", ":"))

    def decode(self, text: str) -> T:
        return self.load(json.loads(text))

    @cached_property
    def _adapter(self) -> TypeAdapter[list[T]]:
        # Inside a list, since pydantic takes no settings for a dataclass that stands alone.
        return TypeAdapter(list[self._record], config=ConfigDict(extra="forbid"))  # type: ignore[name-defined]

    def _newer(self, cause: str) -> NewerFormat:
        return NewerFormat(f"A stored {self._name} {cause}. {self._remedy}")


def _plain(value: Any) -> Any:
    """pydantic would write a named tuple by position, and leave out a step's tag as a default."""
    if isinstance(value, Variable):
        return value.name
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", exclude_defaults=True)
    if is_dataclass(value) or hasattr(value, "_fields"):
        kind: type = type(value)
        pairs = ((key, getattr(value, key), default) for key, default in _defaults(kind).items())
        return {key: _plain(each) for key, each, default in pairs if each != default or key == "step"}
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    return [*map(_plain, value)] if isinstance(value, list | tuple) else value


@cache
def _defaults(record: type) -> dict[str, object]:
    return {name: each.default for name, each in signature(record).parameters.items()}
