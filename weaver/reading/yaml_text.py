"""YAML as plain values with line numbers, within the stated limits.

Scalars stay text, so that a column called `No` or `007` keeps its name; the model that receives one says
what it means. Values are built from the parser's events, so reading stops as soon as a limit is passed.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from weaver.basics import limits
from weaver.reading.problems import Fault

Location = tuple[str | int, ...]

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAGS = {None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "bool", "map", "seq"))}
# Text copied from a web page may have no-break spaces in its indentation, or after a key's colon.
_NO_BREAK_SPACE = re.compile("\xa0|\\w[^:]*:\xa0")
_TOO_DEEP = f"The YAML is nested more than {limits.YAML_NESTING} deep."
_QUOTE_IT = "Check its indentation, and quote any value that holds ': ' or starts with a symbol."


class Plain(str):
    """A scalar without quotes, which may stand for a boolean or a number."""


class Yaml(NamedTuple):
    value: Any
    lines: dict[Location, int]

    def line(self, *location: str | int) -> int:
        """The line of this key, or of the nearest thing that holds it."""
        folded = tuple(fold(each) if isinstance(each, str) else each for each in location)
        while folded not in self.lines:
            folded = folded[:-1]
        return self.lines[folded]

    def under(self, key: str, value: Any) -> "Yaml":
        """One key's value, with its own lines."""
        return Yaml(value, {at[1:]: line for at, line in self.lines.items() if at[:1] == (fold(key),)})


def fold(key: str) -> str:
    """Keys may be spelled in any case, with spaces or underscores."""
    return " ".join(key.replace("_", " ").casefold().split())


def shown(key: object) -> str:
    """A key as a message shows it. "key:value" with no space parses as a key, so cut what may be secret."""
    return str(key).partition(":")[0][:130]


def parse(text: str, line: int = 1) -> Yaml:
    """Raises Fault. Its message never quotes a value, which may be a password."""
    if len(text) > limits.YAML_CHARACTERS:
        raise Fault(f"The YAML is longer than the limit of {limits.YAML_CHARACTERS:,} characters.", line)
    rows = [row.rstrip(" \t") for row in text.split("\n")]
    for number, row in enumerate(rows):
        if _NO_BREAK_SPACE.match(row):
            raise Fault("This line is laid out with no-break spaces. Use ordinary ones.", line + number)
    try:
        return _Builder(yaml.parse("\n".join(rows), _LOADER), line).document()
    except yaml.MarkedYAMLError as error:
        unfinished = "end of stream" in str(error.problem) or "expected ':'" in str(error.problem)
        mark = error.context_mark if unfinished and error.context_mark else error.problem_mark
        number = min(mark.line if mark else 0, len(rows) - 1)
        if "nesting depth" in str(error.problem):  # the parser looks ahead, and has a limit of its own
            message = _TOO_DEEP
        elif rows[number].lstrip(" ").startswith("\t"):
            message = "This line is indented with a tab, which YAML forbids. Use spaces."
        else:
            message = f"This line is not valid YAML ({error.problem}). {_QUOTE_IT}"
        raise Fault(message, line + number) from None
    except yaml.YAMLError:
        number = next((at for at, row in enumerate(rows) if not row.replace("\t", "").isprintable()), 0)
        raise Fault("This line has a control character. Remove it.", line + number) from None


class _Builder:
    def __init__(self, events: Iterator[Any], line: int) -> None:
        self.events, self.first_line = events, line
        self.lines: dict[Location, int] = {(): line}
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.size = self.aliases = 0

    def document(self) -> Yaml:
        value, documents = None, 0
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                documents += 1
                if documents > 1:
                    raise self._fault('A second YAML document starts here. Remove the "---".', event)
                value = self._value(event, ())
        return Yaml(value, self.lines)

    def _line(self, event: Any) -> int:
        return self.first_line + int(event.start_mark.line)

    def _fault(self, message: str, event: Any) -> Fault:
        return Fault(message, self._line(event))

    def _count(self, size: int, event: Any) -> None:
        self.size += size
        if self.size > limits.YAML_VALUES:
            raise self._fault(f"The YAML holds more than the limit of {limits.YAML_VALUES:,} values.", event)

    def _value(self, event: Any, location: Location) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if len(location) > limits.YAML_NESTING:
            raise self._fault(_TOO_DEEP, event)
        if event.tag not in _TAGS:
            raise self._fault("YAML tags are not supported. Quote a value that starts with '!'.", event)
        size_before = self.size
        self._count(1, event)
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            text = self._text(event)
            value = None if isinstance(text, Plain) and text in ("", "~", "null") else text
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(location)
        else:
            value = self._mapping(location)
        if event.anchor:
            self.anchors[event.anchor] = value, self.size - size_before
        return value

    def _text(self, event: Any) -> str:
        if "\0" in event.value:
            raise self._fault("This value has a NUL character. Remove it.", event)
        self._count(len(event.value) // 100, event)  # long text counts extra, since aliases can copy it
        is_plain = not event.style and event.tag != "tag:yaml.org,2002:str"
        return Plain(event.value) if is_plain else str(event.value)

    def _alias(self, event: Any) -> Any:
        self.aliases += 1
        if self.aliases > limits.YAML_ALIASES:
            raise self._fault(f"The YAML has more than the limit of {limits.YAML_ALIASES:,} aliases.", event)
        if event.anchor not in self.anchors:
            raise self._fault("This YAML alias has no anchor. Quote a value that starts with '*'.", event)
        value, size = self.anchors[event.anchor]
        self._count(size, event)
        return value

    def _sequence(self, location: Location) -> list[Any]:
        values: list[Any] = []
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            inner = (*location, len(values))
            self.lines[inner] = self._line(event)
            values.append(self._value(event, inner))
        return values

    def _mapping(self, location: Location) -> dict[str, Any]:
        values: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise self._fault("A key must be text. Quote what starts with '[' or '{'.", event)
            key = str(self._text(event))
            if key in values:
                raise self._fault(f'The key "{shown(key)}" is repeated. Keep one.', event)
            inner = (*location, fold(key))
            self.lines[inner] = self._line(event)
            value = self._value(next(self.events), inner)
            if key == "<<" and isinstance(value, dict):
                merged = value | merged
            else:
                values[key] = value
        return merged | values
