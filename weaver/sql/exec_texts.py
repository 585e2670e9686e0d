"""The text that T-SQL runs with EXEC, as far as its strings spell it out."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from weaver.basics.graphs import reach
from weaver.errors import SqlError
from weaver.sql.names import pieces, relations
from weaver.sql.tokens import Token, Tokens, tokenize


@lru_cache(maxsize=256)  # a procedure's text is asked about for each of its callers
def exec_texts(text: str, *, arguments_too: bool = False) -> tuple[str, ...]:
    """A message is left out. With `arguments_too`, what it passes to a procedure is taken for SQL."""
    if "exec" not in text.lower():
        return ()
    statements = [tokenize(piece) for piece, _ in pieces(text, 1)]
    assigned = [{*_assigned(each)} for each in statements]

    def giving_values_to(at: int) -> Iterator[int]:
        read = {each.text.lower() for each in statements[at] if each.kind == "variable"}
        return (other for other, names in enumerate(assigned) if not read.isdisjoint(names))

    chosen = reach(
        (at for at, each in enumerate(statements) if _runs_text(each, arguments_too)), giving_values_to
    )
    texts = ["".join(map(_spelled, statements[at])) for at in sorted(chosen)]
    whole = [" ".join(texts)] if texts[1:] else []  # a quote may close in a later statement
    return (*texts, *whole)


def named_in_exec_texts(text: str, *, arguments_too: bool = False) -> Iterator[tuple[str, ...]]:
    for each in exec_texts(text, arguments_too=arguments_too):
        with suppress(SqlError):
            yield from (read.parts for read in relations(each))


def _runs_text(tokens: Tokens, arguments_too: bool) -> bool:
    execs = [at for at in range(len(tokens)) if tokens.word(at) in ("exec", "execute")]
    is_direct = any(each.is_name and each.text.lower() == "sp_executesql" for each in tokens)
    return is_direct or any(arguments_too or tokens.word(at + 1) == "(" for at in execs)


def _assigned(tokens: Tokens) -> Iterator[str]:
    for at, each in enumerate(tokens) if tokens.word(0) in ("declare", "set", "select") else ():
        if each.kind == "variable" and not each.depth and (at == 1 or tokens.word(at - 1) == ","):
            yield each.text.lower()


def _spelled(token: Token) -> str:
    """Strings that + joins stay joined."""
    return token.text if token.kind == "string" else "" if token.word == "+" else " "
