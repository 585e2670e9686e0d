"""The managed tables whose past an incremental table depends on."""

from typing import NamedTuple

from weaver.basics.identity import ObjectId


class Input(NamedTuple):
    id: ObjectId
    database: str
    minds_refill: bool = True  # whether the reader is misled if the input is emptied and filled again
    minds_updates: bool = False  # whether it appends each row that the input updates
