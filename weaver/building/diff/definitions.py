"""What a declared object is to be recorded as."""

from collections.abc import Mapping
from typing import Any

from weaver.basics.states import Kind
from weaver.basics.text import digest
from weaver.catalogue.definitions import Facts, Rules
from weaver.engines.dialect import Dialect
from weaver.program.cursors import Mark, mark_of
from weaver.project.header.documents import TableHeader
from weaver.project.header.effects import Effect, effects
from weaver.project.history import history_of
from weaver.project.model import DatasetTable, Declared, Document, HistoryTable, RawTable, Shortcut, Table
from weaver.sql.names import normal_form


def facts_of(declared: Declared) -> Facts:
    outside = tuple(name for name, managed in declared.dependencies if not managed and name.count(".") > 1)
    consulted = tuple(each for each in declared.parents if each not in declared.row_parents)
    facts = Facts(declared.kind, declared.parents, outside=outside, consulted=consulted)
    if not isinstance(declared, Table):
        return facts
    header = declared.header
    return facts._replace(
        load=declared.load if header.has_load_procedure else None,
        static=header.static,
        identity=bool(header.identity),
        peppered=bool(declared.hashed_keys),
        retries=header.retries,
        timeout=header.timeout.total_seconds() if header.timeout else None,
        inputs=declared.inputs,
        audits=tuple(declared.audits),
        has_checks=bool(declared.checks),
        has_quarantine=declared.has_quarantine,
        history=history_of(declared.id) if header.history else None,
        is_history=isinstance(declared, HistoryTable),
        cursors=_cursors_of(declared),
        has_window=bool(declared.cursors and (declared.windows or declared.listed)),
        is_seed=declared.seed is not None,
        raw_tables=declared.raw_tables if isinstance(declared, DatasetTable) else (),
    )


def _cursors_of(table: Table) -> tuple[Mark, ...] | None:
    own = () if isinstance(table, RawTable) else table.cursors
    return tuple(map(mark_of, own)) if table.cursors else None


def keys_that(*wanted: Effect) -> dict[str, str]:
    """The Table's header keys with these effects: each as it is written, with its name in Python."""
    chosen = [name for name, effect in effects(TableHeader).items() if effect in wanted]
    return {TableHeader.model_fields[name].alias or name: name for name in chosen}


def rules_of(declared: Declared, sql: Dialect) -> Rules:
    if not isinstance(declared, Table):
        return Rules(declared.kind, ignores_case=sql.ignores_case)
    keys = {}
    for key, name in keys_that(Effect.RESETS, Effect.RECREATES).items():
        if (value := getattr(declared.header, name)) != TableHeader.model_fields[name].default:
            keys[key] = value
    hashed = tuple((k.name, *k.columns, *(str(each.type) for each in k.types)) for k in declared.hashed_keys)
    return renamed(
        Rules(Kind.TABLE, facts_of(declared).load, declared.deletes, hashed, keys, sql.ignores_case), {}
    )


def rechecks_of(declared: Declared) -> str:
    if not isinstance(declared, Table):
        return ""
    values = [getattr(declared.header, name) for name in keys_that(Effect.RECHECKS).values()]
    # A seed's rows are data, so a change to them resets nothing that reads it.
    values += [] if declared.seed is None else [digest(declared.seed)]
    values += [normal_form(each.text) for each in declared.routines if each.is_function and declared.checks]
    return digest(repr(values)) if any(values) else ""


def manner_of(declared: Declared) -> str:
    if not isinstance(declared, Table):
        return ""
    lookbacks = [each.lookback for each in declared.windows] + [each.lookback for each in declared.cursors]
    procedures = [normal_form(each.text) for each in declared.routines if not each.is_function]
    values = [declared.header.history_columns, *lookbacks, *procedures]
    return digest(repr(values)) if any(values) else ""


def renamed(rules: Rules, renames: Mapping[str, str]) -> Rules:
    """The rules in the columns' new names, and in the form in which they are stored and compared."""
    now = {old: new for new, old in renames.items()}

    def rename(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [*map(rename, value)]
        return now.get(value, value) if isinstance(value, str) else value

    keys = {key: rename(value) for key, value in rules.keys.items()}
    for value in keys.values():
        if isinstance(value, list) and isinstance(value[0], str):
            value.sort()  # the order of a key's columns changes no row
    return rules._replace(hashed=tuple(map(tuple, rename(rules.hashed))), keys=keys)


def tokens_of(declared: Declared, language: str) -> list[list[str]]:
    if isinstance(declared, Shortcut):
        return [[*declared.source]]
    assert isinstance(declared, Document)
    body = [
        normal_form(text, language) for text in (declared.body.text, *(f.text for f in declared.functions))
    ]
    if not isinstance(declared, Table):
        return body
    for extract in (each for each in declared.extracts if not each.is_for_range):
        written = [*map(str, extract.files._replace(text=None))] if extract.files else []
        body += [[extract.connection.upper(), *written], normal_form(extract.query.text, language)]
    body += [normal_form(each.query.text, language) for each in declared.cursors if each.query]
    return [*body, ["replaces files"]] if declared.replaces_files else body
