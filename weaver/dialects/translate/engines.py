"""What differs between DuckDB and PostgreSQL inside a query. Everything else is SQL that both run alike."""

import re
import zlib
from collections.abc import Callable

from weaver.dialects.base import Dialect
from weaver.dialects.translate.values import Value, type_digits
from weaver.tsql.types import SqlType

_SHORT = 120  # SQL up to this length is repeated rather than named


class Sql(str):
    """A template that is called with its parts."""

    def __call__(self, *parts: object) -> str:
        return self.format(*parts)


class Engine:
    # Control
    unrepeatable: re.Pattern[str]  # SQL that `let` must name however short it is
    named: Sql  # (name, value, body)
    raised: Sql  # (message, engine type): fails only if it is reached
    # Numbers
    quotient: Sql  # of two integers, toward zero
    xor: Sql
    scientific: Sql  # (float, decimals) -> 1.25e+03
    try_number: (
        Sql  # (valid number or its text, engine type, lowest, highest, scale): null if it does not fit
    )
    from_hex: Sql  # up to 8 hex digits -> bigint
    silent_floats: bool  # whether float arithmetic gives infinity where T-SQL fails
    wide_decimal: Sql  # (scale): room for the product of two decimals
    # Text and bytes
    binary_order: Sql
    unicode_case: Sql  # (upper or lower, text)
    matches: Sql  # (text, pattern)
    extract: Sql  # (text, pattern): the first group, or null where there is no match
    code_point: Sql
    utf8: Sql
    from_utf8: Sql
    hex: Sql  # in lower case
    unhex: Sql
    slice: Sql  # (bytes, start, length)
    each_character: Sql  # (text, expression of the character `ch`): the results, joined
    hashes: dict[str, Sql]
    new_guid: str
    # Dates
    span: Sql  # (count, unit)
    epoch_micros: Sql
    # Windows and tables
    ignoring_nulls: dict[str, Sql]  # first_value or last_value: (value, OVER clause)
    temporary: Sql
    row_id: str
    split: Sql  # (text, separator) -> rows of value, ordinal
    series: Sql  # (start, stop, step) -> rows of value
    objects: str  # rows of database, schema, name, kind (U or V)
    schemas: str  # rows of name

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.quote, self.literal, self.octets = dialect.quote, dialect.literal, dialect.byte_length

    def type_name(self, type: SqlType) -> str:
        # The engines' own type forgets the offset, so within a query the value is its ISO 8601 text.
        return "varchar" if type.name == "datetimeoffset" else self.dialect.type_name(type)

    def cast(self, sql: object, type: SqlType) -> str:
        return f"cast({sql} as {self.type_name(type)})"

    def null(self, type: SqlType) -> Value:
        return Value(self.cast("null", type), type, longest=0)

    def fail(self, message: str, type: SqlType) -> str:
        return self.raised(self.literal(message), self.type_name(type))

    def unless(self, wrong: str, message: str, sql: object, type: SqlType) -> str:
        return f"case when {wrong} then {self.fail(message, type)} else {sql} end"

    def let(self, body: Callable[..., str], *values: object) -> str:
        """`body(*values)`, for a body that uses a value more than once. Nesting then adds length, not multiplies it."""
        parts = [str(value) for value in values]
        names = {
            sql: f"v{zlib.crc32(sql.encode()):x}"
            for sql in parts
            if len(sql) > _SHORT or self.unrepeatable.search(sql)
        }
        result = body(*(names.get(sql, sql) for sql in parts))
        for sql, name in names.items():
            result = self.named(name, sql, result)
        return result

    def in_definition(self, sql: str) -> str:
        """An expression as ALTER TABLE accepts it."""
        return sql

    def replace(self, text: object, pattern: str, by: str, flags: str = "g") -> str:
        return f"regexp_replace({text}, {self.literal(pattern)}, {self.literal(by)}, '{flags}')"

    def like_pattern(self, text: object, pattern: str) -> str:
        return self.matches(text, self.literal(pattern))

    def strftime(self, moment: object, pattern: str) -> str:
        """A timestamp as text, by the C codes in `_TO_CHAR`."""
        raise NotImplementedError

    def divide(self, left: Value, right: Value, scale: int) -> str:
        """The quotient of two exact numbers, cut off after `scale` decimals."""
        raise NotImplementedError

    def identity(self, schema: str | None, column: str, seed: int, step: int) -> tuple[list[str], str]:
        """The statements to run first, and the end of the column's definition."""
        raise NotImplementedError


