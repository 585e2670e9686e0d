"""The string functions."""

import math
from dataclasses import replace

from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.types import BIGINT, INT, MAX, TEXT, SqlType
from weaver.translate.engine_functions import Functions
from weaver.translate.rules import comparisons, conversions, operators, text
from weaver.translate.rules.conversions import as_text, convert
from weaver.translate.rules.registry import Rowset, Topic, literal_int, literal_text
from weaver.translate.values import NUMBERS, SYSNAME, Value, common_type, varying

rule = Topic("Strings")
table = Topic("Strings", "table")

_SIZES = conversions.INTEGER_BYTES | {"real": 4, "float": 8, "money": 8, "smallmoney": 4}
_SIZES |= {"date": 3, "smalldatetime": 4, "datetime": 8, "uniqueidentifier": 16}
_NONCHARACTER = "chr(64976)"  # Unicode promises that no text uses it, so it is safe as a placeholder
_TIME_SIZES = {"time": 3, "datetime2": 6, "datetimeoffset": 8}
_FRACTION_SIZES = (0, 0, 0, 1, 1, 2, 2, 2)  # the extra bytes for each number of fractional digits


def _count(e: Functions, sql: str, of: Value) -> Value:
    type = BIGINT if of.type.size == MAX else INT
    return e.cast_value(sql, type)


def _part_of(value: Value, sql: str, most: Value | None = None) -> Value:
    """Text that is no longer than `value`, nor than `most` characters."""
    size, longest = value.type.size or 1, value.bound
    if most and isinstance(most.constant, int):
        size = min(size, most.constant * (1 if value.ascii or value.type.is_national else 4))
    return Value(sql, varying(value.type, size), longest=longest, ascii=value.ascii)


def _not_negative(e: Functions, count: Value, function: str) -> str:
    if isinstance(count.constant, int) and count.constant >= 0:
        return count.sql
    message = f"Msg 537: Invalid length parameter passed to the {function} function: {{}}."
    return e.guarded(count, lambda n: f"{n} < 0", message, INT)


def _grown(e: Functions, sql: str, type: SqlType, longest: int | None) -> Value:
    """Text that may be too long for its type, cut to fit."""
    return text.fit(e, Value(sql, type._replace(size=MAX), longest=longest), type)


@rule("len", "text")
def _len(e: Functions, value: Value) -> Value:
    return _count(e, f"length(rtrim({value}, ' '))", value)


@rule("datalength", "typed", "not of a decimal")
def _datalength(e: Functions, value: Value) -> Value:
    type = value.type
    if type.is_text or type.is_binary:
        return _count(e, text.length(e, value, type) + (" * 2" if type.is_national else ""), value)
    if type.name == "decimal":
        raise refusal("DATALENGTH of a decimal")
    size = _SIZES.get(type.name) or _TIME_SIZES[type.name] + _FRACTION_SIZES[type.fraction_digits]
    return Value(f"case when {value} is not null then {size} end", INT)


@rule("left right", "text int", named=True)
def _end(side: str, e: Functions, value: Value, count: Value) -> Value:
    return _part_of(value, f"{side}({value}, {_not_negative(e, count, side.upper())})", count)


@rule("trim ltrim rtrim", "text text?", named=True)
def _trim(side: str, e: Functions, value: Value, characters: Value | None = None) -> Value:
    return _part_of(
        value, f"{side}({value}, {_in_both_cases(e, characters) if characters else e.literal(' ')})"
    )


@rule("upper lower", "text", named=True)
def _case(direction: str, e: Functions, value: Value) -> Value:
    # T-SQL maps each character to one character. The engines would turn ß into SS, and Σ into a final sigma.
    if value.ascii:
        return _part_of(value, e.unicode_case(direction, value))
    if direction == "lower":
        return _part_of(value, e.unicode_case("lower", f"replace({value}, 'Σ', chr(963))"))
    hidden = e.unicode_case("upper", f"replace({value}, 'ß', {_NONCHARACTER})")
    return _part_of(value, f"replace({hidden}, {_NONCHARACTER}, 'ß')")


