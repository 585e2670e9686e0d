"""Any input gives a result or an error meant for a user."""

import random
import re

from weaver.config.configuration import read_configuration
from weaver.config.workflow_file import read_workflows
from weaver.errors import ConfigError, ProjectError, SqlError
from weaver.project.expansion import expand
from weaver.project.lineage.objects import trace
from weaver.project.model import Generated
from weaver.project.reader import read_project
from weaver.sql.names import normal_form, relations, same_but_for_renames
from weaver.sql.queries import parts, without_rows
from weaver.sql.splitter import batches, split
from weaver.sql.statements import walk
from weaver.sql.types import DATETIME, INT, Column
from weaver.sql.words import VERBS, words

SQL = """declare @n int = 1
if @n = 1 begin with c (a) as (select top (1) a from A.B order by a) insert #t select a from c end
else while @n < 2 set @n += 1;
begin try select distinct a, N'x' as [b]]] into #u from A.B union all (select 1, 2) end try
begin catch throw end catch /* a /* b */ */
merge A.B using A.C on 1 = 1 when matched then update set a = case when 1 = 1 then 2 end;
go
select a from #t order by a offset 1 rows fetch next 1 rows only option (maxdop 1) -- c
"""
SQL_PIECES = sorted(VERBS | words("as case catch else end for from go into throw top try union with"))
SQL_PIECES += [*"();,.'\"[]@#:=\\{}é\n\r", "()", "/*", "*/", "--", "@@", "$$", "$a$", "1e", "0x", "N'", "e'"]
YAML_PIECES = [
    *"[]{}(),'\"#!$./%>~*\\\t\n\0\x1bé\u2028",
    ": ",
    "- ",
    "? ",
    "&a ",
    "*a",
    "<<: ",
    "!!set ",
    "$$",
]
YAML_PIECES += ["\n  ", "\n- ", "---\n", "null", "true", "-1", "[]", "{}", "*/", "{{DELTA_CUTOFF}}", "not "]
ITEM = "Warehouse/Library"
FILES = {
    f"{ITEM}/Book.Loan.sql": """/*
Table ID: Book.Loan
Description: Loans.
Lineage: $Book.Loan[Id]
Revision notes:
  - 2030-01-31 First.
Primary key: Id
Unique keys: [Due]
Foreign keys:
  - Id: Book.Card[No]
Column notes:
  Id: A number.
Schema:
  Id: int
  Due: date
Not null: [Due]
Former names: {Due: Old}
Incremental: true
Lookback: 1 day
Retries: 2
Surrogate key: Key
Handle deletes: Feed.Loan
Dependencies: [Feed.Loan]
*/
select * into #t from Feed.Loan f cross apply (select f.Id as X) a;
with c as (select * from #t) select Id, (select max(Due) from c) Due from c where Due > {{DELTA_CUTOFF}}
""",
    f"{ITEM}/shortcuts.yml": f"physical:\n  {ITEM}/Feed.Loan: Warehouse/Desk/dbo.Loan\nlogical:\n",
    f"{ITEM}/schemas/Book.yml": "Schema ID: Book\nDescription: Books.\n",
    f"{ITEM}/sources/Desk.Card.yml": """Source ID: Desk.Card
From: Feed.Loan
Natural key: No
Columns:
  No: {Type: int, As: Card}
  Seen:
Static filter: No in (1, 2) and cast(No as varchar(3)) like 'a%'
Increment filter: Seen >= dateadd(day, -1, {{DELTA_CUTOFF}}) or not (No = 1)
Time zone: Europe/Lisbon
""",
    f"{ITEM}/datasets/Book.Card.yml": """Dataset ID: Book.Card
Sources: [Desk.Card]
Combine: union
Handle deletes: true
Delete scope: window
References:
  Loan key: Book.Loan[Card]
Derive:
  Next: case when Card > 1 then Card + 1 end
""",
    "workspace-config.yml": """workspace: Town
catalogue: Warehouse/Catalogue
targets:
  Warehouse/Library: {name: Library}
execution: {run: {warehouse_concurrency: 2}}
schedules:
  hourly: {cron: "0 */5 1-3 * jan mon", names: [a], stale: true, as_of: 2030-01-01T00:00:00Z}
""",
    "workflow.yml": "workflows:\n  full:\n    - weaver load --name 'a|b'\n",
}


def mutated(text, rng, pieces):
    units = re.findall(r"\w+|\s+|.", text)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(units) + 1)
        units[at : at + rng.choice([0, 0, 1, 1, 3, 10])] = rng.choices(
            rng.choice([pieces, units or pieces]), k=rng.randint(0, 2)
        )
    return "".join(units)


def script(rng):
    if rng.random() < 0.5:
        return " ".join(rng.choices(SQL_PIECES, k=rng.randint(1, 8)))
    return mutated(SQL, rng, [f" {piece} " for piece in SQL_PIECES])


def try_script(text, dialect):
    try:
        relations(text, dialect)
        form = normal_form(text, dialect)
        assert not same_but_for_renames(form, [*form, "where", "0"], {"b": "a"})
        for batch, line in batches(text, dialect):
            for statement in walk(split(batch, dialect, line)):
                assert batch[statement.start : statement.end] == statement.text
                if statement.kind == "query":
                    assert parts(statement.text, dialect).select in statement.text
                elif dialect == "tsql":
                    assert without_rows(statement)
    except SqlError:
        return False
    return True


def try_file(root, name, text):
    for each, content in (FILES | {name: text}).items():
        (root / each).parent.mkdir(parents=True, exist_ok=True)
        (root / each).write_bytes(content.encode())
    try:
        if not name.startswith(ITEM):
            (read_workflows if name == "workflow.yml" else read_configuration)(root / name)
            return True
        project = read_project(root)
        found = (Column("No", INT), Column("Seen", DATETIME))
        nodes = {key: each for key, each in project.objects.items() if isinstance(each, Generated)}
        trace(
            project.dialect,
            project.objects | {key: expand(project, each, lambda *_: found) for key, each in nodes.items()},
        )
    except (ProjectError, ConfigError):
        return False
    return True


def test_any_script_splits_or_is_refused():
    rng = random.Random(1)
    assert try_script(SQL, "tsql")
    outcomes = {
        try_script(script(rng), rng.choice(["tsql", "tsql", "duckdb", "postgres"])) for _ in range(1000)
    }
    assert outcomes == {True, False}


def test_any_file_is_read_or_refused(tmp_path):
    rng = random.Random(1)
    assert all(try_file(tmp_path, name, text) for name, text in FILES.items())
    names = rng.choices(list(FILES), k=200)
    assert {try_file(tmp_path, name, mutated(FILES[name], rng, YAML_PIECES)) for name in names} == {
        True,
        False,
    }
