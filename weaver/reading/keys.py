"""Checking YAML against a pydantic model, with each fault told in the user's terms and at its line."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, TypeVar, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import BaseModel, BeforeValidator, ConfigDict, Strict, ValidationError, model_validator
from pydantic.fields import FieldInfo

from weaver.errors import did_you_mean
from weaver.reading import yaml_text
from weaver.reading.problems import Fault, Problems
from weaver.reading.yaml_text import Plain, Yaml, fold, shown

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_EXPECTED = {
    "string_type": "must be text. Quote a value that starts with '[' or '{', or that holds ': '",
    "list_type": 'must be a list, with each entry on a line that starts with "- "',
    "tuple_type": 'must be a list, with each entry on a line that starts with "- "',
    "dict_type": 'must be a mapping, with each "name: value" on an indented line',
    "model_type": 'must be a mapping, with each "name: value" on an indented line',
    "bool_type": "must be true or false",
    "int_type": "must be a whole number, in digits alone",
    "too_short": "is empty. Fill it in or remove it",
    "string_too_short": "is empty. Fill it in or remove it",
}


def boolean(value: object) -> object:
    if value is None:
        return False
    return _BOOLEANS.get(value.lower(), value) if isinstance(value, Plain) else value


def _integer(value: object) -> object:
    is_number = isinstance(value, Plain) and re.fullmatch(r"[-+]?[0-9][0-9_]{0,17}", value)
    return int(str(value).replace("_", "")) if is_number else value


def time_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f'"{name[:60]}" is not known. Use an IANA name, such as Europe/Lisbon.') from None
    return name


Flag = Annotated[bool, Strict(), BeforeValidator(boolean)]
Integer = Annotated[int, Strict(), BeforeValidator(_integer)]


class Keys(BaseModel):
    """A mapping whose keys may be spelled in any case. A key with no value is absent, unless it is a flag."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, hide_input_in_errors=True)
    refused: ClassVar[Mapping[str, str]] = {}  # folded key -> why it is not allowed here
    synonyms: ClassVar[Mapping[str, str]] = {}  # folded key -> the key that it stands for
    may_be_empty: ClassVar[frozenset[str]] = frozenset()

    @model_validator(mode="before")
    @classmethod
    def _respell(cls, written: object) -> object:
        if not isinstance(written, dict):
            return written
        known = _spellings(cls)
        respelled = {}
        for key, value in written.items():
            proper = known.get(fold(key), key)
            # A second spelling of one key is left as it is, to be reported.
            respelled[key if proper in respelled or proper in written else proper] = value
        kept = cls.may_be_empty | {key for key, field in fields_of(cls).items() if field.annotation is bool}
        absent = {key for key in known.values() if key not in kept and respelled.get(key) is None}
        return {key: value for key, value in respelled.items() if key not in absent}


def fields_of(model: type[Keys]) -> dict[str, FieldInfo]:
    """A model's fields, by their keys as a user writes them."""
    return {field.alias or name: field for name, field in model.model_fields.items()}


@cache
def _spellings(model: type[Keys]) -> dict[str, str]:
    """The proper spelling of each folded key or synonym."""
    return {fold(key): key for key in fields_of(model)} | dict(model.synonyms)


Model = TypeVar("Model", bound=Keys)


class Checked(NamedTuple, Generic[Model]):
    """The valid keys of a mapping. The invalid ones have been reported and left out."""

    keys: Model
    yaml: Yaml
    doubtful: frozenset[str] = frozenset()  # invalid or misspelled, so report nothing about their absence

    @property
    def lines(self) -> dict[str, int]:
        """The line of each key that was written, under its proper spelling."""
        known = _spellings(type(self.keys))
        return {known[fold(key)]: self.yaml.line(key) for key in self.yaml.value if fold(key) in known}


