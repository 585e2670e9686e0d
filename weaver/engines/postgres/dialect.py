"""PostgreSQL: one database for each Warehouse."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from weaver.engines.dialect import Dialect
from weaver.engines.duckdb.dialect import DuckDBDialect
from weaver.engines.postgres import attachments
from weaver.program.steps import Run, Step, Variable
from weaver.sql.types import Column, SqlType, TableName, text_type

_BINARY = dict.fromkeys(["binary", "varbinary", "image"], "bytea")


class PostgresDialect(Dialect):
    name, title = "postgres", "PostgreSQL"
    now = "(clock_timestamp() at time zone 'UTC')"
    longest_name = 63
    system_schemas = frozenset({"public", "dbo"})
    storage: ClassVar[Mapping[str, str]] = {**DuckDBDialect.storage, **_BINARY, "float": "double precision"}
    columns_query = """
        select n.nspname, c.relname, c.relkind = 'v', a.attname,
            regexp_replace(format_type(a.atttypid, a.atttypmod), '^(time|timestamp)\\(\\d\\)', '\\1'),
            not a.attnotnull, col_description(c.oid, a.attnum)
        from pg_class as c
        join pg_namespace as n on n.oid = c.relnamespace
        join pg_attribute as a on a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
        where c.relkind in ('r', 'p', 'v', 'm', 'f') and n.nspname !~ '^(pg_|information_schema$)' {only}
        order by a.attnum"""
    only_table = "and lower(n.nspname) = lower({schema}) and lower(c.relname) = lower({name})"
    # Not information_schema, which hides the keys of a table that the role may only read.
    primary_keys_query = """
        select n.nspname, t.relname, a.attname
        from pg_constraint as c
        join pg_class as t on t.oid = c.conrelid
        join pg_namespace as n on n.oid = t.relnamespace
        join pg_attribute as a on a.attrelid = t.oid and a.attnum = any (c.conkey)
        where c.contype = 'p'
        order by array_position(c.conkey, a.attnum)"""
    dependants_query = """
        select 'the view ' || vn.nspname || '.' || v.relname, vn.nspname, v.relname,
            tn.nspname, t.relname, a.attname
        from pg_depend as d
        join pg_rewrite as r on r.oid = d.objid and d.classid = 'pg_rewrite'::regclass
        join pg_class as v on v.oid = r.ev_class
        join pg_namespace as vn on vn.oid = v.relnamespace
        join pg_class as t on t.oid = d.refobjid and d.refclassid = 'pg_class'::regclass and t.oid <> v.oid
        join pg_namespace as tn on tn.oid = t.relnamespace
        left join pg_attribute as a on a.attrelid = t.oid and a.attnum = d.refobjsubid
        where vn.nspname !~ '^(pg_|information_schema$)'
        union
        select 'the ' || pg_describe_object(d.classid, d.objid, 0), '', '', n.nspname, t.relname,
            case when d.classid <> 'pg_constraint'::regclass then a.attname end
        from pg_depend as d
        join pg_class as t on t.oid = d.refobjid and d.refclassid = 'pg_class'::regclass
        join pg_namespace as n on n.oid = t.relnamespace
        left join pg_attribute as a on a.attrelid = t.oid and a.attnum = d.refobjsubid
        where d.deptype = 'n' and d.classid <> 'pg_rewrite'::regclass and not exists (
            select 1 from pg_depend as own
            where (own.classid, own.objid, own.refobjid) = (d.classid, d.objid, t.oid)
                and own.deptype in ('a', 'i'))"""
    attachments_queries = attachments.QUERIES
    grants_query, comments_query = attachments.GRANTS, attachments.COMMENTS
    automatic_grants_query = """
        select null, g.privilege_type, current_user from aclexplode(acldefault('r', 0)) as g
        union all
        select n.nspname, g.privilege_type,
            case when g.grantee = 0 then 'public' else pg_get_userbyid(g.grantee) end
        from pg_default_acl as d
        left join pg_namespace as n on n.oid = d.defaclnamespace
        cross join aclexplode(d.defaclacl) as g
        where d.defaclobjtype = 'r' and pg_get_userbyid(d.defaclrole) = current_user"""
    principals_query = "select rolname from pg_roles union all select 'public'"
    open_schemas_query = """
        select n.nspname, case when g.grantee = 0 then 'public' else pg_get_userbyid(g.grantee) end
        from pg_namespace as n cross join aclexplode(n.nspacl) as g where g.privilege_type = 'USAGE'"""
    raised_error = r'[^"]*"(.*)"'  # it is raised as text that is no integer
    tsql_refusals: ClassVar[Mapping[str, tuple[str, str]]] = {
        "^2BP01|^0A000.* used by a view": ("Dropping or altering what a view reads", "Drop the view first."),
        "^22023 identity column type": ("A decimal identity", "Use bigint."),
        "^0A000.* subquery in (check|DEFAULT)": (
            "This function in a CHECK or DEFAULT",
            "Use it in the INSERT.",
        ),
        '^42P07[^"]*"key_': (
            "Reusing the name of a renamed table that has a key of text",
            "Drop the renamed table first.",
        ),
    }
    tsql_errors: ClassVar[Mapping[str, int]] = {
        "^22012": 8134,
        '^22003 value "(.*)" is out of range for type (?:small)?int': 248,
        "^(?:22003|2200H)": 8115,
        "^(?:22008|22015)": 517,
        "^21000": 512,
        "^2201[WX]": 127,
        r"^23505(?:.*=\((.*)\))?": 2627,
        '^23502[^"]*"(.*?)"': 515,
        "^23514": 547,
        "^22014": 4116,
        "^2201[EF]": 3623,
        "^22P02.* json": 13609,
        '^42P01[^"]*"(.*?)"': 208,
        '^42701[^"]*"(.*?)"': 2705,
        '^42P07[^"]*"(.*?)"': 2714,
    }
    temporary_tables_query = (
        "select relname from pg_class where relnamespace = pg_my_temp_schema() and relkind = 'r'"
    )
    schemas_query = "select nspname from pg_namespace where nspname !~ '^(pg_|information_schema$)'"

    def sample_attachments(self, name: TableName, column: Column) -> dict[str, str]:
        return {"grant": f"grant select on {self.table(name)} to public"}

    def _bytes(self, value: bytes) -> str:
        return f"decode('{value.hex()}', 'hex')"

    def input_type(self, type: SqlType) -> SqlType:
        if type.name == "money":
            return SqlType("decimal", 21, 4)
        # A length counts characters here, and one may take four bytes.
        return text_type("varchar", 4 * type.limit) if type.is_text and type.limit else type

    def column_type(self, type: SqlType) -> str:
        name = self.type_name(type)
        return f'{name} collate "C"' if name == "varchar" else name

    def folded(self, text: str) -> str:
        return f"""(lower(translate({text}, 'Σςİ', 'σσi') collate "und-x-icu") collate "C")"""  # noqa: RUF001

    def same_or_null(self, left: str, right: str) -> str:
        return f"array[{left}] = array[{right}]"

    def collated(self, value: str, type: SqlType) -> str:
        return f'{value} collate "C"' if type.is_text else value

    def ordered(self, value: str, type: SqlType) -> str:
        return super().ordered(self.collated(value, type), type)

    def key_text(self, value: str, type: SqlType) -> str:
        if type.name == "time":
            return f"to_char({value}, 'HH24:MI:SS.US')"
        if "datetime" in type.name:
            return f"to_char({value}, 'YYYY-MM-DD HH24:MI:SS.US')"
        return super().key_text(value, type)

    def hashed(self, texts: Sequence[str], pepper: str) -> str:
        return f"encode(sha256(convert_to({self._salted(texts, pepper)}, 'UTF8')), 'hex')"

    def stage(
        self, name: str, columns: Sequence[Column], query: str, count: Variable | None = None
    ) -> list[Step]:
        # Nothing else gathers statistics on a temporary table.
        return [*super().stage(name, columns, query, count), Run(f"analyze {self.work(name)}")]

    def adopt(self, name: str, columns: Sequence[Column], filled: str) -> list[Step]:
        return [*super().adopt(name, columns, filled), Run(f"analyze {self.work(name)}")]

    def _identity(self, name: TableName) -> str:
        return "generated by default as identity"

    def copy_table(
        self, name: TableName, columns: Sequence[Column], rows: str, identity: str | None, last: int
    ) -> list[str]:
        restart = f"alter table {self.table(name)} alter {self.quote(identity or '')} restart with {last + 1}"
        return [*super().copy_table(name, columns, rows, identity, last), *([restart] if identity else [])]

    def copy_outside(self, name: TableName, columns: Sequence[Column], rows: str) -> list[str]:
        return [f"create table {self.table(name)} as table {rows}", *self.remember_types(name, columns)]

    def primary_key(self, name: TableName, key: Sequence[Column]) -> list[str]:
        return [f"create unique index on {self.table(name)} ({self.grouped(key)})"] if key else []

    def index(self, name: TableName, columns: Sequence[str]) -> list[str]:
        return [f"create index on {self.table(name)} ({', '.join(map(self.quote, columns))})"]
