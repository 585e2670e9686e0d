"""What Fabric and SQL Server share."""

import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import ClassVar, Self

from tzlocal.windows_tz import tz_win

from weaver.basics.states import ErrorNumber
from weaver.engines.dialect import Dialect
from weaver.engines.tsql.attachments import GRANTS
from weaver.errors import SqlError
from weaver.program import variables as v
from weaver.program.steps import Comment, Copy, Not, Run, Stage, Step, Variable, when
from weaver.program.target import Target
from weaver.sql.types import MAX, START_OF_TIME, TICK, Column, SqlType, TableName, parse_type


class TSqlDialect(Dialect):
    version_query = "select @@version"
    has_infinite_floats = False
    signs_rows = widens_by_copying = True
    now = "cast(sysutcdatetime() as datetime2(6))"
    count_rows = "count_big(*)"
    system_schemas = frozenset({"dbo", "guest", "information_schema", "sys", "queryinsights", "_rsc"})
    begin, commit, rollback = "begin transaction", "commit", "if @@trancount > 0 rollback"
    session_options: tuple[str, ...] = ("set nocount on",)
    work_options = ""
    # The length and the style of CONVERT for each type whose plain text would lose digits.
    signature_styles: ClassVar[Mapping[str, tuple[int, int]]] = {
        "date": (10, 23),
        "datetime2": (27, 126),
        "time": (16, 114),
        "float": (32, 3),
        "real": (32, 3),
    }
    columns_query = """
        select cast(c.TABLE_SCHEMA as nvarchar(128)), cast(c.TABLE_NAME as nvarchar(128)),
            case when t.TABLE_TYPE = 'VIEW' then 1 else 0 end, cast(c.COLUMN_NAME as nvarchar(128)),
            case
                when c.DATA_TYPE like '%char' or c.DATA_TYPE like '%binary' then
                    replace(concat(c.DATA_TYPE, '(', c.CHARACTER_MAXIMUM_LENGTH, ')'), '-1', 'max')
                when c.DATA_TYPE in ('decimal', 'numeric') then
                    concat('decimal(', c.NUMERIC_PRECISION, ',', c.NUMERIC_SCALE, ')')
                when c.DATA_TYPE in ('datetime2', 'datetimeoffset', 'time') then
                    concat(c.DATA_TYPE, '(', c.DATETIME_PRECISION, ')')
                else c.DATA_TYPE
            end,
            case when c.IS_NULLABLE = 'YES' then 1 else 0 end, null
        from INFORMATION_SCHEMA.COLUMNS as c
        join INFORMATION_SCHEMA.TABLES as t
            on t.TABLE_SCHEMA = c.TABLE_SCHEMA and t.TABLE_NAME = c.TABLE_NAME
        where c.TABLE_SCHEMA not in ('sys', 'queryinsights') {only}
        order by c.ORDINAL_POSITION"""
    only_table = "and lower(c.TABLE_SCHEMA) = lower({schema}) and lower(c.TABLE_NAME) = lower({name})"
    schemas_query = "select cast(name as nvarchar(128)) from sys.schemas where name not like 'db[_]%'"
    routines_query = """
        select cast(s.name as nvarchar(128)), cast(o.name as nvarchar(128)),
            case when o.type = 'P' then 'procedure' else 'function' end
        from sys.objects as o
        join sys.schemas as s on s.schema_id = o.schema_id
        where o.type in ('P', 'FN', 'IF', 'TF') and s.name not in ('sys', 'queryinsights')"""
    primary_keys_query = """
        select cast(k.TABLE_SCHEMA as nvarchar(128)), cast(k.TABLE_NAME as nvarchar(128)),
            cast(k.COLUMN_NAME as nvarchar(128))
        from INFORMATION_SCHEMA.TABLE_CONSTRAINTS as c
        join INFORMATION_SCHEMA.KEY_COLUMN_USAGE as k
            on k.CONSTRAINT_NAME = c.CONSTRAINT_NAME
            and k.TABLE_SCHEMA = c.TABLE_SCHEMA and k.TABLE_NAME = c.TABLE_NAME
        where c.CONSTRAINT_TYPE = 'PRIMARY KEY'
        order by k.ORDINAL_POSITION"""
    grants_query = GRANTS
    foreign_keys_query = """
        select TABLE_SCHEMA, TABLE_NAME, CONSTRAINT_NAME
        from INFORMATION_SCHEMA.TABLE_CONSTRAINTS where CONSTRAINT_TYPE = 'FOREIGN KEY'"""

    def quote(self, name: str) -> str:
        return "[" + name.replace("]", "]]") + "]"

    def _text(self, value: str) -> str:
        pieces = _pieces(value)
        # Short strings, when joined, would be cut at 4,000 characters.
        return pieces[0] if len(pieces) == 1 else f"(cast(N'' as nvarchar(max)) + {' + '.join(pieces)})"

    def _truth(self, value: bool) -> str:
        return str(int(value))

    def _bytes(self, value: bytes) -> str:
        return f"0x{value.hex()}"

    def read_type(self, text: str) -> SqlType:
        return parse_type(text)

    def remember_types(self, name: TableName, columns: Sequence[Column]) -> list[str]:
        return []

    # Expressions

    def with_collation(self, ignores_case: bool) -> Self:
        return self  # the database's own collation decides

    def trimmed(self, value: str, type: SqlType) -> str:
        return value

    def same_or_null(self, left: str, right: str) -> str:
        return f"({left} = {right} or ({left} is null and {right} is null))"

    def ordered(self, value: str, type: SqlType) -> str:
        return f"cast({value} as char(36))" if type.name == "uniqueidentifier" else value

    def byte_length(self, text: str) -> str:
        return f"datalength({text})"

    def length(self, value: str, type: SqlType) -> str:
        if type.name.startswith("n"):
            return f"len({value})"
        return self.byte_length(f"rtrim({value})" if type.is_text else value)

    def fitted(self, value: str, type: SqlType) -> str:
        return f"cast({value} as {type})" if type.limit else value

    def earlier(self, moment: str, by: timedelta) -> str:
        if abs(by) == TICK:
            return f"dateadd(microsecond, {-by // TICK}, {moment})"
        return f"dateadd(second, {-round(by.total_seconds())}, {moment})"

    def start_of_hour(self, moment: str) -> str:
        first = self.literal(START_OF_TIME)
        return f"dateadd(hour, datediff(hour, {first}, {moment}), {first})"

    def milliseconds(self, start: str, end: str) -> str:
        return f"datediff_big(millisecond, {start}, {end})"

    def in_zone(self, moment: str, zone: str) -> str:
        if zone not in tz_win:
            raise SqlError(f'{self.title} has no time zone for "{zone}". Name a large city in that zone.')
        windows_name = self.literal(tz_win[zone])
        return f"cast(({moment}) at time zone 'UTC' at time zone {windows_name} as datetime2(6))"

    def key_text(self, value: str, type: SqlType) -> str:
        if "time" in type.name:
            moment = f"cast({value} as {'time' if type.name == 'time' else 'datetime2'}(6))"
            seconds = f"convert(varchar({8 if type.name == 'time' else 19}), {moment}, 121)"
            return f"{seconds} + '.' + right(concat('00000', datepart(microsecond, {moment})), 6)"
        if type.name == "date":
            return f"convert(varchar(10), {value}, 23)"
        text = f"rtrim(cast({value} as varchar(max)))"
        return f"lower(cast({value} as char(36)))" if type.name == "uniqueidentifier" else text

    def hashed(self, texts: Sequence[str], pepper: str) -> str:
        pieces = [f"cast(datalength({text}) as varchar(max)) + ':' + {text}" for text in texts]
        salted = " + ".join([*pieces, f"cast({pepper} as varchar(max))"])
        return self._hex(f"hashbytes('SHA2_256', {salted})")

    @abstractmethod
    def _hex(self, digest: str) -> str: ...

    def changed(self, target: Target) -> str:
        return "s.[Row signature] <> t.[Row signature]"

    def signature(self, target: Target) -> str:
        """Weaver's, to the byte, so that a table it has loaded is adopted without rewriting its rows."""
        pieces = ["cast(N'' as nvarchar(max))"]
        for column in target.compared:
            text = self._signature_text(self.fitted(self.column(column), column.type), column.type)
            piece = f"cast(datalength({text}) as nvarchar(20)) + N':' + {text}"
            pieces.append(f"case when {self.column(column)} is null then N'~' else {piece} end")
        joined = "\n            + ".join(pieces)
        return f"cast(hashbytes('SHA2_256', {joined}) as varbinary(32))"

    def differ(self, columns: Sequence[Column], left: str, right: str) -> str:
        tests = []
        for column in columns:
            one, other = self.column(column, left), self.column(column, right)
            values = f"{one} <> {other}"
            if column.type.is_text or column.type.name in (
                "text",
                "ntext",
                "xml",
            ):  # a collation may ignore case, and every one ignores trailing spaces
                one_bytes, other_bytes = (
                    f"hashbytes('SHA2_256', cast({each} as nvarchar(max)))" for each in (one, other)
                )
                values = f"{one_bytes} <> {other_bytes}"
            elif column.type.is_binary:
                values += f" or datalength({one}) <> datalength({other})"
            elif column.type.name == "datetimeoffset":
                values += f" or datepart(tzoffset, {one}) <> datepart(tzoffset, {other})"
            nulls = f"({one} is null and {other} is not null) or ({one} is not null and {other} is null)"
            tests.append(f"{values}\n    or {nulls}")
        return "\n    or ".join(tests) or "1 = 0"

    def exactly(self, value: str, type: SqlType) -> list[str]:
        if type.is_text:
            return [value, f"hashbytes('SHA2_256', cast({value} as nvarchar(max)))"]
        return [value, f"datalength({value})"] if type.is_binary else [value]

    def _signature_text(self, value: str, type: SqlType) -> str:
        if type.is_binary:
            return self._binary_text(value)
        if type.name in self.signature_styles:
            size, style = self.signature_styles[type.name]
            return f"convert(varchar({size}), {value}, {style})"
        if type.name == "uniqueidentifier":
            return f"cast({value} as varchar(36))"
        return f"cast({value} as {'nvarchar' if type.name in ('nchar', 'nvarchar') else 'varchar'}(max))"

    @abstractmethod
    def _binary_text(self, value: str) -> str: ...

    # The statements of a load

    def first(self, rows: int, selection: str) -> str:
        return f"select top ({rows}) {selection}"

    def work(self, name: str) -> str:
        return f"#weaver_{name}"

    def staged_type(self, type: SqlType) -> SqlType:
        if type.limit is None:
            return type
        name = "varbinary" if type.is_binary else "nvarchar" if type.name.startswith("n") else "varchar"
        most = 4000 if name == "nvarchar" else 8000
        return SqlType(name, most if type.limit < most // 2 else MAX)

    def stage(
        self, name: str, columns: Sequence[Column], query: str, count: Variable | None = None
    ) -> list[Step]:
        fill = Run(f"insert into {self.work(name)} ({self.listed(columns)})\n{query}", count)
        return [Stage(self.create_work(name, columns)), fill]

    def adopt(self, name: str, columns: Sequence[Column], filled: str) -> list[Step]:
        return self.stage(name, columns, f"select {self.listed(columns)}\nfrom {self.work(filled)}")

    def prepare_work(self) -> list[Step]:
        return [Stage()]

    def unstage(self, name: str) -> Step:
        return Run(f"delete from {self.work(name)}")

    def create_work(self, name: str, columns: Sequence[Column]) -> str:
        lines = ",\n".join(f"    {self.column(c)} {self._work_type(c.type)} null" for c in columns)
        return f"create table {self.work(name)} (\n{lines}\n){self.work_options}"

    def _work_type(self, type: SqlType) -> str:
        # A temporary table would otherwise take the collation of tempdb, which loses most characters.
        return f"{type} collate database_default" if type.is_text else str(type)

    def throw(self, number: int | Variable, message: Variable) -> str:
        """THROW reads a lone percent sign in its message as the start of a format."""
        return f"set {message} = replace({message}, '%', '%%');\nthrow {number}, {message}, 1"

    def throw_refusal(self) -> list[Step]:
        waived = f"if {v.REFUSAL} = {ErrorNumber.UNSTABLE} and {v.FAULT_TOLERANT} = 1 return"
        throw: list[Step] = [Run(waived), Copy(v.FAULT, v.MESSAGE), Run(self.throw(v.REFUSAL, v.FAULT))]
        return [
            Comment("The refusal is on record. A caller who did not ask for it as outputs gets an error."),
            when(v.REFUSAL, Not(v.RETURN_REFUSAL), then=throw),
        ]

    def delete(self, table: str, source: str, match: str) -> str:
        return f"delete t\nfrom {table} as t\njoin {source} as s on {match}"

    def update(self, table: str, assignments: str, source: str, match: str) -> str:
        return f"update t\nset {assignments}\nfrom {table} as t\njoin {source} as s on {match}"

    # The statements of a Build

    def alone(self, statement: str) -> str:
        """Wrap a statement that has to be the only one in its batch."""
        return f"exec({' + '.join(_pieces(statement))})"

    def create_schema(self, database: str, schema: str) -> list[str]:
        create = self.alone(f"create schema {self.quote(schema)}")
        return [f"if schema_id({self.literal(schema)}) is null {create}"]

    def install_procedure(self, name: TableName, create: str, kind: str = "procedure") -> list[str]:
        """`create` is the whole statement. `kind` is that of the routine which it replaces."""
        return [self.drop(name, kind), create]

    def drop_schema(self, database: str, schema: str, *, with_contents: bool = False) -> str:
        return super().drop_schema(database, schema)

    def _constraint(self, name: TableName, key: Sequence[Column]) -> str:
        add = f"alter table {self.table(name)} add constraint {self.quote(f'PK_{name.name}'[:128])}"
        return f"{add} primary key nonclustered ({self.listed(key)})"

    def set_default(self, name: TableName, column: Column, value: str) -> str:
        table = self.table(name)
        absent = f"""not exists (
    select 1 from sys.default_constraints as d
    join sys.columns as c on c.object_id = d.parent_object_id and c.column_id = d.parent_column_id
    where c.object_id = object_id({self.literal(table)}) and c.name = {self.literal(column.name)})"""
        return f"if {absent}\n    alter table {table} add default {value} for {self.column(column)}"

    def sample_attachments(self, name: TableName, column: Column) -> dict[str, str]:
        mask = f"alter table {self.table(name)} alter column {self.column(column)} add masked"
        return {
            "grant": f"grant select on {self.table(name)} to public",
            "mask": f"{mask} with (function = 'default()')",
        }

    def rename_column(self, name: TableName, old: str, new: str) -> str:
        column = self.literal(f"{self.table(name)}.{self.quote(old)}")
        return f"exec sp_rename {column}, {self.literal(new)}, 'COLUMN'"

    def copy_table(
        self, name: TableName, columns: Sequence[Column], rows: str, identity: str | None, last: int
    ) -> list[str]:
        """The engine itself finds where the identity has got to. Fabric does at `after_widening`."""
        (create, fill), table = super().copy_table(name, columns, rows, identity, last), self.table(name)
        if identity:
            fill = f"set identity_insert {table} on;\n{fill};\nset identity_insert {table} off"
        return [create, fill]

    def read_only(self, query: str) -> str:
        # The engine passes a write through a plain view, but not through one that names its table twice.
        return f"{query}\nunion all\n{query}\nwhere 1 = 0"

    def widen(
        self, target: Target, changes: Sequence[tuple[Column, Column]], stored: Sequence[Column]
    ) -> list[str]:
        """Copy and swap, since ALTER COLUMN cannot touch a key and is a preview on Fabric."""
        copy = replace(target, name=target.name._replace(name=f"{target.name.name[:110]}_weaver_copy"))
        new = {column.name: column for _, column in changes}
        columns = [new.get(column.name, column) for column in stored]
        old, table = self.table(target.name), self.table(copy.name)
        return [
            *self.copy_table(copy.name, columns, old, target.table.header.identity, 0),
            f"drop table {old}",
            f"exec sp_rename {self.literal(table)}, {self.literal(target.name.name)}, 'OBJECT'",
            *self.primary_key(target.name, [c for c in columns if c.name in target.table.primary_key]),
        ]


def _pieces(text: str) -> list[str]:
    """Literals that add up to the text. In one, a backslash and a line break after it would both be lost."""
    return ["N'" + piece.replace("'", "''") + "'" for piece in re.split(r"(?<=\\)(?=[\r\n])", text)]
