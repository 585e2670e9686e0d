"""Splitting a script into batches and statements."""

from functools import lru_cache

from weaver.basics import limits
from weaver.errors import SqlError
from weaver.sql.boundaries import after_ctes, end_of, is_label
from weaver.sql.statements import Statement
from weaver.sql.tokens import Tokens, tokenize
from weaver.sql.words import words

_WHOLE_BATCH = words("view proc procedure function trigger")
_TRANSACTION = words("begin commit rollback save")
_NATIVE_TRANSACTION = _TRANSACTION | words("abort end release savepoint start")
_NATIVE_QUERY = words("from pivot table unpivot values")


@lru_cache(maxsize=4)  # several callers read one body in turn
def split(text: str, dialect: str = "tsql", line: int = 1) -> tuple[Statement, ...]:
    """The statements of one batch, whose first line has the number `line`."""
    return _Splitter(text, tokenize(text, dialect, line), dialect).script()


def batches(text: str, dialect: str = "tsql") -> list[tuple[str, int]]:
    """The text between GO lines, each piece with the number of its first line. Empty ones are left out."""
    found: list[tuple[str, int]] = []
    tokens = tokenize(text, dialect)
    start, line, empty, index = 0, 1, True, 0
    while index < len(tokens):
        token = tokens[index]
        end = _after_go(tokens, index)
        if end is None:
            empty = False
            index += 1
            continue
        if not empty:
            found.append((text[start : token.start], line))
        start, line, empty, index = tokens[end - 1].end, token.line, True, end
        rest_of_line = text[start : text.find("\n", start) + 1]
        if "/*" not in rest_of_line and "*/" not in rest_of_line:
            start, line = start + len(rest_of_line), line + 1
    return found if empty else [*found, (text[start:], line)]


def _after_go(tokens: Tokens, index: int) -> int | None:
    token = tokens[index]
    if token.word != "go" or token.depth or not tokens.starts_line(index):
        return None
    count = tokens.at(index + 1)
    counted = count.kind == "number" and count.line == token.line
    end = index + 2 if counted else index + 1
    if tokens.at(end).line == token.line:
        end = tokens.skip(end, ";")
    if tokens.at(end).line == token.line:
        return None
    if counted and count.text != "1":
        raise SqlError("GO with a count is not supported. Repeat the batch, or use WHILE.", token.line)
    return end


