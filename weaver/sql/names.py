"""The names in a body: the relations that it reads, its variables, and whether an edit only renamed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from weaver.sql import renames as renaming
from weaver.sql.tokens import Tokens, edited, tokenize
from weaver.sql.words import RESERVED, SET_OPERATORS, UNRESERVED, VERBS, words

_TAKE_FROM = words("extract overlay position substring trim")
_WRITE = words("delete insert merge update")
_END_FROM = (VERBS - {"merge"}) | SET_OPERATORS
_END_FROM |= words("; for group having into limit option order output qualify returning values where window")
_HINTS = words("holdlock nolock readcommitted readpast readuncommitted rowlock tablock tablockx updlock")


class Read(NamedTuple):
    parts: tuple[str, ...]
    line: int


@dataclass
class _Level:
    """What is known within one pair of parentheses."""

    function: str = ""
    in_from: bool = False


def relations(text: str, dialect: str = "tsql", line: int = 1) -> list[Read]:
    """Each name of two or more parts that stands where a table does, in written order."""
    tokens = tokenize(text, dialect, line)
    found: list[Read | None] = []
    levels = [_Level()]
    source = -1  # the index at which a table may be named next
    for index in range(len(tokens)):
        word, level = tokens.keyword(index), levels[-1]
        if word in ("(", "[", "{"):
            levels.append(_Level(tokens.word(index - 1), in_from=index == source))
            source += index == source
        elif word in (")", "]", "}"):
            levels = levels[:-1] or levels
        elif index == source and word in ("only", "lateral") and tokens.word(index + 1) != ".":
            source += 1
        elif index == source and tokens.word(index + 1) == ".":
            found.append(_relation(tokens, index))
        elif _opens_from(tokens, index, level) or (word == "," and level.in_from):
            level.in_from, source = True, index + 1
        elif word in _WRITE and tokens.word(index + 1) != "join":
            level.in_from = False
            target = tokens.after_top(index + 1)
            found.append(_relation(tokens, target + (tokens.word(target) == "into"), is_target=True))
        elif word in _END_FROM and tokens.word(index + 1) != "system_time":
            level.in_from = False
    return [each for each in found if each]


def _opens_from(tokens: Tokens, index: int, level: _Level) -> bool:
    word, before = tokens.keyword(index), tokens.word(index - 1)
    if word == "from":
        compares = before == "distinct" and tokens.word(index - 2) in ("is", "not")
        return not (compares or before == "system_time" or level.function in _TAKE_FROM)
    if word == "apply":  # not reserved, so it may be a column
        return before in ("cross", "outer")
    return word == "join" or (word == "using" and tokens.word(index + 1) not in (",", "from"))


def _relation(tokens: Tokens, index: int, is_target: bool = False) -> Read | None:
    first = tokens.at(index)
    parts = [first.text]
    while tokens.word(index + 1) == "." and tokens.at(index + 2).is_name:
        index += 2
        parts.append(tokens[index].text)
    if not first.is_name or len(parts) < 2 or tokens.word(index + 1) == "." or parts[-1].startswith("#"):
        return None
    if tokens.word(index + 1) == "(":
        has_columns = is_target and tokens[index].end < tokens[index + 1].start
        if not has_columns and tokens.word(index + 2) not in _HINTS:
            return None
    return Read(tuple(parts), first.line)


def quoted(*parts: str, dialect: str = "tsql") -> str:
    """A name as a body in that dialect would write it."""
    opening, closing = "[]" if dialect == "tsql" else '""'
    return ".".join(opening + part.replace(closing, closing * 2) + closing for part in parts)


def replace_variables(text: str, values: Mapping[str, str], dialect: str = "tsql") -> str:
    """`values` maps a variable's name, in lower case and without its @, to what takes its place."""
    variables = [token for token in tokenize(text, dialect) if token.kind == "variable"]
    named = ((token, token.text[1:].lower()) for token in variables)
    return edited(text, [(token.start, token.end, values[name]) for token, name in named if name in values])


def normal_form(text: str, dialect: str = "tsql") -> list[str]:
    """The tokens of a body, less what cannot change its meaning. A name is always `[bracketed]`."""
    tokens = tokenize(text, dialect)
    form = []
    for index, token in enumerate(tokens):
        word = tokens.keyword(index)
        if word in (";", "as"):
            continue
        if token.kind == "string":
            written = text[token.start : token.end]
            form.append(written[0].upper() + written[1:])
        elif not token.is_name or word in RESERVED:
            form.append(token.text.lower())
        else:
            is_function = bool(word) and tokens.word(index + 1) == "("
            engine_folds = dialect == "duckdb" or (dialect == "postgres" and token.kind == "word")
            folds = is_function or engine_folds or token.text.lower() in UNRESERVED
            form.append(f"[{token.text.lower() if folds else token.text}]")
    return form


def same_but_for_renames(old: list[str], new: list[str], renames: Mapping[str, str]) -> bool:
    """Whether two normal forms differ at most by these renames of columns (new name -> old)."""
    return old == new or renaming.explain(old, new, renames)
