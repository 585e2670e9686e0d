"""Asking what exists and who is running, new identifiers, and hashing."""

import hashlib

from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.types import INT, SqlType
from weaver.translate.engine_functions import Functions
from weaver.translate.rules import text
from weaver.translate.rules.registry import Topic, literal_text
from weaver.translate.values import SYSNAME, Value

rule = Topic("System")
state = Topic("System", "state")  # such a rule gives the name of the variable that holds the answer
hashing = Topic("Hashing")

VARIABLES = ("@@datefirst", "@@procid", "@@servername", "@@spid")
_PART = r'(\[[^]]*\]|"[^"]*"|[^]."[]*)'

FULL_NAME = "o.s || '.' || o.n"
_IDENTIFIER = "the number stands for existence only"
_ALGORITHMS = {"md5": "md5", "sha": "sha1", "sha1": "sha1", "sha2_256": "sha256", "sha2_512": "sha512"}


def id_of(e: Functions, name: str) -> str:
    """A stand-in for an object's id, which the engines do not have: a hash of its name."""
    return e.cast(e.from_hex(f"left(md5({name}), 7)") + " + 1", INT)


def from_objects(e: Functions) -> str:
    """Its routines are those of the project and of the script, since none is in the database."""
    routines = (
        f" union all select current_database(), {', '.join(map(e.literal, each))}" for each in e.routines()
    )
    return f"from ({e.objects}{''.join(routines)}) as o(d, s, n, k)"


def from_schemas(e: Functions) -> str:
    return f"from ({e.schemas} union select 'dbo') as o(s)"


def variable(e: Functions, name: str, routine: str) -> Value:
    """One of `VARIABLES`, within that procedure."""
    if name == "@@datefirst":
        return Value(e.settings["datefirst"], INT)
    if name == "@@procid":
        return Value(id_of(e, e.cast(e.literal(routine or None), SYSNAME)), INT)
    return e.cast_value(f"{e.session_id} % 32768", SqlType("smallint")) if name == "@@spid" else _machine(e)


@state("error_number error_message error_severity error_state error_line error_procedure", named=True)
@state("xact_state scope_identity", named=True)
def _state(name: str, e: Functions) -> str:
    return f"@@{name}"


@state("cursor_status", "text text")
def _cursor_status(e: Functions, *arguments: Value) -> str:
    return " ".join(
        [
            "@@cursor_status",
            *(literal_text(each, "An argument of CURSOR_STATUS").lower() for each in arguments),
        ]
    )


@rule("host_name", note="always localhost")
def _machine(e: Functions) -> Value:
    return e.cast_value("'localhost'", SYSNAME)


@rule("suser_sname suser_name system_user original_login user_name current_user session_user user")
def _user(e: Functions) -> Value:
    return e.cast_value("current_user", SYSNAME)


@rule("object_id", "text text?", _IDENTIFIER)
def _object_id(e: Functions, name: Value, kind: Value | None = None) -> Value:
    def part(x: str, from_the_end: int) -> str:
        found = e.regex_group(x, e.literal(rf"(?:^|\.){_PART}" + rf"\.(?:{_PART[1:]}" * from_the_end + " *$"))
        return "lower(nullif(" + e.replace(found, r'^ *[\["]|[]"] *$', "") + ", ''))"

    def found(x: str) -> str:
        own = f"o.d <> 'tempdb' and lower(o.s) = coalesce({part(x, 1)}, 'dbo')"
        own += f" and lower(o.d) = coalesce({part(x, 2)}, lower(current_database()))"
        temporary = f"o.d = 'tempdb' and {part(x, 2)} = 'tempdb'"
        tests = [f"lower(o.n) = {part(x, 0)}", f"case when o.n like '#%' then {temporary} else {own} end"]
        tests += [f"o.k = upper(rtrim({kind}))"] if kind else []
        return f"(select max({id_of(e, FULL_NAME)}) {from_objects(e)} where {' and '.join(tests)})"

    return Value(e.let(found, name), INT)


@rule("object_name object_schema_name", "int", named=True)
def _object_name(function: str, e: Functions, id: Value) -> Value:
    wanted = "o.n" if function == "object_name" else "o.s"
    return e.cast_value(
        f"(select max({wanted}) {from_objects(e)} where {id_of(e, FULL_NAME)} = {id})", SYSNAME
    )


@rule("schema_id", "text", _IDENTIFIER)
def _schema_id(e: Functions, name: Value) -> Value:
    return Value(f"(select max({id_of(e, 'o.s')}) {from_schemas(e)} where lower(o.s) = lower({name}))", INT)


@rule("schema_name", "int?")
def _schema_name(e: Functions, number: Value | None = None) -> Value:
    sql = f"(select max(o.s) {from_schemas(e)} where {id_of(e, 'o.s')} = {number})" if number else "'dbo'"
    return e.cast_value(sql, SYSNAME)


@rule("db_name")
def _db_name(e: Functions) -> Value:
    return Value("cast(current_database() as varchar)", SYSNAME)


@rule("newid")
def _newid(e: Functions) -> Value:
    return Value(e.new_guid, SqlType("uniqueidentifier"))


@hashing("hashbytes", "text any", "MD5 and SHA2_256; SHA1 on DuckDB; SHA2_512 on PostgreSQL")
def _hashbytes(e: Functions, algorithm: Value, value: Value) -> Value:
    written = literal_text(algorithm, "A HASHBYTES algorithm")
    name, type = _ALGORITHMS.get(written.lower(), ""), SqlType("varbinary", 8000)
    if not (value.type.is_text or value.type.is_binary):
        raise fault(f"HASHBYTES does not take a {value.type.name}. Cast it to varchar.")
    known = text.constant_bytes(value)
    if name and known is not None:
        digest = hashlib.new(name, known, usedforsecurity=False).digest()
        return Value(e.literal(digest), type, digest, len(digest))
    if name not in e.hashes:
        raise refusal(f"HASHBYTES with {written} on {e.dialect.title}", "Use SHA2_256 or MD5.")
    return Value(e.hashes[name](text.encoded(e, value) if value.type.is_text else value), type, longest=64)
