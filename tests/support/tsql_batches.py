"""Just enough reading of T-SQL for checks that must not be fooled by comments, strings or quoted names."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_PART = r'(?:\[(?:[^\]]|\]\])*\]|"(?:[^"]|"")*"|[\w@#$]+)'
_TOKEN = re.compile(
    rf"""(?P<go>(?i:^[ \t]*GO[ \t\r]*$))|(?P<blank>\s|--.*)|(?P<comment>/\*)
    |[Nn]?'(?P<text>(?:[^']|'')*)'|(?P<name>{_PART}(?:\.+{_PART})*)|.""",
    re.MULTILINE | re.VERBOSE,
)
_STARTS_A_STATEMENT = re.compile(
    ";|ALTER|BEGIN|COMMIT|CREATE|DECLARE|DELETE|DROP|ELSE|END|EXEC|EXECUTE|IF|INSERT|MERGE|PRINT|RETURN"
    "|ROLLBACK|SELECT|SET|THROW|TRUNCATE|UPDATE|WHILE"
)


class Batch(NamedTuple):
    """Tokens are in upper case. A dotted name is one token, and so is a string, as `'N`."""

    text: str
    tokens: list[str]
    parameters: list[str]
    """The tokens of the declarations that sp_executesql gave it."""


def batches(sql: str, parameters: str = "") -> Iterator[Batch]:
    """Each batch of a script, followed by those that it executes from a literal."""
    declarations = [token for _, tokens, _ in _split(parameters) for token in tokens]
    for text, tokens, strings in _split(sql):
        yield Batch(text, tokens, declarations)
        for at, token in enumerate(tokens):
            if token not in ("EXEC", "EXECUTE"):
                continue
            match statement(tokens, at):
                case [_, "(", literal, ")", *_] if literal in strings:
                    yield from batches(strings[literal])
                case [_, name, *arguments] if "SP_EXECUTESQL" in name and arguments:
                    yield from batches(*(strings.get(each[-1], "") for each in items(arguments)[:2]))


def statement(tokens: list[str], start: int) -> list[str]:
    """The tokens from `start` up to the next word, outside parentheses, that could begin a statement."""
    depth = 0
    for at in range(start + 1, len(tokens)):
        depth += (tokens[at] == "(") - (tokens[at] == ")")
        if depth == 0 and _STARTS_A_STATEMENT.fullmatch(tokens[at]) and tokens[at + 1 : at + 2] != ["COLUMN"]:
            return tokens[start:at]
    return tokens[start:]


def items(tokens: list[str]) -> list[list[str]]:
    """The comma-separated items, up to the end or to a closing parenthesis that was not opened here."""
    found: list[list[str]] = [[]]
    depth = 0
    for token in tokens:
        depth += (token == "(") - (token == ")")
        if depth < 0:
            break
        if depth == 0 and token == ",":
            found.append([])
        else:
            found[-1].append(token)
    return [item for item in found if item]


def _split(sql: str) -> Iterator[tuple[str, list[str], dict[str, str]]]:
    tokens: list[str] = []
    strings: dict[str, str] = {}
    start = at = 0
    while found := _TOKEN.match(sql, at):
        at = found.end()
        match found.lastgroup:
            case "go":
                yield sql[start : found.start()], tokens, strings
                start, tokens, strings = at, [], {}
            case "comment":
                at = _end_of_comment(sql, at)
            case "text":
                tokens.append(f"'{len(strings)}")
                strings[tokens[-1]] = found["text"].replace("''", "'")
            case "name":
                name = re.sub(r'[^\w@#$.\[\]"]', "_", found[0].upper())
                tokens.append(name[1:-1] if name.startswith("[#") else name)
            case None:
                tokens.append(found[0])
    if sql[start:].strip():
        yield sql[start:], tokens, strings


def _end_of_comment(sql: str, start: int) -> int:
    depth = 1  # T-SQL comments nest.
    for mark in re.compile(r"/\*|\*/").finditer(sql, start):
        depth += 1 if mark[0] == "/*" else -1
        if depth == 0:
            return mark.end()
    return len(sql)
