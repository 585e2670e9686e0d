"""Random, well-typed T-SQL queries over a few rows of awkward values."""

import re
from random import Random

# Each column's type, and the values that its rows are drawn from. Text is in one letter case, since the test
# server may ignore case.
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
    "span": ["year", "month", "week", "day"],
    "time_part": ["hour", "minute", "second"],
    "any_part": ["year", "quarter", "month", "dayofyear", "day", "week", "iso_week", "weekday"],
    "style": ["23", "101", "102", "103", "104", "105", "110", "111", "112"],
    "pattern": ["'a%'", "'%a%'", "'_b%'", "'%[0-9]%'", "'[^a]%'"],
    "direction": ["asc", "desc"],
    "join": ["inner", "left", "right"],
    "set": ["union", "union all", "intersect", "except"],
    "kind": list(COLUMNS),
}
# Left out, because Babelfish departs from Microsoft's documentation: narrowing a decimal's scale by CAST,
# ROUND of an integer, DATEDIFF by quarter, ASCII of empty text, and COALESCE that starts with a constant.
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
        lower(datename(month, {date})); concat_ws('-', {text}, {text}); translate({text}, 'ab', 'xy')""",
    "date": """dateadd({day_part}, {signed}, {date}); eomonth({date}); eomonth({date}, {signed})
        cast({stamp} as date); datetrunc({day_part}, {date})
        cast(convert(varchar(8), {date}, 112) as date)""",
    "stamp": """dateadd({day_part}, {signed}, {stamp}); dateadd({time_part}, {signed}, {stamp})
        cast({date} as datetime2(6)); datetrunc({time_part}, {stamp}); cast({stamp} as datetime2(0))""",
    "test": """{same} {sign} {same}; {int} {sign} {dec}; {date} {sign} {stamp}; {same} is null
        {text} like {pattern}; {int} in ({int}, {int}); {int} not in ({int}, {int}); not ({test})
        {same} between {same} and {same}; ({test} and {test}); ({test} or {test})""",
}
CHOICES = "case when {test} then {same} else {same} end; coalesce({column}, {same}); nullif({same}, {same})"
QUERIES = [
    *["select {same}, {any} from <t> order by id"] * 3,
    "select id from <t> where {test} order by id",
    "select top (2) id from <t> order by <key> {direction}, id",
    "select count(*), count(distinct {same}), sum({int}), avg({int}), min({date}), sum(c_dec) from <t>",
    "select count(*), max(id) from <t> group by <key> order by 2",
    "select rank() over (order by <key> {direction}), sum({int}) over (partition by <key> order by id)"
    " from <t> order by id",
    "select lag({same}) over (order by id), count(*) over (order by <key>) from <t> order by id",
    "select l.id, r.id from (select id, {same} as v from <t>) l"
    " {join} join (select id, {same} as v from <t>) r on l.v = r.v order by 1, 2",
    "select count(*) from (select {same} as v from <t> {set} select {same} from <t>) u",
    "select id from <t> where {same} in (select {same} from <t>) order by id",
]


def query(seed):
    random = Random(seed)

    def fill(form, depth, same):
        def part(match):
            name = match[1]
            if name == "column":
                return f"c_{same}"
            if name in WORDS:
                return random.choice(WORDS[name])
            return value({"same": same, "any": random.choice(WORDS["kind"])}.get(name, name), depth)

        return re.sub(r"\{(\w+)\}", part, form)

    def value(kind, depth):
        if kind != "test" and (depth <= 0 or random.random() < 0.15):
            return f"c_{kind}" if random.random() < 0.7 else constant(kind)
        choice = kind != "test" and random.random() < 0.15
        form = random.choice(re.split(r"; |\n\s*", CHOICES if choice else FORMS[kind]))
        return fill(form, depth - 1, kind if choice else random.choice(WORDS["kind"]))

    def constant(kind):
        type, values = COLUMNS[kind]
        return f"cast({random.choice([*values, 'null'])} as {type})"

    def table(sql):
        used = [kind for kind in COLUMNS if f"c_{kind}" in sql]
        rows = ", ".join(f"({', '.join([str(id), *map(constant, used)])})" for id in range(4))
        return f"(values {rows}) t({', '.join(['id', *(f'c_{kind}' for kind in used)])})"

    form = random.choice(QUERIES)
    sql = fill(form, random.randint(1, 3), random.choice(WORDS["kind"]))
    sql = re.sub("<key>", lambda _: f"c_{random.choice(WORDS['kind'])}", sql)
    return re.sub("<t>", lambda _: table(sql), sql)
