"""A whole project, once it has been read and checked."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from weaver.basics.identity import ObjectId
from weaver.config.configuration import BodyDialect
from weaver.project.datasets.declarations import Dataset, Source
from weaver.project.model import Declared, Programmable, Schema


@dataclass(frozen=True)
class Item:
    name: str
    schemas: dict[str, Schema]  # those in use, with or without a file
    programmables: tuple[Programmable, ...]
    sources: dict[str, Source] = field(default_factory=dict)  # by ID
    datasets: dict[str, Dataset] = field(default_factory=dict)

    @cached_property
    def routines(self) -> dict[str, str]:
        return {each.id.local.casefold(): each.text for each in self.programmables}


@dataclass(frozen=True)
class Project:
    folder: Path
    dialect: BodyDialect
    items: dict[str, Item]
    objects: dict[ObjectId, Declared]  # producers before their consumers
    not_built: tuple[str, ...] = ()  # Lakehouse and Power BI folders
    ignores_case: bool = False

    def notices(self) -> list[str]:
        return [f"{folder} is not built: only Warehouse items are." for folder in self.not_built]
