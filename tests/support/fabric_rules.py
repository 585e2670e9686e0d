"""Checks of T-SQL against what a Fabric Warehouse accepts, since no test can execute it there.

The grammar is Microsoft's own parser, inside maxdop. The other rules come from Fabric's documentation and
from field reports. They use none of the product's code for reading T-SQL, so they cannot share its faults.
"""

import re
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from tests.support.servers import unavailable
from tests.support.tsql_batches import Batch, batches, items, statement

_STORABLE = (
    "BIT SMALLINT INT INTEGER BIGINT DECIMAL NUMERIC FLOAT DOUBLE REAL DATE TIME DATETIME2 CHAR VARCHAR"
)
_STORABLE += " VARBINARY UNIQUEIDENTIFIER"
_VARIABLES_ONLY = (
    "NVARCHAR NCHAR SYSNAME DATETIME SMALLDATETIME DATETIMEOFFSET TINYINT MONEY SMALLMONEY BINARY"
)
_VARIABLES_ONLY += " XML SQL_VARIANT TABLE CURSOR"
_TYPES = {*_STORABLE.split(), *_VARIABLES_ONLY.split()}

_HINTS = "NOLOCK|UPDLOCK|HOLDLOCK|XLOCK|ROWLOCK|PAGLOCK|TABLOCKX?|READPAST|READ(UN)?COMMITTED(LOCK)?"
_HINTS += "|REPEATABLEREAD|SERIALIZABLE"
_CTE = r"WITH \S+ (\( [^()]* \) )?AS \("
_OUTPUT_PARAMETER = (
    r"(@\S+( AS)?( \w+( \( [^()]* \))?( = (- )?\S+)?)?|\?|AS) OUTPUT(?! \[?(INSERTED|DELETED|\$))"
)

# Each pattern matches whole tokens, joined by spaces.
_PHRASES = {
    "SET XACT_ABORT": "XACT_ABORT",
    "SET ROWCOUNT": "SET ROWCOUNT",
    "an isolation level": "ISOLATION LEVEL",
    "an OUTPUT clause": "OUTPUT",
    "a table variable": r"@\S+ (AS )?TABLE",
    "a cursor": "CURSOR",
    "an index": "INDEX",
    "a nested CTE": rf"\( {_CTE}",
    "a locking hint": rf"[(,] ({_HINTS}) [,)]",
    "sp_getapplock": r"(\S+\.)?\[?SP_(GET|RELEASE)APPLOCK\]?",
    "a savepoint": "SAVE TRAN(SACTION)?",
    "a distributed transaction": "BEGIN DISTRIBUTED",
    "ROWCOUNT_BIG": r"ROWCOUNT_BIG \(",
    "XACT_STATE": r"XACT_STATE \(",
    "a global temporary table": r"##\S+",
    "a trigger or synonym": "(CREATE|ALTER) (TRIGGER|SYNONYM)",
    "FOR XML": "FOR XML",
}


def syntax_errors(scripts: list[str]) -> list[str]:
    """What Fabric's grammar refuses in the scripts, or in the literals that they execute."""
    maxdop = shutil.which("maxdop", path=sysconfig.get_path("scripts")) or shutil.which("maxdop")
    if not maxdop:
        unavailable("maxdop is not installed: run `make test`.")
    parts = [(number, batch.text) for number, script in enumerate(scripts) for batch in batches(script)]
    if not parts:
        return []
    with tempfile.TemporaryDirectory() as folder:
        for index, (_, text) in enumerate(parts):
            Path(folder, f"{index:06}.sql").write_text(text, encoding="utf-8")
        command = [maxdop, "--check", "--parser-version", "fabricdw", folder]
        done = subprocess.run(command, capture_output=True, encoding="utf-8")
    if done.returncode not in (0, 1):
        raise RuntimeError(f"maxdop could not judge the scripts: {done.stderr}")

    errors = []
    for report in re.split(r"(?m)^(?=maxdop: \S.*\d{6}\.sql)", done.stderr):
        if re.search("could not be parsed|do(es)? not parse", report):
            index, message = re.search(r"(?s)(\d{6})\.sql: (.*)", report).groups()
            number, text = parts[int(index)]
            if place := re.search(r"(\d+):\d+: (.*)", message):
                line = "".join(text.split("\n")[int(place[1]) - 1 :][:1]).strip()
                message = f"{place[2]} Line {place[1]}: {line}"
            errors.append(f"script {number}: {message.strip()}")
    return errors


def refused_features(sql: str) -> list[str]:
    """What parses, but a Warehouse refuses or is not known to honour. Each fault is named once."""
    found: list[str] = []
    undistributed: set[str] = set()
    for batch in batches(sql):
        words = re.sub(_OUTPUT_PARAMETER, "?", " ".join(batch.tokens))
        found += [name for name, phrase in _PHRASES.items() if _has(words, phrase)]
        found += _table_faults(batch.tokens, undistributed)
        found += _temporary_table_faults(batch.tokens)
        found += _recursive_ctes(batch.tokens)
        found += _undeclared_variables(batch)
    return list(dict.fromkeys(found))


def _has(words: str, phrase: str) -> bool:
    return re.search(f" (?:{phrase}) ", f" {words} ") is not None


