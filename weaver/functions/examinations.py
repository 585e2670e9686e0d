"""`weaver doctor` inside the app.

A rehearsal takes longer than a request may, so the queue function does the work, which also proves the queue.
There may be no catalogue yet, so the report is kept as a message on a queue that nothing is triggered by.
"""

import uuid
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from azure.core.exceptions import ResourceNotFoundError

from weaver.basics.redaction import redact
from weaver.basics.text import cut
from weaver.errors import CommandError, WeaverError
from weaver.functions.app import App
from weaver.functions.backlog import examine_queues
from weaver.functions.replies import Examination
from weaver.functions.storage import StorageQueue, put, queue_client, reaching
from weaver.operations.checkup import Checkup
from weaver.operations.scope import Scope
from weaver.run.queues import Message

REPORTS = "weaver-doctor"
MOST_REPORTS = 10  # each may have three messages for a moment, and Storage shows only the first 32
_KEPT_SECONDS = 3600
_MOST_BYTES = 45_000  # of a message


def checkups(scope: Scope, *, rehearse: bool) -> Iterator[Checkup]:
    # These bring the SQL parser and Build with them, which would slow every cold start of the app.
    from weaver.operations.doctor import doctor
    from weaver.operations.rehearsal.rehearse import rehearse as rehearsal

    yield from rehearsal(scope) if rehearse else doctor(scope)
    yield from examine_queues()


def ask(kind: Literal["check", "rehearse"]) -> Examination:
    if len({each.id for each in _reports()}) >= MOST_REPORTS:
        raise CommandError(f"The app makes at most {MOST_REPORTS} of these in an hour. Try again later.")
    report = Examination(id=uuid.uuid4().hex, status="waiting")
    put(queue_client(REPORTS), report.model_dump_json(), time_to_live=_KEPT_SECONDS)
    StorageQueue().send(Message(report.id, "", doctor=kind))
    return report


def find(id: str) -> Examination | None:
    """As far as it has come."""
    versions = (each for each in _reports() if each.id == id)
    return max(
        versions, key=lambda each: (each.status in ("succeeded", "failed"), len(each.checks)), default=None
    )


def _reports() -> list[Examination]:
    with reaching(queue := queue_client(REPORTS)), suppress(ResourceNotFoundError):
        return [Examination.model_validate_json(b64decode(each.content)) for each in queue.peek_messages(32)]
    return []


def carry_out(app: App, message: Message, poison: str | None) -> None:
    queue, report, stored = queue_client(REPORTS), Examination(id=message.workflow, status="running"), None

    def store() -> None:
        nonlocal stored
        old, stored = stored, put(queue, _fitting(report), time_to_live=_KEPT_SECONDS)
        with reaching(queue), suppress(ResourceNotFoundError):
            if old:
                queue.delete_message(old)

    for each in _inside(app, message, poison):
        report.checks.append(each)
        store()
    report.status = "failed" if any(each.status == "fault" for each in report.checks) else "succeeded"
    store()


def _inside(app: App, message: Message, poison: str | None) -> Iterator[Checkup]:
    if poison:
        yield Checkup("Queue function", "fault", "Its worker stopped on every try. Read the app's logs.")
        return
    yield Checkup("Queue function", "ok", "The app sent itself a message, and a worker took it.")
    try:
        yield from checkups(app.scope, rehearse=message.doctor == "rehearse")
    except WeaverError as error:
        yield Checkup("Settings", "fault", str(error))
    except Exception as error:  # another delivery would only meet it again
        yield Checkup("Doctor", "fault", redact(f"It stopped early, with {error!r}."))


def _fitting(report: Examination) -> str:
    longest = 2000
    while len((text := report.model_dump_json()).encode()) > _MOST_BYTES and longest > 10:
        longest //= 2
        report.checks = [Checkup(c.check, c.status, cut(c.message, longest) or "") for c in report.checks]
    return text
