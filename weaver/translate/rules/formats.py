"""FORMAT, by the format strings of .NET."""

import re
from typing import NamedTuple

from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.types import SqlType
from weaver.translate.engine_functions import Functions
from weaver.translate.rules import moments, text
from weaver.translate.rules.conversions import convert
from weaver.translate.rules.registry import Topic, literal_text
from weaver.translate.values import FLOAT, NUMBERS, Value

rule = Topic("Strings")
_RESULT = SqlType("nvarchar", 4000)


class Culture(NamedTuple):
    marks: str  # between thousands, then before decimals
    currency: str  # a custom format, with # for the number
    date_mark: str
    english: bool  # whether it names months and days as US English does
    standard: dict[str, str]  # the custom format that each one-letter date format stands for


_US = {"d": "M/d/yyyy", "D": "dddd, MMMM d, yyyy", "t": "h:mm tt", "T": "h:mm:ss tt"}
_US |= {"g": "M/d/yyyy h:mm tt", "G": "M/d/yyyy h:mm:ss tt", "s": "yyyy-MM-ddTHH:mm:ss"}
_US |= {"f": "dddd, MMMM d, yyyy h:mm tt", "F": "dddd, MMMM d, yyyy h:mm:ss tt"}
_US |= dict.fromkeys("mM", "MMMM d") | dict.fromkeys("yY", "MMMM yyyy")
_CULTURES = {
    "en-us": Culture(",.", "$#;($#)", "/", True, _US),
    "en-gb": Culture(",.", "£#", "/", True, {"d": "dd/MM/yyyy", "D": "dd MMMM yyyy"}),
    "en-au": Culture(",.", "$#", "/", False, {}),
    "de-de": Culture(".,", "# €", ".", False, {"d": "dd/MM/yyyy"}),
}
# .NET's codes, each with the code that `moments.write` has for it.
_DATE_CODES = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "dddd": "%A", "ddd": "%a", "tt": "%p"}
_DATE_CODES |= {"f" * n: f"%{n}" for n in range(1, 8)}
for _letter, _code in {"M": "m", "d": "d", "H": "H", "h": "I", "m": "M", "s": "S"}.items():
    _DATE_CODES |= {_letter * 2: f"%{_code}", _letter: f"%-{_code}"}  # with and without a leading zero
_TIME_CODES = {code: _DATE_CODES[code] for code in _DATE_CODES if code[0] in "msf"} | {"hh": "%H", "h": "%-H"}
_QUOTED = r"""\\.|'[^']*'|"[^"]*\""""


@rule("format", "any text text?", "with a literal format, in the culture en-US, en-GB, en-AU or de-DE")
def _format(e: Functions, value: Value, pattern: Value, culture: Value | None = None) -> Value:
    written = literal_text(pattern, "A FORMAT pattern")
    name = literal_text(culture, "A culture") if culture else "en-US"
    if name.lower() not in _CULTURES:
        raise refusal(f"FORMAT in the culture {name}")
    if value.family not in (*NUMBERS, "moment"):
        raise fault(f"FORMAT takes a number or a date, not a {value.type.name}.")
    try:
        sql = (_date if value.family == "moment" else _number)(e, value, written, _CULTURES[name.lower()])
    except KeyError:  # a code or a standard format that is not in the tables above
        raise refusal(f"FORMAT of a {value.type.name} with '{written}'") from None
    return Value(sql, _RESULT, longest=len(written.encode()) * 3 + 80)


def _unquoted(piece: str) -> str:
    return piece if len(piece) == 1 else piece[1] if piece[0] == "\\" else piece[1:-1]


def _date(e: Functions, value: Value, written: str, culture: Culture) -> str:
    is_time, last_digit, value = value.type.name == "time", moments.seventh(value), moments.coarse(value)
    if len(written) < 2:
        if is_time:
            raise KeyError(written)
        written = culture.standard[written]
    pattern = offset = ""
    for match in re.finditer(rf"{_QUOTED}|([yMdHhmsfFtzKg])\1*|.", written.removeprefix("%"), re.DOTALL):
        piece = match[0]
        if is_time and piece not in _TIME_CODES and piece[0] not in "\\'\"dF":
            return e.null(_RESULT).sql  # .NET formats a time as a TimeSpan, which must escape such text
        if piece == "zzz" and match.end() == len(written):
            offset = f" || {moments.offset_text(value)}"
            continue
        if match[1]:
            pattern += (_TIME_CODES if is_time else _DATE_CODES)[piece]
        else:
            pattern += culture.date_mark if piece == "/" else _unquoted(piece).replace("%", "%%")
    if not culture.english and re.search("%[BbAap]", pattern):
        raise KeyError(written)
    return f"({moments.write(e, moments.local(e, value), pattern, last_digit)}{offset})"


