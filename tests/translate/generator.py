"""Random, well-typed T-SQL queries and scripts over a few rows of awkward values."""

import re
from random import Random

# Each column's type, and the values that its rows are drawn from.
COLUMNS = {
    "int": ("int", ["0", "1", "-1", "2", "7", "-7", "12", "100", "-250", "40000"]),
    "big": ("bigint", ["0", "3", "-9", "5000000000"]),
    "dec": ("decimal(9,2)", ["0", "1.5", "-2.5", "0.05", "99.99", "-1234.56", "7"]),
    "flt": ("float", ["0", "0.5", "-2.25", "3", "1024.125"]),
    "text": ("varchar(12)", ["''", "' '", "'a'", "'a '", "' a'", "'ab'", "'abc d'", "'b,a'", "'12'", "'-3'"]),
    "date": ("date", ["'2024-02-29'", "'2025-12-31'", "'2026-01-01'", "'2026-01-04'", "'1999-08-31'"]),
    "stamp": ("datetime2(6)", ["'2026-01-31 23:59:59.5'", "'2026-02-01'", "'2023-01-01 10:30:15.123456'"]),
}
WORDS = {
    "small": ["0", "1", "2", "3", "5"],
    "signed": ["-13", "-1", "0", "1", "2", "30"],
    "sign": ["=", "<>", "<", "<=", ">", ">="],
    "day_part": ["year", "quarter", "month", "week", "day"],
    "span": ["year", "month", "day"],
    "time_part": ["hour", "minute", "second"],
    "any_part": ["year", "quarter", "month", "dayofyear", "day", "week", "iso_week", "weekday"],
    "style": ["23", "101", "102", "103", "104", "105", "110", "111", "112"],
    "pattern": ["'a%'", "'%a%'", "'_b%'", "'%[0-9]%'", "'[^a]%'"],
    "direction": ["asc", "desc"],
    "join": ["inner", "left", "right"],
    "set": ["union", "union all", "intersect", "except"],
    "apply": ["cross", "outer"],
    "kind": list(COLUMNS),
}
# Left out, because Babelfish departs from Microsoft's documentation: narrowing a decimal's scale by CAST,
# ROUND of an integer, DATEDIFF by quarter or week, ASCII of empty text, COALESCE that starts with a constant,
# and TRANSLATE of the other case.
FORMS = {
    "int": """({int} + {int}); ({int} - {int}); ({int} * {int}); ({int} / {int}); ({int} % {int}); (-{int})
        abs({int}); ({int} & {int}); ({int} | {int}); sign({int}); len({text}); datalength({text})
        cast({dec} as int); cast({flt} as int); cast({big} as int); charindex('a', {text})
        charindex(' ', {text}, {small}); patindex({pattern}, {text}); ascii({text} + 'z'); year({stamp})
        datepart({any_part}, {date}); datepart({time_part}, {stamp}); datediff({span}, {date}, {date})
        datediff({time_part}, {stamp}, {stamp}); cast(cast({int} as varchar(12)) as int)""",
    "big": "({big} + {int}); ({big} * {int}); ({big} / {int}); ({big} % {int}); cast({int} as bigint)",
    "dec": """({dec} + {dec}); ({dec} - {int}); ({dec} * {dec}); ({dec} * {int}); (-{dec}); abs({dec})
        cast({dec} / {dec} as decimal(18,3)); cast({dec} / {int} as decimal(18,3)); round({dec}, 1)
        floor({dec}); ceiling({dec}); round({dec}, 1, 1); cast({int} as decimal(12,2))""",
    "flt": "({flt} + {flt}); ({flt} * {int}); ({flt} / {flt}); cast({dec} as float); floor({flt})",
    "text": """({text} + {text}); concat({text}, {int}); left({text}, {small}); right({text}, {small})
        ltrim({text}); rtrim({text}); trim({text}); substring({text}, {signed}, {small}); reverse({text})
        lower(upper({text})); replace({text}, 'a', {text}); replicate({text}, {small})
        stuff({text}, {small}, {small}, 'x'); cast({text} as varchar(2)); cast({int} as varchar(12))
        cast({date} as varchar(10)); convert(varchar(10), {date}, {style}); convert(varchar(19), {stamp}, 120)
        lower(datename(month, {date})); concat_ws('-', {text}, {text})
        translate(lower({text}), 'ab', 'xy')""",
    "date": """dateadd({day_part}, {signed}, {date}); eomonth({date}); eomonth({date}, {signed})
        cast({stamp} as date); datetrunc({day_part}, {date})
        cast(convert(varchar(8), {date}, 112) as date)""",
    "stamp": """dateadd({day_part}, {signed}, {stamp}); dateadd({time_part}, {signed}, {stamp})
        cast({date} as datetime2(6)); datetrunc({time_part}, {stamp}); cast({stamp} as datetime2(0))""",
    "test": """{same} {sign} {same}; {int} {sign} {dec}; {date} {sign} {stamp}; {same} is null
        {text} like {pattern}; {int} in ({int}, {int}); {int} not in ({int}, {int}); not ({test})
        {same} between {same} and {same}; ({test} and {test}); ({test} or {test})""",
}
CHOICES = """case when {test} then {same} else {same} end; coalesce({column}, {same}); nullif({same}, {same})
    iif({test}, {same}, {same}); case {any_column} when {other} then {same} end"""
