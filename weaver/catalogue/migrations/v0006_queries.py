"""Before format 6, an extraction had its source turn a time with an offset into UTC.

The load now does that itself, which gives the same rows and so must reset nothing.
"""

import re

# As `normal_form` gives `cast(column at time zone 'UTC' as datetime2(6)) as alias`, with NUL between tokens.
_IN_UTC = re.compile(
    r"\[cast]\0\(\0([^\0]+)\0\[at]\0\[time]\0\[zone]\0'UTC'\0"
    r"(?:\[datetime2](?:\0\(\0\d\0\))?|\[timestamp])\0\)\0([^\0]+)"
)


def unconverted(old: list[list[str]]) -> list[list[str]]:
    """The tokens of a body and its extractions, as they are written now."""
    return [*old[:1], *(_IN_UTC.sub(_bare, "\0".join(each)).split("\0") for each in old[1:])]


def _bare(found: re.Match[str]) -> str:
    column, alias = found.groups()
    return column if column == alias else f"{column}\0{alias}"
