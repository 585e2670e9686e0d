"""An engine's parts, imported on first use: a driver may be missing, and a load needs no parser."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, cast

from weaver.engines.bodies.base import Bodies
from weaver.engines.dialect import Dialect
from weaver.engines.hosts import Host
from weaver.errors import SqlError


@dataclass(frozen=True)
class Engine:
    """Each part is named as `module:Class`, within this package."""

    urls: tuple[str, ...]  # how its connections start
    dialect_class: str
    server_class: str
    host_class: str
    bodies_classes: Mapping[str, str]  # for each language that it can run, as `dialect:` names it
    missing_driver: str = ""  # what to say if its server cannot be imported
    is_local: bool = False  # its Warehouses are files on this machine

    def part(self, name: str) -> Any:
        return resolve_name(f"weaver.engines.{name}")

    @cached_property
    def dialect(self) -> Dialect:
        return cast(Dialect, self.part(self.dialect_class)())

    @cached_property
    def host(self) -> Host:
        return cast(Host, self.part(self.host_class)(self.dialect))

    def bodies(self, language: str) -> type[Bodies]:
        if language not in self.bodies_classes:
            raise SqlError(
                f'The configuration says "dialect: {language}", which {self.dialect.title} cannot run. '
                "Use that engine, or write the bodies in tsql."
            )
        return cast(type[Bodies], self.part(self.bodies_classes[language]))
