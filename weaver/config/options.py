"""A run's options, which the command line, HTTP requests and schedules share."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated, Any

from pydantic import AfterValidator, AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field

from weaver.basics import limits
from weaver.config.patterns import compile_names
from weaver.errors import CommandError
from weaver.reading.keys import Flag, Integer
from weaver.sql.ordered import Ordered, read_ordered


def _as_list(value: object) -> object:
    if isinstance(value, str):
        return [value]
    return [] if value is None else value


def _not_a_number(value: object) -> object:
    """pydantic would read a number, even a quoted one, as seconds since 1970."""
    if isinstance(value, int | float) or (isinstance(value, str) and re.fullmatch(r"[-+\d.]+", value)):
        raise ValueError("must be a time with its zone, such as 2030-01-31T06:00:00Z.")
    return value


def bound_text(value: object) -> object:
    return str(value) if isinstance(value, int | float | Decimal | date) else value


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("must hold printable characters only.")
    return text


_Names = Annotated[
    list[Annotated[str, Field(min_length=1, max_length=limits.NAME_PATTERN_CHARACTERS)]],
    Field(max_length=limits.NAME_PATTERNS),
    BeforeValidator(_as_list, json_schema_input_type=str | list[str] | None),
]
_Key = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_printable)]


_Bound = Annotated[
    str, Field(max_length=64), BeforeValidator(bound_text, json_schema_input_type=str | int | float)
]


def flag(option: str) -> str:
    return "--" + option.removeprefix("range_").replace("_", "-")


class RunOptions(BaseModel):
    """What to load, and how. Each is a flag of `weaver load`, and a key of a request and of a schedule."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    items: _Names = Field(
        default=[], description="Items to load, as Warehouse/Name. Default: all that are installed."
    )
    names: _Names = Field(
        default=[], description="Regular expressions, each matching a whole Schema.Object in any case."
    )
    ancestors: Flag = Field(default=False, description="Also load what the named tables read.")
    descendants: Flag = Field(default=False, description="Also load what reads the named tables.")
    stale: Flag = Field(default=False, description="Load only the tables whose health is not green.")
    as_of: Annotated[AwareDatetime | None, BeforeValidator(_not_a_number)] = Field(
        default=None,
        description="With stale: what was loaded before this zoned time is stale. Default: 24 hours ago.",
    )
    reload: Flag = Field(default=False, description="Empty each table and load all of its history again.")
    whole: Flag = Field(
        default=False, description="Compute every row of each auto table, as a full load does."
    )
    range_from: _Bound | None = Field(
        default=None, description="Load only the rows whose Range by column is at least this time or number."
    )
    range_to: _Bound | None = Field(default=None, description="The end of that range, which is not in it.")
    allow_drop: _Names = Field(
        default=[], description="A table with Prohibit rebuild whose history a reload may erase."
    )
    fault_tolerant: Flag = Field(
        default=False, description="Set bad rows aside, and go on past a failed table."
    )
    keep_going: Flag = Field(
        default=False, description="Go on past a failed table. Bad rows still fail their own."
    )
    ignore_stability_threshold: Flag = Field(
        default=False, description="Allow a load to change most of a table."
    )
    concurrency: Annotated[Integer, Field(ge=1)] | None = Field(
        default=None, description="The most nodes to run at once, over all Warehouses."
    )
    test: Flag = Field(default=False, description="Run the validations after the loads.")

    def check(self, spell: Callable[[str], str] = flag) -> None:
        """The rules that span options. `spell` names an option as the user wrote it."""
        reload, stale, as_of = map(spell, ("reload", "stale", "as_of"))
        if self.reload and self.stale:
            raise CommandError(f"{reload} cannot be combined with {stale}. Keep one.", "reload")
        if self.allow_drop and not self.reload:
            raise CommandError(
                f"{spell('allow_drop')} only has a meaning with {reload}. Add that, or leave it out.",
                "allow_drop",
            )
        if self.as_of and not self.stale:
            raise CommandError(
                f"{as_of} only has a meaning with {stale}. Add that, or leave it out.", "as_of"
            )
        if self.concurrency is not None and self.concurrency < 1:
            raise CommandError(f"{spell('concurrency')} must be 1 or more.", "concurrency")
        compile_names(self.names)
        if self.range_from is not None or self.range_to is not None:
            self._check_range(spell)

    @property
    def range(self) -> list[Ordered]:
        """Its start and its end, or nothing."""
        bounds = (read_ordered(each or "") for each in (self.range_from, self.range_to))
        return [each for each in bounds if each is not None]

    def _check_range(self, spell: Callable[[str], str]) -> None:
        start, end = spell("range_from"), spell("range_to")
        for name in ("range_from", "range_to"):
            if (text := getattr(self, name)) is None:
                raise CommandError(f"{start} and {end} go together. Add {spell(name)}.", name)
            if read_ordered(text) is None:
                raise CommandError(
                    f'{spell(name)} "{text}" is neither a number nor a time such as 2026-03-01.', name
                )
        low, high = self.range
        if type(low) is not type(high):
            raise CommandError(f"{start} and {end} must both be times, or both numbers.", "range_to")
        if not low < high:  # type: ignore[operator]
            raise CommandError(
                f"{end} must be after {start}, since the range stops just before it.", "range_to"
            )
        for name in (each for each in ("reload", "stale") if getattr(self, each)):
            raise CommandError(f"{spell(name)} cannot be combined with {start}. Keep one.", name)

    def run_options(self) -> dict[str, Any]:
        """The values of these options, without the keys that a request or a schedule adds."""
        return {name: getattr(self, name) for name in RunOptions.model_fields}


class RunRequest(RunOptions):
    """A request to start a run."""

    dry_run: Flag = Field(default=False, description="Return the plan and load nothing.")
    idempotency_key: _Key | None = Field(default=None, description="A repeat of a key gives the same run.")


def read_time(value: str | datetime, field: str) -> datetime:
    """A time that a user gave with its zone, converted to UTC."""
    with suppress(ValueError, OverflowError):
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(value.strip())
        if moment.tzinfo:
            return moment.astimezone(UTC)
    raise CommandError(f'"{value}" is not a time with a zone. Write it like 2026-03-01T09:30:00Z.', field)


def refuse_empty_selection(given: Mapping[str, Any]) -> None:
    """An empty list selects everything, which a caller who computed it would not want reloaded."""
    for key in ("items", "names"):
        if given.get("reload") and given.get(key) is not None and not given[key]:
            raise CommandError(
                f"{key} is empty, so every table would be reloaded. Fill it, or leave it out.", key
            )
