"""What generated SQL needs to know of the language that a project's bodies are written in."""

from collections.abc import Callable
from typing import NamedTuple

from weaver.sql.types import SqlType, TableName


class Spelling(NamedTuple):
    language: str
    scope: str  # the working table that holds the scope
    table: Callable[[TableName], str]
    type_name: Callable[[SqlType], str]
    comparable: Callable[[str, SqlType], str]  # a value as keys are compared
    same_or_null: Callable[[str, str], str]  # of two values of one type
