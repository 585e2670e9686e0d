"""JSON. T-SQL hands back pieces of a document exactly as written, so every piece is kept as text."""

import re
from collections.abc import Sequence
from json import dumps, loads

from sqlglot import exp

from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.types import BIT, INT, MAX, TEXT, SqlType
from weaver.translate.engine_functions import JSON_STRING, Functions
from weaver.translate.rules import moments
from weaver.translate.rules.conversions import as_text, convert
from weaver.translate.rules.registry import Rowset, Topic, literal_text
from weaver.translate.values import NULL, Value, checked

rule = Topic("JSON")
table = Topic("JSON", "table")

_SHORT, _LONG = SqlType("nvarchar", 4000), SqlType("nvarchar", MAX)
_STEP = rf"\.\s*(\w+)|\.\s*({JSON_STRING})|\[\s*(\d+)\s*\]"
_CONTAINER = r"^\s*[\[{]"
_LITERAL_PATH = "with a literal path"


def _path(written: str) -> tuple[list[str | int], bool]:
    """A JSON path's keys and array positions, and whether it is strict."""
    match = re.fullmatch(rf"\s*(?:(lax|strict)\s+)?\$((?:{_STEP})*)\s*", written)
    if not match:
        raise refusal(f"The JSON path '{written}'", 'Write it as $.key, $."a key" or $[0].')
    found = re.findall(_STEP, match[2])
    steps = [key or (loads(string) if string else int(index)) for key, string, index in found]
    return steps, match[1] == "strict"


def _document(e: Functions, value: Value) -> str:
    message = "Msg 13609: JSON text is not properly formatted: it must be an object or an array."
    return e.guarded(value, lambda x: f"not {e.matches(x, _CONTAINER)}", message, TEXT)


def _scalar(e: Functions, raw: str) -> str:
    return f"""case when left({raw}, 1) = '"' then {e.json_unquote(raw)} else nullif({raw}, 'null') end"""


def _read(e: Functions, document: str, path: str, container: bool) -> str:
    """The scalar at a path, or with `container` the text of the object or array there."""
    steps, strict = _path(path)
    missing = e.fail(
        f"Msg 13608: The JSON text has no {'object or array' if container else 'scalar'} at {path}.", TEXT
    )

    def wanted(raw: str, whole: str = "") -> str:
        found = f"{'' if container else 'not '}{e.matches(raw, _CONTAINER)}"
        otherwise = f" when {whole} is not null then {missing}" if strict else ""
        return f"case when {found} then {raw if container else _scalar(e, raw)}{otherwise} end"

    find = e.json_piece if container else e.json_scalar
    if strict:
        return e.let(lambda whole: e.let(lambda raw: wanted(raw, whole), find(whole, steps)), document)
    return e.let(wanted, find(document, steps))


@rule("json_value", "text text", _LITERAL_PATH)
def _json_value(e: Functions, document: Value, path: Value) -> Value:
    found = _read(e, _document(e, document), literal_text(path, "A JSON path"), False)
    return Value(e.let(lambda x: f"case when length({x}) <= 4000 then {x} end", found), _SHORT)


@rule("json_query", "text text?", _LITERAL_PATH)
def _json_query(e: Functions, document: Value, path: Value | None = None) -> Value:
    found = _read(e, _document(e, document), literal_text(path, "A JSON path") if path else "$", True)
    return Value(e.replace(found, r"^\s+|\s+$", ""), _LONG, is_json=True)


@rule("json_path_exists", "text text", _LITERAL_PATH)
def _json_path_exists(e: Functions, document: Value, path: Value) -> Value:
    steps, _ = _path(literal_text(path, "A JSON path"))

    def exists(x: str) -> str:
        found = e.cast(f"{e.json_scalar(x, steps)} is not null", INT)
        return f"case {_isjson(e, Value(x, TEXT))} when 1 then {found} when 0 then 0 end"

    return Value(e.let(exists, document), INT)