# T-SQL allows these in no aggregate and no GROUP BY, so they are offered as {nested} and {nested_test}.
NESTED = "{same}; {same}; (select {same}); (select v from (values ({same})) s(v) where {test})"
NESTED_TESTS = "{test}; {test}; exists (select 1 where {test}); {same} in (select {same} union select {same})"
# {key} is an expression that uses a column.
QUERIES = [
    *["select {nested}, {any} from <t> order by id"] * 3,
    "select id from <t> where {nested_test} order by id",
    "select top (2) id from <t> order by {key} {direction}, id",
    "select id from <t> order by iif({nested_test}, id, -id) offset 1 rows fetch next 2 rows only",
    "select count(*), count(distinct {same}), sum({int}), avg({int}), min({date}), sum(c_dec) from <t>",
    "select count(*), max(id) from <t> group by {key} order by 2",
    "select count(*), max(id) from <t> group by rollup ({key}) order by 1, 2",
    "select max(id) from <t> group by id % 2 having max({key}) is not null or sum({int}) > 0 order by 1",
    "select rank() over (order by max({key})), sum(sum({int})) over () from <t> group by id order by id",
    "select rank() over (order by {key} {direction}), sum({int}) over (partition by {key} order by id)"
    " from <t> order by id",
    "select row_number() over (partition by iif({nested_test}, id % 2, 2) order by {key}, id)"
    " from <t> order by id",
    "select lag({same}) over (order by id), count(*) over (order by {key}) from <t> order by id",
    "select first_value({same}) over (order by {key}, id rows 1 preceding) from <t> order by id",
    "select id from <t> order by dense_rank() over (order by {key} {direction}), id",
    "select string_agg(cast(id as varchar(2)), ',') within group (order by {key} {direction}, id) from <t>",
    "select count(*) from (select distinct {same} as v, {any} as w from <t>) d",
    "select l.id, r.id from (select id, {same} as v from <t>) l"
    " {join} join (select id, {same} as v from <t>) r on l.v = r.v order by 1, 2",
    "select id, n from <t> {join} join (values (1), (2)) r(n) on n > id % 3 and {test} order by 1, 2",
    "select id, v from <t> {apply} apply (select {same} as v where {test}) a order by id",
    "with c as (select id, {same} as v from <t>) select a.v from c a, c b where a.id = b.id order by a.id",
    "select count(*) from (select {same} as v from <t> {set} select {same} from <t>) u",
    "select id from <t> where {same} in (select {same} from <t>) order by id",
]
# A script works on the table #t, a log, and a variable of each type. What is in <> uses only the variables.
STATEMENTS = [
    "update #t set {column} = {nested} where {test}",
    "update #t set {column} = {same} where {nested_test}; insert #log (n) values (@@rowcount)",
    "update #t set {column} = {same} output inserted.id into #seen where {test}",
    "delete #t output deleted.id into #seen where id > 1 and {test}",
    "insert #t (id, {column}) output inserted.id into #seen select id + @next, {same} from #t where id < 2"
    " and {test}; set @next += 2",
    "select {variable} = {same} from #t where id = {small}",
    "set {variable} = <{same}>",
    "if <{test}> begin {statement} end else begin {statement} end",
    "set @i{depth} = 0; while @i{depth} < 2 begin {statement}; set @i{depth} += 1 end",
    "begin try {statement}; if <{test}> throw 50001, 'Spilt', 1; {statement} end try"
    " begin catch insert #log (n) values (sign(error_number())) end catch",
    "begin try update #t set c_int = 12 / (id - {small}) end try"
    " begin catch insert #log (n) values (error_number()) end catch",
    "begin try begin tran; update #t set {column} = {same}; if <{test}> raiserror('Spilt', 16, 1); commit"
    " end try begin catch if @@trancount > 0 rollback; set @int = @@trancount end catch",
    "declare {cursor} cursor local static for select id from #t where {test} order by {key}, id; open {it};"
    " fetch next from {it} into @i{depth}; while @@fetch_status = 0 begin insert #log (n) values (@i{depth});"
    " fetch next from {it} into @i{depth} end; close {it}; deallocate {it}",
    "truncate table #log; insert #log (n) select count(*) from #t where {test}",
    "exec dbo.Noted <@int>, @int output",
    "update #t set c_int = dbo.Scaled({int}, {int}) where {test}",
]
ROUTINES = """create procedure dbo.Noted @a int, @b int output as begin
    insert #log (n) values (@a); if @a is null return; set @b = @a % 5 + 1
end
go
create function dbo.Scaled(@a int, @b int) returns int as begin
    if @b = 0 return -1; declare @c int = @a / @b; if @c > 5 set @c = 5; return @c
end
go
"""


