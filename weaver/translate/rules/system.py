"""Asking what exists, new identifiers, and hashing."""

import hashlib

from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.tsql.nodes import is_temporary, temporary_name
from weaver.sql.tsql.parser import Reader
from weaver.sql.types import INT, SqlType
from weaver.translate.engine_functions import Functions
from weaver.translate.rules import text
from weaver.translate.rules.registry import Topic, literal_text
from weaver.translate.values import SYSNAME, Value

rule = Topic("System")
hashing = Topic("Hashing")

_IDENTIFIER = "the number stands for existence only"
_ALGORITHMS = {"md5": "md5", "sha": "sha1", "sha1": "sha1", "sha2_256": "sha256", "sha2_512": "sha512"}


def id_of(e: Functions, name: str) -> str:
    """A stand-in for an object's id, which the engines do not have: a hash of its name."""
    return e.cast(e.from_hex(f"left(md5({name}), 7)") + " + 1", INT)


def from_schemas(e: Functions) -> str:
    return f"from ({e.schemas} union select 'dbo') as o(s)"


@rule("object_id", "text text?", f"of a literal; {_IDENTIFIER}")
def _object_id(e: Functions, name: Value, kind: Value | None = None) -> Value:
    table = Reader(literal_text(name, "OBJECT_ID of a name"), 0).table_name()
    if is_temporary(table):
        tests = ["o.d = 'tempdb'", f"o.n = {e.literal(temporary_name(table))}"]
    else:
        database = e.literal(table.catalog) if table.catalog else "current_database()"
        names = {"d": database, "s": e.literal(table.db or "dbo"), "n": e.literal(table.name)}
        tests = [f"lower(o.{column}) = lower({sql})" for column, sql in names.items()]
    if kind:
        tests.append(f"o.k = upper(rtrim({kind}))")
    number = id_of(e, "o.s || '.' || o.n")
    where = " and ".join(tests)
    return Value(f"(select max({number}) from ({e.objects}) as o(d, s, n, k) where {where})", INT)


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
