"""DuckDB: one attached file for each Warehouse."""

import zlib
from collections.abc import Mapping, Sequence
from typing import ClassVar

from weaver.engines.dialect import Dialect
from weaver.program import variables as v
from weaver.program.steps import Run, Step, when
from weaver.program.target import ROW_INSERTED, Target
from weaver.program.vocabulary import acts
from weaver.sql.standard import TYPE_NOTE
from weaver.sql.types import Column, Relation, SqlType, TableName

_FULL_NAME = " || '.' || ".join(
    f"chr(34) || replace({part}_name, chr(34), repeat(chr(34), 2)) || chr(34)"
    for part in ("database", "schema", "table", "column")
)
_COLUMN_COMMENTS = f"""
    select schema_name, table_name, 'column comment', 'on ' || column_name, column_name,
        'comment on column ' || {_FULL_NAME}
            || ' is ' || chr(39) || replace(comment, chr(39), repeat(chr(39), 2)) || chr(39), null
    from duckdb_columns()
    where comment not like '%{TYPE_NOTE}%' and database_name = current_database()"""


class DuckDBDialect(Dialect):
    name, title = "duckdb", "DuckDB"
    now = "make_timestamp(epoch_us(now()))"
    # An update in place makes the next checkpoint rewrite every row group that it touched.
    rewrites_rows = True
    longest_name = 512
    system_schemas = frozenset({"main", "dbo"})
    storage: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(["char", "varchar", "nchar", "nvarchar", "text", "ntext", "xml"], "varchar"),
        **dict.fromkeys(["binary", "varbinary", "image"], "blob"),
        **dict.fromkeys(["datetime", "datetime2", "smalldatetime"], "timestamp"),
        "bit": "boolean",
        "tinyint": "smallint",
        "float": "double",
        "money": "decimal(19,4)",
        "smallmoney": "decimal(10,4)",
        "datetimeoffset": "timestamptz",
        "time": "time",
        "uniqueidentifier": "uuid",
    }
    columns_query = """
        select c.schema_name, c.table_name, v.view_oid is not null, c.column_name,
            case c.data_type when 'FLOAT' then 'real' when 'BIT' then 'text' else c.data_type end,
            c.is_nullable, c.comment
        from duckdb_columns() as c
        left join duckdb_views() as v on v.view_oid = c.table_oid and v.database_name = c.database_name
        where c.database_name = current_database() and not c.internal {only}
        order by c.column_index"""
    only_table = "and lower(c.schema_name) = lower({schema}) and lower(c.table_name) = lower({name})"
    primary_keys_query = """
        select schema_name, table_name, key.name
        from duckdb_constraints(), unnest(constraint_column_names) with ordinality as key (name, place)
        where database_name = current_database() and constraint_type = 'PRIMARY KEY'
        order by key.place"""
    indexes_block_changes = True
    attachments_queries = (
        """
        select i.schema_name, i.table_name, 'index', i.index_name, c.column_name, i.sql, null
        from duckdb_indexes() as i
        left join duckdb_columns() as c on c.table_oid = i.table_oid and c.database_name = i.database_name
            and regexp_matches(i.expressions, '(?i)\\W' || regexp_escape(c.column_name) || '\\W')
        where i.database_name = current_database()
        order by i.index_oid""",
        _COLUMN_COMMENTS,
    )
    comments_query = """
        select schema_name, table_name, column_name, comment from (
            select database_name, schema_name, table_name, column_name, comment from duckdb_columns()
            union all select database_name, schema_name, table_name, null, comment from duckdb_tables()
            union all select database_name, schema_name, view_name, null, comment from duckdb_views())
        where database_name = current_database() and comment is not null"""
    raised_error = "Invalid Input Error: (.*)"
    tsql_refusals: ClassVar[Mapping[str, tuple[str, str]]] = {
        r'Cannot drop entry "identity_': (
            "Reusing the name of a renamed table that has an identity",
            "Drop the renamed table first.",
        ),
        "Cannot alter entry|an index depends on a column": (
            "Altering a table that has this key",
            "Make a new table, and copy the rows.",
        ),
        "Cannot create index with outstanding updates": (
            "Adding a constraint to a table that this transaction has updated",
            "Commit first.",
        ),
    }
    tsql_errors: ClassVar[Mapping[str, int]] = {
        "nextval: reached m": 8115,
        "Division by zero": 8134,
        "Could not convert string '(.*)' to INT": 248,
        r"(?:Date|Interval|Timestamp|Time) (?:value|out of range)": 517,
        "[Oo]verflow in timestamp|date field value": 517,
        r"""with value (\S+) can't be cast|Casting value "(.*?)" to""": 8115,
        "Could not (?:cast value|convert string) (.*?) to": 8115,
        r"Overflow (?:in|on) [^(]*(?:\(\d+\) )?\((.*?)\)|Overflow|Out of Range Error": 8115,
        "More than one row returned by a subquery": 512,
        "LIMIT/OFFSET cannot be negative": 127,
        r"""[Dd]uplicate key "(.*)"|Data contains duplicates""": 2627,
        r"NOT NULL constraint failed: (.*)": 515,
        "CHECK constraint failed": 547,
        "Argument for ntile": 4116,
        "Malformed JSON": 13609,
        r"Catalog Error: (?:Table|View) with name (.*?) does not exist": 208,
        r"Catalog Error: Column with name (.*?) already exists": 2705,
        r"Catalog Error: \w+ with name (.*?) already exists": 2714,
    }
    temporary_tables_query = "select table_name from duckdb_tables() where temporary"
    schemas_query = "select schema_name from duckdb_schemas() where database_name = current_database()"

    def table(self, name: TableName) -> str:
        # Two parts are ambiguous once a schema is named like a Warehouse.
        return self.foreign(name)

    def schema(self, database: str, schema: str) -> str:
        return f"{self.quote(database)}.{self.quote(schema)}"

    def _bytes(self, value: bytes) -> str:
        return f"from_hex('{value.hex()}')"

    def folded(self, text: str) -> str:
        return f"replace(lower({text}), 'ς', chr(963))"

    def byte_length(self, text: str) -> str:
        return f"strlen({text})"

    def key_text(self, value: str, type: SqlType) -> str:
        if type.name == "time":
            return f"strftime(date '1900-01-01' + {value}, '%H:%M:%S.%f')"
        if "datetime" in type.name:
            return f"strftime({value}, '%Y-%m-%d %H:%M:%S.%f')"
        return super().key_text(value, type)

    def hashed(self, texts: Sequence[str], pepper: str) -> str:
        return f"sha256({self._salted(texts, pepper)})"

    def apply_changes(self, target: Target, changes: str) -> list[Step]:
        match = f"{self.same(target.key, 's', 't')} and not {acts('insert')}"
        remove = [Run(self.delete(self.table(target.name), changes, match))]
        values = self.written(target)
        inserted = self.column(ROW_INSERTED)
        values[inserted] = f"coalesce({inserted}, {v.STAMP})"
        for column in map(self.column, target.identity):
            values[column] = f"coalesce({column}, {self._next_identity(target.name)})"
        insert = Run(self._insert(target, values, f"{changes} as s\nwhere not {acts('delete')}"))
        return [when(v.ROWS_UPDATED, then=remove, otherwise=[when(v.ROWS_DELETED, then=remove)]), insert]

    def revise(self, table: str, values: Mapping[str, str], source: str, match: str) -> list[Step]:
        revised, replaced = (
            self.work("revised"),
            ",\n    ".join(f"{new} as {old}" for old, new in values.items()),
        )
        rows = f"select t.* replace (\n    {replaced})\nfrom {table} as t\njoin {source} as s on {match}"
        return [
            Run(f"create or replace temporary table {revised} as\n{rows}"),
            Run(self.delete(table, source, match)),
            Run(f"insert into {table} select * from {revised}"),
        ]

    def create_target(self, target: Target) -> list[str]:
        sequence = f"create sequence if not exists {self.table(self._sequence(target.name))}"
        return [*([sequence] if target.identity else []), *super().create_target(target)]

    def copy_table(
        self, name: TableName, columns: Sequence[Column], rows: str, identity: str | None, last: int
    ) -> list[str]:
        sequence = f"create or replace sequence {self.table(self._sequence(name))} start {last + 1}"
        return [*([sequence] if identity else []), *super().copy_table(name, columns, rows, identity, last)]

    def detach(self, live: Relation, identity: str | None, drops: Sequence[str]) -> list[str]:
        # A dropped index is in the way until the transaction ends, so the rows move to a table that has none.
        table, copy = self.table(live.name), self.work("copy")
        return [
            f"create temporary table {copy} as from {table}",
            f"drop table {table}",
            self.create_table(live.name, live.columns, identity),
            *self.remember_types(live.name, live.columns),
            f"insert into {table} from {copy}",
            f"drop table {copy}",
        ]

    def create_view(self, name: TableName, query: str) -> str:
        # A view drops its own Warehouse from the names that it reads, which are then ambiguous if a schema
        # is named like a Warehouse. A query held as text keeps them.
        text = self.literal(query) if "$view$" in query else f"$view$\n{query}\n$view$"
        return super().create_view(name, query if name.schema == "_" else f"from query({text})")

    def _sequence(self, name: TableName) -> TableName:
        # `nextval` reads its argument as SQL, so the name is kept plain.
        checksum = zlib.crc32(f"{name.schema}.{name.name}".encode())
        return TableName(name.database, "_", f"identity_{checksum:x}")

    def _next_identity(self, name: TableName) -> str:
        return f"nextval('{self.quote('_')}.{self._sequence(name).name}')"

    def _identity(self, name: TableName) -> str:
        return f"default {self._next_identity(name)}"
