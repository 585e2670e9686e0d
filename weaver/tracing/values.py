"""Expressions as values: what each name in them means, and whether they can be computed again elsewhere."""

import re
from dataclasses import dataclass, replace

from sqlglot import exp

from weaver.sql.native_types import read_type
from weaver.sql.tokens import tokenize
from weaver.sql.tsql.nodes import Cast
from weaver.tracing import functions
from weaver.tracing.facts import INTEGER, NULL, TEXT, Part, Rows, Value, kind_of
from weaver.tracing.parsing import CALLED, SPAN
from weaver.tracing.syntax import spelled

_MOST_PARTS = 300
_NOT_OF_ONE_ROW = (exp.Query, exp.Window, exp.AggFunc, exp.Star, exp.Columns, exp.PositionalColumn)
_CHANGE_MEANING = (exp.Collate, exp.Lambda, exp.Comprehension)  # of a comparison, or of a name


@dataclass(frozen=True)
class Names:
    """The columns that an expression can name: those of `rows`, then those of the enclosing queries."""

    text: str
    language: str
    rows: Rows = Rows()  # noqa: RUF009
    outer: "Names | None" = None
    items: tuple[exp.Expr, ...] = ()  # those of the select list that have an alias, where a name may mean one
    prefers_items: bool = False  # whether it may do so even where a column has that name
    groups: tuple[Value | None, ...] | None = None  # the expressions of GROUP BY, once it has applied

    def within(self, rows: Rows, items: tuple[exp.Expr, ...] = ()) -> "Names":
        return Names(self.text, self.language, rows, self, items)

    def column(self, node: exp.Expr) -> Value | None:
        """None wherever it is not certain which column the engine takes the name for."""
        name, qualifier = spelled(node.this, self.language), node.args.get("table")
        table, fields = spelled(qualifier, self.language) if qualifier else "", self.rows.fields
        near = (
            [f for f in fields if f.table.casefold() == table.casefold()]
            if table
            else [f for f in fields if not f.is_hidden]
        )
        found = [each for each in near if each.name.casefold() == name.casefold()]
        items = [each for each in self.items if not table and each.alias.casefold() == name.casefold()]
        if table:
            may_be_here = bool(near) or table.casefold() in self.rows.unlisted
        else:
            may_be_here = bool(self.rows.unlisted) or not all(each.name for each in near)
        if not (found or items or may_be_here):
            return self.outer.column(node) if self.outer else None
        is_outside_too = bool(self.outer and self.outer._has(table or name))
        if not found:
            is_certain = len(items) == 1 and not (may_be_here or is_outside_too)
            others = tuple(each for each in self.items if each not in items)
            return replace(self, items=others, prefers_items=False).value(items[0]) if is_certain else None
        # A schema, or another case, may lead past this table to an outer one.
        is_exact = self.language == "duckdb" or (found[0].name == name and table in ("", found[0].table))
        if (
            len(found) > 1
            or (is_outside_too and (node.text("db") or not is_exact))
            or not (value := found[0].value)
        ):
            return None
        if self.prefers_items and any(self._is_other(each, value) for each in items):
            return None
        return value if self.groups is None else value.loosely()

    def _has(self, name: str) -> bool:
        """Whether it might be that of a column or a table, here or further out."""
        known = {each.casefold() for field in self.rows.fields for each in (field.name, field.table)}
        return name.casefold() in known or bool(self.rows.unlisted or (self.outer and self.outer._has(name)))

    def _is_other(self, item: exp.Expr, value: Value) -> bool:
        return replace(self, items=(), groups=None).value(item) != value

    @property
    def has_columns(self) -> bool:
        return bool(self.rows.fields or (self.outer and self.outer.has_columns))

    def value(self, node: exp.Expr) -> Value | None:
        """None unless it is a function of the columns of one row."""
        node = node.unalias()
        node = node.unnest() if isinstance(node, exp.Paren) else node
        whole = replace(self, groups=None).value(node) if self.groups else None
        if whole and any(each and _normal(each) == _normal(whole) for each in self.groups or ()):
            return whole.loosely()
        if _is_name(node):
            return self.column(node)
        columns = {_span(each): self.column(each) for each in node.walk() if _is_name(each)}
        span = node.meta.get(SPAN) or _inner_span(node)
        if not span or not all(columns.values()) or not all(map(_is_scalar, node.walk())):
            return None
        if not all(at and span[0] <= at[0] < span[1] for at in columns):
            return None
        parts, position = list[Part](), span[0]
        for at, value in sorted(columns.items()):
            assert at and value
            inner = value.parts if len(value.parts) == 1 else ("(", *value.parts, ")")
            parts += [self._written(position, at[0]), *inner]
            position = at[1]
        parts.append(self._written(position, span[1]))
        # Expressions that differ only in columns of the same types have one type.
        types = [value and value.type for _, value in sorted(columns.items())]
        likeness = (
            str([types, [_normal_text(p) for p in parts if isinstance(p, str)]])
            if types and all(types)
            else None
        )
        kind = self._kind(node) or likeness
        return Value(tuple(filter(None, parts)), kind) if len(parts) <= _MOST_PARTS else None

    def _written(self, start: int, end: int) -> str:
        """The author's text on one line, without its comments."""
        written, position = "", start
        for token in (each for each in tokenize(self.text, self.language) if start <= each.start < end):
            written += " " * (token.start > position) + self.text[token.start : token.end]
            position = token.end
        return written + " " * (end > position)

    def _kind(self, node: exp.Expr) -> str | None:
        called = node.meta.get(CALLED)
        if _is_name(node):
            return value.kind if (value := self.column(node)) else None
        if isinstance(node, Cast):
            return kind_of(node.args["to"])
        if isinstance(node, exp.Cast):
            return (
                kind_of(read_type(node.to.sql(self.language), self.language)) if _is_plain(node.to) else None
            )
        if isinstance(node, exp.Null):
            return NULL
        if node.is_string or isinstance(node, exp.National) or called in functions.GIVE_TEXT:
            return TEXT
        if (node.is_int and len(node.name) < 10) or called in functions.GIVE_INTEGERS:
            return INTEGER
        if isinstance(node, exp.Case):
            results = [*(each.args["true"] for each in node.args["ifs"]), node.args.get("default")]
            return common_kind([self._kind(each) for each in results if each])
        shared = common_kind([self._kind(each) for each in node.iter_expressions()])
        if isinstance(node, exp.Paren) or called in functions.GIVE_AN_ARGUMENT:
            return shared
        is_sum = isinstance(node, exp.Neg | exp.Add | exp.Sub | exp.Mul | exp.Mod) and shared == INTEGER
        return shared if is_sum or (isinstance(node, exp.Add | exp.DPipe) and shared == TEXT) else None


