"""Writing a file for the user."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from weaver.errors import CommandError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CommandError(
            f"{path} cannot be written: {error.strerror or error}. Check the path and its permissions."
        ) from None