class DuckDB(Engine):
    unrepeatable = re.compile(r"\(select |\(with |random\(|uuid\(")  # a lambda may not hold a subquery
    named = Sql("list_transform([{1}], lambda {0}: {2})[1]")
    raised = Sql("cast(error({}) as {})")
    quotient = Sql("({} // {})")
    xor = Sql("xor({}, {})")
    scientific = Sql("printf('%.{1}e', {0})")
    try_number = Sql("try_cast({0} as {1})")
    from_hex = Sql("cast('0x' || {} as bigint)")
    silent_floats = True
    wide_decimal = Sql("decimal(38,{})")
    binary_order = Sql("{}")
    unicode_case = Sql("{}({})")
    matches = Sql("regexp_matches({}, {}, 's')")
    extract = Sql("regexp_extract_all({}, {}, 1, 's')[1]")
    code_point = Sql("unicode({})")
    utf8 = Sql("encode({})")
    from_utf8 = Sql("decode({})")
    hex = Sql("lower(hex({}))")
    unhex = Sql("unhex({})")
    slice = Sql("array_slice({0}, {1}, {1} + {2} - 1)")
    each_character = Sql(
        "array_to_string(list_transform(regexp_extract_all({}, '(?s).'), lambda ch: {}), '')"
    )
    hashes = {  # noqa: RUF012
        "md5": Sql("unhex(md5({}))"),
        "sha1": Sql("unhex(sha1({}))"),
        "sha256": Sql("unhex(sha256({}))"),
    }
    new_guid = "uuid()"
    span = Sql("to_{1}s({0})")
    epoch_micros = Sql("epoch_us({})")
    ignoring_nulls = {  # noqa: RUF012
        "first_value": Sql("first_value({} ignore nulls){}"),
        "last_value": Sql("last_value({} ignore nulls){}"),
    }
    temporary = Sql("temp.main.{}")
    row_id = "rowid"
    split = Sql(
        "select unnest(p) as value, generate_subscripts(p, 1) as ordinal from (select string_split({}, {}) as p)"
    )
    series = Sql("select unnest(generate_series({}, {}, {})) as value")
    objects = (
        "select case when temporary then 'tempdb' else database_name end, schema_name, table_name, 'U' from duckdb_tables() "
        "union all select database_name, schema_name, view_name, 'V' from duckdb_views() where not internal"
    )
    schemas = "select schema_name from duckdb_schemas() where database_name = current_database()"

    def strftime(self, moment: object, pattern: str) -> str:
        return f"strftime({moment}, {self.literal(pattern)})"

    def divide(self, left: Value, right: Value, scale: int) -> str:
        # Its own division of decimals is a float's, so this divides whole numbers.
        (top, top_scale), (bottom, bottom_scale) = self._unscaled(left), self._unscaled(right)
        shift = scale - top_scale + bottom_scale
        whole = f"{top} * {10 ** max(shift, 0)} // {bottom} // {10 ** max(-shift, 0)}".removesuffix(" // 1")
        return f"cast({whole} as decimal(38,0)) * cast('{10**-scale:.0e}' as decimal(38,{scale}))"

    def _unscaled(self, value: Value) -> tuple[str, int]:
        precision, scale = type_digits(value.type)
        if precision + scale > 38:
            return f"cast(replace(cast({value} as varchar), '.', '') as hugeint)", scale
        scaled = f"cast({value} as decimal(38,{scale})) * {10**scale}" if scale else value
        return f"cast({scaled} as hugeint)", scale

    def identity(self, schema: str | None, column: str, seed: int, step: int) -> tuple[list[str], str]:
        name = f"identity_{zlib.crc32(column.encode()):x}"  # `nextval` reads its argument as SQL
        place = f"{self.quote(schema)}.{name}" if schema else name
        bounds = f"increment {step} minvalue {-(2**63) + 1} maxvalue {2**63 - 1} start {seed}"
        create = f"create or replace {'' if schema else 'temporary '}sequence {place} {bounds}"
        return [create], f"default nextval({self.literal(place)})"