def common_kind(kinds: list[str | None]) -> str | None:
    different = set(kinds) - {NULL} or {NULL}
    return different.pop() if kinds and len(different) == 1 else None


def _is_name(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column) and isinstance(node.this, exp.Identifier)


def _is_scalar(node: exp.Expr) -> bool:
    called = node.meta.get(CALLED)
    return not isinstance(node, _NOT_OF_ONE_ROW + _CHANGE_MEANING) and (
        not called or called in functions.SCALARS
    )


def _is_plain(type: exp.DataType) -> bool:
    """Whether the type is one that a column's T-SQL type describes in full."""
    return type.is_type("date", *exp.DataType.INTEGER_TYPES, "varchar", "text")


def _span(column: exp.Expr) -> tuple[int, int] | None:
    parts = [each.meta for each in column.iter_expressions() if "start" in each.meta]
    return (min(each["start"] for each in parts), max(each["end"] for each in parts) + 1) if parts else None


def _inner_span(node: exp.Expr) -> tuple[int, int] | None:
    """That of a literal which the parser read by a shorter way."""
    return (
        (node.meta["start"], node.meta["end"] + 1)
        if isinstance(node, exp.Literal) and "start" in node.meta
        else None
    )


def _normal(value: Value) -> list[Part]:
    return [_normal_text(each) if isinstance(each, str) else each for each in value.parts]


def _normal_text(text: str) -> str:
    """Without the layout and the case that make no difference, outside quotes."""
    return re.sub(r"""('[^']*'|"[^"]*")|[^'"]+""", lambda m: m[1] or "".join(m[0].lower().split()), text)
