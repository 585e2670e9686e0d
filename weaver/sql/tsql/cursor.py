"""Giving the tokens of `sql.tokens` to sqlglot's parser, and moving through them a word at a time."""

import re
from collections.abc import Callable, Iterator
from typing import TypeVar

from sqlglot import exp
from sqlglot.dialects.tsql import TSQL
from sqlglot.errors import ParseError
from sqlglot.parsers.tsql import TSQLParser
from sqlglot.tokenizer_core import Token, TokenType

from weaver.errors import SqlError
from weaver.sql.tokens import tokenize
from weaver.sql.words import words

T = TypeVar("T")

COMPOUND: dict[str, type[exp.Expr]] = {"+": exp.Add, "-": exp.Sub, "*": exp.Mul, "/": exp.Div, "%": exp.Mod}
COMPOUND |= {"&": exp.BitwiseAnd, "|": exp.BitwiseOr, "^": exp.BitwiseXor}

# Any other word is a name, even if sqlglot knows it as a keyword of another engine.
_KEYWORDS = words("""
    all and any apply as asc between case collate cross cube desc distinct else end escape except exists fetch
    first for from full having in inner intersect into is join left like next not null offset on option or
    outer output over percent pivot qualify range right rollup row rows select set some table tablesample then
    top union unpivot using values when where window with <> != <= >= ||
""") | {"group by", "grouping sets", "order by", "partition by"}
_TYPES = {
    **TSQL.Tokenizer.SINGLE_TOKENS,
    **{word: TSQL.Tokenizer.KEYWORDS[word.upper()] for word in _KEYWORDS},
    **{f"{operator}=": TokenType.COLON_EQ for operator in COMPOUND},
    "!<": TokenType.GTE,
    "!>": TokenType.LTE,
}
_QUOTED = {TokenType.STRING, TokenType.NATIONAL_STRING, TokenType.IDENTIFIER}


def _parser_tokens(text: str, line: int) -> Iterator[Token]:
    """The tokens as sqlglot's parser expects them: typed, and with pairs such as ORDER BY and <= as one."""
    tokens, index = tokenize(text, "tsql", line), 0
    while index < len(tokens):
        first, second = tokens[index], tokens.at(index + 1)
        pair = first.word + (" " if first.kind == "word" else "") + second.word
        kind, value = _TYPES.get(first.word, TokenType.VAR), first.text
        if first.word and second.word and pair in _TYPES:
            kind, value, index = _TYPES[pair], pair.upper(), index + 1
        elif first.kind == "quoted":
            kind = TokenType.IDENTIFIER
        elif first.kind == "string":
            kind = TokenType.NATIONAL_STRING if text[first.start] in "nN" else TokenType.STRING
        elif first.kind == "number" and re.fullmatch("0[xX][0-9a-fA-F]*", value):
            kind, value = TokenType.HEX_STRING, value[2:]
        elif first.kind == "number":
            kind = TokenType.UNKNOWN if "x" in value.lower() else TokenType.NUMBER
        elif first.kind == "word" and "." in value:  # in `#1.a`, the dot was read as a decimal point
            table, _, value = value.partition(".")
            yield from (Token(TokenType.VAR, table, first.line), Token(TokenType.DOT, ".", first.line))
        if value or kind != TokenType.VAR:
            yield Token(kind, value, first.line, start=first.start, end=tokens[index].end - 1)
        index += 1


class _SyntaxError(SqlError, ParseError):
    """Also a ParseError, because sqlglot catches only those when it tries one reading before another."""


class Cursor(TSQLParser):
    """A place in one statement's tokens. Lines are counted from `line`."""

    def __init__(self, text: str, line: int) -> None:
        super().__init__(dialect="tsql")
        tokens = list(_parser_tokens(text, line))
        self.sql, self._tokens, self._tokens_size, self._index = text, tokens, len(tokens), -1
        self._advance()
        self.first_line = line

    @property
    def word(self) -> str:
        """The next token in lower case. It is empty for a quoted token, and at the end of the statement."""
        return "" if not self._curr or self._curr.token_type in _QUOTED else self._curr.text.lower()

    @property
    def done(self) -> bool:
        return not self._curr or self.word == ";"

    def accept(self, *phrases: str) -> str:
        """Move past the first of `phrases` that comes next, and return it."""
        start = self._index
        for phrase in phrases:
            for word in phrase.split():
                if self.word != word:
                    self._retreat(start)
                    break
                self._advance()
            else:
                return phrase
        return ""

    def sees(self, *phrases: str) -> bool:
        start = self._index
        found = self.accept(*phrases)
        self._retreat(start)
        return bool(found)

    def expect(self, *phrases: str) -> str:
        return self.need(self.accept(*phrases), " or ".join(phrase.upper() for phrase in phrases))

    def need(self, found: T | None, what: str) -> T:
        if not found:
            raise self._syntax_error(f" Expected {what}.")
        return found

    def finish(self) -> None:
        while self.accept(";"):
            pass
        if self._curr:
            raise self._syntax_error()

    def skip_to(self, *phrases: str) -> None:
        """Move up to the first of `phrases` that is outside brackets, or to the end of the statement."""
        while not (self.done or self.sees(*phrases)):
            if not self.skip_brackets():
                self._advance()

    def skip_brackets(self, opening: str = "(") -> bool:
        """If `opening` comes next, move past it and everything up to its closing bracket."""
        if not self.accept(opening):
            return False
        self.skip_to(")")
        return bool(self.expect(")"))

    def several(self, read: Callable[[], T]) -> list[T]:
        found = [read()]
        while self.accept(","):
            found.append(read())
        return found

    def bracketed(self, read: Callable[[], T]) -> list[T]:
        self.expect("(")
        found = self.several(read)
        self.expect(")")
        return found

    def raise_error(self, message: str, token: Token | None = None) -> None:
        raise self._syntax_error()

    def _syntax_error(self, hint: str = "") -> SqlError:
        token = self._curr or self._prev
        near = f'near "{token.text[:40]}"' if self._curr else "at the end of the statement"
        return _SyntaxError(f"Incorrect syntax {near}.{hint}", token.line if token else self.first_line)
