"""Identity columns that no CREATE TABLE of this script declares. The database is asked when it runs."""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from weaver.sql.tsql.faults import refusal
from weaver.sql.tsql.nodes import is_column
from weaver.sql.types import INT
from weaver.translate.scopes import NameScope
from weaver.translate.tables import Copied, KnownTable


def _is_identity(table: KnownTable, column: str, scope: NameScope) -> str:
    return f"exists (select 1 {table.identities(scope.e)} and o.c = {scope.e.literal(column)})"


def presumed(table: KnownTable, scope: NameScope) -> str | None:
    """Guess the identity column of a table that an earlier script made, and add a check of the guess."""
    likely = next((c.name for c in table.columns if c.type.is_integer and not c.nullable), None)
    if not (table.name and likely):
        return None
    message = "Msg 213: Fewer values are given than there are columns. Name the columns to be written."
    scope.context.checks.append(scope.e.fail_if(f"not {_is_identity(table, likely, scope)}", message, 0, INT))
    return likely


def copied(query: exp.Expr, scope: NameScope) -> Iterator[Copied]:
    """The columns that T-SQL's SELECT … INTO would make an identity, if their source is one."""
    if not isinstance(query, exp.Select) or query.args.get("joins") or query.args.get("group"):
        return
    sources = [each for each in map(query.args.get, ("from_", "with_")) if each]
    if any(each.find(exp.Join, exp.SetOperation, exp.Group) for each in sources):
        return
    tables = (node for each in sources for node in each.find_all(exp.Table))
    for table in filter(None, (scope.context.tables.lookup(node) for node in tables if node.name)):
        numbers = (c.name for c in table.columns if c.type.is_integer or c.type.name == "decimal")
        own = (Copied(name, table, name) for name in numbers if table.name or name == table.identity)
        for each in (*own, *table.copies):
            for output in query.expressions:
                if output.is_star:
                    yield each
                elif is_column(output.unalias()) and output.unalias().name.lower() == each.column.lower():
                    yield each._replace(column=output.alias_or_name)


def check_omitted(table: KnownTable, written: Sequence[str], scope: NameScope) -> None:
    """T-SQL would number the new rows in a copy of an identity, where the engines would leave nulls."""
    omitted = {each.name.lower() for each in table.columns} - {*map(str.lower, written)}
    for column, source, source_column in (each for each in table.copies if each.column.lower() in omitted):
        construct = f'Leaving out "{column}", an identity that SELECT … INTO copied,'
        message = str(refusal(construct, "Make the table with CREATE TABLE."))
        check = scope.e.fail_if(_is_identity(source, source_column, scope), message, 0, INT)
        scope.context.checks.append(check)
