"""SQL in colour. Only the look depends on this, so it reads no more than words, quotes and comments."""

import re
from html import escape

from markupsafe import Markup

from weaver.render.text import plain
from weaver.sql.statements import PLACEHOLDERS
from weaver.sql.words import RESERVED

_WRITTEN = {f"@{variable}": f"{{{{{name}}}}}" for name, variable in PLACEHOLDERS.items()}
_PIECE = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?(?:\*/|\Z)) | (?P<string>'[^']*'?) | \[[^\]]*\]? | "[^"]*"? | [\w@#$.]+""",
    re.DOTALL | re.VERBOSE,
)


def highlighted(sql: str) -> Markup:
    """Placeholders appear as their author wrote them."""
    sql = plain(sql.replace("\r\n", "\n"))
    parts: list[str] = []
    position = 0
    for piece in _PIECE.finditer(sql):
        text = piece[0]
        look = piece.lastgroup or ("keyword" if text.lower() in RESERVED else text in _WRITTEN and "given")
        if look:
            coloured = f'<span class="{look}">{escape(_WRITTEN.get(text, text))}</span>'
            parts += [escape(sql[position : piece.start()]), coloured]
            position = piece.end()
    return Markup("".join([*parts, escape(sql[position:])]))
