"""Collecting faults, so that a user is told of all of them at once."""

from weaver.errors import ConfigError, MetadataError, Problem, ProjectError


class Fault(Exception):
    """A fault at a line. Whoever catches it knows the file, and adds it to `Problems`."""

    def __init__(self, message: str, line: int = 1) -> None:
        super().__init__(message)
        self.line = line


class Problems:
    def __init__(self) -> None:
        self.kinds: dict[Problem, type[ProjectError]] = {}

    def __len__(self) -> int:
        return len(self.kinds)

    def add(self, path: str, line: int, message: str, kind: type[ProjectError] = MetadataError) -> None:
        self.kinds[Problem(_printable(path), line, _printable(message))] = kind

    def raise_any(self) -> None:
        if self.kinds:
            raise self.kinds[min(self.kinds)](self.kinds) from None

    def raise_as_configuration(self) -> None:
        if self.kinds:
            raise ConfigError("\n".join(map(str, sorted(self.kinds)))) from None


def _printable(text: str) -> str:
    """Escape control characters: a message quotes a user's text, and a terminal would act on them."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text[:2000])
