"""CAST and CONVERT, and T-SQL's implicit conversions."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial

from weaver.errors import SqlError
from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.types import BIGINT, INT, TEXT, SqlType
from weaver.translate.engine_functions import Functions
from weaver.translate.rules import date_text, moments, text
from weaver.translate.values import FLOAT, NULL, NUMBERS, RANGES, Moment, Value, family, varying

INTEGER = r"^ *[+-]? *\d* *$"
DECIMAL = r"^ *[+-]? *(\d+\.?\d*|\.\d+) *$"
SCIENTIFIC = r"^ *([+-]?(\d+\.?\d*|\.\d+)([eEdD][+-]?\d{1,3})?)? *$"
MONEY = r"^ *([+-]? *[$£€¥]?|[$£€¥] *[+-]) *[0-9,]*\.?[0-9,]* *$"
_GUID = r"^\{?([0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})"
# As bytes, the first three groups of a GUID are little-endian.
_GUID_BYTES = ("^(..)(..)(..)(..)(..)(..)(..)(..)", r"\4\3\2\1\6\5\8\7")
INTEGER_BYTES = {"bit": 1, "tinyint": 1, "smallint": 2, "int": 4, "bigint": 8}
_WRITTEN_LENGTH = {"bit": 1, "integer": 20, "decimal": 41, "float": 24, "moment": 40, "guid": 36}
_DAY = 86_400_000_000  # in microseconds
_OVERFLOW = "Msg {}: Arithmetic overflow: the value {{}} does not fit {}."
# The number of the error for text that is not a value of the type. Any other type has 245.
_NOT_VALID = {"bigint": 8114, "decimal": 8114, "float": 8114, "real": 8114, "money": 235, "smallmoney": 293}
_NOT_VALID |= {"uniqueidentifier": 8169, "smalldatetime": 295, "binary": 8114, "varbinary": 8114}


def convert(
    e: Functions, value: Value, target: SqlType, style: int | None = None, safe: bool = False
) -> Value:
    """What CONVERT gives, or with `safe` TRY_CONVERT."""
    if target == NULL or (value.type == target and style is None):
        return value
    if value.type == NULL:
        return e.null(target)
    conversion = _Conversion(e, value, target, style, safe)
    result: Value | str = getattr(conversion, f"to_{family(target)}")()
    return result if isinstance(result, Value) else Value(result, target)


def implicit(e: Functions, value: Value, target: SqlType) -> Value:
    """The conversion of an operand or argument, for the pairs of types that allow one."""
    kinds = value.family, family(target)
    if kinds == ("text", "binary") or (kinds[0] == "moment" and kinds[1] in (*NUMBERS, "bit")):
        raise fault(f"{value.type.name} is not converted to {target.name} implicitly. Use CAST or CONVERT.")
    return convert(e, value, target)


def stored(e: Functions, value: Value, target: SqlType) -> Value:
    """The conversion of a value written to a column, which may lose nothing but trailing spaces."""
    if target.is_text and value.family not in ("text", "null"):
        value = as_text(e, value)
    if target.limit is None or value.family != family(target) or text.fits(value, target):
        return implicit(e, value, target)
    if isinstance(value.constant, str) and text.units(value.constant, target.is_national) <= target.limit:
        return implicit(e, value, target)
    message = f"Msg 2628: String or binary data would be truncated: '{{}}' is too long for {target}."

    def within(x: str) -> str:
        needed = x if target.is_binary else f"rtrim({x}, ' ')"
        room = text.spaces(f"{target.limit} - {text.length(e, needed, target)}")
        longer = f"{text.length(e, x, target)} > {target.limit}"
        kept = f"{needed} || {room}" if target.is_text else x
        kept = e.fail_if(
            f"{text.length(e, needed, target)} > {target.limit}",
            message,
            kept,
            target,
            x if target.is_text else e.hex(x),
        )
        return f"case when {longer} then {kept} else {x} end"

    fitted = Value(e.let(within, value), varying(target, target.limit), longest=target.limit)
    return implicit(e, fitted, target)


def as_text(e: Functions, value: Value) -> Value:
    """Any value as the text that a string function sees."""
    if value.type.is_text:
        return value
    size = value.type.size if value.type.is_binary else _WRITTEN_LENGTH.get(value.family, 1)
    return convert(e, value, SqlType("varchar", 12 if value.type == INT else size))


def as_moment(e: Functions, value: Value, text_type: SqlType) -> Value:
    """Any value as a date function sees it. Text is read as `text_type`, and a number as a datetime."""
    if value.family == "moment":
        return value
    return implicit(e, value, text_type if value.type.is_text else SqlType("datetime"))


def exact(e: Functions, value: Value) -> str:
    """A float as the text of its 17 digits. A direct cast to decimal rounds differently on each engine."""
    return e.scientific(e.cast(value, FLOAT), 16)


@dataclass(frozen=True)
class _Conversion:
    """`convert` calls the method `to_<family>` for the family of the target type."""

    e: Functions
    value: Value
    target: SqlType
    style: int | None
    safe: bool

    def failure(self, shown: object, message: str = "") -> str:
        source, target = self.value.type.name, self.target
        number = _NOT_VALID.get(target.name, 241 if family(target) == "moment" else 245)
        usual = f"Msg {number}: Conversion failed when converting the {source} value '{{}}'"
        usual += f" to data type {target.name}."
        return self.e.null(target).sql if self.safe else self.e.fail(message or usual, target, shown)

    def fail_if(self, shown: str, wrong: str, sql: str, message: str = "") -> str:
        return f"case when {wrong} then {self.failure(shown, message)} else {sql} end"

    @property
    def overflow(self) -> str:
        return _OVERFLOW.format(220 if self.target.name == "tinyint" else 8115, self.target)

    def impossible(self) -> SqlError:
        if "binary" in (self.value.family, family(self.target)):
            return refusal(f"Converting {self.value.type.name} to {self.target.name}")
        return fault(f"{self.value.type.name} cannot be converted to {self.target.name}.")

    def parsed(self, pattern: str, read: Callable[[str], str]) -> str:
        e = self.e
        return e.let(lambda x: self.fail_if(x, f"not {e.matches(x, pattern)}", read(x)), self.value)

    # Numbers

    def number(self, sql: object) -> str:
        """A number, or its valid text, in the target's type. Rounds, and fails if it does not fit."""
        e, target = self.e, self.target
        precision, scale = target.digits
        most = Decimal(f"{'9' * precision}e-{scale}")
        low, high = RANGES.get(target.name) or (most.copy_negate(), most)
        if target.name.endswith("money"):
            units = RANGES["bigint" if target.name == "money" else "int"]  # of one ten-thousandth
            low, high = (Decimal(f"{end}e-4") for end in units)
        if self.safe:
            sql = e.let(lambda x: e.try_number(x, e.type_name(target), low, high, scale), sql)
        else:
            sql = e.cast(sql, target)
        if target.name not in ("tinyint", "money", "smallmoney"):  # only these use a wider engine type
            return sql
        return e.let(lambda x: self.fail_if(x, f"{x} not between {low} and {high}", x, self.overflow), sql)

    def numeric(self) -> str:
        """The value, which is not text, as a number. A datetime counts its days since 1900."""
        value = self.value
        if value.family == "bit":
            return self.e.cast(value, INT)
        if value.family in NUMBERS:
            return value.sql
        if value.type.name not in moments.OLD_TYPES:
            raise self.impossible()
        return f"(cast(extract(epoch from {value} - {moments.EPOCH}) as double precision) / 86400)"

    def to_bit(self) -> str:
        e, value = self.e, self.value
        if value.type.is_text:
            true = r"^ *[+-]?0*[1-9]|[tT]"
            return self.parsed(f"(?i){INTEGER}|^ *(true|false) *$", lambda x: e.matches(x, true))
        if value.constant in (0, 1):
            return "true" if value.constant else "false"
        return f"({value if value.family in NUMBERS else convert(e, value, BIGINT)} <> 0)"

    def to_integer(self) -> Value | str:
        e, value, target = self.e, self.value, self.target
        low, high = RANGES[target.name]
        known = value.constant
        if isinstance(known, str) and re.fullmatch(r"-?[0-9]{1,19}", known):
            known = int(known)
        if isinstance(known, int) and low <= known <= high:
            return Value(e.cast(known, target), target, known)
        match value.family:
            case "integer" if low <= RANGES[value.type.name][0] and RANGES[value.type.name][1] <= high:
                return e.cast(value, target)
            case "bit":
                return e.cast(self.numeric(), target)
            case "integer":
                return self.number(value)
            case "decimal" | "float":
                return self.number(f"{'round' if value.type.name.endswith('money') else 'trunc'}({value})")
            case "text":
                return self.parsed(INTEGER, lambda x: self.number(self._digits(f"replace({x}, ' ', '')")))
            case "binary":
                return self._from_bytes()
        return self.number(f"floor({self.numeric()} + 0.5)")

    def _digits(self, sql: str) -> str:
        return self.e.replace(sql, r"^[+-]?\.?$", "0")

    def _from_bytes(self) -> str:
        e, width = self.e, INTEGER_BYTES[self.target.name] * 2

        def signed(x: str) -> str:
            half = min(width, 8)
            top = e.from_hex(f"left({x}, {half})")
            if width > 2:
                top = f"(({top} + {16**half // 2}) % {16**half} - {16**half // 2})"
            return top if width < 16 else f"({top} * {16**8} + {e.from_hex(f'right({x}, 8)')})"

        return e.cast(e.let(signed, f"right('{'0' * width}' || {e.hex(self.value)}, {width})"), self.target)

    def to_decimal(self) -> str:
        e, value = self.e, self.value
        if not value.type.is_text:
            return self.number(exact(e, value) if value.family == "float" else self.numeric())
        if self.target.name == "decimal":
            return self.parsed(DECIMAL, lambda x: self.number(f"replace({x}, ' ', '')"))
        return self.parsed(MONEY, lambda x: self.number(self._digits(e.replace(x, "[ ,$£€¥]", ""))))

    def to_float(self) -> str:
        e, value, target = self.e, self.value, self.target
        if value.family == "decimal":  # by its text, which gives the nearest float
            return e.cast(e.cast(value, TEXT), target)
        if not value.type.is_text:
            return e.cast(self.numeric(), target)

        def read(x: str) -> str:
            digits = self._digits(f"replace(lower(trim({x}, ' ')), 'd', 'e')")
            huge = e.matches(x, r"[eEdD]\+?(309|3[1-9]\d|[4-9]\d\d)")
            return self.fail_if(x, huge, e.cast(digits, target))

        return self.parsed(SCIENTIFIC, read)

    # Text and bytes

    def to_text(self) -> Value:
        e, value, target = self.e, self.value, self.target
        if value.type.is_text:
            return text.fit(e, value, target)
        if value.type.is_binary:
            return text.fit(e, self._bytes_text(), target)
        longest = 11 if value.type == INT else _WRITTEN_LENGTH[value.family]
        if value.family == "moment":
            sql = moments.as_text(e, value, self.style)
        elif value.family == "guid":
            sql = f"upper(cast({value} as varchar))"
        else:
            sql = text.number_text(e, value, self.style)
        if value.family != "moment" and target.limit is not None and target.limit < longest:
            starred = value.type.name in ("tinyint", "smallint", "int") and not target.is_national

            def fitted(x: str) -> str:
                short = "'*'" if starred else self.failure(x, self.overflow)
                return f"case when length({x}) > {target.limit} then {short} else {x} end"

            sql = e.let(fitted, sql)
            longest = target.limit
        return text.fit(e, Value(sql, TEXT, longest=longest, ascii=True), target)

    def _bytes_text(self) -> Value:
        e, value, size = self.e, self.value, self.target.limit
        if self.style in (1, 2):
            sql = f"upper({e.hex(value)})" if self.style == 2 else f"('0x' || upper({e.hex(value)}))"
            return Value(f"left({sql}, {size - size % 2})" if size else sql, TEXT, longest=size, ascii=True)
        if self.style:
            raise refusal(f"CONVERT of binary with style {self.style}")
        if not self.target.is_national:
            return Value(e.from_utf8(value), TEXT)
        escapes = e.replace(e.hex(value), "(..)(..)", r"\\u\2\1")
        return Value(f"""(cast('["' || {escapes} || '"]' as json) ->> 0)""", TEXT)

    def to_binary(self) -> Value | str:
        e, value, size = self.e, self.value, self.target.limit
        fixed = self.target.name == "binary"
        if value.type.name in INTEGER_BYTES:  # numbers are cut and padded on the left
            width = INTEGER_BYTES[value.type.name] * 2
            digits = f"right('{'0' * 16}' || to_hex({convert(e, value, BIGINT)}), {width})"
            if size and (fixed or size * 2 < width):
                digits = f"right(repeat('00', {size}) || {digits}, {size * 2})"
            return e.unhex(digits)
        if value.type.is_text and self.style in (1, 2):
            pattern = f"^{'0[xX]' if self.style == 1 else ''}([0-9a-fA-F]{{2}})*$"
            sql = self.parsed(pattern, lambda x: e.unhex(f"substr({x}, 3)" if self.style == 1 else x))
        elif value.type.is_text:
            sql = text.encoded(e, value)
        elif value.family == "guid":
            sql = e.unhex(e.replace(f"replace(cast({value} as varchar), '-', '')", *_GUID_BYTES))
        elif value.type.is_binary:
            sql = value.sql
        else:
            raise self.impossible()
        if fixed:
            zeros = e.unhex(f"repeat('00', {size})")
            sql = f"({sql} || {zeros})"
        whole = not fixed and value.type.is_binary and text.fits(value, self.target)
        return sql if size is None or whole else e.slice(sql, 1, size)

    def to_guid(self) -> str:
        e, value = self.e, self.value
        if value.type.is_text:
            return self.parsed(_GUID, lambda x: e.cast(e.regex_group(x, e.literal(_GUID)), self.target))
        if value.type.is_binary:
            return e.cast(e.replace(f"left({e.hex(value)} || '{'0' * 32}', 32)", *_GUID_BYTES), self.target)
        raise self.impossible()

    # Dates and times

    def to_moment(self) -> Value | str:
        e, value, target = self.e, self.value, self.target
        source, known = value.type.name, value.constant
        if {source, target.name} == {"date", "time"}:
            raise self.impossible()
        if isinstance(known, str):
            return self._constant(date_text.read_constant(self.e, known, self.style, target))
        if value.type.is_text:
            return e.let(lambda x: date_text.read(e, x, self.style, target, partial(self.fail_if, x)), value)
        if value.family != "moment":
            return self._from_days()
        if isinstance(known, Moment) and source != "datetime":
            return self._constant(known)
        if source == target.name and target.fraction_digits >= min(value.type.fraction_digits, 6):
            return replace(value, type=target)
        if source == "datetimeoffset" == target.name:
            return e.let(lambda x: self._from_moment(replace(value, sql=x)), value)
        return self._from_moment(value)

    def _constant(self, moment: Moment | None) -> Value | str:
        value = moments.constant(self.e, moment, self.target) if moment else None
        return value or self.failure(self.value)

    def _from_moment(self, value: Value) -> str:
        e, target = self.e, self.target
        sql, known = moments.local(e, value), value.type.fraction_digits
        if value.type.name == "datetime" and target.fraction_digits > 3:  # .003 stands for .003333
            sql, known = moments.with_fraction(e, sql, "round(round({} * 0.0003) * 3333.333333)"), 6
        sql = moments.from_timestamp(e, sql, target, known, moments.offset_text(value))
        return sql if value.type.name == "time" else self._in_range(sql)

    def _from_days(self) -> Value | str:
        e, value = self.e, self.value
        if self.target.name not in moments.OLD_TYPES or value.family not in (*NUMBERS, "bit"):
            raise self.impossible()
        if isinstance(value.constant, int) and 0 <= value.constant < 65_536:
            return self._constant(Moment(datetime(1900, 1, 1) + timedelta(value.constant)))
        micros = e.cast(f"round({convert(e, value, FLOAT)} * {_DAY})", BIGINT)
        at = f"({moments.EPOCH} + {e.span(micros, 'microsecond')})"
        return self._in_range(moments.from_timestamp(e, at, self.target, 0 if value.type.is_integer else 6))

    def _in_range(self, sql: str) -> str:
        if self.target.name not in moments.OLD_TYPES:
            return sql
        message = moments.OUT_OF_RANGE.format(f"{self.target}: {{}}")
        return self.e.let(lambda t: self.fail_if(t, moments.out_of_range(t, self.target), t, message), sql)
