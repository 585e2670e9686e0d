"""The rules for the SQL under a header."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from operator import attrgetter

from weaver.basics.states import Kind
from weaver.errors import SqlError, did_you_mean
from weaver.sql.names import relations
from weaver.sql.splitter import batches, split
from weaver.sql.statements import PLACEHOLDERS, Body, Statement, walk
from weaver.sql.tokens import Tokens, edited, tokenize
from weaver.sql.words import UNRESERVED_VERBS, VERBS, words

_PLACEHOLDER = re.compile(rf"\{{\{{\s*({'|'.join(PLACEHOLDERS)})\s*\}}\}}", re.IGNORECASE)
_NO_JINJA = (
    "The only placeholders are {{DELTA_CUTOFF}}, {{CURSOR_FROM}}, {{CURSOR_TO}} and the configuration's "
    "variables, and Jinja is not read. Correct or remove this."
)
_TEMPLATE = re.compile(r"\{%|\{\{(?!\s*')")  # DuckDB's {{'a': 1}: 2} is a map, and no template
_IN_A_WORD = re.compile(r"[\w@#$]")
_GO = re.compile(r"\bgo\b", re.IGNORECASE)
_COMPOUND = words("if while block try")
_KINDS = VERBS | UNRESERVED_VERBS | _COMPOUND | {"query", "select into", "select assign", "label", "bulk"}
_PARAMETERS = words("@fault_tolerant @ignore_stability_threshold @reload @return_refusal")
_NEVER_LAST = words("and by from join on or select union where , = < > + - /")
_RESULTS = {
    Kind.TABLE: ((1, 2), "one, for its rows, and at most one more, for the keys to delete"),
    Kind.VIEW: ((1,), "exactly one"),
    Kind.TEST: ((2,), "exactly two: the expected rows, then the actual rows"),
    Kind.ASSUMPTION: ((1,), "exactly one, for the rows that break it"),
}


def body_of(text: str, dialect: str, line: int = 1) -> Body:
    reads = dict.fromkeys(read.parts for read in relations(text, dialect, line))
    return Body(text, split(text, dialect, line), tuple(reads), line)


def one_batch(text: str, dialect: str, line: int) -> tuple[str, int]:
    """The text without the GO that an editor leaves at its end, and the number of its first line."""
    if _GO.search(text):
        try:
            found = batches(text, dialect) or [("", 1)]
        except SqlError as error:
            raise SqlError(str(error), line + error.line - 1) from None
        text, first = found[0]
        line += first - 1
        if len(found) > 1:
            end = line + text.count("\n")
            raise SqlError("GO is not allowed here, since the SQL runs as one batch. Remove it.", end)
    return text.strip(), line + text[: len(text) - len(text.lstrip())].count("\n")


def with_variables(text: str, dialect: str, line: int) -> tuple[str, dict[str, int]]:
    """The text with a variable for each placeholder, and the first line of each of those, by its name."""
    if "{" not in text:
        return text, {}
    tokens = tokenize(text, dialect, line)
    edits, lines = [], dict[str, int]()
    for index, token in enumerate(tokens):
        start, end = token.start, token.end
        if token.kind == "string" and (match := _PLACEHOLDER.fullmatch(token.text)):
            if dialect != "tsql" and tokens.word(index - 1) == "timestamp":
                start = tokens[index - 1].start
        elif token.word == "{" and _TEMPLATE.match(text, start):
            match = _PLACEHOLDER.match(text, start)
            if not match:
                raise SqlError(_NO_JINJA, token.line)
            end = match.end()
        else:
            continue
        # The variable must not run into a neighbouring word, and later lines must keep their numbers.
        before = " " if _IN_A_WORD.match(text[start - 1 : start]) else ""
        after = " " if _IN_A_WORD.match(text[end : end + 1]) else ""
        breaks = "\n" * text.count("\n", start, end)
        edits.append((start, end, f"{before}@{PLACEHOLDERS[match[1].upper()]}{breaks or after}"))
        lines.setdefault(match[1].upper(), token.line)
    return edited(text, edits), lines


def result_count(statements: Sequence[Statement]) -> int:
    return len({each.result for each in walk(statements)} - {None})


def faults(body: Body, kind: Kind, dialect: str) -> Iterator[tuple[int, str]]:
    """The line and message of each rule that the body of this kind of document breaks."""
    leaves = [each for each in walk(body.statements) if each.kind not in _COMPOUND]
    for statement in leaves:
        yield from _statement_faults(statement, body, kind, dialect)
    allowed, wanted = _RESULTS[kind]
    count = result_count(body.statements)
    if count not in allowed:
        noun = "query" if count == 1 else "queries"
        line = next((each.line for each in leaves if each.result == allowed[-1]), body.line)
        yield line, f"The body has {count} result {noun}. This {kind} needs {wanted}."
    elif kind == Kind.VIEW and (extra := [each.line for each in body.statements if each.kind != "query"]):
        yield extra[0], "A View is one query and nothing else. Remove this statement, or make it a Table."
    elif kind in (Kind.TEST, Kind.ASSUMPTION):
        for statement in _late_setup(body.statements):
            yield statement.line, f"Setup must come before the first query of this {kind}. Move it up."


def _statement_faults(
    statement: Statement, body: Body, kind: Kind, dialect: str
) -> Iterator[tuple[int, str]]:
    line = statement.line
    if statement.kind == "return":
        yield line, "RETURN would leave the generated procedure half-way. Use IF, or THROW to fail."
    elif statement.kind == "transaction":
        yield line, "A body cannot begin or end a transaction, since the load has its own. Remove this."
    elif dialect != "tsql":
        return
    elif statement.kind not in _KINDS:
        hint = did_you_mean(statement.kind, VERBS)
        yield line, f'"{statement.kind[:40]}" does not start an SQL statement.{hint}'
    elif statement.kind == "query":
        tokens = _tokens_of(statement, body)
        for index, token in enumerate(tokens):
            is_last = index + 1 == len(tokens) or tokens.word(index + 1) in ("from", "where")
            if is_last and tokens.keyword(index) in _NEVER_LAST:
                yield token.line, f'This query is incomplete: something is missing after "{token.text}".'
    elif statement.kind == "declare" and kind == Kind.TABLE:
        tokens = _tokens_of(statement, body)
        for index, token in enumerate(tokens):
            is_taken = token.text.lower() in _PARAMETERS or token.text.lower().startswith("@weaver_")
            if is_taken and token.depth == 0 and tokens.word(index - 1) in ("declare", ","):
                yield token.line, f"The variable {token.text} belongs to the generated load. Rename it."


def _tokens_of(statement: Statement, body: Body) -> Tokens:
    tokens = tokenize(body.text, "tsql", body.line)
    first = bisect_left(tokens, statement.start, key=attrgetter("start"))
    last = bisect_left(tokens, statement.end, key=attrgetter("start"))
    return Tokens(tokens[first:last])


def _late_setup(statements: Sequence[Statement], after_query: bool = False) -> Iterator[Statement]:
    """The statements that are not queries and come after one."""
    for statement in statements:
        if statement.kind in _COMPOUND:
            yield from _late_setup(statement.then, after_query)
            yield from _late_setup(statement.otherwise, after_query)
        elif after_query and statement.kind != "query":
            yield statement
        after_query = after_query or result_count([statement]) > 0
