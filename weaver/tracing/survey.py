"""What a body reads, through its CTEs and views. No table's columns are needed for this."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from weaver.sql.splitter import split
from weaver.sql.statements import walk
from weaver.sql.tokens import tokenize
from weaver.sql.tsql.nodes import is_temporary
from weaver.sql.types import TableName
from weaver.tracing import functions
from weaver.tracing.parsing import CALLED, parse

MOST_READS = 300  # counting each use of a CTE or a view anew
_FLAGS = ("@fault_tolerant", "@ignore_stability_threshold", "@reload", "@return_refusal")


class Unforeseeable(Exception):
    """The body's result can change while its inputs do not. The text says why."""


class Untraceable(Exception):
    """No change can be traced through the body. The text says why."""


class ViewText(NamedTuple):
    name: TableName
    text: str


# Gives a managed table's own name, or a view's text. It raises `Unforeseeable` for anything else.
Resolve = Callable[[TableName], TableName | ViewText]


@dataclass(eq=False)
class Script:
    """The body, or a view."""

    text: str
    database: str
    trees: list[exp.Expr]
    ctes: Mapping[str, exp.Expr]
    tables: dict[int, "TableName | Script"] = field(default_factory=dict)  # by the id of each name's node
    is_recursive: bool = False

    def name_of(self, node: exp.Expr) -> TableName:
        return TableName(node.text("catalog") or self.database, node.text("db") or "dbo", node.name)


@dataclass(eq=False)
class Read:
    """One occurrence of an input."""

    input: TableName


@dataclass(eq=False)
class Query:
    """One use of a script or a CTE."""

    script: Script
    tree: exp.Expr
    cte: exp.Expr | None = None
    reads: "dict[int, Read | Query]" = field(default_factory=dict)  # by the id of each name's node
    is_recursive: bool = False

    def names(self) -> Iterator[exp.Table]:
        """The names of tables in it, apart from those inside its CTEs."""
        nodes = self.tree.dfs(prune=lambda node: isinstance(node, exp.With))
        return (node for node in nodes if isinstance(node, exp.Table) and id(node) in self.reads)

    def beneath(self, node: exp.Expr | None = None) -> Iterator[Read]:
        """Every occurrence of an input that it reads, or that one of its nodes does."""
        for each in (node or self.tree).find_all(exp.Table):
            match self.reads.get(id(each)):
                case Read() as read:
                    yield read
                case Query() as query:
                    yield from query.beneath()


