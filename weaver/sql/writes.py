"""Finding where SQL would change something in another database, as far as its text shows."""

import re
from collections.abc import Collection, Iterator

from weaver.sql.names import pieces, table_places
from weaver.sql.splitter import split
from weaver.sql.statements import Statement
from weaver.sql.tokens import Token, Tokens, tokenize
from weaver.sql.words import words

# After one of these, a name is of what the statement makes, changes or runs.
_ACTS_ON = words("alter comment copy create deny drop exec execute grant into revoke truncate")
_READS = words("apply begin declare from join print return select set using values where while")
_OPENS = words("database use")


def writes_to(
    text: str, dialect: str, line: int, databases: Collection[str], views: Collection[tuple[str, str]] = ()
) -> Iterator[tuple[str, int]]:
    """Each name that may be written to, with its line. `databases` and their `views` are in lower case."""
    if not any(name in text.casefold() for name in (*databases, *(name for _, name in views))):
        return
    statements = (
        pieces(text, line) if dialect == "tsql" else [(s.text, s.line) for s in split(text, dialect, line)]
    )
    runs_text = any(each.word in ("exec", "execute") for each in tokenize(text, dialect, line))
    fewest = 2 if dialect == "duckdb" else 3  # there, a name may leave out its schema
    for statement, first_line in statements:
        tokens = tokenize(statement, dialect, first_line)
        names = list(_names(tokens, databases, views, fewest))
        targets = [index for index, is_target in table_places(tokens, dialect) if is_target]
        targets = [tokens.skip(index, "from") for index in targets]
        aliases = {tokens.at(index).text.casefold() for index in targets if tokens.word(index + 1) != "."}
        # A change through a CTE or a derived table reaches whatever that reads.
        is_indirect = any(_defines(tokens, index, aliases) for index in range(len(tokens)))
        for first, last in names:
            called = {tokens[last].text.casefold(), tokens.at(tokens.skip(last + 1, "as")).text.casefold()}
            is_changed = first in targets or is_indirect or called & aliases
            if is_changed or _clause(tokens, first) in _ACTS_ON:
                yield statement[tokens[first].start : tokens[last].end], tokens[first].line
        for index, token in enumerate(tokens):
            is_opened = (
                tokens.word(index - 1) in _OPENS and token.is_name and token.text.casefold() in databases
            )
            is_opened |= tokens.word(0) == "set" and token.text.casefold().split(".")[0] in databases
            if is_opened or (runs_text and _quotes_one(token, databases)):
                yield token.text[:60], token.line


def only_reads(statement: Statement, dialect: str) -> bool:
    """A query may change rows in a CTE."""
    places = table_places(tokenize(statement.text, dialect), dialect)
    return statement.kind == "query" and not any(is_target for _, is_target in places)


def _names(
    tokens: Tokens, databases: Collection[str], views: Collection[tuple[str, str]], fewest: int
) -> Iterator[tuple[int, int]]:
    """The first and last token of each name in one of the databases, or of one of the views."""
    for first, token in enumerate(tokens):
        if token.is_name and tokens.word(first - 1) != ".":
            last, parts = first, [token.text.casefold()]
            while tokens.word(last + 1) == ".":
                has_name = tokens.at(last + 2).is_name
                last += 2 if has_name else 1
                parts.append(tokens[last].text.casefold() if has_name else "")
            if any(each in databases for each in parts[: 1 - fewest]) or tuple(parts[-2:]) in views:
                yield first, last


def _clause(tokens: Tokens, index: int) -> str:
    earlier = (tokens.keyword(each) for each in range(index - 1, -1, -1))
    return next((word for word in earlier if word in _ACTS_ON or word in _READS), "")


def _defines(tokens: Tokens, index: int, names: Collection[str]) -> bool:
    if not (tokens[index].is_name and tokens[index].text.casefold() in names):
        return False
    after = tokens.after(index + 1) if tokens.word(index + 1) == "(" else index + 1
    is_cte = tokens.word(index - 1) in ("with", ",") and (tokens.word(after), tokens.word(after + 1)) == (
        "as",
        "(",
    )
    before = index - 2 if tokens.word(index - 1) == "as" else index - 1
    return is_cte or (tokens.word(before) == ")" and tokens.word(index + 1) != "set")


def _quotes_one(token: Token, databases: Collection[str]) -> bool:
    """Dynamic SQL cannot be read, so any mention of a database in it counts."""
    patterns = (rf"""(?<![\w.]){re.escape(name)}[]"]?\.[^.]*\.""" for name in databases)
    return token.kind == "string" and any(re.search(each, token.text.casefold()) for each in patterns)
