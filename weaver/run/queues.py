"""The message that names a node, and what a worker needs of a queue."""

import json
import re
from typing import NamedTuple, Protocol

from weaver.errors import CommandError

FORMAT = 1
WORKFLOW_ID = re.compile(r"[0-9a-f]{32}")


class NewerMessage(CommandError):
    """A later release sent it, and only such a release can handle it."""


class Message(NamedTuple):
    workflow: str
    node: str

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, "workflow": self.workflow, "node": self.node})

    @classmethod
    def from_json(cls, text: str | bytes) -> "Message":
        try:
            fields = json.loads(text)
        except (ValueError, RecursionError):
            fields = None
        match fields:
            case {"format": int(version)} if version > FORMAT:
                raise NewerMessage(
                    f"A queue message is in format {version}, and this release reads up to {FORMAT}. "
                    "Deploy the newer weaver-functions."
                )
            case {"format": int(), "workflow": str(workflow), "node": str(node)} if WORKFLOW_ID.fullmatch(
                workflow
            ):
                return cls(workflow, node)
        raise CommandError(
            "A queue message does not name a workflow and a node. Start runs with POST /api/runs."
        )


class Queue(Protocol):
    # Whether other processes read it. Then the workers keep the concurrency cap, and wake waiting runs.
    is_shared: bool

    def send(self, message: Message, delay: float = 0) -> None: ...


class NoQueue:
    """For a process that only winds a run up, and loads nothing."""

    is_shared = False

    def send(self, message: Message, delay: float = 0) -> None:
        pass