class Survey:
    """Raises `Unforeseeable`."""

    def __init__(self, text: str, language: str, database: str, resolve: Resolve) -> None:
        self.language, self._resolve = language, resolve
        self.inputs: dict[TableName, None] = {}  # in the order in which they are named
        self.views: dict[TableName, Script | None] = {}
        statements = split(text, language)
        self._is_one_query = len(statements) == 1 and statements[0].kind == "query"
        self.body = self._script(statements[0].text if self._is_one_query else text, database, "It")
        self._reads = 0

    def _script(self, text: str, database: str, subject: str) -> Script:
        if not (parsed := parse(text, self.language)):
            raise Unforeseeable(f"{subject} has SQL that only the engine can read.")
        trees, called = parsed
        if cause := _variation(text, self.language, trees, called):
            raise Unforeseeable(f"{subject} {cause}.")
        for node in (each for tree in trees for each in tree.find_all(exp.Table)):
            is_others = is_temporary(node) and (self._is_one_query or node.this.args.get("global_"))
            if is_others or not (
                isinstance(node.this, exp.Identifier) or (node.this and CALLED in node.this.meta)
            ):
                raise Unforeseeable(f"{subject} reads {node.name}, which the project does not load.")
        ctes = {cte.alias.casefold(): cte for tree in trees for cte in tree.find_all(exp.CTE)}
        script, made = Script(text, database, trees, ctes), _made_within(trees)
        for node in sorted(_named_tables(trees), key=lambda node: node.this.meta.get("start", 0)):
            if node.db or not (node.name.casefold() in ctes or node.name.casefold() in made):
                script.tables[id(node)] = self._look_up(script.name_of(node))
        return script

    def _look_up(self, name: TableName) -> TableName | Script:
        found = self._resolve(name)
        if isinstance(found, TableName):
            self.inputs[found] = None
            return found
        subject = f"The view {found.name.schema}.{found.name.name}"
        if found.name not in self.views:
            self.views[found.name] = None
            self.views[found.name] = self._script(found.text, found.name.database, subject)
        if not (script := self.views[found.name]):
            raise Unforeseeable(f"{subject} reads itself.")
        return script

    @property
    def scripts(self) -> list[Script]:
        return [self.body, *filter(None, self.views.values())]

    def query(self) -> Query:
        """The body with each use of a CTE or a view spelled out. Raises `Untraceable`."""
        if not self._is_one_query:
            raise Untraceable("the body has setup statements")
        for script in self.scripts:
            if len(script.ctes) < len([*script.trees[-1].find_all(exp.CTE)]):
                raise Untraceable("two CTEs of one query have the same name")
        self._reads = 0
        return self._expanded(Query(self.body, self.body.trees[-1]), [])

    def _expanded(self, query: Query, around: list[Query]) -> Query:
        script, around = query.script, [*around, query]
        for node in query.tree.dfs(prune=lambda node: isinstance(node, exp.With)):
            if not isinstance(node, exp.Table) or not isinstance(node.this, exp.Identifier):
                continue
            self._reads += 1
            if self._reads > MOST_READS:
                raise Untraceable(f"the query names more than {MOST_READS} tables, CTEs and views")
            found, cte = script.tables.get(id(node)), script.ctes.get(node.name.casefold())
            if isinstance(found, TableName):
                query.reads[id(node)] = Read(found)
            elif found:
                query.reads[id(node)] = self._expanded(Query(found, found.trees[-1]), around)
            elif again := [each for each in around if cte and each.cte is cte]:
                script.is_recursive = again[0].is_recursive = True
            elif cte:
                query.reads[id(node)] = self._expanded(Query(script, cte.this, cte), around)
        return query


def _named_tables(trees: list[exp.Expr]) -> Iterator[exp.Table]:
    tables = (node for tree in trees for node in tree.find_all(exp.Table))
    return (each for each in tables if isinstance(each.this, exp.Identifier) and not is_temporary(each))


def _made_within(trees: list[exp.Expr]) -> set[str]:
    """The bare names that setup statements give to their own tables, or that an UPDATE uses for one."""
    made = [each.find(exp.Table) for tree in trees for each in tree.find_all(exp.Create, exp.Into)]
    aliases = [each.alias for tree in trees for each in tree.find_all(exp.Table) if is_temporary(each)]
    return {name.casefold() for name in (*aliases, *(each.name for each in made if each and not each.db))}


def _variation(text: str, language: str, trees: list[exp.Expr], called: list[str]) -> str | None:
    for name in (name for name in called if name not in functions.REPEATABLE):
        return f"calls {name.lstrip('.')}, whose result may vary"
    tokens = tokenize(text, language)
    for index, token in enumerate(tokens):
        written = token.text.lower()
        is_setting = token.kind == "variable" and written.startswith("@@") and written != "@@rowcount"
        is_flag = token.kind == "variable" and written in _FLAGS
        is_time = token.kind == "string" and language != "tsql" and written.strip() in functions.VARYING_TEXTS
        if tokens.keyword(index) in functions.VARYING_WORDS or is_setting or is_flag or is_time:
            return f"reads {written}, which may vary"
    if any(tree.find(exp.TableSample) for tree in trees):
        return "takes a sample, which may vary"
    if any(each.kind == "exec" for each in walk(split(text, language))):
        return "runs EXEC, which may read anything"
    return None
