"""The SQL that a header holds: filters, derived columns and the rules of checks.

The syntax tree says which words are columns; the edits are then made to the author's own text.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from sqlglot import Dialect, Parser, exp

from weaver.errors import SqlError
from weaver.project.documents.bodies import with_variables
from weaver.project.stamps import PARSED_CUTOFF, is_cutoff
from weaver.sql.names import relations, replace_variables
from weaver.sql.statements import CUTOFF
from weaver.sql.tokens import edited, tokenize
from weaver.sql.tsql.grammar import read_scalar
from weaver.sql.tsql.nodes import Call, is_column
from weaver.sql.tsql.parser import Reader
from weaver.tracing.functions import AGGREGATES

_LOGIC = (exp.And, exp.Or, exp.Not, exp.Paren)


class Expression(NamedTuple):
    text: str  # with @weaver_cutoff for the placeholder
    dialect: str
    mentions: tuple[tuple[int, int, str], ...]  # the start, end and name of each column outside subqueries
    reads: tuple[tuple[str, ...], ...]
    has_subquery: bool
    has_cutoff: bool
    is_condition: bool  # by its form, which in T-SQL tells one from a value
    spans_rows: bool  # it has an aggregate or a window function, outside its subqueries

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for _, _, name in self.mentions))

    def written(self, columns: Mapping[str, str], cutoff: str = f"@{CUTOFF}") -> str:
        """The text, with the SQL that `columns` gives for each name, in any case. An exact spelling wins."""
        folded = {name.casefold(): sql for name, sql in columns.items()}
        known = [(a, b, columns.get(name) or folded.get(name.casefold())) for a, b, name in self.mentions]
        text = edited(self.text, [(start, end, sql) for start, end, sql in known if sql])
        return replace_variables(text, {CUTOFF: cutoff}, self.dialect)


def read_expression(text: str, dialect: str) -> Expression:
    """Raises SqlError, whose message continues a sentence that starts with the key."""
    try:
        text, placeholders = with_variables(text, dialect, 1)
        tokens = tokenize(text, dialect)
    except SqlError as error:
        raise SqlError(f"is not valid SQL. {error}") from None
    for name in placeholders.keys() - {"DELTA_CUTOFF"}:
        raise SqlError(
            f"cannot use {{{{{name}}}}}, which is for a Table's body. A Source's Cursor needs no filter."
        )
    if not tokens or any(token.word == ";" for token in tokens):
        raise SqlError("must be one SQL expression, with no semicolon.")
    text = text[tokens[0].start : tokens[-1].end]  # a closing comment would swallow what follows it
    tree = _parse(text, dialect)
    if not all("start" in part.meta for column in _columns(tree) for part in column.parts):
        raise SqlError("has a malformed column name. Check its dots and quotes.")
    mentions = sorted((*_span(column), column.name) for column in _columns(tree))
    reads = tuple(dict.fromkeys(read.parts for read in relations(text, dialect)))
    has_cutoff = bool(placeholders) or _has_cutoff(tree)
    has_subquery = tree.find(exp.Select) is not None
    is_condition = isinstance(tree.unnest(), exp.Predicate | exp.Connector | exp.Not | exp.Escape)
    spans_rows = any(map(_spans_rows, _outside_subqueries(tree)))
    return Expression(
        text, dialect, tuple(mentions), reads, has_subquery, has_cutoff, is_condition, spans_rows
    )


def with_null_stamps(increment: Expression) -> Expression:
    """The filter, widened to take rows whose timestamp is null. No comparison with the cutoff takes those."""
    text, tree = increment.text, _parse(increment.text, increment.dialect)
    timestamps = dict.fromkeys(sql for each in _comparisons(tree) for sql in _timestamps(each, text))
    if not timestamps:
        return increment
    tests: list[exp.Expr] = [exp.var(sql).is_(exp.null()) for sql in timestamps]
    rest = _without_comparisons(tree, text, True)
    undated = exp.and_(*tests) if isinstance(rest, bool) else exp.and_(*tests, rest)
    return read_expression(f"({text}) or ({undated.sql()})", increment.dialect)


class _Spans(Parser):
    """Notes where each predicate, and each side of one, is in the text. sqlglot does so only for names."""

    def _parse_equality(self, *args: Any, **options: Any) -> exp.Expr | None:
        return self._noted(self._curr.start, super()._parse_equality(*args, **options))

    def _parse_bitwise(self) -> exp.Expr | None:
        return self._noted(self._curr.start, super()._parse_bitwise())

    def _noted(self, start: int, node: exp.Expr | None) -> exp.Expr | None:
        if node is not None:
            node.meta["span"] = start, self._prev.end + 1
        return node


@cache
def _parser(dialect: str) -> Any:
    base = Reader if dialect == "tsql" else Dialect.get_or_raise(dialect).parser_class
    return type("SpanParser", (_Spans, base), {})


def _parse(text: str, dialect: str) -> exp.Expr:
    text = replace_variables(text, {CUTOFF: PARSED_CUTOFF}, dialect)
    try:
        if dialect == "tsql":
            return read_scalar(_parser(dialect)(text, 1))
        parser = _parser(dialect)(dialect=dialect)
        tree: exp.Expr = parser.parse_into(exp.Condition, parser.dialect.tokenize(text), text)[0]
        return tree
    except RecursionError:
        raise SqlError("is nested too deeply. Simplify it.") from None
    except SqlError as error:
        raise SqlError(f"is not one SQL expression. {error}") from None
    except Exception as error:  # on malformed input sqlglot can raise more than its own errors
        near = next((each.get("highlight") for each in getattr(error, "errors", ())), None)
        raise SqlError(f"is not one SQL expression. Check it{f' near {near!r}' if near else ''}.") from None


def _span(column: exp.Column) -> tuple[int, int]:
    return column.parts[0].meta["start"], column.parts[-1].meta["end"] + 1


def _has_cutoff(node: exp.Expr) -> bool:
    return any(map(is_cutoff, node.walk()))


def _outside_subqueries(node: exp.Expr) -> Iterator[exp.Expr]:
    return node.walk(bfs=False, prune=lambda inner: isinstance(inner, exp.Query))


def _spans_rows(node: exp.Expr) -> bool:
    return isinstance(node, exp.Window | exp.AggFunc) or (isinstance(node, Call) and node.this in AGGREGATES)


def _columns(node: exp.Expr) -> Iterator[exp.Column]:
    for each in _outside_subqueries(node):
        if is_column(each) and not is_cutoff(each) and not _is_user(each):
            yield each


def _is_user(column: exp.Column) -> bool:
    """A bare `user` is a function, but the parsers take it for a column."""
    return column.name.lower() == "user" and not column.table and not column.this.args.get("quoted")


def _comparisons(node: exp.Expr) -> Iterator[exp.Expr]:
    """The predicates that compare a column with the cutoff, under any AND, OR and NOT."""
    for each in node.dfs(prune=lambda inner: not isinstance(inner, _LOGIC)):
        is_predicate = not isinstance(each, _LOGIC)
        if is_predicate and _has_cutoff(each) and any(_columns(each)) and not each.find(exp.Select):
            yield each


def _timestamps(comparison: exp.Expr, text: str) -> list[str]:
    """The text of what is compared with the cutoff: a whole side if there is one, or else each column."""
    sides = comparison.iter_expressions() if isinstance(comparison, exp.Predicate) else ()
    found = []
    for side in sides:
        if "span" in side.meta and any(_columns(side)) and not _has_cutoff(side):
            written = text[slice(*side.meta["span"])]
            found.append(f"({written})" if isinstance(side, exp.Binary) else written)
    return found or [text[slice(*_span(column))] for column in _columns(comparison)]


def _without_comparisons(node: exp.Expr, text: str, passes: bool) -> exp.Expr | bool:
    """What is left of a filter when each comparison with the cutoff lets the row through.

    `passes` is the value that does so: true, or false under a NOT. What is left keeps the author's text.
    """
    if "span" in node.meta and not any(_comparisons(node)):
        return exp.var(text[slice(*node.meta["span"])])
    if isinstance(node, exp.Paren):
        return _without_comparisons(node.this, text, passes)
    if isinstance(node, exp.Not):
        inner = _without_comparisons(node.this, text, not passes)
        return not inner if isinstance(inner, bool) else exp.not_(inner)
    if not isinstance(node, exp.And | exp.Or):
        return passes
    decisive = isinstance(node, exp.Or)  # one true side decides an OR, and one false side decides an AND
    sides = [_without_comparisons(side, text, passes) for side in node.flatten(unnest=False)]
    open_sides = [side for side in sides if not isinstance(side, bool)]
    if any(side is decisive for side in sides):
        return decisive
    return (exp.or_ if decisive else exp.and_)(*open_sides) if open_sides else not decisive
