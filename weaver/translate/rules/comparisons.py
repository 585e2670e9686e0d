"""Comparing and ordering. Text ignores trailing spaces, and null sorts first.

Text sorts by its bytes or, where it ignores case, as in a dictionary.
"""

import operator
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.types import BIT, INT, SqlType
from weaver.translate.engine_functions import Functions
from weaver.translate.rules import moments
from weaver.translate.rules.conversions import as_text, implicit
from weaver.translate.values import NULL, Moment, Value, common_type

_PYTHON_TESTS = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, "<=": operator.le}
_PYTHON_TESTS |= {">": operator.gt, ">=": operator.ge}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}  # the sign to use when the sides are swapped
_NEVER = "(?:$.)"  # a regular expression that matches nothing
_GUID_ORDER = ("^(..)(..)(..)(..)-(..)(..)-(..)(..)-(.{16,17})$", r"\9\8\7\6\5\4\3\2\1")

# A binary collation is already the default. A linguistic one is translated only in tests of equality.
BINARY_COLLATION = re.compile(r"database_default|latin1_general(_100)?_bin2?(_utf8)?", re.IGNORECASE)
LINGUISTIC_COLLATION = re.compile(
    r"(sql_)?latin1_general(_100|_cp\d+)?_(ci_as|cs_as|ci_ai)(_ks|_ws|_sc|_utf8)*", re.IGNORECASE
)
# Other characters are refused, because a collation has special rules for some, such as that ß equals ss.
_OTHER_CHARACTER = r"[^\t\n\r -~À-ÅÇ-ÏÑ-ÖÙ-Ýà-åç-ïñ-öù-ý]"
_ACCENTED = "àáâãäåçèéêëìíîïñòóôõöùúûüý"
_UNACCENTED = "".join(unicodedata.normalize("NFD", letter)[0] for letter in _ACCENTED)


def heeds_case(collation: str) -> bool:
    return "_bin" in collation.lower() or "_cs_" in collation.lower()


def any_case(e: Functions, *values: Value) -> bool:
    """Whether case is ignored where these meet."""
    return e.ignores_case and not any(each.heeds_case for each in values)


def in_one_case(e: Functions, *values: Value) -> list[Value]:
    """Text that is to be searched or matched, in one case if that is ignored."""
    if not any_case(e, *values):
        return list(values)

    def folded(value: Value) -> Value:
        if not isinstance(value.constant, str):
            return replace(value, sql=e.dialect.folded(value.sql))
        known = "".join(letter.lower()[0] for letter in value.constant).replace("ς", "\u03c3")
        return replace(value, sql=e.literal(known), constant=known)

    return [*map(folded, values)]


def key(e: Functions, value: Value) -> str:
    """SQL that is equal for exactly the values that T-SQL calls equal."""
    if value.type.is_text:
        [value] = in_one_case(e, value)
        return (
            e.literal(value.constant.rstrip(" "))
            if isinstance(value.constant, str)
            else f"rtrim({value}, ' ')"
        )
    if value.type.is_binary:
        return e.replace(e.hex(value), "(00)+$", "")
    return moments.instant(e, value) if value.type.name == "datetimeoffset" else value.sql


def has_key(type: SqlType) -> bool:
    """Whether T-SQL can call two values of this type equal although they differ, as 'a' and 'a ' do."""
    return type.is_text or type.is_binary or type.name == "datetimeoffset"


def sort_key(e: Functions, value: Value) -> str:
    if value.type.is_text and any_case(e, value):
        return e.linguistic_order(key(e, value))
    if value.type.is_text:  # T-SQL pads the shorter text with spaces, so 'a<tab>' sorts before 'a'
        return e.binary_order(f"({key(e, value)} || ' ')")
    if value.family == "guid":  # T-SQL compares its last group first
        groups = e.replace(f"cast({value} as varchar)", "(....)-(.{12})$", r"\2\1")
        return e.binary_order(e.replace(groups, *_GUID_ORDER))
    return e.binary_order(key(e, value)) if value.type.is_binary else key(e, value)


def ordered(e: Functions, value: Value, descending: bool) -> str:
    return f"{sort_key(e, value)} {'desc nulls last' if descending else 'nulls first'}"


def extreme(e: Functions, which: str, value: Value, over: str = "") -> str:
    """The aggregate `min` or `max`, for types that an engine does not order itself."""
    if value.type.is_text and any_case(e, value):
        return e.linguistic_extreme(which, e.cast(value, value.type), over)
    if value.type.is_text:
        return f"{which}({e.binary_order(value)}){over}"
    if value.type.name == "datetimeoffset":  # sorted by a prefix, which is then cut off
        instant = e.strftime(key(e, value), "%Y%m%d%H%M%S%f")
        return f"substr({which}({e.binary_order(f'({instant} || {value})')}){over}, 21)"
    if value.type.is_binary:
        return e.unhex(f"{which}({e.binary_order(e.hex(value))}){over}")
    if value.family == "guid":
        prefixed = f"{sort_key(e, value)} || cast({value} as varchar)"
        return e.cast(f"right({which}({prefixed}){over}, 36)", value.type)
    return f"{which}({value}){over}"


