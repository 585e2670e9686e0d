"""`[_].[Load]` and `[_].[Test]`: one object from plain SQL, recorded in the catalogue as a run would."""

from collections.abc import Mapping
from textwrap import indent

from weaver.basics.states import ErrorNumber, EventKind, Task
from weaver.engines.tsql.dialect import TSqlDialect
from weaver.engines.tsql.procedure import parameter
from weaver.program import variables as v
from weaver.program.steps import Variable
from weaver.sql.standard import wrapped
from weaver.sql.types import TableName

_INDENT = "    "
_ITEM = "@item_name nvarchar(128) = null"
_GUID = "lower(cast(newid() as varchar(36)))"
_CATCH = """\
begin catch
    select @error = error_number(), @message = error_message();
    -- A missing table ends a procedure without running its own CATCH.
    if @@trancount > 0 rollback;
end catch;"""
_THROW_AGAIN = f"""\
if @error is not null
begin
    -- THROW takes none of the engine's own numbers, and reads a lone percent sign as a format.
    if @error not between 50000 and 999999 set @error = {ErrorNumber.ENGINE_ERROR};
    set @message = replace(left(@message, 1000), '%', '%%');
    throw @error, @message, 1;
end;"""


def entry_procedures(sql: TSqlDialect, item: str, target: str, catalogue: str | None) -> dict[str, str]:
    """`catalogue` is None where the target cannot reach it. They then do their work and record nothing."""
    writer = _Writer(sql, item, target, catalogue)
    return {"Load": writer.load(), "Test": writer.test()}


def _call(task: Task, arguments: Mapping[Variable, str]) -> str:
    """Run the procedure that `@procedure` names. Only its quoted name is spliced into the text."""
    declared, passed, values = [], [], []
    for each, value in arguments.items():
        output = " output" if each in v.SIGNATURES[task].outputs else ""
        declared.append(f"@{each.name} {each.type}{output}")
        passed.append(f"{parameter(each)} = @{each.name}{output}")
        values.append(f"@{each.name} = {value}{output}")
    return f"""\
set @call = N'exec ' + @procedure + N'
    {wrapped(passed)}';
exec sp_executesql @call,
    N'{wrapped(declared)}',
    {wrapped(values)};"""