def _table_faults(tokens: list[str], undistributed: set[str]) -> Iterator[str]:
    for at, token in enumerate(tokens):
        if token not in ("CREATE", "ALTER", "INSERT"):
            continue
        head = statement(tokens, at)
        match head:
            case ["CREATE", "TABLE", name, *rest]:
                undistributed.discard(name)
                if name.startswith("#") and not _has(" ".join(rest), "DISTRIBUTION = ROUND_ROBIN"):
                    undistributed.add(name)
                if rest[:1] == ["("]:
                    for definition in items(rest[1:]):
                        yield from _definition_faults(definition, added=False)
            case ["ALTER", "TABLE", _, "ALTER", "COLUMN", *definition]:
                yield from _definition_faults(definition, added=False)
            case ["ALTER", "TABLE", _, *rest] if "ADD" in rest:
                for definition in items(rest[rest.index("ADD") + 1 :]):
                    yield from _definition_faults(definition, added=True)
            case ["INSERT", "INTO", name, *rest] | ["INSERT", name, *rest] if name in undistributed:
                if "VALUES" not in rest and tokens[at + len(head) :][:1] not in (["EXEC"], ["EXECUTE"]):
                    yield f"INSERT ... SELECT into {name}, which lacks DISTRIBUTION = ROUND_ROBIN"


def _temporary_table_faults(tokens: list[str]) -> Iterator[str]:
    """It has the collation of tempdb, and may outlive the procedure that made it."""
    for at in (at for at, token in enumerate(tokens) if token == "CREATE"):
        match statement(tokens, at):
            case ["CREATE", "TABLE", name, "(", *rest] if name.startswith("#"):
                for column, *definition in items(rest):
                    if {"CHAR", "VARCHAR"} & {*definition[:1]} and "COLLATE" not in definition:
                        yield f"the text column {column} of {name}, which has no COLLATE"
                before = " ".join(tokens[:at])
                is_dropped = _has(before, f"DROP TABLE IF EXISTS {re.escape(name)}")
                if _has(before, "CREATE (OR ALTER )?PROC(EDURE)?") and not is_dropped:
                    yield f"{name}, which a procedure creates without dropping it first"


def _definition_faults(definition: list[str], added: bool) -> Iterator[str]:
    """The faults of one column or constraint, in CREATE TABLE or `added` by ALTER TABLE."""
    words = " ".join(definition)
    yield from (f"a {word} constraint" for word in ("DEFAULT", "CHECK") if word in definition)
    is_constraint = _has(definition[0], "CONSTRAINT|PRIMARY|UNIQUE|FOREIGN|CHECK|DEFAULT|INDEX")
    if _has(words, "PRIMARY|UNIQUE|REFERENCES"):
        if not (added and is_constraint):
            yield "an inline constraint"
        elif not _has(words, "NOT ENFORCED"):
            yield "an enforced constraint"
        elif not _has(words, "NONCLUSTERED|REFERENCES"):
            yield "a key that is not NONCLUSTERED"
    if is_constraint or len(definition) < 2:
        return

    column, kind = definition[0], definition[1].strip("[]")
    if kind == "AS":
        yield f"the computed column {column}"
    elif kind not in _STORABLE.split():
        yield f"the column type {kind} of {column}"
    elif kind in ("TIME", "DATETIME2") and not re.match(r"\( [0-6] \)", " ".join(definition[2:])):
        yield f"a precision above 6, or none, for {column}"
    if _has(words, r"IDENTITY \("):
        yield f"an identity seed for {column}"
    if "IDENTITY" in definition and (added or kind != "BIGINT"):
        yield f"the identity {column}, which must be a bigint made with its table"
    if added and _has(words, "NOT NULL"):
        yield f"NOT NULL on the added column {column}"


def _recursive_ctes(tokens: list[str]) -> Iterator[str]:
    for at in range(2, len(tokens) - 1):
        if tokens[at] != "AS" or tokens[at + 1] != "(":
            continue
        name_at = at - 1
        if tokens[name_at] == ")":
            name_at -= len(list(takewhile("(".__ne__, reversed(tokens[:at])))) + 1
        if tokens[name_at - 1] in ("WITH", ","):
            name = re.escape(tokens[name_at].strip("[]"))
            body = " ".join(token for item in items(tokens[at + 2 :]) for token in item)
            if _has(body, rf"UNION ALL .* (FROM|JOIN) \[?{name}\]?"):
                yield f"the recursive CTE {tokens[name_at]}"


def _undeclared_variables(batch: Batch) -> Iterator[str]:
    tokens = [*batch.parameters, ";", *batch.tokens, ";", ";"]
    declared: set[str] = set()
    call_end = call_start = 0
    for at, token in enumerate(tokens):
        if token in ("EXEC", "EXECUTE"):
            call_start, call_end = at, at + len(statement(tokens, at))
        if not re.match("@[^@]", token):
            continue
        following = tokens[at + 2] if tokens[at + 1] == "AS" else tokens[at + 1]
        names_a_parameter = call_start + 1 < at < call_end and following == "="
        if following.strip("[]") in _TYPES and tokens[at - 1] != "SELECT":
            declared.add(token)
        elif token not in declared and not names_a_parameter:
            yield f"the undeclared variable {token}"
