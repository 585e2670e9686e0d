"""A whole rehearsal, from the sign-in to the removal of its schema."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from weaver import __version__
from weaver.basics.redaction import redact
from weaver.basics.text import cut
from weaver.catalogue.database import Database
from weaver.engines.server import Server
from weaver.errors import DatabaseError
from weaver.operations.checkup import Checkup, examine
from weaver.operations.rehearsal.assumptions import try_assumptions
from weaver.operations.rehearsal.loads import Stage
from weaver.operations.rehearsal.scratch import Scratch, abandoned
from weaver.operations.rehearsal.trials import Trial
from weaver.operations.scope import Scope

_LONGEST_MESSAGE = 600


def rehearse(scope: Scope) -> Iterator[Checkup]:
    """In the first target, which need not have been built. Each line is fit for a public bug report."""
    for each in _lines(scope):
        is_the_servers = each.status != "ok" and each.check != "Settings"
        message = _without_address(each.message, scope.server.place) if is_the_servers else each.message
        message = " ".join(redact(message).split())
        yield Checkup(each.check, each.status, cut(message, _LONGEST_MESSAGE) or "")


def _without_address(message: str, place: str) -> str:
    """A driver may name the host without its port or domain, or give its IP address, or the caller's."""
    host = re.split("[:,]", place)[0]
    names = "|".join(re.escape(each) for each in (place, host, host.partition(".")[0]) if each)
    return re.sub(
        rf"(?i)(?<![\w/])(?:\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?::\d+)?|{names})(?!\w)", "<server>", message
    )


def _lines(scope: Scope) -> Iterator[Checkup]:
    yield (settings := examine("Settings", lambda: _settings(scope)))
    if settings.status == "fault":
        return
    server, warehouses = scope.server, [*scope.configuration.targets.values(), scope.catalogue.name]
    database, *others = dict.fromkeys(warehouses)
    with ExitStack() as stack:
        yield (connection := examine("Connection", lambda: _connect(scope, database, others, stack)))
        if connection.status == "fault":
            return
        scratch = Scratch(server)
        schemas = f"{scratch.schema} and {scratch.schema}_"
        making = Trial("Scratch schema", f"It works in {schemas}.", "This identity cannot build.")
        removing = Trial("Cleaning up", "They are removed.", f"Drop the schemas {schemas} yourself.")
        yield (made := making.verdict(lambda: _make(server, scratch, database)))
        if made.status == "fault":
            return
        try:
            yield from try_assumptions(scratch, database, next(filter(server.exists, others[::-1]), None))
            with TemporaryDirectory() as folder:
                yield from Stage(scratch, database, Path(folder)).play()
        finally:
            removed = removing.verdict(lambda: scratch.remove(database))
        yield removed


def _settings(scope: Scope) -> str:
    title, python = scope.catalogue.dialect.title, sys.version.split()[0]
    return f"weaver-functions {__version__}, on Python {python} for {sys.platform}, with {title}."


def _connect(scope: Scope, database: str, others: Sequence[str], stack: ExitStack) -> str:
    server = scope.server
    server.create(database)
    stack.enter_context(server.held(scope.observer.say))
    [(version,)] = Database(server, database, patience=scope.patience).read(server.dialect.version_query)
    for each in filter(server.exists, others):  # a run has to sign in to them all
        Database(server, each, patience=scope.patience).read(server.dialect.version_query)
    driver = f" through {Path(server.driver).name}" if server.driver else ""
    return f"Signed in{driver}. The server says: {version.splitlines()[0].partition(',')[0][:100].strip()}."


def _make(server: Server, scratch: Scratch, database: str) -> None:
    for each in abandoned(server, database):
        with suppress(DatabaseError):  # it may be another identity's
            each.remove(database)
    Database(scratch, database).write(*scratch.dialect.create_schema(database, scratch.schema))
