"""`weaver docs`."""

from pathlib import Path

import click

from weaver.basics.text import counted
from weaver.cli import console, options
from weaver.cli.options import Invocation, command
from weaver.operations.check import open_project
from weaver.operations.docs import docs
from weaver.render.site.folder import INDEX, SiteFolder
from weaver.render.site.pages import Pages
from weaver.sql.tsql.kept import keeping_forms


@command("weaver docs --output site", name="docs")
@click.option(
    "--output",
    type=click.Path(path_type=Path),
    default="weaver-docs",
    show_default=True,
    metavar="DIR",
    help="The folder to write: a new one, or an earlier site's.",
)
@options.source
def docs_command(call: Invocation, output: Path, source: str | None) -> None:
    """Write a site of the project, to open in a browser.

    It shows freshness and recent runs if the catalogue can be reached, and changes no database.
    """
    with keeping_forms():
        project = open_project(source, call.place["workspace_config"])
        folder = SiteFolder(output, project.folder)
        site = docs(project, lambda: call.scope(source=source))
    console.warn(site.warnings)
    removed = folder.write(Pages(site).files())
    index, pages = output.resolve() / INDEX, len(site.entries) + 1
    call.emit(
        {
            "status": "succeeded",
            "index": str(index),
            "pages": pages,
            "removed": removed,
            "has_catalogue": site.state is not None,
            "warnings": site.warnings,
        }
    )
    call.line(f"Wrote {counted(pages, 'page')}. Open {index.as_uri()}")
