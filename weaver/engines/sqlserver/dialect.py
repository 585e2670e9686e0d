"""SQL Server and Azure SQL Database."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from weaver.engines.tsql import attachments
from weaver.engines.tsql.dialect import TSqlDialect
from weaver.sql.types import Column, Relation, TableName


class SqlServerDialect(TSqlDialect):
    name, title = "sqlserver", "SQL Server"
    has_code_pages = scopes_temporary_tables = True
    session_options = (*TSqlDialect.session_options, "set xact_abort on", "set lock_timeout 60000")
    attachments_queries = (
        attachments.permissions(can_grant=True),
        attachments.MASKS,
        attachments.INDEXES,
        attachments.CONSTRAINTS,
    )
    comments_query = attachments.COMMENTS
    comments_view_columns = False  # not every server of this protocol can
    dependants_query = """
        select cast('the foreign key ' + k.name as nvarchar(200)), '', '',
            cast(s.name as nvarchar(128)), cast(o.name as nvarchar(128)), null
        from sys.foreign_keys as k
        join sys.objects as o on o.object_id = k.referenced_object_id and o.object_id <> k.parent_object_id
        join sys.schemas as s on s.schema_id = o.schema_id"""
    signature_styles: ClassVar[Mapping[str, tuple[int, int]]] = {
        **TSqlDialect.signature_styles,
        **dict.fromkeys(["time", "datetime", "datetime2", "datetimeoffset", "smalldatetime"], (34, 121)),
        **dict.fromkeys(["money", "smallmoney"], (32, 2)),
    }

    def comment(self, on: Relation, column: Column | None, text: str) -> str:
        levels = ["schema", on.name.schema, "view" if on.is_view else "table", on.name.name]
        place = ", ".join(map(self.literal, [*levels, *(["column", column.name] if column else [])]))
        minor = f"""(select column_id from sys.columns
            where object_id = major_id and name = {self.literal(column and column.name)})"""
        drop = f"""if exists (
    select 1 from sys.extended_properties
    where class = 1 and name = 'MS_Description' and major_id = object_id({self.literal(self.table(on.name))})
        and minor_id = {minor if column else 0})
    exec sp_dropextendedproperty 'MS_Description', {place};"""
        # An argument of EXEC cannot be an expression, which a literal may be.
        add = f"""declare @text nvarchar(3750) = {self.literal(text)};
exec sp_addextendedproperty 'MS_Description', @text, {place};"""
        return f"{drop}\n{add}" if text else drop

    def by_code_point(self, text: str) -> str:
        return f"{text} collate Latin1_General_BIN2"

    def loses_characters(self, text: str) -> str:
        stored = f"cast(cast({text} as varchar(max)) as nvarchar(max))"
        return f"{stored} <> {self.by_code_point(text)}"

    def _hex(self, digest: str) -> str:
        # A GUID is the one hex form that every server of this protocol prints alike. It swaps some bytes.
        halves = _as_guids("h")
        runs = [(7, 2), (5, 2), (3, 2), (1, 2), (12, 2), (10, 2), (17, 2), (15, 2), (20, 4), (25, 12)]
        digits = " + ".join(f"substring(g, {half + at}, {size})" for half in (0, 36) for at, size in runs)
        guids = f"select {halves} as g\n        from (select {digest} as h) as x"
        return f"(\n    select lower({digits})\n    from ({guids}) as y)"

    def _binary_text(self, value: str) -> str:
        return _as_guids(f"cast(hashbytes('SHA2_256', {value}) as varbinary(32))")

    def _identity(self, name: TableName) -> str:
        return "identity(1, 1)"

    def primary_key(self, name: TableName, key: Sequence[Column]) -> list[str]:
        indexable = all(not column.nullable and "max" not in str(column.type) for column in key)
        return [self._constraint(name, key)] if key and indexable else []

    def index(self, name: TableName, columns: Sequence[str]) -> list[str]:
        # A small heap is scanned, and an update that scans waits on the fence of every other load.
        kind = "clustered index" if name == self.fence(name) else "index"
        index = self.quote(f"By {columns[0]}")
        return [f"create {kind} {index} on {self.table(name)} ({', '.join(map(self.quote, columns))})"]


def _as_guids(digest: str) -> str:
    halves = (f"cast(cast(substring({digest}, {at}, 16) as uniqueidentifier) as char(36))" for at in (1, 17))
    return " + ".join(halves)
