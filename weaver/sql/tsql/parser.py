"""sqlglot's parser, narrowed so that the tree says what the author wrote.

Its own T-SQL parser turns calls into other engines' functions and drops what it does not need. Here a call
stays a name with arguments, a type stays a T-SQL type, and only T-SQL's keywords are keywords.
"""

import re
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from sqlglot import exp
from sqlglot.parsers.tsql import TSQLParser
from sqlglot.tokenizer_core import TokenType

from weaver.sql.tsql.cursor import COMPOUND, Cursor
from weaver.sql.tsql.nodes import Call, Cast, Option, Variable
from weaver.sql.types import SqlType, parse_type

T = TypeVar("T")

_CALLABLE = {TokenType.VAR, TokenType.LEFT, TokenType.RIGHT}
_WITHOUT_BRACKETS = {"current_timestamp", "current_date", "current_user", "session_user", "system_user"}
_ODBC_LITERAL = re.compile(r"d|ts", re.IGNORECASE)


class Reader(Cursor):
    """Reads the parts of one statement. `trees` collects every expression and query that it has read."""

    # T-SQL gives the bitwise operators the precedence of addition.
    TERM: ClassVar[dict[TokenType, Any]] = {
        TokenType.PLUS: exp.Add,
        TokenType.DASH: exp.Sub,
        **TSQLParser.BITWISE,
    }
    RANGE_PARSERS: ClassVar[dict[TokenType, Any]] = {
        kind: TSQLParser.RANGE_PARSERS[kind]
        for kind in (TokenType.BETWEEN, TokenType.IN, TokenType.IS, TokenType.LIKE)
    }
    BITWISE: ClassVar[dict[TokenType, Any]] = {}
    ASSIGNMENT: ClassVar[dict[TokenType, Any]] = {}
    # A sign binds less tightly than multiplication: 8 / -2 * 2 is -2.
    UNARY_PARSERS: ClassVar[dict[TokenType, Any]] = {
        **TSQLParser.UNARY_PARSERS,
        TokenType.DASH: lambda self: self.expression(exp.Neg(this=self._parse_factor())),
    }

    def __init__(self, text: str, line: int) -> None:
        super().__init__(text, line)
        self.trees: list[exp.Expr] = []
        self.max_recursion = 100

    def name(self) -> str:
        return self.need(self._parse_id_var(any_token=False), "a name").name

    def table_name(self) -> exp.Table:
        return self._keep(self._parse_table_parts(schema=True), "a table")  # type: ignore[return-value]

    def scalar(self) -> exp.Expr:
        return self._keep(self._parse_disjunction(), "an expression")

    def operand(self) -> exp.Expr:
        """An expression that stops before NOT NULL."""
        return self._keep(self._parse_term(), "a value")

    def query(self) -> exp.Expr:
        if self.word == "(":
            return self._keep(
                self._parse_query_modifiers(self._parse_set_operations(self._parse_paren())), "a query"
            )
        return self._keep(self._parse_select(), "a query")

    def ctes(self) -> exp.Expr | None:
        return self._keep(self._parse_with(), "a CTE") if self.word == "with" else None

    def source(self, *, joins: bool = True) -> exp.Expr:
        return self._keep(self._parse_table(joins=joins), "a table")

    def assignment(self) -> tuple[exp.Expr, exp.Expr]:
        """`target = value`, with `+=` and its kin spelled out."""
        target = self.need(self._parse_type(), "a column or variable")
        operator = self.expect("=", *(f"{operator}=" for operator in COMPOUND))[:-1]
        value = self.scalar()
        if operator:
            value = COMPOUND[operator](this=target.copy(), expression=exp.Paren(this=value))
        return target, value

    def data_type(self, default_length: int = 1) -> SqlType:
        name = self.accept("double precision", "character varying", "char varying") or self.name().lower()
        name = {"sysname": "nvarchar(128)", "char varying": "varchar"}.get(name, name)
        if self.word != "(":
            found = parse_type(name)
            return found._replace(size=default_length) if found.limit and "(" not in name else found
        return parse_type(f"{name}({','.join(self.bracketed(self._take))})")

    def _take(self) -> str:
        text = self.need(self.word, "a size")
        self._advance()
        return text

    def _keep(self, tree: exp.Expr | None, what: str) -> exp.Expr:
        self.trees.append(self.need(tree, what))
        return self.trees[-1]

    # Where sqlglot's reading is replaced

    def _parse_type(
        self, parse_interval: bool = True, fallback_to_identifier: bool = False
    ) -> exp.Expr | None:
        token, found = self._curr, self._parse_operand()
        if found is not None:
            found.meta["line"] = token.line
        while self.accept("collate"):
            found = exp.Collate(this=found, expression=exp.var(self.name()))
        return found

    def _parse_operand(self) -> exp.Expr | None:
        if self.word.startswith("@"):
            return self._parse_column_ops(Variable(this=self._take()))
        if self.word in _WITHOUT_BRACKETS:
            return self._parse_column_ops(Call(this=self._take()))
        if self.sql[self._curr.start : self._curr.end + 1].lower() == "0x":
            self._advance()
            return exp.HexString(this="")
        if self._match(TokenType.STRING):  # alone, since a string after it is an alias
            return self._parse_column_ops(exp.Literal.string(self._prev.text))
        if self.accept("$"):
            return Cast(this=self.need(self._parse_unary(), "an amount"), to=SqlType("money"))
        if self.word == "{" and _ODBC_LITERAL.fullmatch(self._next.text):
            self._advance(2)
            literal = self._parse_string()
            self.expect("}")
            return Cast(this=literal, to=SqlType("datetime"))
        return self._parse_column()

    def _parse_function_call(self, *args: Any, **options: Any) -> exp.Expr | None:
        token = self._curr
        if token.token_type not in _CALLABLE or self._next.token_type != TokenType.L_PAREN:
            keyword = token.token_type not in (TokenType.VAR, TokenType.IDENTIFIER) or self.sees("next value")
            return super()._parse_function_call(*args, **options) if keyword else None
        self._advance(2)
        call = self._parse_call(token.text.lower())
        call.meta["line"] = token.line
        self.expect(")")
        if call.name == "openjson" and self.accept("with"):
            call.set("shape", self.bracketed(self._parse_json_column))
        return self._parse_window(call)

    def _parse_call(self, name: str) -> exp.Expr:
        safe = name.startswith("try_")
        if name in ("cast", "try_cast"):
            value = self._parse_argument()
            self.expect("as")
            return Cast(this=value, to=self.data_type(30), safe=safe)
        if name in ("convert", "try_convert"):
            to = self.data_type(30)
            self.expect(",")
            value, *style = self.several(self._parse_argument)
            return Cast(this=value, to=to, style=next(iter(style), None), safe=safe)
        if name in ("json_object", "json_array"):
            return self._parse_json_call(name)
        if name in ("parse", "try_parse"):
            value = self._parse_argument()
            self.expect("as")
            like = Cast(this=exp.Null(), to=self.data_type())
            culture = [self._parse_argument()] if self.accept("using") else []
            return Call(this=name, expressions=[value, like, *culture])
        if name in ("json_objectagg", "json_arrayagg"):
            while self.word != ")" and self._curr:  # each has a grammar of its own, and is refused by name
                self.skip()
            return Call(this=name)
        if name == "trim":
            return self._parse_trim_call()
        distinct = self.accept("distinct", "all") == "distinct"
        arguments = [] if self.word == ")" else self.several(self._parse_argument)
        return Call(this=name, expressions=arguments, distinct=distinct)

    def _parse_argument(self) -> exp.Expr:
        return self.need(self._parse_disjunction(), "an expression")

    def _parse_trim_call(self) -> exp.Expr:
        name = {"leading": "ltrim", "trailing": "rtrim"}.get(
            self.accept("leading", "trailing", "both"), "trim"
        )
        arguments = [] if self.word == "from" else [self._parse_argument()]
        if self.accept("from"):
            arguments.insert(0, self._parse_argument())
        return Call(this=name, expressions=arguments)

    def _parse_json_call(self, name: str) -> exp.Expr:
        """Its first argument is made the word that says what happens to nulls."""
        arguments = []
        while not self.sees(")", "null on", "absent on"):
            arguments.append(self.need(self._parse_term(), "a value"))
            self.accept(":" if name == "json_object" and len(arguments) % 2 else ",")
        self.need(name == "json_array" or len(arguments) % 2 == 0, "a value")
        nulls = self.accept("null on null", "absent on null").partition(" ")[0]
        return Call(this=name, expressions=[exp.var(nulls or "default"), *arguments])

    def _parse_json_column(self) -> exp.Expr:
        name, kind, path = self.name(), self.data_type(), self._parse_string()
        return exp.OpenJSONColumnDef(this=name, kind=kind, path=path, as_json=bool(self.accept("as json")))

    def _parse_projections(self) -> tuple[list[exp.Expr], list[exp.Expr] | None]:
        return self.several(self._parse_projection), None

    def _parse_projection(self) -> exp.Expr:
        if self.word.startswith("@") and self._next.token_type in (TokenType.EQ, TokenType.COLON_EQ):
            variable, value = self.assignment()
            return exp.PropertyEQ(this=variable, expression=value)
        if self._next.token_type == TokenType.EQ:
            name = self._curr.text
            self._advance(2)
            return exp.Alias(this=self._parse_argument(), alias=exp.to_identifier(name))
        return self.need(self._parse_expression(), "a column")

    def _parse_csv(self, parse_method: Callable[[], T | None], sep: TokenType = TokenType.COMMA) -> list[T]:
        """Unlike sqlglot's lists, T-SQL's have no gaps."""
        first = parse_method()
        found = [] if first is None else [first]
        while found and self._match(sep):
            found.append(self.need(parse_method(), "another item"))
        return found

    def _parse_ordered(self, parse_method: Any = None) -> exp.Ordered:
        return exp.Ordered(this=self._parse_argument(), desc=self.accept("asc", "desc") == "desc")

    def _parse_options(self) -> list[exp.Expr] | None:
        """Query hints change no result, but for MAXRECURSION."""
        self.expect("option")
        self.expect("(")
        while not self.accept(")"):
            if self.accept("maxrecursion"):
                self.max_recursion = int(self.need(self._curr.text.isdigit() and self._take(), "a number"))
            else:
                self.need(self._curr, ")")
                self.skip()
        return [exp.Null()]

    def _parse_for(self) -> exp.ForClause | None:
        self.expect("for")
        kind = self._take().upper()
        return exp.ForClause(kind=kind, expressions=self.several(self._parse_for_option))

    def _parse_for_option(self) -> exp.Expr:
        name = self.name().lower()
        return Option(this=name, value=self.bracketed(self._parse_argument)[0] if self.word == "(" else None)

    def _parse_table_hints(self) -> list[exp.Expr] | None:
        """Table hints change no result."""
        if self.sees("with ("):
            self.skip()
            self.skip()
        return None

    def skip_hints(self) -> None:
        self._parse_table_hints()
        if self.word == "option":
            self._parse_options()
