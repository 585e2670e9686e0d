"""Every error that a user is meant to read. Each message names the place, the cause and the remedy."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

UNFAITHFUL = "cannot be translated faithfully"  # how every refusal of T-SQL reads


class WeaverError(Exception):
    """The base of all errors that are shown without a traceback."""


class CommandError(WeaverError):
    """The options of a command or request cannot be followed."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class ConfigError(WeaverError):
    """The configuration, a setting or the connection is wrong."""


class IdentityError(WeaverError):
    """The name of an item or object is malformed."""


class Problem(NamedTuple):
    """One fault in a project file."""

    path: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message}"


class ProjectError(WeaverError):
    """A project has faults; `problems` lists all of them."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))
        super().__init__("\n".join(map(str, self.problems)))


class MetadataError(ProjectError):
    """A header or a body is wrong."""


class UnreadFiles(MetadataError):
    """The columns of a Source's files could not be told."""


class DiscoveryError(ProjectError):
    """A file or folder is misnamed or in the wrong place."""


class GraphError(ProjectError):
    """A dependency is unknown, or dependencies form a cycle."""


class SqlError(WeaverError):
    """SQL cannot be read or faithfully translated. The caller knows which file `line` is in."""

    def __init__(self, message: str, line: int = 1) -> None:
        super().__init__(message)
        self.line = line


class DatabaseError(WeaverError):
    """The database refused a statement or a connection.

    A `transient` error is worth a retry. A `conflict` is one that only says another writer came first.
    """

    def __init__(
        self,
        message: str,
        *,
        number: int | None = None,
        transient: bool = False,
        conflict: bool = False,
        code: str = "",
    ) -> None:
        super().__init__(message)
        self.code = code  # its SQLSTATE, where the engine gives one
        self.number = number
        self.transient = transient or conflict
        self.conflict = conflict


class BuildError(WeaverError):
    """A Build was refused."""


class LoadError(WeaverError):
    """A node of a run failed. `report` is the whole run; `result` is the first failed node's counts."""

    def __init__(self, message: str, report: Any = None, result: Any = None) -> None:
        super().__init__(message)
        self.report = report
        self.result = result
        self.workflow_id: str | None = getattr(report, "workflow_id", None)


class ValidationError(WeaverError):
    """Validations could not be selected or read."""


class CatalogueStateError(WeaverError):
    """The catalogue is missing, incomplete, or of a format that this release does not know."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing if no known name is near."""
    by_fold = {each.casefold(): each for each in known}
    near = get_close_matches(name.casefold(), by_fold, n=1)
    return f' Did you mean "{by_fold[near[0]]}"?' if near else ""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Check the path and its permissions."
        raise CommandError(f"{path} cannot be written: {error.strerror or error}. {remedy}") from None
