"""FOR XML PATH(''), as it is used to join the text of rows."""

from collections.abc import Sequence

from weaver.errors import SqlError
from weaver.sql.tsql.faults import refusal
from weaver.sql.types import MAX, SqlType
from weaver.translate.engine_functions import Functions
from weaver.translate.values import Value

RESULT_NAME = "XML_F52E2B61-18A1-11d1-B105-00805F49916B"
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#x0D;"}


def document(e: Functions, columns: Sequence[tuple[str, Value]], options: dict[str, str]) -> Value:
    """An aggregate of the rows, in the order that their query gives them."""
    is_plain_text = all(name in ("", "text()") and value.type.is_text for name, value in columns)
    if options != {"path": ""} or not is_plain_text:
        raise beyond_text()
    sql = f"string_agg(concat({', '.join(value.sql for _, value in columns)}), '')"
    for character, entity in _ENTITIES.items():
        sql = f"replace({sql}, {e.literal(character)}, '{entity}')"
    return Value(sql, SqlType("nvarchar", MAX))


def beyond_text() -> SqlError:
    return refusal("FOR XML, other than PATH('') of unnamed text,", "Use STRING_AGG or FOR JSON PATH.")
