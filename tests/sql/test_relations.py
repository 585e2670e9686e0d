"""Which tables a body depends on: from the parser's tree, and from the token scan where there is no tree."""

import re
from random import Random

import pytest

from weaver.basics.limits import SQL_NESTING
from weaver.sql import names
from weaver.sql.names import relations

# Words that end FROM in some dialect, but can name a column in this one.
COLUMNS = {
    "tsql": ["limit", "offset", "output", "qualify", "returning", "window", "apply", "only", "using"],
    "duckdb": ["open", "print", "close", "option", "output", "set", "begin", "update", "delete", "values"],
    "postgres": ["open", "print", "close", "option", "output", "set", "merge", "insert", "qualify", "values"],
}
GRAMMAR = {
    "statement": [
        "{query}",
        "with c as ({query}) select t.a, t.b from c, {from}",
        "select t.a, t.b into Made.Here from {from}",
        "insert into <table> (a) output inserted.a, inserted.b into Made.Log (a, b) {query}",
        "update <table> set t.a = {value}, t.b = 2 from {from} where {test}",
        "delete from <table> output deleted.a, deleted.b from {from}",
        "merge <table> t using {source} on {test} when matched then update set t.a = {value}, t.b = 1;",
        "declare @a int = {value}, @b int",
        "if {test}\nbegin {statement} end else begin {statement}\n{statement} end",
        "while {test} begin try {statement} end try begin catch {statement} end catch",
    ],
    "query": [
        "select t.a, {value} from {from}",
        "select top (1) t.a, {value}\nfrom {from} where {test} order by t.a, t.b",
        "select t.a from {from} group by t.a, t.b union all select {value}",
    ],
    "from": [
        "{source}",
        "{source}, {from}",
        "{source}\nleft join {source} on {test}, {from}",
        "{source} inner merge join {source} join {source} on {test} on {test}",
        "(({source} join {source} on {test}) cross join {source}), {source}",
        "{source} cross apply [dbo].[f](t.a, {value}) f, {source}",
    ],
    "source": ["<table> t", "<table> (nolock)", "<table> t with (nolock)", "#t", "({query}) q", "dbo.f(1) f"],
    "test": ["t.a < <column>", "t.a is distinct from t.b", "exists ({query})", "t.a = {value}"],
    "value": ["t.a", "<column>", "trim(' ' from t.a)", "({query})", "case when {test} then t.a end"],
}


def found(text, dialect="tsql"):
    return " ".join(".".join(each.parts) for each in relations(text, dialect))


def generated(seed):
    """A body, and the name and line of each table that was put in it."""
    random = Random(seed)

    def expand(kind, depth):
        form = random.choice(GRAMMAR[kind][: None if depth else 1])
        return re.sub(r"\{(\w+)\}", lambda match: expand(match[1], max(depth - 1, 0)), form)

    text = re.sub("<column>", lambda _: random.choice(COLUMNS["tsql"]), expand("statement", 5))
    text = re.sub("<table>", lambda match: f"Shed.T{match.start()}", text)
    tables = re.finditer(r"Shed\.(T\d+)", text)
    return text, [(("Shed", each[1]), 1 + text.count("\n", 0, each.start())) for each in tables]


def test_the_tree_alone_finds_every_table_of_a_generated_body(monkeypatch):
    monkeypatch.delattr(names, "_scanned")
    for text, tables in map(generated, range(200)):
        assert relations(text) == tables, text


def test_the_scan_alone_finds_every_table_of_a_generated_body(monkeypatch):
    monkeypatch.setattr(names, "_parsed", lambda *_: None)
    for text, tables in map(generated, range(200)):
        assert relations(text) == tables, text


@pytest.mark.parametrize(
    ("dialect", "column"), [(dialect, column) for dialect, columns in COLUMNS.items() for column in columns]
)
def test_a_column_named_like_another_dialects_keyword_does_not_end_from(dialect, column):
    text = f"select a.Id, z.Rate from Stock.A a join Stock.Cap c on a.Amount < {column}, Stock.Z z"
    assert found(text, dialect) == "Stock.A Stock.Cap Stock.Z"
    assert found(f"{text} where ?? !", dialect) == "Stock.A Stock.Cap Stock.Z"


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("delete from A.B t using C.D, E.F returning t.a, t.b", "A.B C.D E.F"),
        ("insert into A.B(a) select 1 from C.D on conflict (a) do update set a = 1, t.b = 2", "A.B C.D"),
        ("merge into A.B t using C.D s on true when matched then update set a = 1, t.b = 2", "A.B C.D"),
        ("select 1 from A.B t, lateral (values (t.a), (t.b)) v order by t.a, t.b", "A.B"),
        ("select 1 from only A.B t for update of t; select t.a, t.b", "A.B"),
    ],
)
def test_a_native_clause_ends_from(dialect, text, expected):
    assert found(text, dialect) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Id in (select Id from A.B) or case when exists (select 1 from C.D) then 1 end = 1", "A.B C.D"),
        ("(select max(n) from A.B) > t.n", "A.B"),
        ("select try_parse(a as date using t.Culture), t.b from A.B t", "A.B"),
        ("insert A.B(a) values (1)", "A.B"),
        ("create table A.B (a int) drop table A.C truncate table A.D alter table A.E add b int exec A.p", ""),
        ("create view A.V as select a from A.B", "A.B"),
        ("select 1 from A.B (holdlock), A.C (nolock, readpast), A.f(1), S.Db..T, S.tempdb.dbo.#t", "A.B A.C"),
        (
            "select 1 from A.B declare c cursor for select 1 from A.C, A.D select 1 from A.E",
            "A.B A.C A.D A.E",
        ),
        ("select 1 from openrowset(bulk 'a.csv') r, A.B print (select 1 from A.C)", "A.B A.C"),
        ("select 1 from A.B end", "A.B"),
        (f"select {'- ' * 20000}1 from A.B", "A.B"),
        (f"select 1 from {'(' * SQL_NESTING}A.B cross join A.C{')' * SQL_NESTING}", "A.B A.C"),
    ],
    ids=lambda text: text[:40],
)
def test_tsql_has_its_relations_whether_or_not_it_parses(text, expected):
    assert found(text) == expected
