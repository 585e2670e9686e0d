"""What a body reads, through its CTEs and views. No table's columns are needed for this."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from weaver.errors import SqlError
from weaver.sql.splitter import split
from weaver.sql.tsql.nodes import is_temporary
from weaver.sql.tsql.routines import routine_of
from weaver.sql.types import TableName
from weaver.tracing.functions import variation
from weaver.tracing.parsing import CALLED, parse
from weaver.tracing.syntax import spelled

MOST_READS = 300  # counting each use of a CTE or a view anew


class Unforeseeable(Exception):
    """The body's result can change while its inputs do not. The text says why."""


class Untraceable(Exception):
    """No change can be traced through the body. The text says why."""


class ViewText(NamedTuple):
    name: TableName
    text: str
    pure: Collection[str] = ()  # as `pure_functions` gives them


# Gives a managed table's own name, or a view's text. It raises `Unforeseeable` for anything else.
Resolve = Callable[[TableName], TableName | ViewText]


@dataclass(eq=False)
class Script:
    """The body, or a view."""

    text: str
    database: str
    trees: list[exp.Expr]
    schema: str  # of a bare name
    # What each name means, by the id of its node: an input, a view or a CTE.
    tables: dict[int, "TableName | Script | exp.Expr"] = field(default_factory=dict)
    is_recursive: bool = False

    def name_of(self, node: exp.Expr) -> TableName:
        return TableName(node.text("catalog") or self.database, node.text("db") or self.schema, node.name)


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


def pure_functions(texts: Mapping[str, str]) -> set[str]:
    """Those that depend on their arguments alone. `texts` has each one's SQL, after those that it calls."""
    pure = set[str]()
    for name, text in texts.items():
        try:
            body = ";\n".join(each.text for each in routine_of(text).statements)
        except SqlError:
            continue
        statements, called = parse(body, "tsql") or ([], ["what cannot be parsed"])
        tables = (t for trees in statements for t in _named_tables(trees) if not _cte_named(t, trees, "tsql"))
        if not (any(tables) or variation(body, "tsql", [], [c for c in called if c.lower() not in pure])):
            pure.add(f".{name.lower()}")
    return pure


class Survey:
    """Raises `Unforeseeable`."""

    def __init__(
        self, text: str, language: str, database: str, resolve: Resolve, pure: Collection[str] = ()
    ) -> None:
        self.language, self._resolve = language, resolve
        self.inputs: dict[TableName, None] = {}  # in the order in which they are named
        self.views: dict[TableName, Script | None] = {}
        statements = split(text, language)
        self._is_one_query = len(statements) == 1 and statements[0].kind == "query"
        self.body = self._script(statements[0].text if self._is_one_query else text, database, "It", pure)
        self._reads = 0

    def _script(self, text: str, database: str, subject: str, pure: Collection[str]) -> Script:
        if not (parsed := parse(text, self.language)):
            raise Unforeseeable(f"{subject} has SQL that only the engine can read.")
        statements, called = parsed
        trees = [tree for statement in statements for tree in statement]
        if cause := variation(
            text, self.language, trees, [each for each in called if each.lower() not in pure]
        ):
            raise Unforeseeable(f"{subject} {cause}.")
        script, made = Script(text, database, trees, "dbo" if self.language == "tsql" else ""), set[str]()
        for statement in statements:
            for node in _named_tables(statement):
                if is_temporary(node) and not (self._is_one_query or node.this.args.get("global_")):
                    continue
                if is_temporary(node) or not isinstance(node.this, exp.Identifier):
                    raise Unforeseeable(f"{subject} reads {node.name}, which the project does not load.")
                if cte := _cte_named(node, statement, self.language):
                    script.tables[id(node)] = cte
                elif node.db or not (spelled(node.this, self.language) in made or _is_alias(node, statement)):
                    script.tables[id(node)] = self._look_up(script.name_of(node))
            made |= {
                spelled(each.this, self.language) for tree in statement if (each := _temporary_made(tree))
            }
        return script

    def _look_up(self, name: TableName) -> TableName | Script:
        found = self._resolve(name)
        if isinstance(found, TableName):
            self.inputs[found] = None
            return found
        subject = f"The view {found.name.schema}.{found.name.name}"
        if found.name not in self.views:
            self.views[found.name] = None
            self.views[found.name] = self._script(found.text, found.name.database, subject, found.pure)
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
        self._reads = 0
        return self._expanded(Query(self.body, self.body.trees[-1]), [])

    def _expanded(self, query: Query, around: list[Query]) -> Query:
        script, around = query.script, [*around, query]
        for node in query.tree.dfs(prune=lambda node: isinstance(node, exp.With)):
            if (found := script.tables.get(id(node))) is None:
                continue
            self._reads += 1
            if self._reads > MOST_READS:
                raise Untraceable(f"the query names more than {MOST_READS} tables, CTEs and views")
            if isinstance(found, TableName):
                query.reads[id(node)] = Read(found)
            elif isinstance(found, Script):
                query.reads[id(node)] = self._expanded(Query(found, found.trees[-1]), around)
            elif again := [each for each in around if each.cte is found]:
                script.is_recursive = again[0].is_recursive = True
            else:
                query.reads[id(node)] = self._expanded(Query(script, found.this, found), around)
        return query


def _named_tables(trees: list[exp.Expr]) -> list[exp.Table]:
    """Those that one statement reads or changes, in written order. A function that gives rows is none."""
    made = [_temporary_made(each) for each in trees]
    tables = [
        node
        for tree in trees
        for node in tree.find_all(exp.Table)
        if not (node.this and CALLED in node.this.meta) and not node.find_ancestor(exp.Lock, exp.Drop)
        if not any(node is each for each in made)
    ]
    return sorted(tables, key=lambda node: node.this.meta.get("start", 0) if node.this else 0)


def _temporary_made(tree: exp.Expr) -> exp.Table | None:
    """In DuckDB and PostgreSQL, a temporary table has a bare name like any other."""
    into = tree.args.get("into")
    if into and into.args.get("temporary"):
        return into.find(exp.Table)  # type: ignore[no-any-return]
    return (
        tree.this.find(exp.Table)
        if isinstance(tree, exp.Create) and tree.find(exp.TemporaryProperty)
        else None
    )


def _is_alias(node: exp.Table, trees: list[exp.Expr]) -> bool:
    """Whether it is the target of a T-SQL UPDATE or DELETE, and stands for a temporary table in its FROM."""
    tables = (each for tree in trees for each in tree.find_all(exp.Table) if is_temporary(each))
    return not node.parent and any(each.alias == node.name for each in tables)


def _cte_named(node: exp.Table, trees: list[exp.Expr], language: str) -> exp.Expr | None:
    """The nearest CTE of this name that can be seen from here."""
    clauses, within, place = [], None, node.parent
    while place:
        within = place if isinstance(place, exp.CTE) else within
        if clause := place if isinstance(place, exp.With) and not place.parent else place.args.get("with_"):
            clauses.append((clause, within if within and within.parent is clause else None))
        place = place.parent
    if not clauses:  # the T-SQL parser keeps the WITH of an INSERT or UPDATE as a tree of its own
        clauses = [(each, None) for each in trees if isinstance(each, exp.With)]
    name = spelled(node.this, language)
    for clause, own in clauses if not node.db else ():
        visible = clause.expressions
        if own and not clause.args.get("recursive"):
            visible = visible[: (own.index or 0) + (language == "tsql")]
        for cte in visible:
            other = spelled(cte.args["alias"].this, language)
            if other == name or (language == "tsql" and other.casefold() == name.casefold()):
                return cte  # type: ignore[no-any-return]
    return None