class _Writer:
    def __init__(self, sql: TSqlDialect, item: str, target: str, catalogue: str | None) -> None:
        self._sql, self._item, self._target, self._catalogue = sql, item, target, catalogue

    def load(self) -> str:
        flags = (v.FAULT_TOLERANT, v.IGNORE_THRESHOLDS, v.RELOAD)
        given = {each: f"@{each.name}" for each in (*flags, v.WHOLE, v.WORKFLOW, v.PEPPER)} | {
            v.RETURN_REFUSAL: "1"
        }
        taken = {v.OUTCOME: "@result", v.MESSAGE: "@message"}
        conflict, refused = ErrorNumber.UNIQUE_CONFLICT, ErrorNumber.REFUSED
        kept = (v.FENCE, v.BOOKMARK, v.REFUSAL, *v.ROW_COUNTS)
        run = f"""\
begin try
{indent(_call(Task.LOAD, given | taken | {each: f"@{each.name}" for each in kept}), _INDENT)}
end try
{_CATCH}
if @error is not null
    select @result = case when @error between 51000 and 51999 then 'Failed' else 'Error' end, @fence = null;
else if @refusal is not null
    set @error = case when @refusal = {conflict} then @refusal else {refused} end;"""
        counts = {v.column_name(count): f"@{count}" for count in v.COUNTS}
        copy = self._insert("BookmarkHistory", {"Fence number": "@fence", "Bookmark datetime": "@bookmark"})
        return self._procedure(
            "Load",
            [
                *(f"@{flag.name} bit = 0" for flag in flags),
                _ITEM,
                "@pepper nvarchar(4000) = null",
                "@whole bit = 0",
            ],
            [f"@{each.name} {each.type}" for each in kept],
            self._find("Load"),
            run,
            self._record({"Task type": "'load'", "Is reload": "@reload", **counts}),
            f"if @fence is not null\n{indent(copy, _INDENT)}" if self._catalogue else "",
        )

    def test(self) -> str:
        test = _call(Task.TEST, {v.MISSING: "@failures", v.UNEXPECTED: "@unexpected"})
        assumption = _call(Task.ASSUMPTION, {v.VIOLATIONS: "@failures"})
        run = f"""\
begin try
    if @task = 'Test'
    begin
{indent(test, _INDENT * 2)}
        set @failures = @failures + @unexpected;
    end
    else
    begin
{indent(assumption, _INDENT * 2)}
    end;
    set @result = case when @failures = 0 then 'Succeeded' else 'Failed' end;
end try
{_CATCH}
if @error is not null
    select @result = 'Error', @failures = null;"""
        return self._procedure(
            "Test",
            [_ITEM],
            ["@failures bigint", "@unexpected bigint"],
            self._find("Test", "Assumption"),
            run,
            self._record({"Task type": "@task", "Failure count": "@failures"}),
        )

    def _procedure(self, name: str, parameters: list[str], variables: list[str], *phases: str) -> str:
        opening = f"""\
set nocount on;
declare @item nvarchar(128) = {self._sql.literal(self._item)};
declare @schema nvarchar(128) = left(@object_name, abs(charindex('.', @object_name) - 1));
declare @object nvarchar(128) = substring(@object_name, charindex('.', @object_name) + 1, 128);
declare @workflow varchar(36) = {_GUID};
declare @started datetime2(6) = {self._sql.now};
declare @number bigint, @task varchar(16), @procedure nvarchar(600), @call nvarchar(4000);
declare @result varchar(16), @message nvarchar(4000), @error int;
declare {wrapped(variables)};"""
        heading = indent(",\n".join(["@object_name nvarchar(261)", *parameters]), _INDENT)
        body = indent("\n\n".join(filter(None, [opening, *phases, _THROW_AGAIN])), _INDENT)
        return f"create procedure [_].[{name}]\n{heading}\nas\nbegin\n{body}\nend"

    def _find(self, *tasks: str) -> str:
        tries = "".join(
            f"if object_id('[_].' + quotename('{task} ' + @object_name)) is not null set @task = '{task}';\n"
            for task in tasks
        )
        return f"""\
{tries}if @task is null or isnull(@item_name, @item) <> @item
    throw {ErrorNumber.NOT_BUILT}, 'No such object is installed here. Give its name as Schema.Object.', 1;
set @procedure = '[_].' + quotename(@task + ' ' + @object_name);"""

    def _record(self, particulars: Mapping[str, str]) -> str:
        if not self._catalogue:
            return ""
        event = {
            "Workflow number": "@number",
            "Event ID": _GUID,
            "Event": f"'{EventKind.CALLED}'",
            "Event datetime": self._sql.now,
            "Target name": self._sql.literal(self._target),
            "Result": "@result",
            "Message": "@message",
        }
        return f"""\
-- Record the call, whatever came of it.
select @number = [Workflow number] from {self._table("Gate")};
{self._insert("WorkflowEvent", {**event, **particulars})}"""

    def _insert(self, table: str, values: Mapping[str, str]) -> str:
        row = {"Item name": "@item", "Schema name": "@schema", "Object name": "@object"}
        row |= {"Workflow ID": "@workflow", "Started datetime": "@started", **values}
        columns = wrapped(map(self._sql.quote, row))
        return f"insert into {self._table(table)} (\n    {columns})\nvalues (\n    {wrapped(row.values())});"

    def _table(self, name: str) -> str:
        spell = self._sql.table if self._target == self._catalogue else self._sql.foreign
        return spell(TableName(self._catalogue or "", "_", name))
