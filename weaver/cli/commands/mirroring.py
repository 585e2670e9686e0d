"""Commands for trying a change beside production."""

from typing import Any

import click

import weaver
from weaver.basics.text import counted
from weaver.cli import console, options
from weaver.cli.grid import grid
from weaver.cli.options import Invocation, command
from weaver.operations.diff import MOST_SAMPLES, DiffReport, diff
from weaver.render import diffs
from weaver.render.text import plain


@command("weaver mirror --workspace-config dev.yml")
@click.option("--item", "items", multiple=True, metavar="ITEM[=TARGET]", help="Only this item. Repeatable.")
@click.option("--no-item", is_flag=True, help="Start the catalogue alone, and borrow nothing.")
@click.option(
    "--mirror", metavar="Warehouse/NAME", help="The catalogue to mirror, instead of the configuration's."
)
@click.option(
    "--copy", multiple=True, metavar="OBJECT", help="Bring this table's rows and position. Repeatable."
)
@options.dry_run
@options.yes
def mirror(call: Invocation, dry_run: bool, yes: bool, **request: Any) -> bool:
    """Empty this catalogue and its targets, and have them borrow another's tables."""
    arguments = request | call.arguments(progress=True)
    if not (yes or dry_run):
        plan = weaver.mirror(dry_run=True, **arguments)
        question = f"Drop everything in {', '.join(plan.emptied)}, to mirror {plan.source}?"
        if not options.confirm(call, plain(question)):
            console.line("Nothing was changed.", err=True)
            return False
    result = weaver.mirror(dry_run=dry_run, **arguments)
    call.emit(result)
    would = "would be " if dry_run else ""
    for name, counts in result.emptied.items():
        if held := ", ".join(f"{count} {kind}" for kind, count in counts.items() if count):
            call.line(f"{name} {would}emptied: {held}")
    for id in result.copied if dry_run else ():
        call.line(f"    copy      {id}")
    call.line(f"\n{result.catalogue} {'would mirror' if dry_run else 'mirrors'} {result.source}")
    call.line(f"  {counted(len(result.borrowed), 'object')} {would}borrowed, {len(result.copied):,} copied")
    if not dry_run:
        call.line("Next: weaver build")
    return True


@command("weaver diff Sales.Takings --format markdown", name="diff")
@click.argument("name", metavar="[OBJECT]", required=False)
@click.option("--against", metavar="CONFIGURATION", help="The other side. [default: what this one mirrors]")
@click.option("--format", "form", type=click.Choice(["text", "markdown", "json"]), default="text")
@click.option(
    "--samples",
    type=click.IntRange(0, MOST_SAMPLES),
    default=5,
    show_default=True,
    metavar="N",
    help="The rows to show of each kind of difference.",
)
def diff_command(call: Invocation, name: str | None, against: str | None, form: str, samples: int) -> bool:
    """Compare one table, or all that are local, with another estate's. Exits with 1 if they differ."""
    report = diff(call.scope(), name, against, samples)
    if call.as_json or form == "json":
        console.emit(report)
    elif form == "markdown":
        console.line(diffs.markdown(report))
    else:
        _report(report)
    return report.status == "same"


def _report(report: DiffReport) -> None:
    for each in report.objects:
        console.line(f"{'✓' if each.status == 'same' else '✗'} {each.object_id}")
        console.lines(f"    {sentence}" for sentence in diffs.sentences(each))
        for caption, columns, rows in diffs.samples(each):
            console.line(f"\n    {caption}:")
            grid(columns, rows, indent=6)
        console.line()
    console.line(diffs.headline(report))
