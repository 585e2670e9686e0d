"""What the configuration adds to a project's files: the values of variables, and defaults for headers."""

import re
from collections.abc import Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from weaver.config.configuration import Configuration
from weaver.config.variables import NAME, Value
from weaver.errors import SqlError, did_you_mean
from weaver.project.header.documents import DefaultKeys
from weaver.reading.files import file_hash
from weaver.reading.keys import Checked, Model, check
from weaver.reading.problems import Problems
from weaver.reading.yaml_text import fold
from weaver.sql.statements import PLACEHOLDERS
from weaver.sql.tokens import edited, tokenize

_MENTION = re.compile(rf"\{{\{{[ \t]*({NAME}?)[ \t]*\}}\}}")
_SQL_KEYS = {"cursor": "Cursor", "static_filter": "Static filter", "increment_filter": "Increment filter"}


class Settings:
    def __init__(self, configuration: Configuration, problems: Problems) -> None:
        self.dialect, self._names = configuration.dialect, list(configuration.variables)
        self._literals = {
            fold(name): ", ".join(_literal(each, self.dialect) for each in values)
            for name, values in configuration.variables.items()
        }
        path, written = configuration.defaults or ("", None)
        checked = written and check(DefaultKeys, written, path, problems)
        self._defaults = (
            {k: getattr(checked.keys, k) for k in checked.keys.model_fields_set} if checked else {}
        )

    def file_hash(self, text: str) -> str:
        """It covers the variables that the file mentions, so that it changes when their values do."""
        used = (self._literals.get(fold(name)) for name in _MENTION.findall(text))
        return file_hash("\0".join([text, *filter(None, used)]))

    def in_sql(self, text: str, line: int) -> str:
        """The text with a literal for each variable. Raises SqlError."""
        if not _MENTION.search(text):
            return text
        tokens, edits = tokenize(text, self.dialect, line), []
        for token in tokens:
            if token.kind in ("string", "quoted"):
                self._refuse_within(token.text, token.line)
            elif token.word == "{" and (match := _MENTION.match(text, token.start)):
                self._require_known(match[1], token.line)
                if literal := self._literals.get(fold(match[1])):  # it must not run into its neighbours
                    edits.append((token.start, match.end(), f" {literal} "))
        return edited(text, edits)

    def _require_known(self, name: str, line: int) -> None:
        if fold(name) not in self._literals and name.upper() not in PLACEHOLDERS:
            hint = did_you_mean(name, [*self._names, *PLACEHOLDERS]) or " Add it under variables."
            raise SqlError(f"{{{{{name}}}}} is not a variable of the configuration.{hint}", line)

    def _refuse_within(self, text: str, line: int) -> None:
        """Were quotes allowed, a configuration that lacked the variable would load its name as text."""
        if self._literals and (whole := _MENTION.fullmatch(text)):
            self._require_known(whole[1], line)
        for name in (each for each in _MENTION.findall(text) if fold(each) in self._literals):
            cause = f"{{{{{name}}}}} is a value, so it cannot be part of a name or of a string."
            raise SqlError(f"{cause} Write it with no quotes, and join text with concat().", line)

    def in_header(self, checked: Checked[Model], path: str, problems: Problems) -> Checked[Model]:
        """With the defaults that it takes and does not set, and with literals in the keys that hold SQL."""
        keys: Any = checked.keys
        takes = type(keys).model_fields

        def filled(text: str, *place: str) -> str:
            try:
                return self.in_sql(text, 1).strip()
            except SqlError as error:
                problems.add(path, checked.yaml.line(*place), f"{' > '.join(place)}: {error}")
                return _MENTION.sub("null", text)  # so that the same fault is not reported again

        for key in (each for each in ("files", "table") if "{{" in str(getattr(keys, each, ""))):
            name = takes[key].alias or key
            problems.add(path, checked.yaml.line(name), f"{name} takes no variable. Write it out.")
        update = {k: v for k, v in self._defaults.items() if k in takes and k not in keys.model_fields_set}
        update |= {k: filled(text, key) for k, key in _SQL_KEYS.items() if (text := getattr(keys, k, None))}
        derived: Mapping[str, str] = getattr(keys, "derive", {})
        if derived:
            update["derive"] = {name: filled(text, "Derive", name) for name, text in derived.items()}
        if getattr(keys, "checks", None):
            update["checks"] = {
                name: each.model_copy(update={"rule": filled(each.rule, "Checks", name)})
                for name, each in keys.checks.items()
            }
        return checked._replace(keys=keys.model_copy(update=update)) if update else checked


def _literal(value: Value, dialect: str) -> str:
    """In the language of bodies, and spelled the same for every engine, since definitions record it."""
    is_tsql = dialect == "tsql"
    match value:
        case bool():
            return f"cast({int(value)} as bit)" if is_tsql else str(value).lower()
        case Decimal():
            return f"({value:f})" if value.is_signed() else f"{value:f}"  # "--" would start a comment
        case datetime():
            return f"cast('{value.isoformat()}' as {'datetime2(6)' if is_tsql else 'timestamp'})"
        case date():
            return f"cast('{value.isoformat()}' as date)"
    return ("N'" if is_tsql and not value.isascii() else "'") + value.replace("'", "''") + "'"