class Generator:
    def __init__(self, seed, mixed_case):
        self.random, self.mixed_case, self.cursors = Random(seed), mixed_case, 0
        self.words, self.columns = WORDS, COLUMNS

    def query(self):
        sql = self.fill(self.random.choice(QUERIES), self.random.randint(1, 3), self.pick("kind"))
        used = [kind for kind in COLUMNS if f"c_{kind}" in sql]
        names = ", ".join(["id", *(f"c_{kind}" for kind in used)])
        return re.sub("<t>", lambda _: f"(values {self.rows(used)}) t({names})", sql)

    def text_query(self):
        """Nearly all of its values are text, and many of them differ only by case."""
        self.words = WORDS | {"kind": ["text"]}
        self.columns = COLUMNS | {"text": ("varchar(12)", ["'a'", "'a'", "'a '", "'ab'", "'b'", "'ba'"])}
        return self.query()

    def script(self):
        """It needs `ROUTINES`."""
        columns = ", ".join(f"c_{kind} {type}" for kind, (type, _) in COLUMNS.items())
        variables = ", ".join(
            f"@{kind} {type} = {self.constant(kind)}" for kind, (type, _) in COLUMNS.items()
        )
        return f"""drop table if exists #t, #log, #seen;
create table #t (id int, {columns}); insert #t values {self.rows(COLUMNS)};
create table #log (id int identity, n int); create table #seen (id int);
declare @next int = 4, @i0 int, @i1 int, @i2 int, {variables};
{self.statement(2)};
{self.statement(2)};
{self.statement(1)};
select 1, * from #t union all select 2, 0, {", ".join(f"@{kind}" for kind in COLUMNS)}
union all select 3, row_number() over (order by id), n, {", ".join(["null"] * 6)} from #log
union all select 4, id, {", ".join(["null"] * 7)} from #seen order by 1, 2"""

    def statement(self, depth):
        form = self.random.choice([each for each in STATEMENTS if depth or "{statement}" not in each])
        self.cursors += 1
        form = re.sub("{cursor}|{it}", f"k{self.cursors}", form).replace("{depth}", str(depth))
        same = self.pick("kind")
        form = re.sub(r"<(\S+)>", lambda found: re.sub(r"\bc_", "@", self.fill(found[1], 2, same)), form)
        form = self.fill(form.replace("{statement}", "<statement>"), 2, same)
        return re.sub("<statement>", lambda _: self.statement(depth - 1), form)

    def fill(self, form, depth, same):
        other = self.pick("kind")

        def part(match):
            name = match[1]
            if name in ("nested", "nested_test"):
                return self.fill(self.one_of(NESTED if name == "nested" else NESTED_TESTS), depth, same)
            if name == "key":
                kind = self.pick("kind")
                sql = self.value(kind, depth - 1)
                return sql if "c_" in sql else f"coalesce(c_{kind}, {sql})"
            if name in WORDS:
                return self.pick(name)
            plain = {"column": f"c_{same}", "variable": f"@{same}", "any_column": f"c_{other}"}
            kinds = {"same": same, "other": other, "any": self.pick("kind")}
            return plain.get(name) or self.value(kinds.get(name, name), depth)

        return re.sub(r"\{(\w+)\}", part, form)

    def value(self, kind, depth):
        if kind != "test" and (depth <= 0 or self.random.random() < 0.15):
            return f"c_{kind}" if self.random.random() < 0.7 else self.constant(kind)
        choice = kind != "test" and self.random.random() < 0.15
        form = self.one_of(CHOICES if choice else FORMS[kind])
        return self.fill(form, depth - 1, kind if choice else self.pick("kind"))

    def constant(self, kind):
        type, values = self.columns[kind]
        value = self.random.choice([*values, "null"])
        is_raised = self.random.random() < 0.4 and self.mixed_case
        return f"cast({value.upper() if is_raised else value} as {type})"

    def rows(self, kinds):
        return ", ".join(f"({', '.join([str(id), *map(self.constant, kinds)])})" for id in range(4))

    def pick(self, name):
        return self.random.choice(self.words[name])

    def one_of(self, forms):
        return self.random.choice(re.split(r"; |\n\s*", forms))
