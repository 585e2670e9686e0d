"""`weaver query`: a script on a physical Warehouse."""

import json

from tests.support.estate import on

SCRIPT = """\
create schema Feed
GO
create table Feed.Sack (No int, Kilos decimal(5,2), Dry bit, Due date, At datetime2(6), Note varchar(9))
insert into Feed.Sack values (1, 2.5, 1, '2031-02-03', '2031-02-03 04:05:06.000007', null)
go
declare @next int = 2;
insert into Feed.Sack (No, Note) values (@next, '
GO
');
select 'not the last result';
select * from Feed.Sack order by No;
update Feed.Sack set Dry = 0;
"""


def query(estate, *arguments):
    return estate.cli("query", f"Warehouse/{estate.target}", *arguments)


def test_a_script_runs_batch_by_batch_and_gives_its_last_result(estate):
    (estate.folder / "setup.sql").write_bytes(SCRIPT.encode("utf-8-sig"))
    result = query(estate, "--file", "setup.sql", "--json")
    assert json.loads(result.stdout) == {
        "columns": ["No", "Kilos", "Dry", "Due", "At", "Note"],
        "rows": [
            [1, "2.50", 1, "2031-02-03", "2031-02-03T04:05:06.000007", None],
            [2, None, None, None, None, "\nGO\n"],
        ],
    }
    for sql, expected in {
        "select count(*) as Count from Feed.Sack where Dry = 0": {"columns": ["Count"], "rows": [[2]]},
        "select No from Feed.Sack where No > 9": {"columns": ["No"], "rows": []},
        "delete from Feed.Sack where No = 2": {"columns": [], "rows": []},
    }.items():
        assert json.loads(query(estate, sql, "--json").stdout) == expected
    shown = query(estate, "select Kilos from Feed.Sack").stdout
    assert [words in shown for words in ("Kilos", "2.50", "(1 row)")] == [True] * 3

    failed = query(estate, "select 1\nGO\nselect * from Feed.Missing\nGO\ndelete from Feed.Sack")
    assert failed.exit_code == 1
    assert "The script, line 3" in failed.output
    assert "missing" in failed.output.lower()
    assert estate.query("select count(*) from Feed.Sack") == [(1,)]


@on("duckdb", "postgres")
def test_a_script_is_in_the_projects_dialect(estate):
    estate.configure(dialect=estate.engine)
    script = (
        'create table t (n int); insert into t values (7); select count(*) as "Count" from t; drop table t'
    )
    assert json.loads(query(estate, script, "--json").stdout) == {"columns": ["Count"], "rows": [[1]]}
    assert "line 2" in query(estate, "select 1;\nselect n from t").output


@on("duckdb")
def test_a_script_that_cannot_be_run_is_refused_with_the_cause(estate):
    for arguments, words in [
        ((), "Give the SQL, or --file"),
        (("select 1", "--file", "a.sql"), "not both"),
        (("--file", "absent.sql"), "absent.sql"),
        (("select 1\nselect 'open",), "line 2"),
        (("select '\0'",), "is not text"),
    ]:
        result = query(estate, *arguments)
        assert result.exit_code != 0
        assert words in result.output
    estate.configure(dialect="postgres")
    assert "written in postgres" in query(estate, "select 1").output
