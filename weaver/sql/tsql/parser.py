"""sqlglot's parser, adapted so that the tree says what the author wrote.

sqlglot's own T-SQL parser turns calls into other engines' functions and drops what it does not need. Here
a call stays a name with arguments, a type stays a T-SQL type, and only T-SQL's keywords are keywords.
"""

import re
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from sqlglot import exp
from sqlglot.parsers.tsql import TSQLParser
from sqlglot.tokenizer_core import TokenType

from weaver.errors import SqlError
from weaver.sql.tsql.cursor import COMPOUND, Cursor
from weaver.sql.tsql.faults import refusal
from weaver.sql.tsql.forms import NESTED
from weaver.sql.tsql.nodes import Call, Cast, Option, Variable
from weaver.sql.types import SqlType, parse_type
from weaver.sql.words import TABLE_HINTS, words

T = TypeVar("T")

_CALLABLE = {TokenType.VAR, TokenType.IDENTIFIER, TokenType.LEFT, TokenType.RIGHT}
_WITHOUT_BRACKETS = {
    "current_timestamp",
    "current_date",
    "current_user",
    "session_user",
    "system_user",
    "user",
}
_TAKE_DATE_PART = words("""
    date_bucket dateadd datediff datediff_big datename datepart datetrunc timestampadd timestampdiff
""")
_MONEY = re.compile(r"\$\s*([-+]?)\s*(\d+\.?\d*|\.\d+)(?![\w.])")
_ALL_TEXT = re.compile(r"\(?(?:\.|(?:\./|/)?(text)\(\))\)?(?:\[1\])?")  # as an XPath


def _as_joined_text(node: exp.Expr | None) -> exp.Expr | None:
    """`(… FOR XML PATH(''), TYPE).value('.', 'type')` only joins text, so it is read as a CAST of that."""
    if not (isinstance(node, exp.Dot) and isinstance(node.this, exp.Subquery)):
        return node
    clause, call = node.this.unnest().args.get("for_"), node.expression
    typed = [each for each in clause.expressions if each.name == "type"] if clause else []
    texts = [each.name for each in call.expressions if each.is_string or isinstance(each, exp.National)]
    if not (typed and call.name == "value" and len(texts) == 2 and (path := _ALL_TEXT.fullmatch(texts[0]))):
        return node
    typed[0].set("this", "as text node" if path[1] else "as text")
    return Cast(this=node.this, to=Reader(texts[1], 0).data_type())


