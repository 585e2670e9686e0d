"""`weaver sql`."""

import click

from weaver.cli import options
from weaver.cli.options import Invocation, command
from weaver.engines.registry import ENGINES
from weaver.operations.sql import preview


@command("weaver sql Sales.Booking --dialect fabric")
@click.argument("name", metavar="OBJECT")
@click.option("--dialect", type=click.Choice(list(ENGINES)), help="The engine. [default: the connection's]")
@options.source
def sql(call: Invocation, name: str, dialect: str | None, source: str | None) -> None:
    """Print the SQL that really runs for an object."""
    text = preview(call.scope(source=source), name, dialect, source)
    call.emit({"object": name, "sql": text})
    call.line(text.rstrip())
