"""From a Source's `Connection` to its reader."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from weaver.errors import ConfigError
from weaver.sources.base import SourceReader
from weaver.sources.database import DatabaseReader

# By how a URL starts. Each takes the setting's name, the URL and the table. The longest match wins.
READERS: dict[str, Callable[[str, str, tuple[str, ...]], SourceReader]] = {"": DatabaseReader.at}
_STAND_INS: dict[str, str] = {}


@contextmanager
def standing_in(value: str) -> Iterator[str]:
    """A new connection's name, whose setting is `value`. No other load can be misled by it."""
    connection = f"EXAMPLE_{os.urandom(8).hex().upper()}"
    _STAND_INS[connection] = value
    try:
        yield connection
    finally:
        del _STAND_INS[connection]


def setting_of(connection: str, wanted: str) -> tuple[str, str]:
    """Its name and its value."""
    setting = f"WEAVER_SOURCE_{connection.upper()}"
    if not (text := _STAND_INS.get(connection) or os.environ.get(setting, "").strip()):
        raise ConfigError(f"{setting} is not set. Set it to {wanted}.")
    return setting, text


def open_source(connection: str, table: tuple[str, ...] = ()) -> SourceReader:
    setting, url = setting_of(connection, "the URL of the database that this Source reads")
    opener = READERS[max(filter(url.startswith, READERS), key=len)]
    return opener(setting, url, table)
