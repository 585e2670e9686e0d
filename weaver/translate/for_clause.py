"""FOR JSON PATH and FOR XML PATH(''). Each joins a query's rows, in their order, into one piece of text."""

from collections.abc import Sequence
from itertools import groupby

from sqlglot import exp

from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.types import MAX, SqlType
from weaver.translate.engine_functions import Functions
from weaver.translate.rules import json, text
from weaver.translate.scopes import Context, Field, QueryShape, lines, over, shape
from weaver.translate.values import Value

_COLUMN_NAME = "{}_F52E2B61-18A1-11d1-B105-00805F49916B"  # as SQL Server names the result
_RESULT = SqlType("nvarchar", MAX)
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#x0D;"}


def document(context: Context, clause: exp.Expr, found: QueryShape) -> QueryShape:
    e, kind = context.e, clause.text("kind")
    fields, rest = over(context, found)
    value = _json(e, fields, clause) if kind == "JSON" else _xml(e, fields, clause)
    return shape(e, [Field(_COLUMN_NAME.format(kind), value)], lines(rest, "having count(*) > 0"))


def _options(clause: exp.Expr) -> dict[str, str]:
    return {each.name: each.text("value") for each in clause.expressions}


def _xml(e: Functions, fields: Sequence[Field], clause: exp.Expr) -> Value:
    is_plain_text = all(name in ("", "text()") and value.type.is_text for name, value in fields)
    options = _options(clause)
    has_argument = any(each.args.get("value") for each in clause.expressions)  # PATH alone is not PATH('')
    unescaped = {"as text", "as text node"} & options.keys()  # as the parser marks `.value(…)`
    if options != dict.fromkeys(["path", *unescaped], "") or not has_argument or not is_plain_text:
        raise refusal("FOR XML, other than PATH('') of unnamed text,", "Use STRING_AGG or FOR JSON PATH.")
    sql = f"string_agg(concat({', '.join(value.sql for _, value in fields)}), '')"
    for character, entity in () if unescaped else _ENTITIES.items():
        sql = f"replace({sql}, {e.literal(character)}, '{entity}')"
    return Value(f"nullif({sql}, '')" if "as text node" in options else sql, _RESULT)


def _json(e: Functions, fields: Sequence[Field], clause: exp.Expr) -> Value:
    options = _options(clause)
    if "path" not in options:
        raise refusal("FOR JSON AUTO", "Use FOR JSON PATH.")
    if not all(name for name, _ in fields):
        raise fault("With FOR JSON, every column needs a name.")
    sql = f"string_agg({_object(e, fields, 'include_null_values' in options)}, ',')"
    if "without_array_wrapper" not in options:
        sql = f"'[' || {sql} || ']'"
    if "root" in options:
        sql = f"'{{' || {json.quoted(e, text.literal(e, options['root'] or 'root'))} || ':' || {sql} || '}}'"
    return Value(f"({sql})", _RESULT, is_json="without_array_wrapper" not in options)


def _object(e: Functions, fields: Sequence[Field], keep_null: bool) -> str:
    """One row's object. A dot in a column's name puts it in an inner object."""
    members = []
    for key, group in groupby(fields, lambda field: field.name.partition(".")[0]):
        inner = [Field(name.partition(".")[2], value) for name, value in group]
        if all(name for name, _ in inner):
            sql = f"nullif({_object(e, inner, keep_null)}, '{{}}')"
        elif len(inner) == 1:
            sql = json.member(e, inner[0].value, keep_null)
        else:
            raise fault(f'With FOR JSON, the name "{key}" is used twice.')
        members.append(f"{json.quoted(e, text.literal(e, key))} || ':' || {sql}")
    return json.container("{}", members).sql
