"""From a Source's `Connection` to its reader."""

import os
from collections.abc import Callable

from weaver.errors import ConfigError
from weaver.sources.base import SourceReader
from weaver.sources.database import DatabaseReader

# By how a URL starts. Each takes the setting's name, the URL and the table. The longest match wins.
READERS: dict[str, Callable[[str, str, tuple[str, ...]], SourceReader]] = {"": DatabaseReader.at}


def open_source(connection: str, table: tuple[str, ...] = ()) -> SourceReader:
    setting = f"WEAVER_SOURCE_{connection.upper()}"
    url = os.environ.get(setting, "").strip()
    if not url:
        raise ConfigError(f"{setting} is not set. Set it to the URL of the database that this Source reads.")
    opener = READERS[max(filter(url.startswith, READERS), key=len)]
    return opener(setting, url, table)
