"""The names in a body: the relations that it reads, its variables, and whether an edit only renamed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import sqlglot
from sqlglot import exp

from weaver.errors import SqlError
from weaver.sql.renames import only_renamed
from weaver.sql.splitter import split
from weaver.sql.statements import Statement, walk
from weaver.sql.tokens import Tokens, edited, tokenize
from weaver.sql.tsql import grammar, kept
from weaver.sql.tsql.nodes import is_temporary
from weaver.sql.tsql.parser import Reader
from weaver.sql.words import RESERVED, SET_OPERATORS, TABLE_HINTS, UNRESERVED, VERBS, words

_TAKE_FROM = words("extract overlay position substring trim")
_WRITE = words("delete insert merge update")
# Only a word that the dialect reserves can end FROM. Any other could be a column in a join's condition.
_CLAUSES = SET_OPERATORS | words("; fetch for group having into order select where")
_END_FROM = {
    "tsql": _CLAUSES | VERBS | words("option values"),
    "postgres": _CLAUSES | words("limit offset returning window"),
    "duckdb": _CLAUSES | words("limit offset qualify returning window"),
}


class Read(NamedTuple):
    parts: tuple[str, ...]
    line: int


@lru_cache(maxsize=4)
def relations(text: str, dialect: str = "tsql", line: int = 1) -> list[Read]:
    """Each name of two or more parts that stands where a table does, in written order.

    The text is a body or one expression. The target of INSERT, UPDATE, DELETE or MERGE counts. A function, a
    table that DDL names and the table after INTO in a query do not. Do not change the result: it is cached.
    """
    if dialect != "tsql":
        return _scanned(text, dialect, line)
    found = []
    for piece, first_line in pieces(text, line):
        reads = _parsed(piece, first_line)
        # Fabric and SQL Server run T-SQL that the parser does not know, and it has dependencies too.
        found += _scanned(piece, dialect, first_line) if reads is None else reads
    return found


def pieces(text: str, line: int) -> list[tuple[str, int]]:
    """Each simple statement, and each condition of an IF or WHILE, with the number of its first line."""
    try:
        return pieces_of(split(text, "tsql", line))
    except SqlError:
        return [(text, line)]


def pieces_of(statements: Sequence[Statement]) -> list[tuple[str, int]]:
    found = []
    for each in walk(statements):
        if each.condition:
            found.append((each.condition, each.condition_line))
        elif each.kind not in ("block", "try"):
            found.append((each.text, each.line))
    return found


def trees(text: str, dialect: str) -> list[exp.Expr]:
    """The queries and expressions of a body or of one expression, leaving out what cannot be parsed."""
    if dialect == "tsql":
        return [tree for piece in pieces(text, 1) for tree in _trees(*piece) or ()]
    found = []
    for statement in split(text, dialect):
        with suppress(Exception):  # on malformed input sqlglot can raise more than its own errors
            found.append(sqlglot.parse_one(statement.text, dialect))
    return found


def _trees(text: str, line: int) -> list[exp.Expr] | None:
    """Those of one T-SQL statement or expression, or None if the parser cannot read it."""
    reader = Reader(text, line)
    if form := grammar.parsed(reader):
        kept.keep(text, line, form)
        return reader.trees
    reader = Reader(text, line)
    return reader.trees if grammar.parsed(reader, grammar.read_scalar) else None


def _parsed(text: str, line: int) -> list[Read] | None:
    """The relations of one statement or expression, or None if the parser cannot read it."""
    if (parsed := _trees(text, line)) is None:
        return None
    tables = [table for tree in parsed for table in tree.find_all(exp.Table) if _is_relation(table)]
    by_start = {table.parts[0].meta["start"]: table.parts for table in tables}  # a CTE is in two trees
    in_order = [by_start[start] for start in sorted(by_start)]
    return [Read(tuple(part.name for part in parts), parts[0].meta["line"]) for parts in in_order]


def _is_relation(table: exp.Table) -> bool:
    is_name = all(isinstance(part, exp.Identifier) for part in table.parts)
    has_schema = bool(table.db) and table.this.this != ""  # the parser gives "" for the gap in `A.B..C`
    return is_name and has_schema and not is_temporary(table) and not isinstance(table.parent, exp.Into)


@dataclass
class _Level:
    """What the scan knows within one pair of brackets."""

    function: str = ""  # the word before the opening bracket
    verb: str = ""  # the last INSERT, UPDATE, DELETE or MERGE
    in_from: bool = False


def _scanned(text: str, dialect: str, line: int) -> list[Read]:
    """The relations, judged by the words around each name, with no grammar."""
    tokens = tokenize(text, dialect, line)
    found = (_relation(tokens, index, is_target) for index, is_target in table_places(tokens, dialect))
    return [each for each in found if each]


def table_places(tokens: Tokens, dialect: str) -> Iterator[tuple[int, bool]]:
    """Each index at which a table may be named, and whether the statement changes that table."""
    levels = [_Level()]
    source = target = -1  # the indexes at which a table to read, or to change, may be named next
    for index in range(len(tokens)):
        word, following, level = tokens.keyword(index), tokens.word(index + 1), levels[-1]
        if word in ("(", "[", "{"):
            levels.append(_Level(tokens.word(index - 1), in_from=index == source))
            if index == source:
                source += 1
        elif word in (")", "]", "}"):
            levels = levels[:-1] or levels
        elif index == source and word in ("only", "lateral") and following not in (".", ",", "join"):
            source += 1
        elif index == source and following == ".":
            pass  # the first part of a name, even if it is spelled like a keyword
        elif _opens_from(tokens, index, level) or (word == "," and level.in_from):
            # In T-SQL no list follows DELETE FROM, so a comma after it belongs to OUTPUT.
            level.in_from, source = not (dialect == "tsql" and index == target), index + 1
        elif _ends_from(tokens, index, dialect):
            level.in_from = False
        if index == source:
            yield index, False
        if word in _WRITE and following != "join":
            level.verb, target = word, tokens.skip(tokens.after_top(index + 1), "into")
            yield target, True


def _ends_from(tokens: Tokens, index: int, dialect: str) -> bool:
    pair = tokens.keyword(index), tokens.word(index + 1)
    if pair in (("for", "system_time"), ("merge", "join")):
        return False
    return pair[0] in _END_FROM[dialect] or pair in (("values", "("), ("update", "set"))


def _opens_from(tokens: Tokens, index: int, level: _Level) -> bool:
    word, before = tokens.keyword(index), tokens.word(index - 1)
    if word == "from":
        compares = before == "distinct" and tokens.word(index - 2) in ("is", "not")
        return not (compares or before == "system_time" or level.function in _TAKE_FROM)
    if word == "apply":  # not reserved, so it may be a column
        return before in ("cross", "outer")
    return word == "join" or (word == "using" and level.verb in ("delete", "merge"))


def _relation(tokens: Tokens, index: int, is_target: bool) -> Read | None:
    first = tokens.at(index)
    parts = [first.text]
    while tokens.word(index + 1) == "." and tokens.at(index + 2).is_name:
        index += 2
        parts.append(tokens[index].text)
    if not first.is_name or len(parts) < 2 or tokens.word(index + 1) == "." or parts[-1].startswith("#"):
        return None
    is_call = tokens.word(index + 1) == "(" and not is_target and tokens.word(index + 2) not in TABLE_HINTS
    return None if is_call else Read(tuple(parts), first.line)


def quoted(*parts: str, dialect: str = "tsql") -> str:
    """A name as a body in that dialect would write it."""
    opening, closing = "[]" if dialect == "tsql" else '""'
    return ".".join(opening + part.replace(closing, closing * 2) + closing for part in parts)


def replace_variables(text: str, values: Mapping[str, str], dialect: str = "tsql") -> str:
    """`values` maps a variable's name, in lower case and without its @, to what takes its place."""
    variables = [token for token in tokenize(text, dialect) if token.kind == "variable"]
    named = ((token, token.text[1:].lower()) for token in variables)
    return edited(text, [(token.start, token.end, values[name]) for token, name in named if name in values])


def normal_form(text: str, dialect: str = "tsql") -> list[str]:
    """The tokens of a body, without what cannot change its meaning. A name is always `[bracketed]`.

    Catalogues store the result. If it changed for an unchanged body, Build would reset that table.
    """
    tokens = tokenize(text, dialect)
    form = []
    for index, token in enumerate(tokens):
        word = tokens.keyword(index)
        if word in (";", "as"):
            continue
        if token.kind == "string":
            written = text[token.start : token.end]
            form.append(written[0].upper() + written[1:])
        elif not token.is_name or word in RESERVED:
            form.append(token.text.lower())
        else:
            is_function = bool(word) and tokens.word(index + 1) == "("
            engine_folds = dialect == "duckdb" or (dialect == "postgres" and token.kind == "word")
            folds = is_function or engine_folds or token.text.lower() in UNRESERVED
            form.append(f"[{token.text.lower() if folds else token.text}]")
    return form


def same_but_for_renames(old: list[str], new: list[str], renames: Mapping[str, str]) -> bool:
    """Whether two normal forms differ at most by these renames of columns (new name -> old)."""
    return old == new or only_renamed(old, new, renames)