def _number(e: Functions, value: Value, written: str, culture: Culture) -> str:
    if standard := re.fullmatch(r"([A-Za-z])(\d{0,2})", written):
        letter, size = standard[1].upper(), int(standard[2] or (2 if standard[1] in "NnFfCc" else 1))
        if letter in "DX" and not value.type.is_integer:
            return e.null(_RESULT).sql
        if letter == "X":
            digits = e.replace(e.hex(convert(e, value, SqlType("varbinary", 8))), "^0+", "")
            return _padded(e, f"upper({digits})" if standard[1] == "X" else digits, max(size, 1))
        fixed = "0." + "0" * size
        currency = culture.currency.replace("#", f"#,{fixed}")
        written = {"D": "0" * max(size, 1), "F": fixed, "N": f"#,{fixed}", "C": currency}[letter]
    sections = [_Section.read(each) for each in re.findall(rf"(?:^|;)((?:{_QUOTED}|[^;])*)", written)]
    if value.family == "float":  # .NET works from 15 significant digits, or 7 for a real
        digits = e.scientific(e.cast(value, FLOAT), 14 if value.type == FLOAT else 6)
        value = e.cast_value(digits, SqlType("decimal", 38, 18))

    def chosen(x: str) -> str:
        wide = f"cast({x} as {e.wide_decimal(value.type.digits[1])})"
        positive, *others = (section.write(e, wide, culture) for section in sections)
        negative = others[0] if others else f"'-' || {positive}"
        zero = others[1] if len(others) > 1 else positive
        vanishes = f"{sections[0].digits(wide)} = 0"
        signed = f"when {x} > 0 then {positive} when {x} < 0 then {negative}"
        return f"case when {vanishes} then {zero} {signed} end"

    return e.let(chosen, value)


def _padded(e: Functions, sql: str, width: int) -> str:
    return e.let(lambda x: f"lpad({x}, cast(greatest(length({x}), {width}) as int), '0')", sql)


class _Section(NamedTuple):
    """One part of a custom numeric format. `whole` holds its digit places, and any text among them."""

    before: str
    whole: list[str]
    fraction: str
    after: str
    grouped: bool
    percent: int

    @classmethod
    def read(cls, written: str) -> "_Section":
        pieces = re.findall(rf"{_QUOTED}|.", written, re.DOTALL)
        # One character for each piece: itself, or e if it could be an exponent, or x if it is plain text.
        kinds = "".join(p if p in ("0", "#", ".", ",") else "e" if p in "eE‰" else "x" for p in pieces)
        match = re.fullmatch(r"([xe]*)((?:[0#](?:[0#,x]*[0#])?)?)(?:\.([0#]*))?((?:x[xe]*)?)", kinds)
        if not written or not match or ("," in match[2] and "x" in match[2]) or "‰" in written:
            raise KeyError(written)
        before, whole, after = (pieces[slice(*match.span(group))] for group in (1, 2, 4))
        prefix, suffix = ("".join(map(_unquoted, each)) for each in (before, after))
        places = [piece for piece in whole if piece != ","]
        return cls(prefix, places, match[3] or "", suffix, "," in whole, pieces.count("%"))

    def digits(self, number: str) -> str:
        return f"cast(abs({number}) * {100**self.percent} as decimal(38,{len(self.fraction)}))"

    def write(self, e: Functions, number: str, culture: Culture) -> str:
        def shown(x: str) -> str:
            places = "".join(piece for piece in self.whole if piece in "0#")
            whole = _padded(e, f"ltrim(split_part({x}, '.', 1), '0')", len(places.lstrip("#")))
            whole = f"replace({text.grouped(e, whole)}, ',', '{culture.marks[0]}')" if self.grouped else whole
            for position, piece in enumerate(self.whole):
                if piece not in "0#":  # it goes before as many digits as there are places after it
                    later = len([each for each in self.whole[position:] if each in "0#"])
                    inserted = _unquoted(piece).replace("\\", r"\\")
                    whole = e.replace(whole, rf"(\d{{0,{later}}})$", inserted + r"\1", "")
            if not self.fraction:
                return whole
            optional = len(self.fraction) - len(self.fraction.rstrip("#"))
            fraction = f"'{culture.marks[1]}' || split_part({x}, '.', 2)"
            if optional:
                fraction = e.replace(e.replace(fraction, f"0{{1,{optional}}}$", ""), "^.$", "")
            return f"({whole} || {fraction})"

        before, after = (e.literal(each) if each else "" for each in (self.before, self.after))
        digits = f"cast({self.digits(number)} as varchar)"
        middle = e.let(shown, digits) if self.whole or self.fraction else ""
        return " || ".join(filter(None, [before, middle, after])) or "''"
