"""Where files are kept. The setting of a Connection names a folder, or a container in Azure Blob Storage."""

import os
import re
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

import regex

from weaver.basics import limits
from weaver.basics.files import NAME_BYTES
from weaver.errors import DatabaseError


class Listed(NamedTuple):
    name: str  # from the root, with forward slashes
    version: str  # changes whenever its content does
    size: int


class Pattern:
    """`*` and `?` match within a name, and `**` any folders. None of them matches a name's leading dot."""

    def __init__(self, text: str) -> None:
        *folders, last = parts = text.split("/")
        self.folder = "".join(f"{each}/" for each in takewhile(lambda each: not {*"*?"} & {*each}, folders))
        self.depth = None if "**" in parts else len(parts)  # of the deepest match
        between = "".join(r"(?:[^./][^/]*/)*" if each == "**" else f"{_part(each)}/" for each in folders)
        self._regex = regex.compile(between + _part(last), regex.IGNORECASE)

    def matches(self, name: str) -> bool:
        return bool(self._regex.fullmatch(name))


def _part(text: str) -> str:
    pieces = ({"*": "[^/]*", "?": "[^/]"}.get(each) or re.escape(each) for each in re.sub(r"\*+", "*", text))
    return ("" if text.startswith(".") else r"(?!\.)") + "".join(pieces)


class Store(ABC):
    place: str  # for messages, and so with no secret in it

    def list(self, pattern: str) -> list[Listed]:
        """In the order of their names' code points."""
        found = sorted(islice(self._matches(Pattern(pattern)), limits.LISTED_FILES + 1))
        if len(found) > limits.LISTED_FILES:
            cause = f"{pattern} matches more than the limit of {limits.LISTED_FILES:,} files in {self.place}."
            raise DatabaseError(f"{cause} Move away those that are loaded, or narrow it.")
        seen: dict[str, str] = {}
        for name, _, _ in found:
            if not name.isprintable() or len(name.encode()) > NAME_BYTES:
                shown = name.encode(errors="replace").decode()[:200]
                raise DatabaseError(
                    f"The name {shown!r} is not plain text of at most {NAME_BYTES:,} bytes. Rename it."
                )
            if (other := seen.setdefault(name.casefold(), name)) != name:
                raise DatabaseError(
                    f"{other} and {name} differ only by case, which some engines ignore. Rename one."
                )
        return found

    @abstractmethod
    def _matches(self, pattern: Pattern) -> Iterator[Listed]: ...

    @abstractmethod
    def fetch(self, file: Listed, copy: Path) -> Path:
        """A path with its content, which is `copy` if it had to be downloaded."""

    def verify(self, file: Listed) -> None:  # noqa: B027
        """After it has been read, fail if that may not have been the listed version."""


def replaced(file: Listed) -> DatabaseError:
    return DatabaseError(
        f"{file.name} was changed or removed while it was read, so nothing was loaded. Load again. "
        "Have a file written under another name, and renamed once it is whole.",
        transient=True,
    )


class Folder(Store):
    def __init__(self, setting: str, path: str) -> None:
        self._root, self._setting = Path(path).expanduser().resolve(), setting
        self.place = f"the folder in {setting}"

    def _matches(self, pattern: Pattern) -> Iterator[Listed]:
        if not os.path.isdir(self._root):
            raise DatabaseError(
                f"{self._setting} does not name a folder that exists. Correct it, or make the folder."
            )
        pending = [pattern.folder] if os.path.isdir(self._inside(pattern.folder)) else []
        try:
            while pending:
                folder = pending.pop()
                may_descend = pattern.depth is None or folder.count("/") + 1 < pattern.depth
                for entry in list(os.scandir(self._root / folder)):
                    name = folder + entry.name
                    if not entry.is_dir():
                        yield from (
                            [self._listed(name, is_link=entry.is_symlink())] if pattern.matches(name) else []
                        )
                    elif may_descend and not entry.name.startswith("."):
                        if entry.is_symlink():  # it may lead anywhere, or in a circle
                            raise DatabaseError(
                                f"{name} is a link to a folder, which is not followed. Remove it."
                            )
                        pending.append(f"{name}/")
        except OSError as error:
            name = os.path.relpath(error.filename, self._root)
            is_gone = isinstance(error, FileNotFoundError)
            raise DatabaseError(
                f"{name} cannot be read in {self.place}: {error.strerror}. Correct or remove it.",
                transient=is_gone,
            ) from None

    def _inside(self, name: str) -> Path:
        path = Path(os.path.realpath(self._root / name))
        if not path.is_relative_to(self._root):
            raise DatabaseError(
                f"{name} is a link that leads out of {self.place}. Remove it, or copy what it leads to."
            )
        return path

    def _listed(self, name: str, *, is_link: bool = False) -> Listed:
        if is_link:
            self._inside(name)
        found = os.stat(self._root / name)
        if not stat.S_ISREG(found.st_mode):
            raise DatabaseError(f"{name} is not an ordinary file. Move it out of {self.place}.")
        # A copy can be given the old file's time of change, but not its ctime.
        return Listed(name, f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}", found.st_size)

    def fetch(self, file: Listed, copy: Path) -> Path:
        return self._inside(file.name)

    def verify(self, file: Listed) -> None:
        with suppress(OSError):
            if self._listed(file.name) == file:
                return
        raise replaced(file)