@rule("isjson", "text")
def _isjson(e: Functions, value: Value) -> Value:
    def valid(x: str) -> str:
        # Each string becomes $ and each other scalar %, which leaves only the structure to check.
        string = r'"(?:[^"\\\x01-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"'
        other = r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null"
        tokens = e.replace(e.replace(f"translate({x}, '$%', '??')", string, "$"), other, "%")
        tokens = e.replace(tokens, r"[ \t\r\n]", "")
        return e.cast(f"({e.matches(x, _CONTAINER)} and {e.json_well_formed(tokens)})", INT)

    return Value(e.let(lambda x: f"case when {x} is not null then {valid(x)} end", value), INT)


@rule("string_escape", "text text")
def _string_escape(e: Functions, value: Value, kind: Value) -> Value:
    if literal_text(kind, "A kind of escape").lower() != "json":
        raise fault("STRING_ESCAPE knows only 'json'.")
    return Value(e.replace(quoted(e, value), '^"|"$', ""), _LONG)


def quoted(e: Functions, value: Value) -> str:
    return f"replace(cast(to_json({e.cast(value, TEXT)}) as varchar), '/', '\\/')"


def member(e: Functions, value: Value, keep_null: bool) -> str:
    """A value as JSON text. Unless it is kept, a null stays SQL's null, which `container` leaves out."""
    return f"coalesce({_as_json(e, value)}, 'null')" if keep_null else _as_json(e, value)


def _as_json(e: Functions, value: Value) -> str:
    if value.is_json or value.type == NULL:
        return e.cast(value, TEXT)
    if value.type == BIT:
        return f"cast({value} as varchar)"
    if value.family in ("integer", "decimal", "float"):
        return convert(e, value, TEXT, 2).sql
    if value.type.is_binary:
        raise refusal("Binary data in JSON")
    shown = Value(moments.as_text(e, value, 126), TEXT) if value.family == "moment" else as_text(e, value)
    return quoted(e, shown)


def container(brackets: str, members: Sequence[str]) -> Value:
    """Members that are null are left out."""
    listed = f"concat_ws(',', {', '.join(members)})" if members else "''"
    return Value(f"('{brackets[0]}' || {listed} || '{brackets[1]}')", _LONG, is_json=True)


@rule("json_object", "part any*")
def _json_object(e: Functions, nulls: Value, *pairs: Value) -> Value:
    values = [member(e, value, nulls.constant != "absent") for value in pairs[1::2]]
    keys = [quoted(e, as_text(e, key)) for key in pairs[::2]]
    return container("{}", [f"{key} || ':' || {value}" for key, value in zip(keys, values, strict=True)])


@rule("json_array", "part any*")
def _json_array(e: Functions, nulls: Value, *items: Value) -> Value:
    return container("[]", [member(e, value, nulls.constant == "null") for value in items])


@table("openjson", "text text?", _LITERAL_PATH)
def _openjson(
    e: Functions, document: Value, path: Value | None = None, columns: Sequence[exp.Expr] = ()
) -> Rowset:
    found = _document(e, document)
    if path:
        found = _read(e, found, literal_text(path, "A JSON path"), True)
    if columns:  # an object is one row, as if it were in an array
        in_array = "case when {} then '[' || {x} || ']' else {x} end"
        found = e.let(lambda x: in_array.format(e.matches(x, r"^[^[]*[{]"), x=x), found)
    rest = f"from ({e.json_members(found)}) as member"
    if columns:
        return [(column.name, _column(e, column)) for column in columns], rest
    kinds = {"n": 0, '"': 1, "t": 3, "f": 3, "[": 4, "{": 5}
    kind = " ".join(f"when '{first}' then {number}" for first, number in kinds.items())
    return [
        ("key", Value("member.key", _SHORT)),
        ("value", Value(_scalar(e, "member.raw"), _LONG)),
        ("type", Value(f"case left(member.raw, 1) {kind} else 2 end", INT)),
    ], rest


def _column(e: Functions, column: exp.Expr) -> Value:
    path = column.text("path") or f"$.{dumps(column.name)}"
    found = _read(e, "member.raw", path, bool(column.args.get("as_json")))
    return convert(e, Value(found, _LONG), checked(column.args["kind"]))
