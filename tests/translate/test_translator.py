"""What callers of the translator rely on: messages and their lines, column types, and the size of the SQL."""

import inspect
import sys

import pytest

from tests.translate.functions import functions_for
from weaver.basics.limits import SQL_NESTING
from weaver.engines.executor import Executor
from weaver.engines.registry import ENGINES
from weaver.engines.scripts import run_script
from weaver.errors import DatabaseError, SqlError
from weaver.program.steps import Output, Variable
from weaver.sql.splitter import split
from weaver.sql.types import Column, Relation, TableName, parse_type
from weaver.translate.translator import Translator, assign, unsupported

LOANS = Relation(
    TableName("Library", "Desk", "Loan"),
    tuple(
        Column(name, parse_type(type))
        for name, type in {
            "Card": "int",
            "Title": "varchar(40)",
            "Fine": "decimal(7,2)",
            "Due": "date",
        }.items()
    ),
)


@pytest.fixture(params=["duckdb", "postgres"])
def dialect(request):
    return ENGINES[request.param].dialect


def translator(dialect, **given):
    def find(name):
        return LOANS if (name.schema.lower(), name.name.lower()) == ("desk", "loan") else None

    return Translator(functions_for(dialect), "Library", find, **given)


@pytest.mark.parametrize(
    ("sql", "line", "message"),
    [
        ("select 1\nselect Card,\n  Titel from Desk.Loan", 3, 'no column "Titel". Did you mean "Title"?'),
        ("select *\nfrom Desk.Lone", 2, 'no table or view "Desk.Lone"'),
        ("select 1 n into #late\nselect * from #lat", 2, 'Did you mean "#late"?'),
        ("declare @due date\nselect @duo", 2, 'Did you mean "@due"?'),
        ("select Card,\n  checksum(Title) from Desk.Loan", 2, "CHECKSUM cannot be translated"),
        ("select Desk.Overdue(Card) from Desk.Loan", 1, "Desk.overdue cannot be translated"),
        ("select *\nfrom Desk.Loan tablesample (5 percent)", 2, "TABLE SAMPLE cannot be translated"),
        ("if\n1 = 1 and\nlen() = 1 select 1", 3, "LEN takes 1 arguments, not 0"),
        ("select Card\nfrom Desk.Loan\nwhere Card in (1,)", 3, "Incorrect syntax"),
        ("select Card from Desk.Loan\norder by Card nulls last", 2, 'Incorrect syntax near "nulls"'),
        ("select cast(1 as xml)", 1, "The type xml cannot be translated"),
        ("select Title, count(*)\nfrom Desk.Loan", 1, '"Title" is neither in GROUP BY'),
    ],
)
def test_a_fault_names_its_cause_and_its_line(dialect, sql, line, message):
    with pytest.raises(SqlError) as raised:
        translator(dialect).steps(split(sql, line=11))

    assert message in str(raised.value)
    assert raised.value.line == line + 10


def test_a_check_lists_every_refusal_without_knowing_any_table(dialect):
    sql = """select checksum(a),
        difference(a, b) from Any.Thing
    if @@cpu_busy > 0
        set ansi_nulls off
    select upper(a) from Any.Thing"""

    found = [(error.line, str(error).split(" cannot")[0]) for error in unsupported(split(sql))]

    assert found == [
        (1, "The function CHECKSUM"),
        (2, "The function DIFFERENCE"),
        (3, "@@CPU_BUSY"),
        (4, "SET ANSI_NULLS OFF"),
    ]


@pytest.mark.parametrize(
    ("expression", "type"),
    [
        ("Title + '!'", "varchar(41)"),
        ("concat(Title, Card)", "varchar(52)"),
        ("isnull(Title, N'none')", "varchar(40)"),
        ("coalesce(Title, N'none')", "nvarchar(40)"),
        ("Fine * Card", "decimal(18,2)"),
        ("Fine / 3", "decimal(11,6)"),
        ("sum(Fine) over ()", "decimal(38,2)"),
        ("avg(Fine) over ()", "decimal(38,6)"),
        ("count(*) over ()", "int"),
        ("row_number() over (order by Due)", "bigint"),
        ("dateadd(day, 1, Due)", "date"),
        ("null", "int"),
    ],
)
def test_an_expression_has_the_type_that_tsql_gives_it(dialect, expression, type):
    [column] = translator(dialect).query(f"select {expression} from desk.loan").columns

    assert (column.name, str(column.type)) == ("", type)


def test_a_filter_on_numbers_and_dates_stays_a_plain_comparison(dialect):
    sql = translator(dialect).query("select Card from Desk.Loan l where Due >= '20260101' and Card = 5").sql

    assert sql.endswith("""where "l"."Due" >= date '2026-01-01' and "l"."Card" = 5""")