def representative(e: Functions, value: Value) -> Value:
    """The aggregate that picks one value for a group whose values are equal but may differ, as 'a ' does."""
    least = extreme(
        e, "min", replace(value, heeds_case=True)
    )  # by its bytes, so that it is always the same one
    return Value(least, value.type, heeds_case=value.heeds_case) if has_key(value.type) else value


def comparable(e: Functions, values: Sequence[Value]) -> list[Value]:
    """Convert values only where the engine needs it, so that a filter can compare a column without a cast."""
    target = common_type(values)
    if any(each.heeds_case for each in values):
        values = [replace(each, heeds_case=True) for each in values]
    if target == NULL:
        target = INT
    elif any(value.family == "bit" for value in values):
        if all(value.family == "bit" or value.constant in (0, 1) for value in values):
            target = BIT
    elif target.size is not None and target.name in ("time", "datetime2", "datetimeoffset"):
        target = target._replace(size=7)

    def plain(value: Value) -> bool:
        if target.is_text or target.is_binary:
            return value.type.is_text == target.is_text and value.type != NULL
        if target.name in ("date", "datetime2"):
            return value.type.name in ("date", "smalldatetime", "datetime2")
        return value.family in ("integer", "decimal") and (target.is_integer or target.name == "decimal")

    if target.is_text:
        target = target._replace(name="nvarchar" if target.is_national else "varchar")
    return [value if plain(value) else implicit(e, value, target) for value in values]


def keys(e: Functions, left: Value, right: Value) -> list[str]:
    return [key(e, each) for each in comparable(e, [left, right])]


def same_or_null(e: Functions, values: Sequence[Value]) -> str | None:
    """IS NOT DISTINCT FROM in a form that an engine can join by, if the two types allow it."""
    is_simple = all(value.type.is_text or value.type.is_integer for value in values)
    if not (is_simple or values[0].type == values[1].type):
        return None
    values = comparable(e, values)
    type = common_type(values)
    return e.dialect.same_or_null(
        *(key(e, replace(e.cast_value(v, type), heeds_case=v.heeds_case)) for v in values)
    )


def compare(e: Functions, left: Value, sign: str, right: Value) -> str:
    is_join = sign == "is not distinct from" and all(
        v.constant is None and v.type != NULL for v in (left, right)
    )
    if is_join and (test := same_or_null(e, [left, right])):
        return test
    left, right = comparable(e, [left, right])
    if any(map(moments.is_end_of_time, (left, right))) and all(
        v.type.fraction_digits == 7 for v in (left, right)
    ):
        left, right = (replace(v, constant=None) if moments.is_end_of_time(v) else v for v in (left, right))
    if isinstance(left.constant, Moment) and isinstance(right.constant, Moment):
        a, b = ((m.local - timedelta(minutes=m.offset), m.seventh) for m in (left.constant, right.constant))
        if sign in _PYTHON_TESTS:
            return e.literal(_PYTHON_TESTS[sign](a, b))
    if moments.seventh(left):
        left, sign, right = right, _MIRRORED.get(sign, sign), left
    # Stored values have six fractional digits, so none lies between this constant and its first six.
    if moments.seventh(right) and sign in _MIRRORED:
        sign = "<=" if "<" in sign else ">"
        right = moments.coarse(right)
    elif sign in ("=", "<>") and moments.is_end_of_time(right):
        return f"{key(e, left)} {'>' if sign == '=' else '<='} {key(e, right)}"  # no value is later
    by = sort_key if sign in _MIRRORED else key
    return f"{by(e, left)} {sign} {by(e, right)}"


def among(e: Functions, value: Value, choices: Sequence[Value]) -> str:
    by_left: dict[str, list[str]] = {}
    for left, right in (keys(e, value, choice) for choice in choices):
        by_left.setdefault(left, []).append(right)
    return "(" + " or ".join(f"{left} in ({', '.join(rights)})" for left, rights in by_left.items()) + ")"


