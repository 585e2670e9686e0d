"""A checked copy of the configuration, kept beside local Warehouses as Python keeps bytecode.

Importing the validator takes longer than a small load does, and the file seldom changes.
"""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from weaver import __version__
from weaver.config.settings import Configuration, Schedule


class CheckedCopy:
    def __init__(self, path: Path) -> None:
        self._path, self._copy = path, path.parent / ".weaver" / "configuration.json"
        self._unsaved: tuple[str, Configuration] | None = None

    def read(self) -> Configuration:
        key = ""
        with suppress(OSError, ValueError, KeyError), self._path.open("rb") as file:
            key = f"{__version__} {hashlib.file_digest(file, 'sha256').hexdigest()}"
            found = Configuration(*json.loads(self._copy.read_bytes())[key])
            return found._replace(schedules={name: Schedule(*each) for name, each in found.schedules.items()})
        from weaver.config.configuration import read_configuration

        self._unsaved = key, read_configuration(self._path)
        return self._unsaved[1]

    def save(self) -> None:
        """Only where there are local Warehouses, and never a server's address."""
        if self._unsaved and (self._unsaved[1].connection or "duckdb:").startswith("duckdb:"):
            with suppress(OSError):
                self._copy.write_text(json.dumps(dict([self._unsaved])), encoding="utf-8")
