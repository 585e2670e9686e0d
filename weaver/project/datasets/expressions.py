"""The SQL that a Source or Dataset holds: filters and derived columns.

The syntax tree says which words are columns; the edits are then made to the author's own text.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import sqlglot
from sqlglot import exp

from weaver.errors import SqlError
from weaver.project.documents.bodies import CUTOFF, with_cutoff
from weaver.sql.names import relations, replace_variables
from weaver.sql.tokens import edited, tokenize

# DuckDB and PostgreSQL read "@" as an operator, so the parser sees the cutoff as a name of equal length.
_PARSED_CUTOFF = f"_{CUTOFF}"


class Expression(NamedTuple):
    text: str  # with @weaver_cutoff for the placeholder
    dialect: str
    mentions: tuple[tuple[int, int, str], ...]  # the start, end and name of each column outside subqueries
    reads: tuple[tuple[str, ...], ...]
    has_subquery: bool
    has_cutoff: bool

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for _, _, name in self.mentions))

    def written(self, columns: Mapping[str, str], cutoff: str = f"@{CUTOFF}") -> str:
        """The text, with the SQL that `columns` gives for each case-folded name."""
        known = [(start, end, name.casefold()) for start, end, name in self.mentions]
        text = edited(
            self.text, [(start, end, columns[name]) for start, end, name in known if name in columns]
        )
        return replace_variables(text, {CUTOFF: cutoff}, self.dialect)


def read_expression(text: str, dialect: str) -> Expression:
    """Raises SqlError, whose message continues a sentence that starts with the key."""
    try:
        text, cutoff_line = with_cutoff(text, dialect, 1)
        tokens = tokenize(text, dialect)
    except SqlError as error:
        raise SqlError(f"is not valid SQL. {error}") from None
    if not tokens or any(token.word == ";" for token in tokens):
        raise SqlError("must be one SQL expression, with no semicolon.")
    text = text[tokens[0].start : tokens[-1].end]  # a closing comment would swallow what follows it
    tree = _parse(text, dialect)
    if not all("start" in part.meta for column in _columns(tree) for part in column.parts):
        raise SqlError("has a malformed column name. Check its dots and quotes.")
    mentions = sorted(
        (column.parts[0].meta["start"], column.parts[-1].meta["end"] + 1, column.name)
        for column in _columns(tree)
    )
    reads = tuple(dict.fromkeys(read.parts for read in relations(text, dialect)))
    has_cutoff = bool(cutoff_line) or _has_cutoff(tree)
    return Expression(text, dialect, tuple(mentions), reads, tree.find(exp.Select) is not None, has_cutoff)


def with_null_stamps(increment: Expression) -> Expression:
    """A filter that also takes the rows with no stamp, which no comparison with the cutoff would."""
    stamps: list[exp.Expr] = []
    rest = _without_comparisons(_parse(increment.text, increment.dialect), True, stamps)
    if not stamps:
        return increment
    tests: list[exp.Expr] = [_operand(stamp).is_(exp.null()) for stamp in dict.fromkeys(stamps)]
    arm: exp.Expr = exp.and_(*tests, *([] if isinstance(rest, bool) else [rest]))
    arm = arm.transform(lambda node: exp.var(f"@{CUTOFF}") if _is_cutoff(node) else node)
    written = arm.sql(increment.dialect, comments=False)
    return read_expression(f"({increment.text}) or ({written})", increment.dialect)


def _parse(text: str, dialect: str) -> exp.Expr:
    try:
        parsed = replace_variables(text, {CUTOFF: _PARSED_CUTOFF}, dialect)
        return sqlglot.parse_one(parsed, dialect, into=exp.Condition)
    except RecursionError:
        raise SqlError("is nested too deeply. Simplify it.") from None
    except Exception as error:  # on malformed input the parser can raise more than its own errors
        near = next((each.get("highlight") for each in getattr(error, "errors", ())), None)
        raise SqlError(f"is not one SQL expression. Check it{f' near {near!r}' if near else ''}.") from None


def _is_cutoff(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column) and node.name == _PARSED_CUTOFF


def _has_cutoff(node: exp.Expr) -> bool:
    return any(map(_is_cutoff, node.walk()))


def _columns(node: exp.Expr) -> Iterator[exp.Column]:
    for each in node.walk(bfs=False, prune=lambda inner: isinstance(inner, exp.Query)):
        if isinstance(each, exp.Column) and not _is_cutoff(each) and not _is_keyword(each):
            yield each


def _is_keyword(column: exp.Column) -> bool:
    """The parser takes `user`, and the unit in `date_bucket(week, ...)`, for columns."""
    call = column.parent
    if isinstance(call, exp.Anonymous) and call.name.lower() == "date_bucket" and column.index == 0:
        return True
    return column.name.lower() == "user" and not column.table and not column.this.args.get("quoted")


def _operand(node: exp.Expr) -> exp.Expr:
    return exp.paren(node) if isinstance(node, exp.Binary) else node


def _without_comparisons(node: exp.Expr, passes: bool, stamps: list[exp.Expr]) -> exp.Expr | bool:
    """What is left of a filter once each comparison with the cutoff lets the row through."""
    if isinstance(node, exp.Paren):
        return _without_comparisons(node.this, passes, stamps)
    if isinstance(node, exp.Not):
        inner = _without_comparisons(node.this, not passes, stamps)
        return not inner if isinstance(inner, bool) else exp.not_(inner)
    if isinstance(node, exp.And | exp.Or):
        decisive = isinstance(node, exp.Or)
        sides = [_without_comparisons(side, passes, stamps) for side in node.flatten(unnest=False)]
        open_sides = [side for side in sides if not isinstance(side, bool)]
        if any(side is decisive for side in sides):
            return decisive
        return (exp.or_ if decisive else exp.and_)(*open_sides) if open_sides else not decisive
    if not _has_cutoff(node) or node.find(exp.Select) or not any(_columns(node)):
        return node
    is_comparison = isinstance(node, exp.Predicate)
    plain = [side for side in node.iter_expressions() if any(_columns(side)) and not _has_cutoff(side)]
    stamps += plain if is_comparison and plain else _columns(node)
    return passes
