"""`workflow.yml`: named lists of commands."""

import re
import shlex
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, Field, PlainValidator

from weaver.reading.files import read_or_report
from weaver.reading.keys import Keys, read_keys
from weaver.reading.problems import Problems


def _arguments(entry: Any) -> list[str]:
    if not isinstance(entry, str) or "\n" in entry.strip():
        raise ValueError("must be one command on one line. Quote a command that holds ': '.")
    lexer = shlex.shlex(entry, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        arguments = list(lexer)
    except ValueError:
        raise ValueError("has a quote that is never closed.") from None
    if symbol := re.search(r"[|><&;$`]", re.sub(r"""'[^']*'|"[^"]*\"""", "", entry)):
        raise ValueError(f'has "{symbol[0]}" outside quotes, but no shell runs it. Quote it or remove it.')
    if arguments[:1] == ["weaver"]:
        del arguments[0]
    if not arguments:
        raise ValueError("has no command. Write one, such as load.")
    if arguments[0] in ("session", "workflow"):
        raise ValueError(f'runs "{arguments[0]}", which a workflow cannot do. List the commands themselves.')
    return arguments


_Command = Annotated[list[str], PlainValidator(_arguments)]


class _File(Keys):
    model_config = ConfigDict(extra="ignore")

    workflows: dict[str, Annotated[list[_Command], Field(min_length=1)]]


def read_workflows(path: Path) -> dict[str, list[list[str]]]:
    """Each workflow's commands, as arguments without the leading "weaver". Raises ConfigError."""
    problems = Problems()
    text = read_or_report(path, str(path), problems)
    checked = None if text is None else read_keys(_File, text, str(path), problems)
    problems.raise_as_configuration()
    assert checked
    return checked.keys.workflows