@rule("substring", "any bigint bigint?")
def _substring(e: Functions, value: Value, start: Value, count: Value | None = None) -> Value:
    if value.family not in ("text", "binary", "null"):
        raise fault(f"SUBSTRING does not take a {value.type.name}. Cast it to varchar.")
    value = value if value.type.is_binary else as_text(e, value)
    cut = e.slice if value.type.is_binary else "substr({}, {}, {})".format
    start, count = convert(e, start, INT), convert(e, count, INT) if count else Value(str(2**30), INT, 2**30)
    length = _not_negative(e, count, "SUBSTRING")
    if isinstance(start.constant, int) and start.constant > 0:
        return _part_of(value, cut(value, start.constant, length), count)

    def clamped(x: str, first: str, n: str) -> str:
        before = cut(x, 1, f"greatest({n} + {first} - 1, 0)")  # the positions before the first still count
        inside = cut(x, f"greatest({first}, 1)", n)
        return f"case when {first} > 0 then {inside} when {first} <= 0 and {n} >= 0 then {before} end"

    return _part_of(value, e.let(clamped, value, start, length), count)


@rule("charindex", "text text int?")
def _charindex(e: Functions, wanted: Value, value: Value, start: Value | None = None) -> Value:
    wanted, value = comparisons.in_one_case(e, wanted, value)

    def position(x: str, sought: str, first: str) -> str:
        found = f"strpos({x}, {sought})"
        if start:
            skipped = f"case when {first} > 1 then {first} - 1 else 0 * {first} end"  # null if the start is
            found = f"strpos(substr({x}, {skipped} + 1), {sought})"
            found = f"case {found} when 0 then 0 else {found} + {skipped} end"
        return found if wanted.constant else f"{found} * sign(length({sought}))"  # empty text is never found

    if not start and wanted.constant:
        return _count(e, position(value.sql, wanted.sql, ""), value)
    return _count(e, e.let(position, value, wanted, start or 1), value)


@rule("patindex", "text text")
def _patindex(e: Functions, pattern: Value, value: Value) -> Value:
    padding = "" if value.type.is_national or pattern.type.is_national else " *"
    is_linguistic = comparisons.any_case(e, pattern, value)
    pattern, value = comparisons.in_one_case(e, pattern, value)
    marked = e.replace(comparisons.regex(e, pattern), r"^(\.\*)+$", "(?:.*)")
    marked = e.replace(marked, r"^(?:(\.\*)+|())", r"^(\1)", "")
    regex = f"(replace({marked}, '^(.*)', '^(.*?)') || '{padding}$')"

    def position(x: str, r: str) -> str:
        return f"case when {x} || {r} is not null then coalesce(length({e.regex_group(x, r)}) + 1, 0) end"

    if isinstance(pattern.constant, str):
        rest = pattern.constant.lstrip("%") or pattern.constant
        lead = ".*?" if rest != pattern.constant else ""
        regex = e.literal(f"^({lead}){comparisons.regex_text(rest, '', is_linguistic)}{padding}$")
        return _count(e, e.let(lambda x: position(x, regex), value), value)
    return _count(e, e.let(position, value, regex), value)


@rule("replace", "text text text")
def _replace(e: Functions, value: Value, old: Value, new: Value) -> Value:
    type = varying(common_type([value, old, new])._replace(size=value.type.size))
    sql, any_case = f"replace({value}, {old}, {new})", comparisons.any_case(e, value, old, new)
    if any_case and not (isinstance(old.constant, str) and old.constant.lower() == old.constant.upper()):
        regex = e.replace(
            f"case when {old} = '' then chr(64976) else {old} end", r"([][\\.*+?(){}|$^])", r"\\\1"
        )
        sql = e.replace_any_case(value, regex, f"replace({new}, '\\', '\\\\')")
    shortest = len(old.constant.encode()) if isinstance(old.constant, str) and old.constant else 1
    longest = None
    if value.bound is not None and new.bound is not None:
        longest = value.bound * max(1, math.ceil(new.bound / shortest))
    return replace(_grown(e, sql, type, longest), heeds_case=e.ignores_case and not any_case)


def _in_both_cases(e: Functions, characters: object) -> str:
    """Each character twice, where case is ignored: first all in lower case, then all in upper case."""
    cases = (_case(direction, e, Value(str(characters), TEXT)).sql for direction in ("lower", "upper"))
    return f"({' || '.join(cases)})" if e.ignores_case else str(characters)