class Reader(Cursor):
    """Reads the parts of one statement.

    `trees` collects every expression and query that it has read, and the table that the statement changes.
    `refusals` collects what it could read but the translator must refuse.
    """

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
    # T-SQL does not reserve these words, so a column may have one as its name.
    ID_VAR_TOKENS = TSQLParser.ID_VAR_TOKENS | {TokenType.QUALIFY, TokenType.USING}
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
        self.refusals: list[SqlError] = []
        self.max_recursion = 100
        self.read_nested: Callable[[], None] | None = None  # reads a change that stands in a FROM clause

    def rest(self) -> tuple[str, int]:
        """The text that has not been read, and its first line."""
        return (self.sql[self._curr.start :], self._curr.line) if self._curr else ("", self.first_line)

    def refuse(self, construct: str, remedy: str = "") -> None:
        self.refusals.append(refusal(construct, remedy))

    def name(self) -> str:
        return self.need(self._parse_id_var(any_token=False), "a name").name

    def table_name(self) -> exp.Table:
        """A name alone, as in DDL. It is not added to `trees`, because its rows are not read."""
        return self.need(self._parse_table_parts(schema=True), "a table")  # type: ignore[return-value]

    def scalar(self) -> exp.Expr:
        return self._keep(self._parse_disjunction(), "an expression")

    def operand(self) -> exp.Expr:
        """An expression with no comparison, so that `default 0 not null` ends at the 0."""
        return self._keep(self._parse_term(), "a value")

    def query(self) -> exp.Expr:
        if self.word != "(":
            return self._keep(self._parse_select(), "a query")
        query = self._parse_set_operations(self._parse_paren())
        return self._keep(self._parse_query_modifiers(query), "a query")

    def projection(self) -> exp.Expr:
        return self._keep(self._parse_projection(), "a column")

    def ctes(self) -> exp.Expr | None:
        return self._keep(self._parse_with(), "a CTE") if self.word == "with" else None

    def source(self) -> exp.Expr:
        return self._keep(self._parse_table(joins=True), "a table")

    def assignment(self) -> tuple[exp.Expr, exp.Expr]:
        """`target = value`. A compound one such as `a += 1` is read as `a = a + (1)`."""
        target = self.need(self._parse_type(), "a column or variable")
        operator = self.expect("=", *(f"{operator}=" for operator in COMPOUND))[:-1]
        value = self.scalar()
        if operator:
            value = COMPOUND[operator](this=target.copy(), expression=exp.Paren(this=value))
        return target, value

    def data_type(self, default_length: int = 1) -> SqlType:
        name = self.accept("double precision", "character varying", "char varying") or self.name().lower()
        name = {"sysname": "nvarchar(128)", "char varying": "varchar"}.get(name, name)
        if name == "xml":
            self.skip_brackets()  # its schema collection
        while self.accept("."):  # a user-defined type
            name += f".{self.name()}"
        if self.word != "(":
            found = parse_type(name)
            return found._replace(size=default_length) if found.limit and "(" not in name else found
        return parse_type(f"{name}({','.join(self.bracketed(self.take))})")

    def take(self) -> str:
        text = self.need(self.word, "a size")
        self._advance()
        return text

    def _keep(self, tree: exp.Expr | None, what: str) -> exp.Expr:
        self.trees.append(self.need(tree, what))
        return self.trees[-1]

    # The methods below override sqlglot's parser, or serve those that do.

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
            return self._parse_column_ops(Variable(this=self.take()))
        if self.word in _WITHOUT_BRACKETS:
            return self._parse_column_ops(Call(this=self.take()))
        if self._match(TokenType.STRING):  # sqlglot would join a second string to it, but that is an alias
            return self._parse_column_ops(exp.Literal.string(self._prev.text))
        if self.word.startswith("$") and (money := _MONEY.match(self.sql, self._curr.start)):
            while self._curr and self._curr.start < money.end():  # `$1.50` is three tokens
                self._advance()
            amount = exp.Literal(this=money[2], is_string=False)
            return Cast(this=exp.Neg(this=amount) if money[1] == "-" else amount, to=SqlType("money"))
        if self.accept("$ action", "$action"):
            return exp.Column(this=exp.to_identifier("$action"))
        if self.accept("{ d", "{ ts"):
            literal = self._parse_string()
            self.expect("}")
            return Cast(this=literal, to=SqlType("datetime"))
        if self._next and self.sql.startswith("::", self._next.start):
            return self._parse_column_ops(self._parse_static_member())
        return _as_joined_text(self._parse_column())

    def _parse_static_member(self) -> exp.Expr:
        """A type's own method or property, such as `geography::Point(…)`."""
        owner = self.name()
        self.expect(": :")
        name = f"{owner}::{self.name()}"
        if not self.accept("("):
            return Call(this=name)
        call = self._parse_plain_call(name)
        self.expect(")")
        return call

    def _parse_escape(self, this: exp.Expr | None) -> exp.Expr | None:
        """sqlglot takes only a literal after ESCAPE."""
        if not self.accept("escape"):
            return this
        return exp.Escape(this=this, expression=self.need(self._parse_term(), "a character"))

    def _parse_function_call(self, *args: Any, **options: Any) -> exp.Expr | None:
        token, is_qualified = self._curr, self._prev.token_type == TokenType.DOT
        if self._next.token_type != TokenType.L_PAREN or not (is_qualified or token.token_type in _CALLABLE):
            keyword = token.token_type not in (TokenType.VAR, TokenType.IDENTIFIER) or self.sees("next value")
            return super()._parse_function_call(*args, **options) if keyword else None
        # A quoted name keeps its brackets, so that it is never taken for a built-in function.
        name = self.word or f"[{token.text}]"
        self._advance(2)
        call = self._parse_plain_call(name) if is_qualified else self._parse_call(name)
        call.meta["line"] = token.line
        self.expect(")")
        if name == "openjson" and self.accept("with"):
            call.set("shape", self.bracketed(self._parse_json_column))
        return self._parse_window(call)

    def _parse_call(self, name: str) -> exp.Expr:
        """The inside of a built-in function's brackets. Some have a grammar of their own."""
        safe = name.startswith("try_")
        if name in ("cast", "try_cast", "parse", "try_parse"):
            value = self._parse_argument()
            self.expect("as")
            if name.endswith("cast"):
                return Cast(this=value, to=self.data_type(30), safe=safe)
            like = Cast(this=exp.Null(), to=self.data_type())  # the type, as an argument
            culture = [self._parse_argument()] if self.accept("using") else []
            return Call(this=name, expressions=[value, like, *culture])
        if name in ("convert", "try_convert"):
            to = self.data_type(30)
            self.expect(",")
            value, *style = self.several(self._parse_argument)
            return Cast(this=value, to=to, style=next(iter(style), None), safe=safe)
        if name in ("json_object", "json_array", "json_objectagg", "json_arrayagg"):
            return self._parse_json_call(name)
        if name == "trim":
            return self._parse_trim_call()
        if name == "extract" and self._next.token_type == TokenType.FROM:  # ODBC's {fn extract(day from a)}
            part = exp.var(self.take())
            self.expect("from")
            return Call(this=name, expressions=[part, self._parse_argument()])
        call = self._parse_plain_call(name)
        if name in _TAKE_DATE_PART and call.expressions and isinstance(call.expressions[0], exp.Column):
            call.expressions[0].replace(exp.var(call.expressions[0].name.lower()))
        return call

    def _parse_plain_call(self, name: str) -> exp.Expr:
        distinct = self.accept("distinct", "all") == "distinct"
        arguments = [] if self.word == ")" else self.several(self._parse_argument)
        return Call(this=name, expressions=arguments, distinct=distinct)

    def _parse_argument(self) -> exp.Expr:
        return self.need(self._parse_disjunction(), "an expression")

    def _parse_trim_call(self) -> exp.Expr:
        side = self.accept("leading", "trailing", "both")
        name = {"leading": "ltrim", "trailing": "rtrim"}.get(side, "trim")
        arguments = [] if self.word == "from" else [self._parse_argument()]
        if self.accept("from"):
            arguments.insert(0, self._parse_argument())
        return Call(this=name, expressions=arguments)

    def _parse_json_call(self, name: str) -> exp.Expr:
        """The call gains a first argument, which says what happens to nulls: null, absent or default."""
        arguments, has_keys = [], "object" in name
        while not (self.sees(")", "null on", "absent on") or self.word == "order by"):
            arguments.append(self.need(self._parse_term(), "a value"))
            self.accept(":" if has_keys and len(arguments) % 2 else ",")
        self.need(not has_keys or len(arguments) % 2 == 0, "a value")
        if name == "json_arrayagg" and (order := self._parse_order()):
            arguments.append(order)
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
        value = self.need(self._parse_disjunction(), "a column")
        return value if self.sees("default values") else self.need(self._parse_alias(value), "a column")

    def _parse_csv(self, parse_method: Callable[[], T | None], sep: TokenType = TokenType.COMMA) -> list[T]:
        """sqlglot accepts a list with a missing item, such as `(1,)`. T-SQL does not."""
        first = parse_method()
        found = [] if first is None else [first]
        while found and self._match(sep):
            found.append(self.need(parse_method(), "another item"))
        return found

    def _parse_ordered(self, parse_method: Any = None) -> exp.Ordered:
        return exp.Ordered(this=self._parse_argument(), desc=self.accept("asc", "desc") == "desc")

    def _parse_options(self) -> list[exp.Expr] | None:
        """Query hints are skipped, because only MAXRECURSION can change a result."""
        self.expect("option")
        self.expect("(")
        self.skip_to("maxrecursion", ")")
        if self.accept("maxrecursion"):
            self.max_recursion = int(self.need(self._curr.text.isdigit() and self.take(), "a number"))
            self.skip_to(")")
        self.expect(")")
        return [exp.Null()]

    def _parse_for(self) -> exp.ForClause | None:
        self.expect("for")
        kind = self.take().upper()
        if kind == "UPDATE":
            raise refusal("A cursor FOR UPDATE")
        options = [] if kind == "BROWSE" or self.accept("only") else self.several(self._parse_for_option)
        return exp.ForClause(kind=kind, expressions=options)

    def _parse_for_option(self) -> exp.Expr:
        name = self.accept("elements xsinil", "elements absent", "binary base64") or self.name().lower()
        return Option(this=name, value=self.bracketed(self._parse_argument)[0] if self.word == "(" else None)

    def _parse_table_part(self, schema: bool = False) -> exp.Expr | None:
        """In `A.B (nolock)`, B is not a function. With `schema`, sqlglot does not look for one."""
        ahead = [token.text.lower() for token in self._tokens[self._index + 1 : self._index + 3]]
        has_hint = ahead[:1] == ["("] and ahead[-1] in TABLE_HINTS
        return super()._parse_table_part(schema=schema or has_hint)

    def _parse_table(self, *args: Any, **options: Any) -> exp.Expr | None:
        if not (self.read_nested and self.sees("( merge", "( insert", "( update", "( delete")):
            return super()._parse_table(*args, **options)
        self.expect("(")
        self.read_nested()
        self.expect(")")
        rows = exp.Select(
            expressions=[exp.Star()], from_=exp.From(this=exp.Table(this=exp.to_identifier(NESTED)))
        )
        return exp.Subquery(this=rows, alias=self._parse_table_alias())

    def _parse_table_hints(self) -> list[exp.Expr] | None:
        """Table hints are skipped, because they change no result."""
        self.skip_brackets("with (")
        return None

    def skip_hints(self) -> None:
        self._parse_table_hints()
        if self.word == "option":
            self._parse_options()
