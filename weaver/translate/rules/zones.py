"""Offsets and time zones."""

from tzlocal.windows_tz import win_tz

from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.types import INT, TEXT, SqlType
from weaver.translate.engine_functions import Functions
from weaver.translate.rules import moments
from weaver.translate.rules.conversions import implicit
from weaver.translate.rules.moments import local
from weaver.translate.rules.registry import Topic
from weaver.translate.values import DATETIMEOFFSET, Value

rule = Topic("Dates and times")

_ZONES = {name.lower(): zone for name, zone in win_tz.items()}
_A_DAY = "interval '1 day'"


def _offset_minutes(e: Functions, offset: Value) -> str:
    minutes = moments.offset_minutes(e, offset) if offset.type.is_text else implicit(e, offset, INT)
    return e.guarded(
        minutes, lambda m: f"abs({m}) > 840", "Msg 9812: The time zone offset is not valid.", INT
    )


def _at_offset(e: Functions, value: Value, timestamp: str, minutes: str) -> Value:
    def offset(m: str) -> str:
        clock = e.strftime(f"{moments.EPOCH} + {e.span(f'abs({m})', 'minute')}", "%H:%M")
        return f"(case when {m} < 0 then '-' else '+' end || {clock})"

    sql = moments.with_offset(e, timestamp, e.let(offset, minutes))
    return Value(sql, SqlType("datetimeoffset", value.type.fraction_digits))


@rule("todatetimeoffset", "moment any")
def to_offset(e: Functions, value: Value, offset: Value) -> Value:
    return _at_offset(e, value, local(e, value), _offset_minutes(e, offset))


@rule("switchoffset", "any any")
def _switchoffset(e: Functions, value: Value, offset: Value) -> Value:
    value = value if value.family == "moment" else implicit(e, value, DATETIMEOFFSET)
    minutes = _offset_minutes(e, offset)
    return _at_offset(e, value, f"({moments.instant(e, value)} + {e.span(minutes, 'minute')})", minutes)


def at_time_zone(e: Functions, value: Value, name: Value) -> Value:
    if value.family != "moment" or value.type.name in ("date", "time"):
        raise fault(f"AT TIME ZONE does not take a {value.type.name}. Cast it to datetime2.")
    unknown = "is not the name of a Windows time zone, such as 'Central European Standard Time'."
    if isinstance(name.constant, str):
        if name.constant.lower() not in _ZONES:
            raise fault(f"'{name.constant}' {unknown}")
        zone = e.literal(_ZONES[name.constant.lower()])
    else:
        choices = " ".join(f"when {e.literal(key)} then {e.literal(zone)}" for key, zone in _ZONES.items())
        failure = e.fail(str(refusal("The time zone '{}'")), TEXT, name)
        zone = f"case coalesce(lower({name}), '') when '' then null {choices} else {failure} end"

    def offset_at(utc: str, z: str) -> str:
        return f"(({utc} at time zone 'UTC' at time zone {z}) - {utc})"

    def shown(utc: str, z: str) -> str:
        minutes = e.cast(f"extract(epoch from {offset_at(utc, z)}) / 60", INT)
        return _at_offset(e, value, f"({utc} + {offset_at(utc, z)})", minutes).sql

    def from_clock(t: str, z: str) -> str:
        # When the clocks go back, a local time occurs twice. T-SQL takes the first, the engines the second.
        guess = f"({t} at time zone {z} at time zone 'UTC')"
        earlier = f"({t} - {offset_at(f'({t} - {_A_DAY})', z)})"
        first = e.let(lambda u: f"case when {u} + {offset_at(u, z)} = {t} then {u} else {guess} end", earlier)
        return e.let(shown, first, z)

    if zone == "'Etc/UTC'":
        sql = moments.with_offset(e, moments.instant(e, value), "'+00:00'")
    else:
        at_zone = shown if value.type.name == "datetimeoffset" else from_clock
        sql = e.let(at_zone, moments.instant(e, value), zone)
    return Value(sql, SqlType("datetimeoffset", value.type.fraction_digits))
