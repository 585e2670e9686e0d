"""Taking a query apart, so that it can be placed inside another statement as it was written."""

from typing import NamedTuple

from weaver.sql.boundaries import after_ctes, opens_query
from weaver.sql.statements import Statement
from weaver.sql.tokens import Tokens, edited, tokenize
from weaver.sql.words import SET_OPERATORS

_CLOSING_CLAUSES = (("order", "by"), ("option", "("), ("for", "xml"), ("for", "json"))


class QueryParts(NamedTuple):
    """Pieces for `{ctes} insert into X select ... from ({select}) as q {options}`."""

    ctes: str
    select: str
    options: str


def parts(statement_text: str, dialect: str = "tsql") -> QueryParts:
    tokens = Tokens(tokenize(statement_text, dialect))
    while tokens.word(len(tokens) - 1) == ";":
        tokens.pop()

    def between(start: int, end: int) -> str:
        return statement_text[tokens[start].start : tokens[end - 1].end] if start < end else ""

    first = tokens.skip_all(0, ";")
    main = after_ctes(tokens, first)
    options = end = len(tokens)
    if dialect == "tsql":  # the others allow ORDER BY in a subquery
        clauses = _clauses(tokens, main)
        options = end = clauses.get("option", end)
        has_top = "top" in clauses and not SET_OPERATORS & clauses.keys()
        if "order" in clauses and not (has_top or "offset" in clauses or "for" in clauses):
            end = clauses["order"]
    return QueryParts(between(first, main), between(main, end), between(options, len(tokens)))


def without_rows(statement: Statement) -> str:
    """A T-SQL SELECT INTO or INSERT SELECT that writes no row. Other statements stay as they are."""
    if statement.kind not in ("select into", "insert"):
        return statement.text
    tokens = tokenize(statement.text)
    source = after_ctes(tokens, 0)
    while source < len(tokens) and not opens_query(tokens, source):
        if tokens.keyword(source) in ("values", "exec", "execute"):
            return statement.text
        source = tokens.after_top(tokens.after(source))
    source = after_ctes(tokens, source)
    edits = []
    for select in _outer_selects(tokens, source):
        top = tokens.skip(select + 1, "all", "distinct")
        end = min(tokens.after_top(top), len(tokens))
        edits.append((tokens[top - 1].end, tokens[end - 1].end, " top (0) "))
    clauses = _clauses(tokens, source)
    if "offset" in clauses:  # it cannot be combined with TOP
        end = clauses.get("option", len(tokens))
        edits.append((tokens[clauses["order"]].start, tokens[end - 1].end, ""))
    return edited(statement.text, edits)


def _clauses(tokens: Tokens, index: int) -> dict[str, int]:
    """Where the outer query's closing clauses are, and whether it has TOP or a set operator."""
    found: dict[str, int] = {}
    while index < len(tokens):
        word, following = tokens.keyword(index), tokens.word(index + 1)
        if word == "top" or word in SET_OPERATORS or (word, following) in _CLOSING_CLAUSES:
            found[word] = index
        elif word in ("row", "rows") and "order" in found:  # OFFSET alone could be a column
            between = map(tokens.keyword, range(found["order"] + 3, index - 1))
            if "offset" in between:
                found["offset"] = index
        index = tokens.after(index)
    return found


def _outer_selects(tokens: Tokens, index: int) -> list[int]:
    """The index of the SELECT of each arm of a UNION, INTERSECT or EXCEPT, or of the only one."""
    selects = []
    starts_arm = True
    while index < len(tokens):
        word = tokens.keyword(index)
        if starts_arm and word in ("(", "all"):
            index += 1
            continue
        if starts_arm and word == "select":
            selects.append(index)
        starts_arm = word in SET_OPERATORS
        index = tokens.after(index)
    return selects
