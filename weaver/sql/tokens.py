"""SQL as a list of tokens, with no attempt at its grammar."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple

from sqlglot import Dialect, TokenType
from sqlglot.errors import TokenError

from weaver.basics import limits
from weaver.errors import SqlError

Kind = Literal["word", "quoted", "variable", "string", "number", "symbol", "nothing"]


class Token(NamedTuple):
    kind: Kind
    text: str  # without quotes, for a string or a quoted name
    word: str  # a symbol, or a bare word in lower case; otherwise empty
    start: int
    end: int
    line: int
    depth: int  # of parentheses; a parenthesis has the depth of what is around it

    @property
    def is_name(self) -> bool:
        return self.kind in ("word", "quoted")


NOTHING = Token("nothing", "", "", 0, 0, 0, 0)
DEPTH_CHANGE = {"(": 1, ")": -1}

_LANDMARK = re.compile(
    r"""'[^']*'?|"[^"]*"?|\[(?:[^\]]+|\]\])*+\]?|--[^\r\n]*|/\*|[()]|[eE](?<=[\d.].)\d++(?P<sign>[-+])(?=\d)"""
)
_TOO_DEEP = f"Parentheses are nested more than {limits.SQL_NESTING} deep. Simplify the SQL."
_OPEN_COMMENT = 'This comment is never closed. Each "/*", even one within a comment, needs its "*/".'
_COMMENT_MARK = re.compile(r"/\*|\*/")


class Tokens(list[Token]):
    """A list of tokens whose methods accept an index beyond either end, and find NOTHING there."""

    def at(self, index: int) -> Token:
        return self[index] if 0 <= index < len(self) else NOTHING

    def word(self, index: int) -> str:
        return self[index].word if 0 <= index < len(self) else ""

    def keyword(self, index: int) -> str:
        """The word here, or "" if it follows a dot in a name, where no word is a keyword."""
        return "" if self.word(index - 1) == "." and self.at(index - 2).is_name else self.word(index)

    def after(self, index: int) -> int:
        """The index of what follows this token, or follows the parentheses that it opens."""
        end = index + 1
        if self.word(index) != "(":
            return end
        while self[end].depth > self[index].depth:
            end += 1
        return end + 1

    def skip(self, index: int, *optional: str) -> int:
        """The next index if one of these words is here, and otherwise this index."""
        return index + 1 if self.word(index) in optional else index

    def skip_all(self, index: int, word: str) -> int:
        """The first index, from this one on, that does not hold `word`."""
        while self.word(index) == word:
            index += 1
        return index

    def starts_line(self, index: int) -> bool:
        return index == 0 or self[index - 1].line < self[index].line

    def after_top(self, index: int) -> int:
        """The index of what follows the TOP clause that is here, if one is."""
        if self.word(index) != "top":
            return index
        index = self.skip(self.after(index + 1), "percent")
        return index + 2 if (self.word(index), self.word(index + 1)) == ("with", "ties") else index


@lru_cache(maxsize=4)
def tokenize(text: str, dialect: str = "tsql", line: int = 1) -> Tokens:
    """Do not change the result. It is cached, because several callers read one body in turn."""
    breaks = [match.start() for match in re.finditer("\n", text)]
    tokens = Tokens()
    opened: list[Token] = []
    for kind, value, start, end in _scan(text, dialect, line):
        last = tokens.at(len(tokens) - 1)
        if last.end == start and _joins(last, kind, value):
            value, start = last.text + value, last.start
            kind = "variable" if value[0] == "@" else "word"
            tokens.pop()
        word = value.lower() if kind in ("word", "symbol") else ""
        at_line = line + bisect_left(breaks, start)
        if word == ")":
            if not opened:
                raise SqlError('This ")" closes nothing. Remove it, or add its "(".', at_line)
            opened.pop()
        token = Token(kind, value, word, start, end, at_line, len(opened))
        tokens.append(token)
        if word == "(":
            opened.append(token)
            if len(opened) > limits.SQL_NESTING:
                raise SqlError(_TOO_DEEP, at_line)
        elif word == ";" and opened and dialect == "tsql":
            break
    if opened:
        raise SqlError('This "(" is never closed. Add its ")".', opened[-1].line)
    return tokens


