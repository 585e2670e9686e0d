"""The keys that an example takes."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from weaver.project.header import fields
from weaver.project.header.documents import Header
from weaver.reading.keys import Flag
from weaver.reading.yaml_text import Plain

MOST_STEPS = 100
_YEARS = range(1970, 9000)  # clear of the times that stand for "always" and "never"


def _value(value: Any) -> str | None:
    """It stays text until its column's type is known."""
    if isinstance(value, list | dict):
        raise ValueError("must be one value. Quote text that starts with '[' or '{'.")
    return None if value is None or (isinstance(value, Plain) and value in ("Null", "NULL")) else str(value)


def _rows(value: object) -> object:
    if not isinstance(value, list):
        raise ValueError(
            'must be a list of rows, each written as "- {Column: value}". For no rows, write [].'
        )
    return value


def _row(value: object) -> object:
    if not isinstance(value, dict):
        raise ValueError('must be a row, written as "- {Column: value}", with a space after each colon.')
    return value


def _moment(value: Any) -> datetime:
    try:
        moment = datetime.fromisoformat(fields.text(value))
    except ValueError:
        raise ValueError("must be a time such as 2030-01-31 09:00.") from None
    if moment.year not in _YEARS or moment.microsecond:
        raise ValueError(f"must be a whole second in the years {_YEARS[0]} to {_YEARS[-1]}.")
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _refusals(value: object) -> object:
    if isinstance(value, list):
        return dict.fromkeys(map(fields.text, value))
    return {value: None} if isinstance(value, str) else value


def _few(steps: list["StepKeys"]) -> list["StepKeys"]:
    if len(steps) > MOST_STEPS:
        raise ValueError(f"has {len(steps):,} entries; the most is {MOST_STEPS}. Split the example.")
    return steps


_Value = Annotated[str | None, PlainValidator(_value)]
_Row = Annotated[dict[fields.ColumnName, _Value], BeforeValidator(_row), fields.DISTINCT]
_Tables = dict[str, Annotated[list[_Row], BeforeValidator(_rows)]]
_Types = Annotated[dict[fields.ColumnName, fields.Text], fields.FILLED, fields.DISTINCT]


class StepKeys(Header):
    description: fields.Text | None = None
    at: Annotated[datetime, PlainValidator(_moment)] | None = None
    given: _Tables = Field({})
    fault_tolerant: Flag = False
    refused_loads: Annotated[dict[str, fields.Text | None], BeforeValidator(_refusals)] = Field(
        {}, alias="Refused"
    )
    expect: _Tables = Field({})


class ExampleKeys(StepKeys):
    """An example of one step may have that step's keys at its top."""

    id: fields.LocalName = Field(alias="Example ID")
    columns: dict[str, _Types] = Field({})
    steps: Annotated[list[StepKeys], fields.FILLED, AfterValidator(_few)] = Field([])