class _Splitter:
    def __init__(self, text: str, tokens: Tokens, dialect: str) -> None:
        self.text, self.tokens, self.native = text, tokens, dialect != "tsql"
        self.index = self.results = self.nesting = 0

    def script(self) -> tuple[Statement, ...]:
        statements = self._sequence()
        if self.index < len(self.tokens):
            raise SqlError("This END has no BEGIN. Remove it, or add one.", self.tokens[self.index].line)
        return statements

    def _sequence(self) -> tuple[Statement, ...]:
        statements: list[Statement] = []
        while True:
            self.index = self.tokens.skip_all(self.index, ";")
            if self.index >= len(self.tokens) or (self.tokens.word(self.index) == "end" and not self.native):
                return tuple(statements)
            statements.append(self._statement())

    def _statement(self) -> Statement:
        tokens, first = self.tokens, self.index
        word, following = tokens.word(first), tokens.word(first + 1)
        if self.native:
            return self._simple()
        if word == "else":
            message = "This ELSE has no IF. An arm of several statements needs BEGIN and END."
            raise SqlError(message, tokens[first].line)
        if is_label(tokens, first):
            self.index += 2
            return self._made("label", first)
        if word not in ("if", "while", "begin") or following in ("tran", "transaction", "distributed"):
            return self._simple()
        self.nesting += 1
        if self.nesting > limits.SQL_NESTING:
            message = f"Statements are nested more than {limits.SQL_NESTING} deep. Simplify the SQL."
            raise SqlError(message, tokens[first].line)
        if word != "begin":
            statement = self._conditional(word)
        elif following == "try":
            tried, caught = self._enclosed("try"), self._enclosed("catch")
            statement = self._made("try", first, then=tried, otherwise=caught)
        else:
            statement = self._made("block", first, then=self._enclosed())
        self.nesting -= 1
        return statement

    def _conditional(self, word: str) -> Statement:
        tokens, first = self.tokens, self.index
        self.index = end_of(tokens, first, word)
        if self.index == first + 1:
            raise SqlError(f"This {word.upper()} has no condition. Add one.", tokens[first].line)
        condition = self.text[tokens[first + 1].start : tokens[self.index - 1].end]
        results_before = self.results
        then = self._arm()
        otherwise: tuple[Statement, ...] = ()
        following = tokens.skip_all(self.index, ";")
        if word == "if" and tokens.word(following) == "else":
            self.index = following + 1
            results_after, self.results = self.results, results_before
            otherwise = self._arm()
            self.results = max(self.results, results_after)
        return self._made(word, first, condition, then=then, otherwise=otherwise)

    def _arm(self) -> tuple[Statement, ...]:
        line = self.tokens[self.index - 1].line
        self.index = self.tokens.skip_all(self.index, ";")
        if self.index >= len(self.tokens) or self.tokens.word(self.index) in ("end", "else"):
            raise SqlError("A statement is missing after IF, ELSE or WHILE. Add one.", line)
        statement = self._statement()
        return statement.then if statement.kind == "block" else (statement,)

    def _enclosed(self, *label: str) -> tuple[Statement, ...]:
        line = self.tokens[min(self.index, len(self.tokens) - 1)].line
        self.index = self.tokens.skip_all(self.index, ";")
        self._expect(("begin", *label), line)
        statements = self._sequence()
        self._expect(("end", *label), line)
        return statements

    def _expect(self, expected: tuple[str, ...], line: int) -> None:
        for word in expected:
            if self.tokens.word(self.index) != word:
                raise SqlError(f"This block has no {' '.join(expected).upper()}. Add it.", line)
            self.index += 1

    def _simple(self) -> Statement:
        tokens, first = self.tokens, self.index
        main = after_ctes(tokens, first)
        if not (tokens.at(main).is_name or tokens.word(main) == "("):
            if main > first:
                raise SqlError("This WITH is not followed by a statement. Add one.", tokens[first].line)
            written = self.text[tokens[first].start : tokens[first].end][:20]
            raise SqlError(f"A statement cannot start with {written!r}.", tokens[first].line)
        verb = "select" if tokens.word(main) == "(" else tokens.word(main)
        created = tokens.word(main + (3 if tokens.word(main + 1) == "or" else 1))
        if self.native:
            self.index = main
            while self.index < len(tokens) and tokens.word(self.index) != ";":
                self.index = tokens.after(self.index)
        elif verb in ("create", "alter") and created in _WHOLE_BATCH:
            self.index = len(tokens)
            while tokens.word(self.index - 1) == ";":
                self.index -= 1
        else:
            self.index = end_of(tokens, main, verb)
        return self._made(self._kind(verb, main), first)

    def _kind(self, verb: str, main: int) -> str:
        if verb == "select":
            return self._kind_of_select(main)
        if self.native and verb in _NATIVE_QUERY:
            return "query"
        if verb in (_NATIVE_TRANSACTION if self.native else _TRANSACTION):
            return "transaction"
        # The first statement of a batch may be a procedure's name alone.
        return "exec" if verb in ("execute", "") or self.tokens.word(main + 1) == "." else verb

    def _kind_of_select(self, main: int) -> str:
        tokens, index = self.tokens, self.tokens.skip_all(main, "(")
        depth = tokens[index].depth
        if any(tokens.keyword(at) == "into" and tokens[at].depth <= depth for at in range(index, self.index)):
            return "select into"
        item = tokens.after_top(tokens.skip(index + 1, "all", "distinct"))
        operator = tokens.skip(item + 1, "+", "-", "*", "/", "%", "&", "|", "^")
        assigns = tokens.at(item).kind == "variable" and tokens.word(operator) == "="
        return "select assign" if assigns and not self.native else "query"

    def _made(self, kind: str, first: int, condition: str = "", **arms: tuple[Statement, ...]) -> Statement:
        start, end = self.tokens[first].start, self.tokens[self.index - 1].end
        line, result = self.tokens[first].line, None
        if kind == "query":
            result, self.results = self.results, self.results + 1
        return Statement(kind, self.text[start:end], line, start, end, condition, result=result, **arms)
