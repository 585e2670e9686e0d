"""Trees that remember where their parts were written, so that an author's text can be reused as it is."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import Any

from sqlglot import Dialect, TokenType, exp

from weaver.sql.names import pieces
from weaver.sql.splitter import split
from weaver.sql.tsql import grammar
from weaver.sql.tsql.parser import Reader

SPAN, CALLED = "span", "called"  # keys of a node's `meta`
_SPANNED = ("_parse_disjunction", "_parse_bitwise", "_parse_with", "_parse_cte")


def _noting_span(parse: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(parse)
    def noting(parser: Any, *args: Any, **options: Any) -> Any:
        first, node = parser._curr, parse(parser, *args, **options)
        if isinstance(node, exp.Expr):
            node.meta[SPAN] = first.start, parser._prev.end + 1
        return node

    return noting


def _noting_call(parse: Callable[..., Any]) -> Callable[..., Any]:
    """sqlglot gives several functions one class, so only the written name tells what is called."""

    @wraps(parse)
    def noting(parser: Any, *args: Any, **options: Any) -> Any:
        name, is_qualified = parser._curr.text, parser._prev.token_type == TokenType.DOT
        if (node := parse(parser, *args, **options)) is not None:
            node.meta[CALLED] = f".{name}" if is_qualified else name.lower()
            parser.called.append(node.meta[CALLED])
        return node

    return noting


@cache
def _noting(parser: type) -> type:
    methods = {name: _noting_span(getattr(parser, name)) for name in _SPANNED}
    methods["_parse_function_call"] = _noting_call(getattr(parser, "_parse_function_call"))  # noqa: B009
    return type(f"Noting{parser.__name__}", (parser,), methods)


def parse(text: str, language: str) -> tuple[list[list[exp.Expr]], list[str]] | None:
    """The trees of each statement and the names that it calls, or None if any statement cannot be parsed.

    Spans count from the start of each statement. A name after a dot keeps that dot.
    """
    trees: list[list[exp.Expr]] = []
    called: list[str] = []
    is_tsql = language == "tsql"
    for piece in (
        [each for each, _ in pieces(text, 1)] if is_tsql else [s.text for s in split(text, language)]
    ):
        found = _tsql(piece, called) if is_tsql else _native(piece, language, called)
        if found is None:
            return None
        trees.append(found)
    return trees, called


def _tsql(text: str, called: list[str]) -> list[exp.Expr] | None:
    for read in (grammar.read_unrefused, grammar.read_scalar):
        reader = _noting(Reader)(text, 1)
        reader.called = []
        if grammar.parsed(reader, lambda each: [read(each)]):  # noqa: B023
            called += reader.called
            return list(reader.trees)
    return None


def _native(text: str, language: str, called: list[str]) -> list[exp.Expr] | None:
    dialect = Dialect.get_or_raise(language)
    parser = _noting(dialect.parser_class)(dialect=dialect)
    parser.called = called
    with suppress(Exception):  # on malformed input sqlglot can raise more than its own errors
        (tree,) = parser.parse(dialect.tokenize(text), text)
        return None if tree.find(exp.Command) else [tree]
    return None
