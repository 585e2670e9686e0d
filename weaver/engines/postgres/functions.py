"""The SQL that the translator writes for PostgreSQL."""

import re
from collections.abc import Sequence
from typing import ClassVar

from weaver.engines.bodies.translated import TranslatedBodies
from weaver.translate.engine_functions import Functions, Sql
from weaver.translate.values import Value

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


class PostgresFunctions(Functions):
    always_bind = re.compile(r"random\(|uuid\(")
    quotient = Sql("({} / {})")
    xor = Sql("({} # {})")
    scientific = Sql("ltrim(to_char({0}, '9.' || repeat('9', {1}) || 'EEEE'))")
    try_number = Sql(
        "case when round(cast({0} as numeric), {4}) between {2} and {3} then cast({0} as {1}) end"
    )
    from_hex = Sql("cast(cast('x' || lpad({}, 16, '0') as bit(64)) as bigint)")
    floats_can_be_infinite = False
    wide_decimal = Sql("numeric")
    binary_order = Sql('({} collate "C")')
    linguistic_order = Sql('({} collate "und-x-icu")')
    linguistic_extreme = Sql('({}({} collate "und-x-icu"){} collate "C")')
    replace_any_case = Sql(
        """(regexp_replace({} collate "und-x-icu", {} collate "und-x-icu", """
        """{} collate "und-x-icu", 'gi') collate "C")"""
    )
    unicode_case = Sql('({}({} collate "und-x-icu") collate "C")')
    regex_test = Sql("({} ~ {})")
    regex_group = Sql("(regexp_match({}, {}))[1]")
    code_point = Sql("ascii({})")
    reverse = Sql("reverse({})")
    json_unquote = Sql("(cast({} as json) #>> '{{}}')")
    utf8 = Sql("convert_to({}, 'UTF8')")
    from_utf8 = Sql("convert_from({}, 'UTF8')")
    hex = Sql("encode({}, 'hex')")
    unhex = Sql("decode({}, 'hex')")
    slice = Sql("substring({} from {} for {})")
    each_character = Sql(
        "array_to_string(array(select {1} from unnest(string_to_array({0}, null)) as ch), '')"
    )
    hashes: ClassVar[dict[str, Sql]] = {
        "md5": Sql("decode(md5({}), 'hex')"),
        "sha256": Sql("sha256({})"),
        "sha512": Sql("sha512({})"),
    }
    new_guid = "gen_random_uuid()"
    now = "(statement_timestamp() at time zone 'UTC')"
    span = Sql("({} * interval '1 {}')")
    epoch_micros = Sql("cast(extract(epoch from {}) * 1000000 as bigint)")
    first_not_null = Sql("(array_agg({0}) filter (where {0} is not null){1})[1]")
    last_not_null = Sql("(array_agg({0}) filter (where {0} is not null){1})[count({0}){1}]")
    temporary = Sql("pg_temp.{}")
    row_id = "ctid"
    split = Sql(
        "select * from unnest(case when {0} = '' then array[''] else string_to_array({0}, {1}) end)"
        " with ordinality as p(value, ordinal)"
    )
    series = Sql("select generate_series({}, {}, {}) as value")
    objects = (
        "select case when n.oid = pg_my_temp_schema() then 'tempdb' else current_database() end,"
        " n.nspname, c.relname, case c.relkind when 'v' then 'V' else 'U' end"
        " from pg_class as c join pg_namespace as n on n.oid = c.relnamespace"
        " where c.relkind in ('r', 'p', 'v')"
        " and (n.oid = pg_my_temp_schema() or n.nspname !~ '^(pg_|information_schema$)')"
    )
    schemas = "select nspname from pg_namespace where nspname !~ '^pg_'"
    defaults = """
        select case when n.oid = pg_my_temp_schema() then 'tempdb' else current_database() end,
            n.nspname, c.relname, a.attname, coalesce(pg_get_expr(d.adbin, d.adrelid),
            'nextval(' || quote_literal(pg_get_serial_sequence(c.oid::regclass::text, a.attname)) || ')')
        from pg_attribute as a
        join pg_class as c on c.oid = a.attrelid
        join pg_namespace as n on n.oid = c.relnamespace
        left join pg_attrdef as d on (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
        where (a.atthasdef or a.attidentity <> '') and (n.oid = pg_my_temp_schema() or n.nspname !~ '^pg_')"""
    session_id = "pg_backend_pid()"
    key = Sql("{} ({}) deferrable")  # otherwise each row is checked as it changes
    is_read_by_a_view = Sql(
        "exists (select 1 from pg_depend where classid = cast('pg_rewrite' as regclass)"
        " and deptype = 'n' and refobjid = to_regclass({}))"
    )

    def raise_error(self, message: str, type: str) -> str:
        # Either form keeps the planner from evaluating, and so raising, an error that no row reaches.
        hidden = (
            f"{message} || left(cast(random() as text), 0)" if self.is_defining else f"(select {message})"
        )
        return f"cast(cast(cast({hidden} as int) as varchar) as {type})"

    def reseed(self, table: str, identity: str) -> str:
        alter = self.literal(f"alter table {table} alter column ")
        return f"select {alter} || quote_ident(o.c) || ' restart' {identity}"

    def strftime(self, moment: object, pattern: str) -> str:
        def spelled(piece: re.Match[str]) -> str:
            plain = piece[0].replace("%%", "%").replace("\\", "\\\\").replace('"', '\\"')
            return _TO_CHAR.get(piece[0]) or (plain if plain in "-/:." else f'"{plain}"')

        return f"to_char({moment}, {self.literal(re.sub('%-?[A-Za-z]|(?:%%|[^%])+', spelled, pattern))})"

    def divide(self, left: Value, right: Value, scale: int) -> str:
        return f"div(cast({left} as numeric) * 1e{scale}, {right}) * 1e-{scale}"

    def identity(
        self, schema: str | None, column: str, seed: int, step: int, bounds: tuple[int, int] | None
    ) -> tuple[list[str], str]:
        first, last = ("minvalue", "maxvalue") if step > 0 else ("maxvalue", "minvalue")
        end = f" {last} {bounds[step > 0]}" if bounds else ""
        return [], f"generated by default as identity (start {seed} increment {step} {first} {seed}{end})"

    def json_piece(self, document: str, path: Sequence[str | int]) -> str:
        return f"cast({' -> '.join([self._json(document), *map(self.literal, path)])} as varchar)"

    def _json(self, text: str) -> str:
        # The planner would read constant text at once, even behind a test of ISJSON. It leaves concat alone.
        return f"cast({text} || concat('') as json)"

    def json_members(self, container: str) -> str:
        only = "case json_typeof(j) when '{}' then j end".format
        return (
            "select key, cast(value as varchar) as raw"
            f" from (select {self._json(container)} as j) as whole, lateral ("
            f"select * from json_each({only('object')}) union all select cast(n - 1 as text), v"
            f" from json_array_elements({only('array')}) with ordinality as a(v, n)) as m"
        )

    def json_well_formed(self, tokens: str) -> str:
        # PostgreSQL can test JSON only by raising. So replace the innermost containers until none is left.
        innermost = r"\[([$%](,[$%])*)?\]|\{(\$:[$%](,\$:[$%])*)?\}"
        fold, foldable = self.replace("t", innermost, "%"), self.matches("t", innermost)
        start = self.binary_order(f"cast({tokens} as text)")
        folds = f"select {start} union all select {fold} from folded where {foldable}"
        return f"exists (with recursive folded(t) as ({folds}) select from folded where t = '%')"


class PostgresBodies(TranslatedBodies):
    functions = PostgresFunctions
