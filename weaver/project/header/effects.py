"""What a change to a header key means for Build. Each key's type says so, as in `Resets[Flag]`."""

from enum import Enum
from functools import cache
from typing import Annotated, TypeVar

from pydantic import BaseModel

T = TypeVar("T")


class Effect(Enum):
    RECORDS = "Build updates the catalogue, and nothing else."
    REINSTALLS = "Build installs the program again. The rows and the bookmark stay."
    RECHECKS = "The same, and the next load has work to do even if no input has changed."
    RESETS = "The stored rows may now be wrong, so the bookmark goes back to 1900."
    RECREATES = "The table is dropped and made again."
    DERIVES = "The query, the columns or the kind of load derive from it, and Build compares those."


Records = Annotated[T, Effect.RECORDS]
Reinstalls = Annotated[T, Effect.REINSTALLS]
Rechecks = Annotated[T, Effect.RECHECKS]
Resets = Annotated[T, Effect.RESETS]
Recreates = Annotated[T, Effect.RECREATES]
Derives = Annotated[T, Effect.DERIVES]


@cache
def effects(header: type[BaseModel]) -> dict[str, Effect]:
    """The effect of each of a header's keys, by its name in Python."""
    found = {}
    for name, declared in header.model_fields.items():
        marks = [each for each in declared.metadata if isinstance(each, Effect)]
        assert len(marks) == 1, f"{header.__name__}.{name} must say what a change to it means for Build"
        found[name] = marks[0]
    return found
