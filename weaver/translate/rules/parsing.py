"""PARSE and TRY_PARSE. .NET reads more spellings than these, so any other text with a digit is refused."""

from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.types import DATETIME, TEXT, SqlType
from weaver.translate.engine_functions import Functions
from weaver.translate.rules.conversions import convert
from weaver.translate.rules.date_text import MONTH_NAME
from weaver.translate.rules.registry import Topic, literal_text
from weaver.translate.values import Value

rule = Topic("Strings")

_DATE_STYLES = {"en-us": 101, "en-gb": 103, "en-au": 103}
_WHOLE = r"[-+]?\d[\d,]*"
_NUMBERS = {
    "integer": _WHOLE,
    "decimal": rf"{_WHOLE}(?:\.\d*)?",
    "float": r"[-+]?\d+(?:\.\d*)?(?:e[-+]?\d+)?",
}
_DAY = rf"\d{{4}}-\d\d-\d\d|(?:\d\d?/\d\d?/|\d\d? {MONTH_NAME} |{MONTH_NAME} \d\d?, )\d{{4}}"
_DATE = rf"(?:{_DAY})(?: \d\d:\d\d(?::\d\d(?:\.\d{{1,6}})?)?)?|\d{{4}}-\d\d-\d\dt\d\d:\d\d:\d\d"


def _spellings(target: SqlType, family: str, culture: str) -> str:
    if target.name in ("date", "datetime", "datetime2"):
        return _DATE
    if family not in _NUMBERS:
        raise refusal(f"PARSE as {target.name}", "Use CONVERT.")
    return (r"\$?" if "money" in target.name and culture == "en-us" else "") + _NUMBERS[family]


@rule("parse try_parse", "any any text?", "of plain numbers and dates, in en-US, en-GB or en-AU", named=True)
def _parse(function: str, e: Functions, value: Value, like: Value, culture: Value | None = None) -> Value:
    """`like` is a null of the type that is wanted."""
    target, name = like.type, literal_text(culture, "A culture").lower() if culture else "en-us"
    safe = function == "try_parse"
    if not value.type.is_text:
        raise fault(f"PARSE reads text, not a {value.type.name}.")
    if name not in _DATE_STYLES:
        raise refusal(f"PARSE in the culture {name}", "Use CONVERT with a style.")
    spellings = f"^(?:{_spellings(target, like.family, name)})$"
    unknown = e.fail(str(refusal("PARSE of text in this form", "Use CONVERT with a style.")), target)
    unreadable = like if safe else e.fail(f"Msg 9819: Error converting a string value into {target}.", target)

    def parsed(x: str) -> str:
        if like.family == "moment":
            found = convert(e, Value(x, TEXT), DATETIME, _DATE_STYLES[name], safe)
        else:
            found = Value(f"translate({x}, ',$', '')", TEXT)
        return (
            f"case when {e.matches(x, spellings)} then {convert(e, found, target, safe=safe)}"
            f" when {e.matches(x, '[0-9]')} then {unknown} when {x} is not null then {unreadable} end"
        )

    return Value(e.let(parsed, f"lower(trim({value}, ' '))"), target)
