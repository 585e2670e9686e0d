"""The managed tables that a table reads, and what it has to know of their past."""

from enum import StrEnum
from typing import NamedTuple

from weaver.basics.identity import ObjectId


class Upset(StrEnum):
    """What can happen to an input and mislead a reader. The catalogue stores these values."""

    RESTORE = "restore"  # its target went back to an earlier state
    REFILL = "refill"  # its rows were inserted again, with new stamps and identities
    RECOVERY = "recovery"  # it got back rows that it had lacked for a time
    REWRITE = "rewrite"  # its rows were updated because of a Build


class Input(NamedTuple):
    id: ObjectId
    database: str
    minds: tuple[Upset, ...] = ()  # with none, it matters only whether the input is loaded


class Following(NamedTuple):
    """What an `auto` table follows. The catalogue stores this."""

    inputs: tuple[Input, ...] = ()
    columns: tuple[str, ...] = ()  # in lower case, those that it wants in their feeds
    explanation: tuple[str, ...] = ()  # a sentence for each input, or why it is always loaded whole
    is_local: bool = False  # whether all that it reads is in its own target
