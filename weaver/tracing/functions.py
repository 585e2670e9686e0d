"""Whether a body's result can vary while its inputs do not.

The functions that are listed here depend on their arguments alone, in T-SQL, DuckDB or PostgreSQL. Any other
might read the clock, chance or a table.
"""

import re

from sqlglot import exp

from weaver.sql.splitter import split
from weaver.sql.statements import walk
from weaver.sql.tokens import Tokens, tokenize
from weaver.sql.words import words

GIVE_TEXT = words("""
    btrim char chr concat concat_ws datename dayname format initcap left lower lpad ltrim md5 monthname nchar
    printf quotename regexp_replace replace replicate right rpad rtrim soundex space split_part str strftime
    string_escape to_char translate trim upper
""")
GIVE_INTEGERS = words("ascii charindex datalength datediff datediff_big day len length month strpos year")
GIVE_AN_ARGUMENT = words("coalesce greatest ifnull isnull least nullif")
SCALARS = GIVE_TEXT | GIVE_INTEGERS | GIVE_AN_ARGUMENT | words("""
    abs acos array array_length array_position array_to_string asin atan atan2 atn2 binary_checksum bit_count
    bit_length cardinality case cast cbrt ceil ceiling char_length checksum choose contains convert convert_to
    cos cot date date_add date_bin date_bucket date_diff date_part date_sub date_trunc dateadd datefromparts
    datepart datetime2fromparts datetimefromparts datetimeoffsetfromparts datetrunc dayofmonth dayofweek
    dayofyear decode degrees div encode ends_with eomonth epoch epoch_ms epoch_us exp extract floor get_bit
    hash hashbytes hex hour if iif instr isdate isjson isnumeric isodow isoyear json_array json_array_length
    json_build_array json_build_object json_extract json_extract_path_text json_extract_string json_object
    json_path_exists json_query json_value jsonb_array_length jsonb_build_object jsonb_extract_path_text
    last_day left_shift list_contains list_extract list_sort list_value ln log log10 log2 make_date
    make_interval make_time make_timestamp minute mod octet_length overlay parse parsename patindex pi
    position pow power quarter radians regexp_extract regexp_full_match regexp_like regexp_match repeat
    reverse right_shift round row second set_bit sha1 sha256 sign sin smalldatetimefromparts sqrt square
    starts_with str_split string_to_array strip_accents strptime struct_pack stuff substr substring
    switchoffset tan time_bucket timefromparts timezone to_date to_hex to_json to_jsonb to_number
    to_timestamp todatetimeoffset trunc try_cast try_convert try_parse try_strptime unicode week weekday
    weekofyear width_bucket yearweek
""")  # fmt: skip
AGGREGATES = words("""
    any_value approx_count_distinct arg_max arg_min array_agg avg bit_and bit_or bit_xor bool_and bool_or
    checksum_agg corr count count_big count_if covar_pop covar_samp every first grouping grouping_id json_agg
    json_arrayagg json_objectagg jsonb_agg last list listagg max max_by mean median min min_by mode
    percentile_cont percentile_disc product quantile_cont quantile_disc stddev stddev_pop stddev_samp stdev
    stdevp string_agg sum var var_pop var_samp variance varp
""")
_WINDOWS = words("""
    cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number
""")
_GIVE_ROWS = words("""
    generate_series generate_subscripts json_array_elements json_each jsonb_array_elements jsonb_each openjson
    range regexp_matches regexp_split_to_table string_split unnest
""")
_TAKE_QUERIES = words("all any exists some")
_REPEATABLE = SCALARS | AGGREGATES | _WINDOWS | _GIVE_ROWS | _TAKE_QUERIES

# These vary too, and need no brackets.
_VARYING_WORDS = words("""
    current_catalog current_date current_role current_schema current_time current_timestamp current_user
    localtime localtimestamp session_user system_user tablesample user
""")
_FLAGS = words("@fault_tolerant @ignore_stability_threshold @reload @return_refusal")
_MOMENTS = words("now today tomorrow yesterday")  # as in PostgreSQL's 'today'::date
_BESIDE_MOMENTS = words("am pm utc z t infinity")
_BEFORE_TIMES = words("date timestamp timestamptz time zone")


def variation(text: str, language: str, trees: list[exp.Expr], called: list[str]) -> str | None:
    """The rest of a sentence about the body, if its result may vary."""
    for name in (name for name in called if name not in _REPEATABLE):
        return f"calls {name.lstrip('.')}, whose result may vary"
    tokens = tokenize(text, language)
    for index, token in enumerate(tokens):
        written = token.text.lower()
        is_given = token.kind == "variable" and (written in _FLAGS or written.startswith("@@"))
        is_time = token.kind == "string" and language != "tsql" and _is_moment(tokens, index)
        if tokens.keyword(index) in _VARYING_WORDS or (is_given and written != "@@rowcount") or is_time:
            return f"reads {written[:40]}, which may vary"
    if any(tree.find(exp.TableSample) for tree in trees):
        return "takes a sample, which may vary"
    if any(each.kind == "exec" for each in walk(split(text, language))):
        return "runs EXEC, which may read anything"
    return None


def _is_moment(tokens: Tokens, index: int) -> bool:
    said = set(re.findall("[a-z]+", tokens[index].text.lower()))
    is_typed = (
        tokens.word(index + 1) == ":"
        or tokens.word(index - 1) in _BEFORE_TIMES
        or tokens.word(index - 2) == "cast"
    )
    return bool(said & _MOMENTS) and (is_typed or said <= _MOMENTS | _BESIDE_MOMENTS)
