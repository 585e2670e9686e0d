"""Confirming, when a statement runs, the columns of a table whose CREATE or ALTER may have been skipped."""

from collections.abc import Iterator

from weaver.program.steps import Expect
from weaver.sql.effects import has_star
from weaver.sql.names import normal_form
from weaver.sql.tokens import tokenize
from weaver.sql.tsql import forms
from weaver.sql.tsql.faults import refusal
from weaver.translate.tables import Tables

_REMEDY = "Give it the same columns on every path. If it has changed since the last Build, run weaver build."


def expectations(tables: Tables, text: str, form: forms.Form) -> Iterator[Expect]:
    """For the statement that has just been translated. Columns that it cannot notice may differ."""
    e, doubted = tables.e, tables.take_doubted()
    if not doubted or isinstance(form, forms.Drop | forms.Truncate):
        return
    named = {each.text.casefold() for each in tokenize(text) if each.is_name}
    is_whole = has_star(normal_form(text)) or _goes_by_position(form)
    is_altered = isinstance(form, forms.AddColumns | forms.AlterColumn | forms.DropColumns)
    for table in doubted:
        name = table.name.name if table.name else table.temporary.split(" ")[0]
        is_in_function = name.casefold() not in named
        needs_all = is_whole or is_altered or is_in_function
        if columns := [c for c in table.columns if needs_all or c.name.casefold() in named]:
            nulls = (f"cast(null as {table.type_name(e, c.type)}) as {e.quote(c.name)}" for c in columns)
            message = refusal(
                f'"{name}", with other columns than its last CREATE or ALTER gives it,', _REMEDY
            )
            yield Expect(
                f"select * from {table.sql} limit 0", f"select {', '.join(nulls)}", str(message), is_whole
            )


def _goes_by_position(form: forms.Form) -> bool:
    if isinstance(form, forms.Insert):
        is_unnamed = not form.columns or _goes_by_position(form.nested)
    else:
        whens = form.whens if isinstance(form, forms.Merge) else ()
        is_unnamed = any(each.action == "insert" and not each.columns for each in whens)
    return is_unnamed or any(each.into and not each.names for each in getattr(form, "outputs", ()))
