"""Surrogate keys and references, and the pepper that they are hashed with."""

from collections.abc import Sequence

from weaver.basics.states import ErrorNumber
from weaver.program import variables as v
from weaver.program.steps import Assign, Comment, Copy, Run, Step, Variable
from weaver.program.target import Target
from weaver.program.throwing import check
from weaver.program.vocabulary import Vocabulary
from weaver.project.model import HashedKey
from weaver.sql.types import TEXT, Column

_GIVEN = Variable("next_fingerprint", v.FINGERPRINT.type)


def check_pepper(target: Target, sql: Vocabulary) -> list[Step]:
    if not target.hashed:
        return []
    table = target.table.id
    salt = sql.key_text(sql.literal(f"fingerprint of {table.local}"), TEXT)
    missing = f"{table.local} has hashed keys, but no pepper was given. Set WEAVER_PEPPER."
    different = (
        f"The keys of {table.local} were hashed with a different pepper. "
        "Restore WEAVER_PEPPER, or --reload every table that has a Surrogate key or References."
    )
    fault = f"""case
    when {_GIVEN} is null then {sql.literal(missing)}
    when {v.FINGERPRINT} <> {_GIVEN} and {v.RELOAD} = 0 then {sql.literal(different)}
end"""
    return [
        Comment("Keys hashed with two peppers would never join."),
        Assign([_GIVEN], [sql.hashed([salt], str(v.PEPPER))]),
        *check(ErrorNumber.WRONG_PEPPER, fault),
    ]


def remember_pepper(target: Target) -> list[Step]:
    return [Copy(v.FINGERPRINT, _GIVEN)] if target.hashed else []


def hash_keys(target: Target, sql: Vocabulary) -> list[Step]:
    keys = target.table.hashed_keys
    hashes = ",\n    ".join(f"{sql.quote(key.name)} = {hash_of(key, target, sql)}" for key in keys)
    return [Comment("Hash the keys."), Run(f"update {sql.work('staging')}\nset {hashes}")] if hashes else []


def hashed(columns: Sequence[Column], values: Sequence[str], sql: Vocabulary) -> str:
    texts = [sql.key_text(value, column.type) for column, value in zip(columns, values, strict=True)]
    return sql.hashed(texts, str(v.PEPPER))


def hash_of(key: HashedKey, target: Target, sql: Vocabulary, history: Target | None = None) -> str:
    """Of a staged row, or of a version in the `history`, whose columns may be wider."""
    own = target.named(key.columns)
    texts = []
    for column, parent in zip((history or target).named(key.columns), key.types or own, strict=True):
        # A reference must hash as its parent's key does, so 7 becomes 7.00 if that key is a decimal.
        value, wanted = sql.column(column), sql.staged_type(parent.type)
        if not wanted.is_text and wanted != column.type:
            value = f"cast({value} as {sql.type_name(wanted)})"
        texts.append(sql.key_text(value, column.type if wanted.is_text else wanted))
    return sql.hashed(texts, str(v.PEPPER))