class Postgres(Engine):
    unrepeatable = re.compile(r"random\(|uuid\(")
    named = Sql("(select {2} from (select {1} as {0} offset 0) as named)")
    # The subquery keeps the planner from working out, and so raising, a failure that no row reaches.
    raised = Sql("cast(cast(cast((select {}) as int) as varchar) as {})")
    quotient = Sql("({} / {})")
    xor = Sql("({} # {})")
    scientific = Sql("ltrim(to_char({0}, '9.' || repeat('9', {1}) || 'EEEE'))")
    try_number = Sql(
        "case when round(cast({0} as numeric), {4}) between {2} and {3} then cast({0} as {1}) end"
    )
    from_hex = Sql("cast(cast('x' || lpad({}, 16, '0') as bit(64)) as bigint)")
    silent_floats = False
    wide_decimal = Sql("numeric")
    binary_order = Sql('({} collate "C")')
    unicode_case = Sql('({}({} collate "und-x-icu") collate "C")')
    matches = Sql("({} ~ {})")
    extract = Sql("(regexp_match({}, {}))[1]")
    code_point = Sql("ascii({})")
    utf8 = Sql("convert_to({}, 'UTF8')")
    from_utf8 = Sql("convert_from({}, 'UTF8')")
    hex = Sql("encode({}, 'hex')")
    unhex = Sql("decode({}, 'hex')")
    slice = Sql("substring({} from {} for {})")
    each_character = Sql(
        "array_to_string(array(select {1} from unnest(string_to_array({0}, null)) as ch), '')"
    )
    hashes = {  # noqa: RUF012
        "md5": Sql("decode(md5({}), 'hex')"),
        "sha256": Sql("sha256({})"),
        "sha512": Sql("sha512({})"),
    }
    new_guid = "gen_random_uuid()"
    span = Sql("({} * interval '1 {}')")
    epoch_micros = Sql("cast(extract(epoch from {}) * 1000000 as bigint)")
    ignoring_nulls = {  # noqa: RUF012
        "first_value": Sql("(array_agg({0}) filter (where {0} is not null){1})[1]"),
        "last_value": Sql("(array_agg({0}) filter (where {0} is not null){1})[count({0}){1}]"),
    }
    temporary = Sql("pg_temp.{}")
    row_id = "ctid"
    split = Sql(
        "select * from unnest(case when {0} = '' then array[''] else string_to_array({0}, {1}) end)"
        " with ordinality as p(value, ordinal)"
    )
    series = Sql("select generate_series({}, {}, {}) as value")
    objects = (
        "select case when n.oid = pg_my_temp_schema() then 'tempdb' else current_database() end, n.nspname, c.relname,"
        " case c.relkind when 'v' then 'V' else 'U' end from pg_class as c join pg_namespace as n on n.oid = c.relnamespace"
        " where c.relkind in ('r', 'p', 'v') and (n.oid = pg_my_temp_schema() or n.nspname !~ '^(pg_|information_schema$)')"
    )
    schemas = "select nspname from pg_namespace where nspname !~ '^pg_'"

    def in_definition(self, sql: str) -> str:
        # No subquery is allowed there, so a failure is put off by another means.
        return re.sub(
            r"\(select ('(?:[^']|'')*')\) as int", r"\1 || left(cast(random() as text), 0) as int", sql
        )

    def strftime(self, moment: object, pattern: str) -> str:
        def spelled(piece: re.Match[str]) -> str:
            plain = piece[0].replace("%%", "%").replace("\\", "\\\\").replace('"', '\\"')
            return _TO_CHAR.get(piece[0]) or (plain if plain in "-/:." else f'"{plain}"')

        return f"to_char({moment}, {self.literal(re.sub('%-?[A-Za-z]|(?:%%|[^%])+', spelled, pattern))})"

    def divide(self, left: Value, right: Value, scale: int) -> str:
        return f"div(cast({left} as numeric) * 1e{scale}, {right}) * 1e-{scale}"

    def identity(self, schema: str | None, column: str, seed: int, step: int) -> tuple[list[str], str]:
        bound = "minvalue" if step > 0 else "maxvalue"
        return [], f"generated by default as identity (start {seed} increment {step} {bound} {seed})"


_TO_CHAR = {
    "%Y": "YYYY",
    "%y": "YY",
    "%m": "MM",
    "%d": "DD",
    "%H": "HH24",
    "%I": "HH12",
    "%M": "MI",
    "%S": "SS",
}
_TO_CHAR |= {f"%-{code[1]}": f"FM{spelling}" for code, spelling in _TO_CHAR.items()}
_TO_CHAR |= {"%f": "US", "%p": "AM", "%b": "Mon", "%B": "FMMonth", "%a": "Dy", "%A": "FMDay"}


def engine_for(dialect: Dialect) -> Engine:
    return {"duckdb": DuckDB, "postgres": Postgres}[dialect.name](dialect)