@pytest.mark.parametrize(
    "wrapper",
    [
        "nullif({}, 'x')",
        "cast({} + 'x' as varchar(9))",
        "stuff({}, 1, 1, 'x')",
        "convert(varchar(10), try_cast({} as date), 103)",
        "cast(round(cast({} as float) / 2, 1) as varchar(20))",
        "json_value({}, '$.a')",
        "format(try_cast({} as int), 'N0')",
    ],
)
def test_nesting_adds_to_the_length_of_the_sql_and_does_not_multiply_it(dialect, wrapper):
    def length(depth):
        expression = "Title"
        for _ in range(depth):
            expression = wrapper.format(expression)
        return len(translator(dialect).query(f"select {expression} from Desk.Loan").sql)

    assert length(16) < 3 * length(8)


def test_long_chains_are_translated_and_deep_nesting_is_a_clear_error(dialect):
    chain = " or ".join(f"Card = {' + '.join(['1'] * 3)}" for _ in range(1500))
    assert translator(dialect).query(f"select Card from Desk.Loan where {chain}").sql.count(" or ") == 1499

    with pytest.raises(SqlError, match="nested too deeply"):
        translator(dialect).query(f"select {'- ' * 20000}1")


@pytest.mark.parametrize("wrapper", ["({})", "abs({})", "(select {})", "case when 1 = 1 then abs({}) end"])
def test_the_stated_limit_decides_how_deep_sql_nests_whatever_the_callers_stack(dialect, wrapper):
    def translate(depth, frames):
        if frames:
            return translate(depth, frames - 1)
        before, after = wrapper.split("{}")
        return translator(dialect).query(f"select {before * depth}Card{after * depth} from Desk.Loan")

    limit = sys.getrecursionlimit()
    frames = limit - len(inspect.stack(0)) - 50

    assert translate(SQL_NESTING, frames).columns[0].type == parse_type("int")
    with pytest.raises(SqlError, match=f"nested more than {SQL_NESTING} deep"):
        translate(SQL_NESTING + 1, frames)
    assert sys.getrecursionlimit() == limit


def test_a_later_script_inserts_into_an_identity_table_without_naming_columns(local_server):
    def run(sql):
        return run_script(local_server, "Translated", sql)

    run("create table Ticket (Id bigint identity, Seat int); create table Stub (Id int not null, Seat int)")
    run("insert into Ticket values (7); insert into Ticket select 8")

    assert list(map(tuple, run("select * from Ticket order by Id").rows)) == [(1, 7), (2, 8)]
    with pytest.raises(SqlError, match="Name the columns"):
        run("insert into Stub values (7)")
    run("drop table Ticket, Stub")


def test_steps_use_the_callers_variables_and_tables_and_can_run_twice(local_server):
    given = {
        "variables": [Variable("since", parse_type("int"))],
        "temporary": {"weaver_in": LOANS.columns[:1]},
    }
    body = split("select Card into #new from #weaver_in where Card > @since; select sum(Card) from #new")
    steps = translator(local_server.dialect, **given).steps(body)

    local_server.create("Translated")
    with local_server.session("Translated") as session:
        session.run('create temporary table weaver_in as select * from (values (1), (2), (4)) as v("Card")')
        executor = Executor(session, {Variable("since"): 1})
        executor.run([*steps, *steps])
        session.run("drop table weaver_in")

    assert [result.rows for result in executor.results] == [[(6,)], [(6,)]]


def test_each_result_query_is_handed_to_the_caller_with_its_statement(dialect):
    def deliver(statement, query):
        return [Output(f"line {statement.line}", [column.name for column in query.columns])]

    steps = translator(dialect).steps(split("select 1 as a\nselect title from Desk.Loan"), deliver)

    assert [each.steps for each in steps] == [[Output("line 1", ["a"])], [Output("line 2", ["title"])]]


def test_assigning_converts_as_insert_does_and_refuses_text_that_is_too_long(local_server):
    def assigned(sql, source, target):
        converted = assign(functions_for(local_server.dialect), sql, parse_type(source), parse_type(target))
        with local_server.session("Translated") as session:
            return session.rows(f"select {converted}")[0][0]

    local_server.create("Translated")
    assert (
        assign(functions_for(local_server.dialect), "x", parse_type("varchar(3)"), parse_type("varchar(max)"))
        == "x"
    )
    assert assigned("2.9", "decimal(2,1)", "int") == 2
    assert assigned("'ab   '", "varchar(5)", "varchar(3)") == "ab "
    with pytest.raises(DatabaseError, match="too long for varchar"):
        assigned("'abcd'", "varchar(5)", "varchar(3)")


def test_a_column_of_bare_nulls_can_be_assigned_to_a_date(dialect):
    [column] = translator(dialect).query("select null as Returned").columns

    assert assign(functions_for(dialect), "x", column.type, parse_type("date")) == "cast(null as date)"
