"""The dialects, by name. Each is imported when it is first wanted."""

from functools import cache
from importlib import import_module

from weaver.engines.dialect import Dialect

DIALECTS = {"duckdb": "DuckDB", "postgres": "Postgres", "sqlserver": "SqlServer", "fabric": "Fabric"}


@cache
def dialect_named(name: str) -> Dialect:
    dialect: Dialect = getattr(import_module(f"weaver.engines.{name}.dialect"), DIALECTS[name])()
    return dialect
