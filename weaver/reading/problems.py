"""Collecting faults, so that a user is told of all of them at once."""

from weaver.errors import ConfigError, MetadataError, Problem, ProjectError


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
    """A message quotes what a user wrote, which must not be able to steer a terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text[:2000])
