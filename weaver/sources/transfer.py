"""Rows from one of our own databases into another that cannot read it."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from weaver.engines.session import Session
from weaver.errors import DatabaseError
from weaver.program.target import REASON
from weaver.sources.values import typed_rows
from weaver.sql.types import Column, TableName


def bring(source: Session, name: TableName, columns: Sequence[Column], into: Session, work: str) -> str:
    """Fill a new working table with some columns of a table or view. Gives the working table's name."""
    sql, table = into.dialect, into.dialect.work(work)
    query = f"select {source.dialect.listed(columns)} from {source.dialect.table(name)}"
    if into.receive(source, query, table):
        return table
    reason = REASON._replace(name="_weaver_reason")  # the rows may be rejects, which have one of their own
    into.run(sql.create_work(work, [*columns, reason]))
    numbered = [each._replace(name=f"c{number}") for number, each in enumerate(columns)]
    with TemporaryDirectory() as folder, closing(source.export(query, Path(folder))) as files:
        for file in files:
            into.take(table, [*columns, reason], typed_rows(file, numbered, (), sql))
    if fault := into.rows(f"select max({reason.name}) from {table}")[0][0]:
        for column, alias in reversed([*zip(columns, numbered, strict=True)]):
            fault = fault.replace(f"bad_value: {alias.name} ", f'"{column.name}" ', 1)
        raise DatabaseError(f"{name} has a value that cannot be carried over: {fault}. Correct it there.")
    return table