def read_keys(model: type[Model], text: str, path: str, problems: Problems) -> Checked[Model] | None:
    """Parse and check a whole YAML file. None if it has too many faults to be used."""
    parsed = parse_mapping(text, path, problems)
    return check(model, parsed, path, problems) if parsed else None


def parse_mapping(text: str, path: str, problems: Problems, line: int = 1) -> Yaml | None:
    try:
        parsed = yaml_text.parse(text, line)
    except Fault as fault:
        problems.add(path, fault.line, str(fault))
        return None
    if not isinstance(parsed.value, dict | None):
        problems.add(path, line, 'Expected lines of the form "Key: value", with a space after the colon.')
        return None
    return Yaml(parsed.value or {}, parsed.lines)


def check(
    model: type[Model], parsed: Yaml, path: str, problems: Problems, stand_ins: Mapping[str, Any] = {}
) -> Checked[Model] | None:
    """`stand_ins` replace required keys that are wrong, so that the checks of the others can go on."""
    try:
        return Checked(model.model_validate(parsed.value), parsed)
    except ValidationError as error:
        faults = error.errors()
    for fault in faults[:200]:
        problems.add(path, parsed.line(*fault["loc"]), _explain(model, parsed, fault))
    known = _spellings(model)
    wrong = {fold(str(fault["loc"][0])) for fault in faults if fault["loc"]}
    # A misspelled key makes the key that it resembles doubtful too.
    hints = "".join(did_you_mean(key[:130], known) for key in sorted(wrong - known.keys())[:200])
    doubtful = {key for folded, key in known.items() if folded in wrong or f'"{folded}"' in hints}
    rest = {known[fold(key)]: value for key, value in parsed.value.items() if fold(key) in known}
    rest = {**stand_ins, **{key: value for key, value in rest.items() if key not in doubtful}}
    try:
        return Checked(model.model_validate(rest), parsed, frozenset(doubtful))
    except ValidationError:
        return None


def _explain(model: type[Keys], parsed: Yaml, fault: Mapping[str, Any]) -> str:
    location = [each for each in fault["loc"] if each != "[key]"]
    if fault["type"] == "extra_forbidden":
        return _unknown_key(model, parsed, location)
    place = " > ".join(f"entry {each + 1}" if isinstance(each, int) else shown(each) for each in location)
    if fault["type"] == "missing":
        return f"{place} is required. Add it."
    if fault["type"] == "value_error":
        return f"{place} {fault['ctx']['error']}"
    if fault["input"] is None:
        return f"{place} has no value. Give it one."
    expected = _EXPECTED.get(fault["type"]) or re.sub(r"^\w+ should", "must", fault["msg"])
    return f"{place} {expected}."


def _unknown_key(model: type[Keys], parsed: Yaml, location: list[Any]) -> str:
    key = location[-1]
    holder: Any = model
    for step in location[:-1]:
        fields = fields_of(holder)
        if step in fields:  # otherwise it is a user's own name, or a position in a list
            holder = _model_within(fields[step].annotation) or holder
    known = _spellings(holder)
    if fold(key) in known:
        return f'The key "{known[fold(key)]}" is repeated, in another spelling. Keep one.'
    if fold(key) in holder.refused:
        return f'"{key}" {holder.refused[fold(key)]}'
    if len(location) == 1:
        line = parsed.line(key)
        earlier = [each for each in parsed.value if fold(each) in known and parsed.line(each) < line]
        if earlier and parsed.value[earlier[-1]] is None:
            return f'"{shown(key)}" is not a known key. If it belongs under "{earlier[-1]}:", indent it.'
    keys = dict.fromkeys(known.values())
    hint = did_you_mean(shown(key), keys) or f" The keys are: {', '.join(keys)}."
    return f'"{shown(key)}" is not a known key.{hint}'


def _model_within(annotation: Any) -> Any:
    if isinstance(annotation, type) and issubclass(annotation, Keys):
        return annotation
    return next(filter(None, map(_model_within, get_args(annotation))), None)
