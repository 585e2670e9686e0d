"""COLLATE. A binary collation is the default already. One that ignores case is known for equality only."""

import re

from weaver.dialects.translate.engines.base import Engine
from weaver.dialects.translate.faults import refusal
from weaver.dialects.translate.rules.conversions import as_text
from weaver.dialects.translate.values import Value

BINARY = re.compile(r"database_default|latin1_general(_100)?_bin2?(_utf8)?", re.IGNORECASE)
IGNORES_CASE = re.compile(r"(sql_)?latin1_general(_100|_cp1)?_ci_as(_ks|_ws|_sc|_utf8)*", re.IGNORECASE)
# Beyond these a collation has rules of its own, such as that ß equals ss.
_OTHER_CHARACTER = r"[^\t\n\r -~À-ÅÇ-ÏÑ-ÖÙ-Ýà-åç-ïñ-öù-ý]"


def folded(e: Engine, value: Value) -> Value:
    """Text in one case, so that a binary test of it is a test that ignores case."""
    value = as_text(e, value)
    if isinstance(value.constant, str) and not re.search(_OTHER_CHARACTER, value.constant):
        return Value(e.literal(value.constant.lower()), value.type, value.constant.lower())
    message = str(
        refusal("Ignoring case in text beyond the common Latin letters", "Compare UPPER of each side.")
    )

    def lowered(x: str) -> str:
        return e.unless(e.like_pattern(x, _OTHER_CHARACTER), message, e.unicode_case("lower", x), value.type)

    return Value(e.let(lowered, value), value.type)
