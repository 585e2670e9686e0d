"""The author's T-SQL, verbatim but for what sends its results to staging."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from weaver.engines.bodies.base import MARKER, Bodies, Given, Into, Results, at_line
from weaver.engines.executor import Executor
from weaver.engines.inventory import Refused
from weaver.engines.tsql.dialect import TSqlDialect
from weaver.engines.tsql.procedure import parameter
from weaver.program.steps import Run, Stage, Step, Verbatim, substitute
from weaver.sql.names import replace_variables
from weaver.sql.queries import parts, without_rows
from weaver.sql.splitter import batches
from weaver.sql.statements import Body, Statement, walk
from weaver.sql.tokens import edited, tokenize
from weaver.sql.types import Column, national


def _temporary_tables(body: Body) -> list[str]:
    """A body can make no other table, and use no temporary one that it has not made."""
    tokens = tokenize(body.text)
    made = (each.text for at, each in enumerate(tokens) if tokens.word(at - 1) in ("table", "into"))
    return [name for name in dict.fromkeys(made) if name.startswith("#") and not name.startswith("##")]


class VerbatimBodies(Bodies):
    _sql: TSqlDialect
    sees_all_inputs = False

    def shapes(self, body: Body, given: Given) -> Results:
        found = self._probed(body, given)
        first = found.get(0, ())
        texts = [each for each in first if each.type.is_text]
        if texts and len({"", *(each.name.casefold() for each in first)}) > len(first):
            wide = texts  # if the server will not tell, since that loses no character
            with suppress(Refused):
                told = zip(texts, self._probed(body, given, texts)[0], strict=True)
                wide = [each for each, probed in told if probed.type.is_national]
            found[0] = [each._replace(type=national(each.type)) if each in wide else each for each in first]
        return found

    def _probed(self, body: Body, given: Given, texts: Sequence[Column] = ()) -> Results:
        """Only a value shows whether text is `nvarchar`, so result 0 gives one for each of `texts`."""

        def probe(statement: Statement) -> str:
            if statement.result is None:
                return without_rows(statement)
            empty = without_rows(replace(statement, kind="select into"))
            if texts and statement.result == 0:
                ctes, select, _ = parts(empty)
                values = ", ".join(f"isnull({self._sql.column(each, 'q')} + '', '')" for each in texts)
                row = f"(select 1 as n) as one left join (\n{select}\n) as q on 1 = 0"
                empty = f"{ctes}\nselect {values} from {row}"
            return f"begin select 0 as {MARKER}{statement.result}; {empty}\nend"

        writes = [each for each in walk(body.statements) if each.kind in ("query", "select into", "insert")]
        script = [f"declare {parameter(each)} {each.type};" for each in given.variables]
        script.append(edited(body.text, [(each.start, each.end, probe(each)) for each in writes]))
        whole = ";\n".join([*self._create_given(given), "\n".join(script)])
        # Within EXEC, so that what the body sets does not outlast it.
        return self._marked_results([self._sql.alone(whole)])

    def steps(self, body: Body, given: Given, into: Sequence[Into]) -> list[Step]:
        results = [each for each in walk(body.statements) if each.result is not None]
        edits = [(each.start, each.end, self._insert(each, into[each.result or 0])) for each in results]
        tables = [Stage(self._sql.create_work(each.work, each.columns)) for each in into]
        own = [] if self._sql.scopes_temporary_tables else _temporary_tables(body)
        drops = [Run(f"drop table if exists {self._sql.quote(name)}") for name in own]  # an earlier call's
        return [*tables, *drops, Verbatim(edited(body.text, edits).strip("\n"))]

    def _insert(self, statement: Statement, into: Into) -> str:
        ctes, select, options = parts(statement.text)
        columns = self._sql.listed(into.supplied)
        alias = f"q ({columns})" if into.by_position else "q"
        insert = f"insert into {self._sql.work(into.work)} ({columns})"
        values = {c.name: f"cast({self._sql.column(c, 'q')} as {c.type})" for c in into.supplied}
        query = f"select {columns} from (\n{select}\n) as {alias}{substitute(into.where(values), parameter)}"
        return "\n".join(filter(None, [ctes, insert, query, options]))

    def query(self, body: Body, given: Given) -> str:
        return replace_variables(body.statements[0].text, {each.name: str(each) for each in given.variables})

    def run_script(self, executor: Executor, text: str) -> None:
        for batch, line in batches(text):
            with at_line(line):
                executor.results += executor.session.results(batch)
