"""Checking YAML against a pydantic model, with each fault told in the user's terms and at its line."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Strict, ValidationError, model_validator

from weaver.errors import did_you_mean
from weaver.reading import yaml_text
from weaver.reading.problems import Problems
from weaver.reading.yaml_text import Plain, Yaml, YamlFault, fold, shown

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


Flag = Annotated[bool, Strict(), BeforeValidator(boolean)]
Integer = Annotated[int, Strict(), BeforeValidator(_integer)]


class Keys(BaseModel):
    """A mapping whose keys may be spelled in any case. A key with no value is absent, unless it is a flag."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, hide_input_in_errors=True)
    refused: ClassVar[Mapping[str, str]] = {}  # folded key -> why it is not taken here
    synonyms: ClassVar[Mapping[str, str]] = {}  # folded key -> the key that it stands for
    may_be_empty: ClassVar[frozenset[str]] = frozenset()

    @model_validator(mode="before")
    @classmethod
    def _respell(cls, written: object) -> object:
        if not isinstance(written, dict):
            return written
        known, flags = _spellings(cls)
        respelled = {}
        for key, value in written.items():
            proper = known.get(fold(key), key)
            # A second spelling of one key is left as it is, to be reported.
            respelled[key if proper in respelled or proper in written else proper] = value
        kept = flags | cls.may_be_empty
        absent = {key for key in known.values() if key not in kept and respelled.get(key) is None}
        return {key: value for key, value in respelled.items() if key not in absent}


@cache
def _spellings(model: type[BaseModel]) -> tuple[dict[str, str], frozenset[str]]:
    """A model's keys by their folded spelling, and those that are flags."""
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    known = {fold(key): key for key in fields} | dict(getattr(model, "synonyms", {}))
    return known, frozenset(key for key, field in fields.items() if field.annotation is bool)


Model = TypeVar("Model", bound=Keys)


class Checked(NamedTuple, Generic[Model]):
    """A model of the keys that were right. No conclusion should be drawn from a `doubtful` key's absence."""

    keys: Model
    doubtful: frozenset[str]


def parse_mapping(text: str, path: str, problems: Problems, line: int = 1) -> Yaml | None:
    try:
        parsed = yaml_text.parse(text, line)
    except YamlFault as fault:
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
        return Checked(model.model_validate(parsed.value), frozenset())
    except ValidationError as error:
        faults = error.errors()
    for fault in faults[:200]:
        problems.add(path, parsed.line(*fault["loc"]), _explain(model, parsed, fault))
    known = _spellings(model)[0]
    wrong = {fold(str(fault["loc"][0])) for fault in faults if fault["loc"]}
    meant = "".join(did_you_mean(key[:130], known) for key in sorted(wrong - known.keys())[:200])
    doubtful = {key for folded, key in known.items() if folded in wrong or f'"{folded}"' in meant}
    rest = {known[fold(key)]: value for key, value in parsed.value.items() if fold(key) in known}
    rest = {**stand_ins, **{key: value for key, value in rest.items() if key not in doubtful}}
    try:
        return Checked(model.model_validate(rest), frozenset(doubtful))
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
        fields = {field.alias or name: field for name, field in holder.model_fields.items()}
        holder = (_model_within(fields[step].annotation) if step in fields else None) or holder
    known = _spellings(holder)[0]
    if fold(key) in known:
        return f'The key "{known[fold(key)]}" is repeated, in another spelling. Keep one.'
    if fold(key) in holder.refused:
        return f'"{key}" {holder.refused[fold(key)]}'
    if len(location) == 1:
        earlier = [
            each for each in parsed.value if fold(each) in known and parsed.line(each) < parsed.line(key)
        ]
        if earlier and parsed.value[earlier[-1]] is None:
            return f'"{shown(key)}" is not a known key. If it belongs under "{earlier[-1]}:", indent it.'
    hint = (
        did_you_mean(shown(key), known.values())
        or f" The keys are: {', '.join(dict.fromkeys(known.values()))}."
    )
    return f'"{shown(key)}" is not a known key.{hint}'


def _model_within(annotation: Any) -> Any:
    if isinstance(annotation, type) and issubclass(annotation, Keys):
        return annotation
    return next(filter(None, map(_model_within, get_args(annotation))), None)
