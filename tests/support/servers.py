"""What the throwaway servers and outside tools of the tests have in common."""

import os
import shutil
import socket
from pathlib import Path
from typing import NoReturn

import pytest

REPOSITORY = Path(__file__).parents[2]
_TOOL_FOLDERS = [REPOSITORY / ".tools/node_modules/.bin", REPOSITORY / ".tools/conda/bin"]


class NotInstalled(Exception):
    """A server's program is not on this machine."""


def unavailable(reason: str) -> NoReturn:
    """Skip the test; in CI, where a skip would hide a missing install step, fail it."""
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def find_tool(name: str) -> str | None:
    """The program that set-up put in .tools/, else the one on PATH."""
    return shutil.which(name, path=os.pathsep.join(map(str, _TOOL_FOLDERS))) or shutil.which(name)


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]
