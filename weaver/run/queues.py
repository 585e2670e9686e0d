"""The message that names a node, and what a worker needs of a queue."""

import json
import re
from contextlib import suppress
from typing import Literal, NamedTuple, Protocol

from weaver.catalogue.records import Codec, Damaged
from weaver.errors import CommandError

WORKFLOW_ID = re.compile(r"[0-9a-f]{32}")


class Message(NamedTuple):
    workflow: str
    node: str  # empty, in the two kinds below
    doctor: Literal["check", "rehearse"] | None = (
        None  # in one that asks for that, and names no real workflow
    )
    watch: int = 0  # in one that watches over a run: 1, plus the looks in a row that came to nothing

    def to_json(self) -> str:
        return _MESSAGE.encode(self)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Message":
        """Raises `NewerFormat` for one that a later release sent."""
        with suppress(ValueError, RecursionError, Damaged):
            stored = json.loads(text)
            if isinstance(stored, dict) and isinstance(stored.get("format"), int):
                message = _MESSAGE.load(stored)
                if WORKFLOW_ID.fullmatch(message.workflow) and message.watch >= 0:
                    return message
        raise CommandError(
            "A queue message does not name a workflow and a node. Start runs with POST /api/runs."
        )


_MESSAGE = Codec("queue message", Message, "Deploy the newer weaver-functions.")


class Queue(Protocol):
    # Whether other processes read it. Then the workers limit concurrency, and wake waiting runs.
    is_shared: bool

    def send(self, message: Message, delay: float = 0) -> None: ...


class NoQueue:
    """Drops every message. For a process that only cancels or ends runs, and loads nothing."""

    is_shared = False

    def send(self, message: Message, delay: float = 0) -> None:
        pass
