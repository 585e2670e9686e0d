"""The author's query, with a filtered subquery in the place of some tables' names."""

from collections.abc import Callable, Iterator, Mapping

from sqlglot import exp

from weaver.sql.tokens import Tokens, edited, tokenize
from weaver.sql.types import TableName
from weaver.sql.words import TABLE_HINTS
from weaver.tracing.parsing import SPAN
from weaver.tracing.survey import Query, Read, Script

_Edit = tuple[int, int, str]


class Narrowing:
    """Each use of a CTE, or of a view with something to filter, is written out, with its own filters."""

    def __init__(
        self, language: str, table: Callable[[TableName], str], filters: Mapping[Read, Callable[[str], str]]
    ) -> None:
        """A filter gives the subquery for a table's name."""
        self._language, self._table, self._filters = language, table, filters

    def text(self, query: Query) -> str:
        return self._rewritten(query, query.script.database) if self._narrows(query) else query.script.text

    def narrowed(self, query: Query) -> Iterator[Read]:
        for each in query.reads.values() if self._is_editable(query.script) else ():
            if isinstance(each, Query):
                yield from self.narrowed(each)
            elif each in self._filters:
                yield each

    def _narrows(self, query: Query) -> bool:
        return any(self.narrowed(query))

    def _is_editable(self, script: Script) -> bool:
        """A subquery has no schema to name its columns by, and takes no hint in the old style."""
        tokens = tokenize(script.text, self._language)
        hints = (
            at for at in range(len(tokens)) if tokens.word(at) in TABLE_HINTS and tokens.word(at - 1) == "("
        )
        columns = script.trees[-1].find_all(exp.Column)
        is_odd = any(tokens.word(at - 2) != "with" for at in hints) or any(each.db for each in columns)
        return not (script.is_recursive or is_odd)

    def _rewritten(self, query: Query, database: str) -> str:
        text, tokens = query.script.text, tokenize(query.script.text, self._language)
        start, end = _inside(query.cte, tokens) if query.cte else (0, len(text))
        withs = (
            n for n in query.tree.dfs(prune=lambda n: isinstance(n, exp.With)) if isinstance(n, exp.With)
        )
        edits: list[_Edit] = [(first, last, "") for first, last in (each.meta[SPAN] for each in withs)]
        for node in query.names():
            edits += self._edits(query, node, tokens, database)
        return edited(text[start:end], sorted((a - start, b - start, new) for a, b, new in edits)).strip()

    def _edits(self, query: Query, node: exp.Table, tokens: Tokens, database: str) -> list[_Edit]:
        found, script = query.reads[id(node)], query.script
        start, end = node.parts[0].meta["start"], node.this.meta["end"] + 1
        name = script.text[start:end] if script.database == database else self._table(script.name_of(node))
        if isinstance(found, Read) and found in self._filters:
            subquery = self._filters[found](name)
        elif isinstance(found, Query) and (found.cte or self._narrows(found)):
            subquery = self._rewritten(found, database)
            if found.cte and (columns := found.cte.args["alias"].columns):
                listed = ", ".join(_written(each, script) for each in columns)
                subquery = f"select * from (\n{subquery}\n) as {_written(node.this, script)} ({listed})"
        else:
            return [(start, end, name)]
        alias = "" if node.alias else f" as {_written(node.this, script)}"
        last = node.args["alias"].this.meta["end"] + 1 if node.alias else end
        after = next((at for at, token in enumerate(tokens) if token.start >= last), len(tokens))
        has_hints = (tokens.word(after), tokens.word(after + 1)) == ("with", "(")
        hints = [(last, tokens[tokens.after(after + 1) - 1].end, "")] if has_hints else []
        return [(start, end, f"(\n{subquery}\n){alias}"), *hints]


def _written(name: exp.Expr, script: Script) -> str:
    return script.text[name.meta["start"] : name.meta["end"] + 1]


def _inside(cte: exp.Expr, tokens: Tokens) -> tuple[int, int]:
    """The span of a CTE's query, which is within its last pair of brackets."""
    closing = next(each for each in tokens if each.end == cte.meta[SPAN][1])
    openings = (each for each in tokens if each.word == "(" and each.depth == closing.depth)
    return max(each.end for each in openings if each.start < closing.start), closing.start
