"""`weaver import`."""

import click

from weaver.cli.options import Invocation, command
from weaver.operations.import_ import import_tables


@command("weaver import 'Sales.*' --source CRM", name="import")
@click.argument("pattern")
@click.option("--item", metavar="ITEM", help="The item to write into. [default: the only one]")
@click.option("--source", metavar="NAME", help="Look in the database at WEAVER_SOURCE_NAME.")
@click.option("--schema", metavar="NAME", default="Core", show_default=True, help="The Datasets' schema.")
def import_(call: Invocation, pattern: str, item: str | None, source: str | None, schema: str) -> None:
    """Write a Source and a Dataset for each matching table.

    PATTERN is a glob over Schema.Table, in any case: * is any text, and ? any one character. Write
    Warehouse.Schema.Table to look in another Warehouse. No file is ever overwritten.
    """
    tables = import_tables(call.scope(), pattern, item=item, source=source, schema=schema)
    call.emit({"status": "succeeded", "tables": tables})
    for each in tables:
        key = f"key: {', '.join(each.natural_key)}" if each.natural_key else "no key: each load replaces it"
        text = f"○ {each.table} is skipped. {each.skipped}" if each.skipped else f"✓ {each.table}  ({key})"
        call.line(text)
        for file in each.files:
            call.line(f"    {file}")
    call.line("\nNext: weaver build" if any(each.files for each in tables) else "\nNothing was written.")
