"""The Fabric Warehouse."""

from collections.abc import Sequence
from textwrap import indent

from weaver.engines.tsql import attachments
from weaver.engines.tsql.dialect import TSqlDialect
from weaver.program.steps import Run, Step
from weaver.program.target import Target
from weaver.program.vocabulary import acts
from weaver.sql.standard import wrapped
from weaver.sql.tokens import tokenize
from weaver.sql.types import MAX, Column, SqlType, TableName, storable


class FabricDialect(TSqlDialect):
    name, title = "fabric", "Fabric Warehouse"
    has_defaults = False
    alters_views = conflicts_by_table = True
    # A service principal may not GRANT there, so Build does not count on giving a permission again.
    attachments_queries = (attachments.permissions(can_grant=False), attachments.MASKS)
    # Only this kind of temporary table accepts INSERT ... SELECT.
    work_options = " with (distribution = round_robin)"

    def own_type(self, type: SqlType) -> SqlType:
        return storable(type)

    def refuses(self, column: str, type: SqlType) -> str | None:
        if type.name == "char" or storable(type) == type:
            return None
        return f'A {self.title} cannot store "{column}" as {type}. Use {storable(type)}.'

    def by_code_point(self, text: str) -> str:
        return f"{text} collate Latin1_General_100_BIN2_UTF8"

    def _hex(self, digest: str) -> str:
        return f"lower(convert(varchar(64), {digest}, 2))"

    def _binary_text(self, value: str) -> str:
        return f"convert(varchar(max), {value}, 2)"

    def fence(self, name: TableName) -> TableName:
        # Any two updates of one table conflict, whichever rows they touch.
        return TableName(name.database, "_", f"Fence {name.schema}.{name.name}")

    def apply_changes(self, target: Target, changes: str) -> list[Step]:
        values = self.written(target, "s")
        insert = f"insert ({wrapped(values)})\nvalues ({wrapped(values.values())})"
        merge = f"""\
merge {self.table(target.name)} as t
using {changes} as s on {self.same(target.key, "s", "t")}
when matched and {acts("delete")} then delete
when matched then update set
    {self.updated(target)}
when not matched and {acts("insert")} then
{indent(insert, "    ")}"""
        return [Run(merge)]

    def install_procedure(self, name: TableName, create: str, kind: str = "procedure") -> list[str]:
        end = tokenize(create)[0].end  # past any comment
        return [f"{create[:end]} or alter{create[end:]}"]

    def replace_view(self, name: TableName, query: str) -> str:
        return f"create or alter view {self.table(name)} as\n{query}"

    def after_widening(self, target: Target) -> list[str]:
        # Otherwise the copy may give out the values that were copied into it.
        reseed = f"dbcc checkident({self.literal(self.table(target.name))}, reseed)"
        return [reseed] if target.identity else []

    def _identity(self, name: TableName) -> str:
        return "identity"

    def primary_key(self, name: TableName, key: Sequence[Column]) -> list[str]:
        declarable = key and not any(column.nullable or column.type.size == MAX for column in key)
        return [f"{self._constraint(name, key)} not enforced"] if declarable else []