@rule("translate", "text text text")
def _translate(e: Functions, value: Value, old: Value, new: Value) -> Value:
    message = "Msg 9828: The second and third arguments of TRANSLATE must have the same number of characters."
    type = varying(common_type([value, old, new])._replace(size=value.type.size))

    def translated(x: str, a: str, b: str) -> str:
        sql = f"translate({x}, {_in_both_cases(e, a)}, {f'{b} || {b}' if e.ignores_case else b})"
        return e.fail_if(f"length({a}) <> length({b})", message, sql, type)

    return _grown(e, e.let(translated, value, old, new), type, value.bound if new.ascii else None)


@rule("stuff", "text int int text")
def _stuff(e: Functions, value: Value, start: Value, count: Value, new: Value) -> Value:
    def stuffed(x: str, first: str, n: str, y: str) -> str:
        rest = f"substr({x}, greatest({first} + least({n}, length({x})), 1))"
        valid = f"{first} between 1 and length({x}) and {n} >= 0"
        return f"case when {valid} then left({x}, {first} - 1) || coalesce({y}, '') || {rest} end"

    return operators.joined(e, e.let(stuffed, value, start, count, new), [value, new])


@rule("replicate", "text int")
def _replicate(e: Functions, value: Value, count: Value) -> Value:
    type = varying(value.type)

    def repeated(x: str, n: str) -> str:
        most = f"least({n}, {e.quotient(type.limit, f'greatest({text.length(e, x, type)}, 1)')})"
        return f"case when {n} >= 0 then repeat({x}, cast({most if type.limit else n} as int)) end"

    size = count.constant * value.type.limit if isinstance(count.constant, int) and value.type.limit else None
    if size is not None and 0 <= size <= 4000:
        return Value(f"repeat({value}, {count})", varying(type, size), ascii=value.ascii)
    return Value(e.let(repeated, value, count), type, ascii=value.ascii)


@rule("space", "int")
def _space(e: Functions, count: Value) -> Value:
    return _replicate(e, text.literal(e, " "), count)


@rule("reverse", "text")
def _reverse(e: Functions, value: Value) -> Value:
    return _part_of(value, e.reverse(value))


@rule("concat", "text text text*")
def _concat(e: Functions, *values: Value) -> Value:
    return operators.joined(e, f"concat({', '.join(map(str, values))})", values)


@rule("concat_ws", "text text text text*")
def _concat_ws(e: Functions, separator: Value, *values: Value) -> Value:
    pieces = [*values, *(separator for _ in values[1:])]
    sql = f"concat_ws(coalesce({separator}, ''), {', '.join(map(str, values))})"
    return operators.joined(e, sql, pieces)


@rule("ascii", "text")
def _ascii(e: Functions, value: Value) -> Value:
    first = e.utf8(f"left(nullif({value}, ''), 1)")
    return e.cast_value(e.from_hex(f"left({e.hex(first)}, 2)"), INT)


@rule("unicode", "text")
def _unicode(e: Functions, value: Value) -> Value:
    return Value(e.code_point(f"nullif({value}, '')"), INT)


@rule("char nchar", "int", named=True)
def _character(name: str, e: Functions, code: Value) -> Value:
    # In UTF-8 a code above 127 is not a whole character.
    type, highest = (SqlType("char", 1), 127) if name == "char" else (SqlType("nvarchar", 2), 0x10FFFF)
    if isinstance(code.constant, int) and 0 < code.constant <= min(highest, 0xD7FF):
        return replace(text.literal(e, chr(code.constant)), type=type)
    return Value(e.let(lambda n: f"chr(case when {n} between 0 and {highest} then {n} end)", code), type)


@rule("quotename", "text text?")
def _quotename(e: Functions, value: Value, quote: Value | None = None) -> Value:
    mark, type = literal_text(quote, "A quote character")[:1] if quote else "[", SqlType("nvarchar", 258)
    pair = next((pair for pair in ("[]", "()", "<>", "{}", "''", '""', "``") if mark and mark in pair), None)
    if pair is None:
        return e.null(type)
    left, right, doubled = e.literal(pair[0]), e.literal(pair[1]), e.literal(pair[1] * 2)

    def enclosed(x: str) -> str:
        return f"case when length({x}) <= 128 then {left} || replace({x}, {right}, {doubled}) || {right} end"

    return Value(e.let(enclosed, value), type)


