"""Cursors that only go forward."""

from weaver.program import script_variables as v
from weaver.program.steps import Branch, Cursor, Step, Variable
from weaver.sql.tsql import forms
from weaver.sql.tsql.faults import fault, refusal
from weaver.translate import queries
from weaver.translate.scopes import NameScope
from weaver.translate.variables import Variables, held


def cursor_steps(form: forms.Cursor, scope: NameScope, variables: Variables) -> list[Step]:
    if form.query:
        found = queries.query(form.query, scope)
        cursor = variables.cursor(form.name, form.scope)
        columns = [Variable(f"@@fetched {n}", each.type) for n, each in enumerate(found.columns, 1)]
        _, before = variables.cursors.get(form.name, (cursor, columns))
        is_same = [each.type for each in before] == [each.type for each in columns]
        if form.name in variables.allocated and not is_same:  # a FETCH could not tell which one it reads
            raise refusal("A cursor that is declared twice, with other types,", "Cast its columns alike.")
        variables.cursors[form.name] = cursor, columns
        variables.allocated.add(form.name)
        return [Cursor("declare", cursor, found.sql)]
    if form.name not in variables.cursors:
        raise fault(f'The cursor "{form.name}" is not declared.')
    cursor, columns = variables.cursors[form.name]
    if form.action == "deallocate":
        variables.allocated.discard(form.name)
    if form.action != "fetch":
        variables.count_rows(0)
        return [Cursor(form.action, cursor)]
    if len(form.into) != len(columns):
        raise fault(f"FETCH names {len(form.into)} variables, for {len(columns)} columns.")
    pairs = zip(form.into, columns, strict=True)
    assigned = [step for name, column in pairs for step in variables.set(name, held(scope.e, column))]
    variables.count_rows(None)
    return [Cursor("fetch", cursor, into=columns), Branch([v.ROWCOUNT], [], assigned)]
