"""What a caller may ask of a run, over HTTP or in a schedule."""

import re
from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field

from weaver.basics import limits
from weaver.reading.keys import Flag, Integer


def _as_list(value: object) -> object:
    return [] if value is None else [value] if isinstance(value, str) else value


def _not_a_number(value: object) -> object:
    """pydantic would read a number, even a quoted one, as seconds since 1970."""
    if isinstance(value, int | float) or (isinstance(value, str) and re.fullmatch(r"[-+\d.]+", value)):
        raise ValueError("must be a time with its zone, such as 2030-01-31T06:00:00Z.")
    return value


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


class RunOptions(BaseModel):
    """What to load, and how."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    items: _Names = Field(
        [], description="Items to load, as Warehouse/Name. Default: all that are installed."
    )
    names: _Names = Field(
        [], description="Regular expressions, each matching a whole Schema.Object in any case."
    )
    ancestors: Flag = Field(False, description="Also load what the named tables read.")
    descendants: Flag = Field(False, description="Also load what reads the named tables.")
    stale: Flag = Field(False, description="Load only the tables whose health is not green.")
    as_of: Annotated[AwareDatetime | None, BeforeValidator(_not_a_number)] = Field(
        None, description="With stale: a table last loaded before this time is stale. It needs a time zone."
    )
    reload: Flag = Field(False, description="Empty each table and load all of its history again.")
    fault_tolerant: Flag = Field(False, description="Set bad rows aside, and go on past a failed table.")
    ignore_stability_threshold: Flag = Field(False, description="Allow a load to change most of a table.")
    concurrency: Annotated[Integer, Field(ge=1)] | None = Field(
        None, description="The most nodes to run at once, over all Warehouses."
    )
    test: Flag = Field(False, description="Run the validations after the loads.")


class RunRequest(RunOptions):
    """A request to start a run."""

    dry_run: Flag = Field(False, description="Return the plan and load nothing.")
    idempotency_key: _Key | None = Field(None, description="A repeat of a key gives the same run.")
