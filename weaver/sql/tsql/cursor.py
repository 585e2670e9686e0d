"""T-SQL's tokens, and moving through them a word at a time."""

from collections.abc import Callable
from typing import ClassVar, TypeVar

from sqlglot import exp
from sqlglot.dialects.tsql import TSQL
from sqlglot.errors import ParseError, TokenError
from sqlglot.parsers.tsql import TSQLParser
from sqlglot.tokenizer_core import Token, TokenType

from weaver.basics.limits import SQL_NESTING
from weaver.errors import SqlError
from weaver.sql.words import words

T = TypeVar("T")

_KEYWORDS = [
    *words("""ALL AND ANY APPLY AS ASC BETWEEN CASE COLLATE CROSS CUBE DESC DISTINCT ELSE END ESCAPE EXCEPT
        EXISTS FETCH FIRST FOR FROM FULL HAVING IN INNER INTERSECT INTO IS JOIN LEFT LIKE NEXT NOT NULL OFFSET
        ON OPTION OR OUTER OUTPUT OVER PERCENT PIVOT QUALIFY RANGE RIGHT ROLLUP ROW ROWS SELECT SET SOME TABLE
        TABLESAMPLE THEN TOP UNION UNPIVOT USING VALUES WHEN WHERE WINDOW WITH <> != <= >= ||"""),
    *("GROUP BY", "GROUPING SETS", "ORDER BY", "PARTITION BY"),
]
_QUOTED = {TokenType.STRING, TokenType.NATIONAL_STRING, TokenType.IDENTIFIER}
COMPOUND: dict[str, type[exp.Expr]] = {"+": exp.Add, "-": exp.Sub, "*": exp.Mul, "/": exp.Div, "%": exp.Mod}
COMPOUND |= {"&": exp.BitwiseAnd, "|": exp.BitwiseOr, "^": exp.BitwiseXor}


class _Tokenizer(TSQL.Tokenizer):
    KEYWORDS: ClassVar[dict[str, TokenType]] = {word: TSQL.Tokenizer.KEYWORDS[word] for word in _KEYWORDS} | {
        "!<": TokenType.GTE,
        "!>": TokenType.LTE,
        **{f"{operator}=": TokenType.COLON_EQ for operator in COMPOUND},
    }
    SINGLE_TOKENS: ClassVar[dict[str, TokenType]] = {
        **{mark: kind for mark, kind in TSQL.Tokenizer.SINGLE_TOKENS.items() if mark not in "@#"},
        "$": TokenType.DOLLAR,
    }
    COMMANDS: ClassVar[set[TokenType]] = set()


class _SyntaxError(SqlError, ParseError):
    """sqlglot backtracks on its own kind of error."""


class Cursor(TSQLParser):
    """A place in one statement's tokens. Lines are counted from `line`."""

    def __init__(self, text: str, line: int) -> None:
        super().__init__(dialect="tsql")
        try:
            tokens = _Tokenizer(self.dialect).tokenize(text)
        except TokenError:
            raise SqlError("A quote, bracket or comment is not closed.", line) from None
        depth = 0
        for token in tokens:
            token.line += line - 1
            depth += (token.token_type == TokenType.L_PAREN) - (token.token_type == TokenType.R_PAREN)
            if depth > SQL_NESTING:
                message = f"Parentheses are nested more than {SQL_NESTING} deep. Simplify the SQL."
                raise SqlError(message, token.line)
            token.comments.clear()
        self.sql, self._tokens, self._tokens_size, self._index = text, tokens, len(tokens), -1
        self._advance()
        self.first_line = line

    @property
    def word(self) -> str:
        """The next token in lower case, or nothing if it is quoted or the statement is over."""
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

    def skip(self) -> None:
        """Move past one token, or one bracketed group."""
        opened = self.word == "("
        self._advance()
        while opened and not self.accept(")"):
            self.need(self._curr, ")")
            self.skip()

    def skip_rest(self) -> None:
        while self._curr:
            self._advance()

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
