"""Identity columns that no CREATE TABLE of this script declares. The database is asked when it runs."""

from collections.abc import Iterator, Mapping, Sequence

from sqlglot import exp

from weaver.sql.tsql.faults import refusal
from weaver.sql.tsql.nodes import is_bare, is_column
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


def copied(query: exp.Expr, scope: NameScope, ctes: Mapping[str, exp.Expr] = {}) -> Iterator[Copied]:
    """The columns that T-SQL's SELECT … INTO would make an identity, if their source is one."""
    parts = query.args
    if not (isinstance(query, exp.Select) and parts.get("from_")) or parts.get("joins") or parts.get("group"):
        return
    ctes = {**ctes, **{each.alias.lower(): each.this for each in query.ctes}}
    for each in _copied_by(parts["from_"].this, scope, ctes):
        for output in query.expressions:
            if output.is_star:
                yield each
            elif is_column(output.unalias()) and output.unalias().name.lower() == each.column.lower():
                yield each._replace(column=output.alias_or_name)


def _copied_by(source: exp.Expr, scope: NameScope, ctes: Mapping[str, exp.Expr]) -> Iterator[Copied]:
    if not isinstance(source, exp.Table):
        yield from copied(source.unnest(), scope, ctes)
    elif is_bare(source) and (cte := ctes.get(source.name.lower())):
        yield from copied(cte, scope, {name: each for name, each in ctes.items() if each is not cte})
    elif source.name and (table := scope.context.tables.lookup(source)):
        numbers = (c.name for c in table.columns if c.type.is_integer or c.type.name == "decimal")
        yield from (Copied(name, table, name) for name in numbers if table.name or name == table.identity)
        yield from table.copies


def check_omitted(table: KnownTable, written: Sequence[str], scope: NameScope) -> None:
    """T-SQL would number the new rows in a copy of an identity, where the engines would leave nulls."""
    omitted = {each.name.lower() for each in table.columns} - {*map(str.lower, written)}
    for column, source, source_column in (each for each in table.copies if each.column.lower() in omitted):
        construct = f'Leaving out "{column}", an identity that SELECT … INTO copied,'
        message = str(refusal(construct, "Make the table with CREATE TABLE."))
        check = scope.e.fail_if(_is_identity(source, source_column, scope), message, 0, INT)
        scope.context.checks.append(check)
