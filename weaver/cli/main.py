"""The `weaver` command. A command's module is imported only when it is called or listed."""

import io
import sys
from importlib import import_module
from keyword import iskeyword

import click

from weaver import __version__

# In the order that a newcomer needs them.
_COMMANDS = (
    "demo", "init", "check", "build", "load", "test", "health", "query", "sql", "lineage", "import",
    "runs", "bookmark", "workflow", "wipe", "doctor", "package",
)  # fmt: skip


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name
        found = vars(import_module(f"weaver.cli.commands.{module}")).values()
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
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a pipe on Windows has no ✓
    cli(prog_name="weaver")
