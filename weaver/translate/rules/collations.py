"""COLLATE. A binary collation is already the default. A linguistic one is translated only for equality."""

import re
import unicodedata

from weaver.sql.tsql.faults import refusal
from weaver.translate.engine_functions import Functions
from weaver.translate.rules.conversions import as_text
from weaver.translate.values import Value

BINARY = re.compile(r"database_default|latin1_general(_100)?_bin2?(_utf8)?", re.IGNORECASE)
LINGUISTIC = re.compile(
    r"(sql_)?latin1_general(_100|_cp1)?_(ci_as|cs_as|ci_ai)(_ks|_ws|_sc|_utf8)*", re.IGNORECASE
)
# Other characters are refused, because a collation has special rules for some, such as that ß equals ss.
_OTHER_CHARACTER = r"[^\t\n\r -~À-ÅÇ-ÏÑ-ÖÙ-Ýà-åç-ïñ-öù-ý]"
_ACCENTED = "àáâãäåçèéêëìíîïñòóôõöùúûüý"
_PLAIN = "".join(unicodedata.normalize("NFD", letter)[0] for letter in _ACCENTED)


def folded(e: Functions, value: Value, collation: str) -> Value:
    """Text with case or accents removed, so that comparing its bytes gives the collation's answer."""
    value, any_case, any_accent = as_text(e, value), "_ci_" in collation.lower(), "_ai" in collation.lower()
    if isinstance(value.constant, str) and not re.search(_OTHER_CHARACTER, value.constant):
        known = value.constant.lower() if any_case else value.constant
        known = known.translate(str.maketrans(_ACCENTED, _PLAIN)) if any_accent else known
        return Value(e.literal(known), value.type, known)
    refused = refusal("A collation of text beyond the common Latin letters", "Compare UPPER of each side.")

    def lowered(x: str) -> str:
        sql = e.unicode_case("lower", x) if any_case else x
        sql = f"translate({sql}, '{_ACCENTED}', '{_PLAIN}')" if any_accent else sql
        return e.unless(e.like_pattern(x, _OTHER_CHARACTER), str(refused), sql, value.type)

    return Value(e.let(lowered, value), value.type)