def edited(text: str, edits: Sequence[tuple[int, int, str]]) -> str:
    """The text with each (start, end) replaced. The spans are in order and do not overlap."""
    pieces, position = [], 0
    for start, end, replacement in edits:
        pieces += [text[position:start], replacement]
        position = end
    return "".join(pieces) + text[position:]


def _joins(last: Token, kind: Kind, value: str) -> bool:
    """Whether this token continues `@name`, `@@name` or `#name`, which sqlglot gives in pieces."""
    if last.kind in ("string", "quoted") or last.text[:1] not in ("@", "#") or len(last.text) > 128:
        return False
    return kind in ("word", "number") or (kind == "symbol" and value == last.text)


def _scan(text: str, dialect: str, line: int) -> list[tuple[Kind, str, int, int]]:
    tokenizer_class, kinds = _tokenizer(dialect)
    tokenizer = tokenizer_class(dialect=dialect)
    try:
        found = tokenizer.tokenize(_prepared(text, line) if dialect == "tsql" else text)
    except TokenError:
        start = tokenizer.tokens[-1].end + 1 if tokenizer.tokens else 0
        start = len(text) - len(text[start:].lstrip())
        message = "A quote or comment that starts here is never closed, or a literal is malformed."
        raise SqlError(message, line + text.count("\n", 0, start)) from None
    scanned: list[tuple[Kind, str, int, int]] = []
    for each in found:
        kind = kinds.get(each.token_type, "symbol")
        written = text[each.start : each.end + 1]
        if kind in ("string", "quoted") and written[:1].isdigit():
            kind = "number"
        scanned.append(
            (kind, written if kind in ("number", "symbol") else each.text, each.start, each.end + 1)
        )
    return scanned


@cache
def _tokenizer(dialect: str) -> tuple[Any, dict[Any, Kind]]:
    # With no keywords, no "command" swallows the rest of its statement and no two words are fused.
    base = Dialect.get_or_raise(dialect).tokenizer_class
    plain = type("PlainTokenizer", (base,), {"KEYWORDS": {}, "COMMANDS": set()})
    kinds: dict[Any, Kind] = {each: "string" for each in TokenType if each.name.endswith("STRING")}
    kinds |= {TokenType.VAR: "word", TokenType.IDENTIFIER: "quoted", TokenType.NUMBER: "number"}
    return plain, kinds


def _prepared(text: str, line: int) -> str:
    """Blank the block comments, since sqlglot miscounts nested ones whose marks touch, as in `*/*/`.

    Another symbol stands in for the sign in `1e3-1`, which sqlglot would take for a part of the number.
    It also refuses parentheses that nest too deep, before the slower tokenizer spends time on them.
    """
    blanks, position, parentheses = [], 0, 0
    while match := _LANDMARK.search(text, position):
        position = match.end()
        parentheses += DEPTH_CHANGE.get(match[0], 0)
        if parentheses > limits.SQL_NESTING:
            raise SqlError(_TOO_DEEP, line + text.count("\n", 0, position))
        depth = 1 if match[0] == "/*" else 0
        while depth:
            mark = _COMMENT_MARK.search(text, position)
            if not mark:
                raise SqlError(_OPEN_COMMENT, line + text.count("\n", 0, match.start()))
            depth += 1 if mark[0] == "/*" else -1
            position = mark.end()
        if match["sign"]:
            blanks.append((position - 1, position, "~"))
        elif match[0][0] in "/-":
            blanks.append((match.start(), position, " " * (position - match.start())))
    return edited(text, blanks)
