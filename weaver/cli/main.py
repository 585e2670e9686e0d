"""The `weaver` command. A command's module is imported only when it is called or listed."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module

import click

from weaver import __version__

# Each with its module, in the order that a newcomer needs them.
_COMMANDS = {
    "demo": "starting", "init": "starting", "check": "reading", "build": "building", "load": "load",
    "test": "checking", "health": "checking", "query": "query", "sql": "reading", "lineage": "reading",
    "docs": "docs", "mirror": "mirroring", "diff": "mirroring", "import": "starting", "runs": "runs",
    "bookmark": "bookmark", "workflow": "workflow", "wipe": "building", "doctor": "deploying",
    "package": "deploying",
}  # fmt: skip


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        found = vars(import_module(f"weaver.cli.commands.{_COMMANDS[cmd_name]}")).values()
        return next(each for each in found if isinstance(each, click.Command) and each.name == cmd_name)


@click.group(
    "weaver",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="\b\nExample:\n  weaver demo",
)
@click.version_option(__version__, prog_name="weaver")
def cli() -> None:
    """Incremental warehouse loads from one file per table."""


def main() -> None:
    # By default, Python spends a sixth of a short command looking for garbage, and again as it exits.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # they are slow to find, and would see passwords
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a pipe on Windows has no ✓
    cli(prog_name="weaver")
