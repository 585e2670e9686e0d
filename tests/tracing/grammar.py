"""Queries drawn from a grammar. Each gives the same rows however an engine runs it."""

from itertools import count
from typing import NamedTuple

INT, TEXT = "int", "text"


class Column(NamedTuple):
    sql: str
    kind: str
    is_chosen: bool = False  # text that an engine picked from among equal values, such as 'a' and 'a '


class Source(NamedTuple):
    """Something that FROM can name."""

    sql: str
    columns: list[Column]
    key: list[str] | None  # columns that no two rows share


def _table(name, key, **kinds):
    return Source(name, [Column(*each) for each in kinds.items()], key)


SALE = _table("farm.sale", ["id"], id=INT, shop=INT, crop=TEXT, kilos=INT)
SHOP = _table("farm.shop", ["shop"], shop=INT, town=INT, label=TEXT)
CROP = _table("farm.crop", ["crop"], crop=TEXT, town=INT, price=INT)
VISIT = _table("farm.visit", None, shop=INT, crop=TEXT, hour=INT)


class Grammar:
    def __init__(self, chance, language, *, picks_any_text=False):
        """`picks_any_text` for a server whose choice between 'a' and 'a ' depends on its plan."""
        self.chance, self.is_tsql, self.picks_any_text = chance, language == "tsql", picks_any_text
        self.tables, self.views = [SALE, SALE, SHOP, SHOP, CROP, VISIT], {}
        self._numbers, self._ctes = count(1), []

    def maybe(self, share):
        return self.chance.random() < share

    def table(self):
        """The whole body of a table, with its columns and its key."""
        self._ctes, depth = [], self.chance.choice([0, 0, 1, 1, 2])
        found = self.query(depth)
        while not found.key or self.maybe(0.15):
            found = self.grouped([self.aliased(self.named(found))], "")
        if self.maybe(0.85):  # the other bodies may have null keys, which are rejected
            inner = self.aliased(self.named(found))
            tests = " and ".join(f"{name} is not null" for name in inner.key)
            found = found._replace(sql=f"select * from {inner.sql} where {tests}")
        return found._replace(sql=self._with_ctes(found.sql))

    def _with_ctes(self, sql):
        return f"with {', '.join(cte for cte, _ in self._ctes)}\n{sql}" if self._ctes else sql

    # Sources

    def source(self, depth):
        if self._ctes and self.maybe(0.15):
            return self.aliased(self.chance.choice(self._ctes)[1])
        if not depth or self.maybe(0.5):
            return self.aliased(self.chance.choice(self.tables))
        if self.maybe(0.7):
            return self.aliased(self.named(self.query(depth - 1)))
        outer, self._ctes = self._ctes, []
        found, name = self.query(depth - 1), f"farm.view{next(self._numbers)}"
        self.views[name], self._ctes = self._with_ctes(found.sql), outer
        return self.aliased(found._replace(sql=name))

    def named(self, found):
        if self.maybe(0.5):
            return found._replace(sql=f"({found.sql})")
        name = f"part{next(self._numbers)}"
        listed = f" ({', '.join(each.sql for each in found.columns)})" if self.maybe(0.2) else ""
        self._ctes.append((f"{name}{listed} as ({found.sql})", found._replace(sql=name)))
        return self._ctes[-1][1]

    def aliased(self, found):
        alias = f"t{next(self._numbers)}"
        columns = [each._replace(sql=f"{alias}.{each.sql}") for each in found.columns]
        return Source(f"{found.sql} as {alias}", columns, found.key and [f"{alias}.{n}" for n in found.key])

    # Expressions

    def column(self, sources, kind=None):
        columns = [c for each in sources for c in each.columns if kind in (None, c.kind)]
        return self.chance.choice(columns) if columns else None

    def value(self, sources, kind=None):
        one = self.column(sources, kind)
        if not one or self.maybe(0.7) or (one.is_chosen and self.picks_any_text):
            return one
        if one.kind == INT:
            other = self.column(sources, INT).sql
            forms = ["{0} % 2", "{0} + 1", "coalesce({0}, 0)", "coalesce({0}, {1})", "({0} + {1}) % 3"]
            return Column(self.chance.choice(forms).format(one.sql, other), INT)
        length = "datalength" if self.is_tsql else "length"
        forms = {"upper({})": TEXT, "concat({}, '!')": TEXT, "coalesce({}, 'a')": TEXT, length + "({})": INT}
        form = self.chance.choice([each for each in forms if kind in (None, forms[each])])
        return Column(form.format(one.sql), forms[form])

    def match(self, sources, added):
        """A condition between two sides, and whether each left row meets at most one on the right."""
        by_key = added.key and len(added.key) == 1 and self.maybe(0.6)
        right = next(c for c in added.columns if c.sql == added.key[0]) if by_key else self.value([added])
        if not (left := self.value(sources, right.kind)):
            return "1 = 1", False
        if self.maybe(0.06):
            return f"{left.sql} <= {right.sql}" if left.kind == INT else f"{left.sql} <> {right.sql}", False
        test = " = ".join(self.chance.sample([left.sql, right.sql], 2))
        if self.maybe(0.04):
            return f"({test} or {right.sql} is null)", False
        return test, bool(by_key)

    def test(self, sources):
        one = self.column(sources)
        if one.kind == TEXT:
            return self.chance.choice([f"{one.sql} <> 'b'", f"{one.sql} is not null"])
        forms = ["{} > 1", "{} <> 2", "({0} is null or {0} < 4)", "{} % 2 = 1", "{} is not null"]
        return self.chance.choice(forms).format(one.sql)

    def tied(self, sources, depth):
        """A source for a subquery, with the WHERE that ties it to the outer rows."""
        inner = self.source(max(depth - 1, 0))
        return inner, f"from {inner.sql} where {self.match(sources, inner)[0]}"

    def condition(self, sources, depth):
        if self.maybe(0.45):
            return self.test(sources)
        inner, rest = self.tied(sources, depth)
        form, one = (
            self.chance.choice(["exists", "not exists", "in", "not in", "count"]),
            self.column(sources),
        )
        if form.endswith("in") and (other := self.column([inner], one.kind)):
            return f"{one.sql} {form} (select {other.sql} {rest if self.maybe(0.4) else f'from {inner.sql}'})"
        test = f"(select count(*) {rest}) < 2" if "exists" not in form else f"{form} (select 1 {rest})"
        return f"({test} or {self.test(sources)})" if self.maybe(0.15) else test

    def aggregate(self, sources):
        one = self.column(sources, INT)
        forms = ["sum({})", "min({})", "max({})", "count({})", "count(distinct {})"]
        return f"cast({self.chance.choice(forms).format(one.sql) if one else 'count(*)'} as int)"

    # Queries

    def query(self, depth):
        if self.maybe(0.12):
            return self.set_operation(depth)
        sources, rest, key = self.joined(depth)
        if self.maybe(0.4):
            rest += f" where {self.condition(sources, depth)}"
        shape = self.chance.choices([self.grouped, self.windowed, self.distinct, None], [3, 2, 1, 5])[0]
        if shape == self.windowed:
            return self.windowed(sources, rest, key)
        if shape:
            return shape(sources, rest)
        more = [self.value(sources) for _ in range(self.chance.randint(1, 3))]
        if self.maybe(0.2):
            inner, tied = self.tied(sources, depth)
            more.append(Column(f"(select {self.aggregate([inner])} {tied})", INT))
        found = self.selecting(self.keys(sources, key), more, rest, is_unique=bool(key))
        return self.limited(found) if self.maybe(0.04) else found

    def keys(self, sources, key):
        return [column for each in sources for column in each.columns if column.sql in (key or ())]

    def selecting(self, key, more, rest, *, is_unique=True, prefix=""):
        number, items = next(self._numbers), [*key, *more]
        names = [f"c{number}_{place}" for place in range(len(items))]
        listed = ", ".join(f"{item.sql} as {name}" for item, name in zip(items, names, strict=True))
        columns = [item._replace(sql=name) for item, name in zip(items, names, strict=True)]
        return Source(f"select {prefix}{listed} {rest}", columns, names[: len(key)] if is_unique else None)

    def joined(self, depth):
        sources = [self.source(depth)]
        rest, key = f"from {sources[0].sql}", sources[0].key
        for _ in range(self.chance.choice([0, 1, 1, 1, 2, 2, 3])):
            kind = self.chance.choices(["inner", "left", "right", "full", "apply"], [8, 7, 1, 1, 2])[0]
            if kind == "apply":
                added, joining = self.applied(sources, depth)
                is_single = True
            else:
                added = self.source(depth)
                on, is_single = self.match(sources, added)
                if kind == "full" and not (" = " in on and " or " not in on):  # PostgreSQL needs an equality
                    kind = "left"
                if kind != "full" and self.maybe(0.15):
                    on += f" and {self.condition([*sources, added], 0)}"
                joining, is_single = (
                    f" {kind} join {added.sql} on {on}",
                    is_single and kind in ("inner", "left"),
                )
            key = key if is_single else key and added.key and [*key, *added.key]
            rest += joining
            sources.append(added)
        return sources, rest, key

    def applied(self, sources, depth):
        inner, rest = self.tied(sources, depth)
        if (one := self.column([inner], INT)) and self.maybe(0.5):
            found = self.limited(self.selecting([one], [], rest), 1)
        else:
            found = self.selecting([], [Column(self.aggregate([inner]), INT)], rest)
        added, is_outer = self.aliased(found._replace(sql=f"({found.sql})", key=None)), self.maybe(0.5)
        if self.is_tsql:
            return added, f" {'outer' if is_outer else 'cross'} apply {added.sql}"
        return (
            added,
            f" left join lateral {added.sql} on true" if is_outer else f" cross join lateral {added.sql}",
        )

    def limited(self, found, rows=4):
        if not found.key:
            return found
        ordered = f"{found.sql} order by {', '.join(found.key)}"
        sql = (
            ordered.replace("select ", f"select top {rows} ", 1)
            if self.is_tsql
            else f"{ordered} limit {rows}"
        )
        return found._replace(sql=f"select * from ({sql}) as limited" if rows > 1 else sql)

    def several(self, sources):
        values = {
            each.sql: each for each in (self.value(sources) for _ in range(self.chance.choice([1, 1, 2])))
        }
        return [each._replace(is_chosen=each.kind == TEXT) for each in values.values()]

    def grouped(self, sources, rest):
        key = self.several(sources)
        listed = ", ".join(each.sql for each in key)
        rolls_up = self.maybe(0.03) and not self.picks_any_text
        rest = f"{rest or f'from {sources[0].sql}'} group by {f'rollup({listed})' if rolls_up else listed}"
        rest += f" having {self.aggregate(sources)} > 1" if self.maybe(0.2) else ""
        totals = [Column(self.aggregate(sources), INT) for _ in range(self.chance.randint(1, 2))]
        return self.selecting(key, totals, rest, is_unique=not rolls_up)

    def distinct(self, sources, rest):
        return self.selecting(self.several(sources), [], rest, prefix="distinct ")

    def windowed(self, sources, rest, key):
        parts = self.several(sources)
        over = f"partition by {', '.join(each.sql for each in parts)}" if self.maybe(0.95) else ""
        if key and over and self.maybe(0.5):  # the latest row for each key
            place = Column(
                f"row_number() over ({over} order by {', '.join(f'{each} desc' for each in key)})", INT
            )
            found = self.selecting(
                [c._replace(is_chosen=False) for c in parts], [self.value(sources), place], rest
            )
            inner = self.aliased(self.named(found))
            return found._replace(sql=f"select * from {inner.sql} where {inner.columns[-1].sql} = 1")
        one = self.column(sources, INT)
        calls = [f"sum({one.sql}) over ({over})", f"rank() over ({over} order by {one.sql})"] if one else []
        more = [
            Column(f"cast({self.chance.choice([*calls, f'count(*) over ({over})'])} as int)", INT),
            *parts,
        ]
        return self.selecting(self.keys(sources, key), more, rest, is_unique=bool(key))

    def set_operation(self, depth):
        operator = self.chance.choices(["union all", "union", "intersect", "except"], [5, 1, 1, 1])[0]
        kinds, arms = self.chance.choice([[INT], [INT, INT], [TEXT], [INT, TEXT]]), []
        for number in range(self.chance.choice([2, 2, 3])):
            sources, rest, _ = self.joined(depth) if self.maybe(0.3) else self.single(depth)
            values = [self.value(sources, kind) for kind in kinds]
            spare = {INT: Column("1", INT), TEXT: Column("cast('a' as varchar(9))", TEXT)}
            values = [v if v and v.kind == k else spare[k] for v, k in zip(values, kinds, strict=True)]
            tag = [Column(str(number), INT)] if operator == "union all" else []
            arms.append(self.selecting([*values, *tag], [], rest, is_unique=not tag))
        columns = [each._replace(is_chosen=each.kind == TEXT) for each in arms[0].columns]
        return Source(f" {operator} ".join(each.sql for each in arms), columns, arms[0].key)

    def single(self, depth):
        found = self.source(depth)
        return [found], f"from {found.sql}", found.key
