"""The SQL that the translator writes for DuckDB."""

import re
import zlib
from collections.abc import Sequence
from json import dumps
from typing import ClassVar

from weaver.engines.bodies.translated import TranslatedBodies
from weaver.sql.types import TEXT
from weaver.translate.engine_functions import JSON_STRING, SUBQUERY, Functions, Sql
from weaver.translate.values import Value

_HALF = 10**19  # splits a number of 38 digits into halves
_JSON_DEPTH = 16
_JSON_KEY = rf"{JSON_STRING}\s*:\s*"
# A regular expression cannot recurse, so the pattern for an object or array is nested to a fixed depth.
_JSON_NESTED = rf'[\[{{](?:{JSON_STRING}|[^][{{}}"]|' * _JSON_DEPTH + ":" + r")*[\]}]" * _JSON_DEPTH
_JSON_VALUE = rf'{JSON_STRING}|{_JSON_NESTED}|[^\s,"\[{{]+'


class DuckDBFunctions(Functions):
    always_bind = re.compile(rf"{SUBQUERY.pattern}|random\(|uuid\(")  # a lambda may not hold a subquery
    quotient = Sql("({} // {})")
    xor = Sql("xor({}, {})")
    scientific = Sql("printf('%.{1}e', {0})")
    try_number = Sql("try_cast({0} as {1})")
    from_hex = Sql("cast('0x' || {} as bigint)")
    floats_can_be_infinite = True
    wide_decimal = Sql("decimal(38,{})")
    binary_order = Sql("{}")
    linguistic_order = Sql("icu_sort_key({}, 'en')")
    linguistic_extreme = Sql("arg_{0}({1}, icu_sort_key({1}, 'en')){2}")
    replace_any_case = Sql("regexp_replace({}, {}, {}, 'gi')")
    unicode_case = Sql("{}({})")
    regex_test = Sql("regexp_matches({}, {}, 's')")
    regex_group = Sql("regexp_extract_all({}, {}, 1, 's')[1]")
    code_point = Sql("unicode({})")
    reverse = Sql("array_to_string(list_reverse(regexp_extract_all({}, '(?s).')), '')")
    json_unquote = Sql("json_extract_string({}, '$')")
    utf8 = Sql("encode({})")
    from_utf8 = Sql("decode({})")
    hex = Sql("lower(hex({}))")
    unhex = Sql("unhex({})")
    slice = Sql("array_slice({0}, {1}, {1} + {2} - 1)")
    each_character = Sql(
        "array_to_string(list_transform(regexp_extract_all({}, '(?s).'), lambda ch: {}), '')"
    )
    hashes: ClassVar[dict[str, Sql]] = {
        "md5": Sql("unhex(md5({}))"),
        "sha1": Sql("unhex(sha1({}))"),
        "sha256": Sql("unhex(sha256({}))"),
    }
    new_guid = "uuid()"
    now = "make_timestamp(epoch_us(now()))"
    span = Sql("to_{1}s({0})")
    epoch_micros = Sql("epoch_us({})")
    first_not_null = Sql("first_value({} ignore nulls){}")
    last_not_null = Sql("last_value({} ignore nulls){}")
    temporary = Sql("temp.main.{}")
    row_id = "rowid"
    split = Sql(
        "select unnest(p) as value, generate_subscripts(p, 1) as ordinal"
        " from (select string_split({}, {}) as p)"
    )
    series = Sql("select unnest(generate_series({}, {}, {})) as value")
    objects = (
        "select case when temporary then 'tempdb' else database_name end, schema_name, table_name, 'U'"
        " from duckdb_tables() union all"
        " select database_name, schema_name, view_name, 'V' from duckdb_views() where not internal"
    )
    schemas = "select schema_name from duckdb_schemas() where database_name = current_database()"
    defaults = (
        "select case database_name when 'temp' then 'tempdb' else database_name end, schema_name, table_name,"
        " column_name, column_default from duckdb_columns() where column_default is not null"
    )
    session_id = "current_connection_id()"

    def bind(self, name: str, value: str, body: str) -> str:
        if SUBQUERY.search(body):
            return super().bind(name, value, body)
        return f"list_transform([{value}], lambda {name}: {body})[1]"

    def raise_error(self, message: str, type: str) -> str:
        return f"cast(error({message}) as {type})"

    def strftime(self, moment: object, pattern: str) -> str:
        return f"strftime({moment}, {self.literal(pattern)})"

    def divide(self, left: Value, right: Value, scale: int) -> str:
        # DuckDB divides decimals as floats, which loses digits, so this divides whole numbers.
        (top, top_scale), (bottom, bottom_scale) = self._unscaled(left), self._unscaled(right)
        shift = scale - top_scale + bottom_scale
        whole = f"{top} * {10 ** max(shift, 0)} // {bottom} // {10 ** max(-shift, 0)}".removesuffix(" // 1")
        return self._scaled(whole, scale)

    def multiply(self, left: Value, right: Value, scale: int) -> str:
        (a, left_scale), (b, right_scale) = self._unscaled(left), self._unscaled(right)
        cut = left_scale + right_scale - scale - 1  # one more digit is kept, to round by
        if cut < 0 or left_scale + right_scale <= 16:
            return super().multiply(left, right, scale)

        def product(x: str, y: str) -> str:  # it may exceed 38 digits, so each factor is split in two
            (x1, x0), (y1, y0) = ((f"({v} // {_HALF})", f"({v} % {_HALF})") for v in (x, y))
            high, low = f"{x1} * {y1}", f"{x0} * {y0} % {_HALF}"
            middle = f"({x1} * {y0} + {x0} * {y1} + {x0} * {y0} // {_HALF})"
            if cut > 38:
                kept = f"({high} + {middle} // {_HALF}) // {10 ** (cut - 38)}"
            elif cut > 19:
                kept = f"{high} * {10 ** (38 - cut)} + {middle} // {10 ** (cut - 19)}"
            else:
                kept = f"{high} * {10 ** (38 - cut)} + {middle} * {10 ** (19 - cut)} + {low} // {10**cut}"
            return f"({kept} + 5 * sign({x}) * sign({y})) // 10"

        return self._scaled(self.let(product, a, b), scale)

    def _scaled(self, whole: str, scale: int) -> str:
        return f"cast({whole} as decimal(38,0)) * cast('1e-{scale}' as decimal(38,{scale}))"

    def _unscaled(self, value: Value) -> tuple[str, int]:
        precision, scale = value.type.digits
        if precision + scale > 38 and scale > 6:  # multiplying might not leave room for the whole part
            return f"cast(replace(cast({value} as varchar), '.', '') as hugeint)", scale
        scaled = f"cast({value} as decimal(38,{scale})) * {10**scale}" if scale else value
        return f"cast({scaled} as hugeint)", scale

    def identity(
        self, schema: str | None, column: str, seed: int, step: int, bounds: tuple[int, int] | None
    ) -> tuple[list[str], str]:
        name = f"identity_{zlib.crc32(column.encode()):x}"  # `nextval` reads its argument as SQL
        place = f"{self.quote(schema)}.{name}" if schema else name
        lowest, highest = bounds or (-(2**63) + 1, 2**63 - 1)
        low, high = (seed, highest) if step > 0 else (lowest, seed)  # where `reseed` finds the seed
        options = f"increment {step} minvalue {low} maxvalue {high} start {seed}"
        create = f"create or replace {'' if schema else 'temporary '}sequence {place} {options}"
        return [create], f"default nextval({self.literal(place)})"

    def reseed(self, table: str, identity: str) -> str:
        # A rollback would not undo `setval`, so the column is given a new sequence. Two names take turns.
        return f"""\
select unnest([
    'create or replace ' || if(q.temporary, 'temporary ', '') || 'sequence ' || place
        || ' increment ' || q.increment_by || ' minvalue ' || q.min_value
        || ' maxvalue ' || q.max_value || ' start '
        || case when q.increment_by < 0 then q.max_value
            when q.min_value > {-(2**63) + 1} then q.min_value else 1 end,
    {self.literal(f"alter table {table} alter column ")} || '"' || replace(i.c, '"', '""')
        || '" set default nextval('''
        || replace(place, '''', '''''') || ''')'])
from (select o.* {identity}) as i
join duckdb_sequences() as q on regexp_extract(i.value, 'identity_\\w+') = q.sequence_name
    and (q.temporary or q.database_name = i.d),
lateral (select if(q.temporary, '', '"' || replace(q.schema_name, '"', '""') || '".')
    || if(q.sequence_name like '%x', rtrim(q.sequence_name, 'x'), q.sequence_name || 'x') as place)"""

    # DuckDB's JSON functions respell numbers and drop white space, so pieces are cut out of the text instead.

    def json_piece(self, document: str, path: Sequence[str | int]) -> str:
        piece = self._checked(document)
        for step in path:
            opening = r"^\s*\[" if isinstance(step, int) else r"^\s*\{"
            members = self._members(self.regex_group(piece, self.literal(f"({opening}.*)")))
            if isinstance(step, str):
                members = f"list_filter({members}, lambda m: {self._key('m')} = {self.literal(step)})"
            piece = self._raw(f"{members}[{step + 1 if isinstance(step, int) else 1}]")
        return piece

    def json_scalar(self, document: str, path: Sequence[str | int]) -> str:
        # The closing 0 lets every match end at a number, so none can start inside a string.
        numbers = rf'((?:{JSON_STRING}|[^"\d-])*)(-?\d[\d.eE+-]*)'
        quoted = self.replace(f"'[' || {document} || ',0]'", numbers, r'\1"\2"')
        steps = (
            f"[{step}]" if isinstance(step, int) else f".{dumps(step, ensure_ascii=False)}" for step in path
        )
        return f"cast(json_extract({quoted}, {self.literal('$[0]' + ''.join(steps))}) as varchar)"

    def json_members(self, container: str) -> str:
        members = f"(select {self._members(self._checked(container))} as ms)"
        key = f"coalesce({self._key('m')}, cast(n - 1 as varchar))"
        rows = f"(select unnest(ms) as m, generate_subscripts(ms, 1) as n from {members})"
        return f"select {key} as key, {self._raw('m')} as raw from {rows}"

    def json_well_formed(self, tokens: str) -> str:
        def valid(x: str) -> str:
            lenient = self.matches(x, r",[]}]|[^][{}:,$%]|[$%]{2}")  # wrong, but json_valid accepts it
            return f"""(not {lenient} and json_valid(replace(replace({x}, '$', '""'), '%', '0')))"""

        return self.let(valid, tokens)

    def _checked(self, document: str) -> str:
        message = (
            f"Msg 13609: JSON text is not properly formatted, or is nested more than {_JSON_DEPTH} deep."
        )
        whole = rf"^\s*(?:{_JSON_VALUE})\s*$"
        return self.guarded(
            document, lambda x: f"not (json_valid({x}) and {self.matches(x, whole)})", message, TEXT
        )

    def _members(self, container: str) -> str:
        inside = self.replace(container, r"^\s*[\[{]|[\]}]\s*$", "")
        return f"regexp_extract_all({inside}, {self.literal(f'(?:{_JSON_KEY})?(?:{_JSON_VALUE})')})"

    def _key(self, member: str) -> str:
        return self.json_unquote(self.regex_group(member, self.literal(rf"^({JSON_STRING})\s*:")))

    def _raw(self, member: str) -> str:
        return self.replace(member, f"^{_JSON_KEY}", "")


class DuckDBBodies(TranslatedBodies):
    functions = DuckDBFunctions