def collated(e: Functions, value: Value, collation: str) -> Value:
    """Text with case or accents removed, so that comparing its bytes gives the collation's answer."""
    value, any_case, any_accent = as_text(e, value), "_ci_" in collation.lower(), "_ai" in collation.lower()
    if isinstance(value.constant, str) and not re.search(_OTHER_CHARACTER, value.constant):
        known = value.constant.lower() if any_case else value.constant
        known = known.translate(str.maketrans(_ACCENTED, _UNACCENTED)) if any_accent else known
        return Value(e.literal(known), value.type, known)
    refused = refusal("A collation of text beyond the common Latin letters", "Compare UPPER of each side.")

    def lowered(x: str) -> str:
        sql = e.unicode_case("lower", x) if any_case else x
        sql = f"translate({sql}, '{_ACCENTED}', '{_UNACCENTED}')" if any_accent else sql
        return e.fail_if(e.matches(x, _OTHER_CHARACTER), str(refused), sql, value.type)

    return Value(e.let(lowered, value), value.type)


def like(e: Functions, value: Value, pattern: Value, escape: Value | None) -> str:
    is_linguistic = any_case(e, value, pattern)
    if escape and isinstance(escape.constant, str) and escape.constant.isalpha() and is_linguistic:
        raise refusal("A letter as the ESCAPE character", "Use a sign.")
    value, pattern = in_one_case(e, as_text(e, value), as_text(e, pattern))
    mark = "" if escape is None else escape.constant
    if not isinstance(mark, str):
        raise refusal("ESCAPE with anything but a literal")
    if escape and len(mark) != 1:
        raise fault("ESCAPE takes one character.")
    # The value's trailing spaces need not be matched, unless either side is national text.
    padding = "" if value.type.is_national or pattern.type.is_national else " *"
    known = pattern.constant
    if isinstance(known, str) and known.endswith("%") and "[" not in known and not mark:
        return f"{value} like {pattern} escape ''"
    if isinstance(known, str):
        return e.matches(value, f"^{regex_text(known, mark, is_linguistic)}{padding}$")
    if mark:
        raise refusal("ESCAPE with a pattern that is not a literal")
    return e.regex_test(value, f"('^' || {regex(e, pattern)} || '{padding}$')")


def regex(e: Functions, pattern: Value) -> str:
    """SQL for the regular expression that means what a LIKE pattern does."""
    if isinstance(pattern.constant, str):
        return e.literal(regex_text(pattern.constant))

    def built(x: str) -> str:
        quoted = e.replace(x, r"([\\.*+?(){}|$^])", r"\\\1")
        # Outside brackets, each wildcard is marked by a character that no text uses. A match ends at one.
        marked = e.replace(f"({quoted} || '%')", r"((?:\[[^]]*\]|[^[%_])*)([%_])", "\\1\ufdd0\\2")
        sql = f"replace(replace(replace({marked}, '\ufdd0%', '.*'), '\ufdd0_', '.'), '[\\^', '[^')"
        sql = e.replace(f"replace({sql}, '[[]', '\\[')", r"\.\*$", "", "")
        unknown = e.matches(e.replace(x, r"\[\[\]|\[[^][]+\]", ""), r"\[")
        message = str(refusal("A computed LIKE pattern with [ among other characters in brackets"))
        return e.fail_if(unknown, message, sql, pattern.type)

    return e.let(built, pattern)


def regex_text(pattern: str, escape: str = "", is_linguistic: bool = False) -> str:
    def piece(match: re.Match[str]) -> str:
        found = match[0]
        if escape and found[0] == escape:
            return _plain(found[1]) if len(found) == 2 else _NEVER
        if found[0] != "[":
            return {"%": ".*", "_": "."}.get(found) or _plain(found)
        negated = found.startswith("[^") and len(found) > 3
        spans = re.findall(r"(.)(?:-(.))?", found[2 if negated else 1 : -1], re.DOTALL)
        inside = "".join(_plain(a) + (f"-{_plain(b)}" if b else "") for a, b in spans if not b or a <= b)
        inside += "".join(_between(a, b) for a, b in spans if b) if is_linguistic else ""
        if not inside:
            return "." if negated else _NEVER
        return f"[^{inside}]" if negated else f"[{inside}]"

    escaped = f"{re.escape(escape)}.?|" if escape else ""
    return re.sub(rf"{escaped}\[[^\]]*\]|.", piece, pattern, flags=re.DOTALL)


def _between(low: str, high: str) -> str:
    """The accented letters of a range, as a dictionary has them: é comes after e, and before f."""
    if not re.fullmatch("[a-z]{2}|[0-9]{2}", low + high):
        raise refusal(f"The range [{low}-{high}], where case is ignored,", "Add COLLATE Latin1_General_BIN.")
    letters = (letter for letter in map(chr, range(0xE0, 0x180)) if letter.islower())
    return "".join(each for each in letters if low <= unicodedata.normalize("NFD", each)[0] < high)


def _plain(character: str) -> str:
    return f"\\{character}" if character in r"\.*+?()[]{}|^$-" else character