@rule("parsename", "text int", "not of quoted parts")
def _parsename(e: Functions, value: Value, position: Value) -> Value:
    def piece(x: str, n: str) -> str:
        parts = f"(length({x}) - length(replace({x}, '.', '')) + 1)"
        chosen = f"nullif(split_part({x}, '.', cast(greatest({parts} - {n} + 1, 1) as int)), '')"
        found = f"case when {parts} <= 4 and {n} between 1 and {parts} then {chosen} end"
        is_quoted = e.matches(x, r'[\[\]"]')
        return e.fail_if(is_quoted, str(refusal("PARSENAME of a quoted name")), found, SYSNAME)

    return Value(e.let(piece, value, position), SYSNAME)


@rule("str", "float int? int?", "with a literal length and decimals")
def _str(e: Functions, value: Value, length: Value | None = None, decimals: Value | None = None) -> Value:
    width = literal_int(length, "A size for STR") if length else 10
    places = literal_int(decimals, "A size for STR") if decimals else 0
    if not 0 < width <= 8000 or places < 0:
        return e.null(SqlType("varchar", 1))

    def fitted(x: str) -> str:  # STR drops decimals until the number fits
        most = min(places, 16, max(width - 2, 0))
        texts = [text.decimal_text(x, scale) for scale in range(most, -1, -1)]
        arms = " ".join(f"when length({each}) <= {width} then lpad({each}, {width}, ' ')" for each in texts)
        return f"case {arms} when {x} is not null then repeat('*', {width}) end"

    return Value(e.let(fitted, conversions.exact(e, value)), SqlType("varchar", width), ascii=True)


@rule("soundex", "text")
def _soundex(e: Functions, value: Value) -> Value:
    letters, codes = "BFPVCGJKQSXZDTLMNRAEIOUYHW", "11112222222233455600000000"

    def coded(word: str) -> str:
        # SOUNDEX ignores a capital H or W. A small one separates two equal codes, as a vowel does.
        kept = f"left({word}, 1) || " + e.replace(f"substr({word}, 2)", "[HW]", "")
        digits = f"translate(upper({kept}), '{letters}', '{codes}')"
        for digit in "123456":
            digits = e.replace(digits, f"{digit}+", digit)
        return f"rpad(upper(left({word}, 1)) || replace(substr({digits}, 2), '0', ''), 4, '0')"

    return Value(e.let(coded, e.regex_group(value, "'^([A-Za-z]*)'")), SqlType("varchar", 5), ascii=True)


@rule("isnumeric", "any")
def _isnumeric(e: Functions, value: Value) -> Value:
    if value.type.is_text:
        pattern = f"{conversions.MONEY}|{conversions.SCIENTIFIC}"
        test = e.let(lambda x: f"(trim({x}, ' ') <> '' and {e.matches(x, pattern)})", value)
    else:
        test = f"{value} is not null" if value.family in (*NUMBERS, "bit") else "false"
    return Value(f"case when {test} then 1 else 0 end", INT)


@table("string_split", "text text int?")
def _string_split(e: Functions, value: Value, separator: Value, ordinal: Value | None = None) -> Rowset:
    message = "The separator of STRING_SPLIT must be one character."
    if e.ignores_case and isinstance(separator.constant, str) and separator.constant.isalpha():
        raise refusal("A letter as the separator of STRING_SPLIT, where case is ignored,")
    if isinstance(separator.constant, str) and len(separator.constant) != 1:
        raise fault(message)
    wrong = f"coalesce(length({separator}), 0) <> 1"
    by = separator if separator.constant else e.fail_if(wrong, f"Msg 214: {message}", separator, TEXT)
    columns = [("value", Value("pieces.value", varying(common_type([value, separator]), value.type.size)))]
    if ordinal and literal_int(ordinal, "The third argument of STRING_SPLIT"):
        columns.append(("ordinal", Value("pieces.ordinal", BIGINT)))
    return columns, f"from ({e.split(value, by)}) as pieces"
