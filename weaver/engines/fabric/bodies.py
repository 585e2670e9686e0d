"""What a Fabric Warehouse refuses in a body, though SQL Server and the translator take it.

Only `weaver check` asks. A Build leaves the last word to the Warehouse, which accepts more every year.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from weaver.engines.bodies.base import Routines
from weaver.engines.dialect import Dialect
from weaver.engines.tsql.bodies import VerbatimBodies
from weaver.errors import SqlError
from weaver.sql.names import pieces_of, table_places
from weaver.sql.statements import Statement
from weaver.sql.tokens import Token, Tokens, tokenize
from weaver.sql.types import TYPE_NAMES, parse_type, storable

Fault = tuple[Token, str, str]  # where, what, and the remedy

_DISTRIBUTED = "with (distribution = round_robin)"
_COLLATED = "with collate database_default on its text"
_BEFORE_A_TABLE = ("table", "into", "from", "join", "insert", "update", "delete", "exists")
_FOREIGN_TYPES = ("geography", "geometry", "hierarchyid", "sql_variant", "xml", "text", "ntext", "image")
_PHRASES = {
    ("set", "rowcount"): ("SET ROWCOUNT", "Use TOP."),
    **{
        ("xact_abort", after): ("SET XACT_ABORT", "Remove it: any error there ends the transaction.")
        for after in ("on", "off", ",")
    },
    ("next", "value"): ("a sequence", "Use Identity in the header, or ROW_NUMBER."),
    ("predict", "("): ("PREDICT", "Score the rows before they reach the Warehouse."),
    ("isolation", "level"): ("an isolation level", "Remove it: every transaction there reads a snapshot."),
    ("for", "xml"): ("FOR XML", "To join text, use STRING_AGG."),
    ("for", "json"): ("FOR JSON inside another statement", "Use JSON_OBJECT or JSON_ARRAY."),
    ("save", "tran"): ("a savepoint", "Remove it."),
    ("save", "transaction"): ("a savepoint", "Remove it."),
    ("begin", "distributed"): ("a distributed transaction", "Remove it."),
    ("create", "trigger"): ("a trigger", "Remove it."),
    ("create", "synonym"): ("a synonym", "Use a shortcut or a view."),
}
_RESERVED = {
    "cursor": ("a cursor", "Write it as one query, or as a WHILE loop."),
    "index": ("an index", "Remove it."),
}
_CONSTRAINTS = ("default", "check", "primary", "unique", "references")


class FabricBodies(VerbatimBodies):
    @classmethod
    def unsupported(
        cls, statements: Sequence[Statement], dialect: Dialect, routines: Routines
    ) -> list[SqlError]:
        errors, plain = {}, set[str]()
        for text, line in pieces_of(statements):
            tokens = tokenize(text, "tsql", line)
            for token, what, remedy in (*_words(tokens), *_ctes(tokens), *_tables(tokens, plain)):
                message = f"A Fabric Warehouse does not take {what}. {remedy}"
                errors[token.line, message] = SqlError(message, token.line)
        return list(errors.values())


def _words(tokens: Tokens) -> Iterator[Fault]:
    for at, token in enumerate(tokens):
        word, following = tokens.keyword(at), tokens.word(at + 1)
        if found := _PHRASES.get((word, following)) or _RESERVED.get(word):
            yield token, *found
        elif token.is_name and token.text.startswith("##") and tokens.word(at - 1) in _BEFORE_A_TABLE:
            yield token, "a global temporary table", "Give it one #."
        elif token.kind == "variable" and tokens.word(tokens.skip(at + 1, "as")) == "table":
            yield token, "a table variable", f"Use a #temp table, made {_DISTRIBUTED}, {_COLLATED}."
        elif word == "output" and tokens.at(at + 1).text.lower() in ("$action", "inserted", "deleted"):
            yield token, "an OUTPUT clause", "Select those rows in a statement of their own."


def _ctes(tokens: Tokens) -> Iterator[Fault]:
    for at, name in enumerate(tokens):
        opens = tokens.after(at + 1) if tokens.word(at + 1) == "(" else at + 1
        if not (name.is_name and tokens.word(at - 1) in ("with", ",")):
            continue
        if (tokens.word(opens), tokens.word(opens + 1)) != ("as", "("):
            continue
        if tokens.word(at - 2) == "(":
            yield (
                name,
                "a WITH inside another query, once that is in a load or a view",
                "Move it to the outer WITH.",
            )
        end = tokens.after(opens + 1)
        for inner in _tables_read(tokens, opens + 2, end):
            if tokens[inner].text.lower() == name.text.lower() and tokens.word(inner + 1) not in (".", "("):
                yield name, f"the recursive CTE {name.text}", "Use a WHILE loop, or a table of numbers."


def _tables_read(tokens: Tokens, start: int, end: int) -> list[int]:
    return [at for at, is_target in table_places(tokens, "tsql") if not is_target and start <= at < end]


def _tables(tokens: Tokens, plain: set[str]) -> Iterator[Fault]:
    """`plain` holds the temporary tables so far that are not distributed."""
    words = [tokens.keyword(at) for at in range(len(tokens))]
    if words[:2] == ["create", "table"] and "(" in words:
        name = tokens[2].text.lower()
        plain.discard(name)
        if name.startswith("#") and "distribution" not in words:
            plain.add(name)
        else:
            yield from _columns(tokens, words.index("("))
    elif words[:2] == ["drop", "table"]:
        plain.difference_update(each.text.lower() for each in tokens)
    elif "insert" in words:
        at = tokens.skip(tokens.after_top(words.index("insert") + 1), "into")
        if tokens.at(at).text.lower() in plain and _tables_read(tokens, at, len(tokens)):
            yield (
                tokens[at],
                f"INSERT ... SELECT into {tokens[at].text} as it is",
                f"Create it {_DISTRIBUTED}, {_COLLATED}.",
            )


def _columns(tokens: Tokens, opening: int) -> Iterator[Fault]:
    inside = takewhile(lambda at: tokens[at].depth, range(opening + 1, len(tokens)))
    for at in (each for each in inside if tokens[each].depth == 1):
        token = tokens[at]
        is_type = at == opening + 2 or (tokens.word(at - 2) == "," and tokens[at - 2].depth == 1)
        if token.word in _CONSTRAINTS:
            yield token, f"{token.word.upper()} in CREATE TABLE", "Remove it."
        elif token.word == "identity" and tokens.word(at + 1) == "(":
            yield token, "an IDENTITY with a seed", "Write bigint identity."
        elif is_type and token.word == "as":
            yield token, "a computed column", "Compute it in the query."
        elif is_type and token.word in _FOREIGN_TYPES:
            yield token, f"a column of {token.word}", "Use varchar or varbinary."
        elif is_type and token.text.lower() in TYPE_NAMES:
            end = tokens.after(at + 1) if tokens.word(at + 1) == "(" else at + 1
            type = parse_type("".join(each.text for each in tokens[at:end]))
            if type.name != "char" and storable(type) != type:
                yield token, f"a column of {type}", f"Use {storable(type)}."
