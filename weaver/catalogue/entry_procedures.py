"""`[_].[Load]` and `[_].[Test]`: one object from plain SQL, recorded in the catalogue as a run would."""

from weaver.catalogue.database import Database
from weaver.program.signature import COUNTS


def entry_procedures(target: Database, catalogue: Database, item: str) -> dict[str, str]:
    """Where the catalogue cannot be reached from the target, they do their work and record nothing there."""
    sql = target.dialect
    is_recorded = target.name == catalogue.name or target.server.reads_across_databases
    table = sql.table if target.name == catalogue.name else sql.foreign
    gate, events, history = (
        table(catalogue.table(name)) for name in ("Gate", "WorkflowEvent", "BookmarkHistory")
    )
    counts = ", ".join(f"@{count}" for count in COUNTS)
    opening = f"""\
    set nocount on;
    declare @schema nvarchar(128) = left(@object_name, abs(charindex('.', @object_name) - 1));
    declare @object nvarchar(128) = substring(@object_name, charindex('.', @object_name) + 1, 128);
    declare @item nvarchar(128) = {sql.literal(item)}, @workflow varchar(36) = lower(cast(newid() as varchar(36)));
    declare @started datetime2(6) = {sql.now}, @number bigint, @task varchar(16), @procedure nvarchar(600);
    declare @result varchar(16), @message nvarchar(2000), @error int, @failures bigint;
    declare {", ".join(f"@{count} bigint" for count in COUNTS)};"""
    found = """\
    if @task is null or isnull(@item_name, @item) <> @item
        throw 51030, 'No such object is installed here. Give its name as Schema.Object.', 1;
    set @procedure = '[_].' + quotename(@task + ' ' + @object_name);"""
    caught = """\
    begin catch
        select @error = error_number(), @message = error_message();
    end catch;"""

    def record(task: str, reload: str) -> str:
        return f"""\
    select @number = [Workflow number] from {gate};
    insert into {events} (
        [Workflow number], [Workflow ID], [Event ID], [Event], [Event datetime], [Task type], [Item name],
        [Target name], [Schema name], [Object name], [Result], [Started datetime], [Rows read], [Rows inserted],
        [Rows updated], [Rows deleted], [Rows rejected], [Is reload], [Failure count], [Message])
    values (
        @number, @workflow, lower(cast(newid() as varchar(36))), 'called', {sql.now}, {task}, @item,
        {sql.literal(target.name)}, @schema, @object, @result, @started, {counts}, {reload}, @failures, @message);"""

    copy = f"""\
    if @fence is not null
        insert into {history} (
            [Item name], [Schema name], [Object name], [Fence number], [Workflow ID], [Started datetime],
            [Bookmark datetime])
        values (@item, @schema, @object, @fence, @workflow, @started, @bookmark);"""
    rethrow = """\
    set @message = replace(@message, '%', '%%');
    set @error = case when @error between 50000 and 999999 then @error when @error is not null then 51031 end;
    if @error is not null
        throw @error, @message, 1;"""
    outputs = ", ".join(f"@weaver_{count} = @{count} output" for count in COUNTS)
    load = f"""\
create procedure [_].[Load]
    @object_name nvarchar(261),
    @fault_tolerant bit = 0,
    @ignore_stability_threshold bit = 0,
    @reload bit = 0,
    @item_name nvarchar(128) = null,
    @pepper nvarchar(4000) = null
as
begin
{opening}
    declare @fence bigint, @bookmark datetime2(6), @refused bit;

    if object_id('[_].' + quotename('Load ' + @object_name)) is not null set @task = 'Load';
{found}

    begin try
        exec @procedure @fault_tolerant = @fault_tolerant, @reload = @reload, @return_refusal = 1,
            @ignore_stability_threshold = @ignore_stability_threshold, @weaver_workflow = @workflow,
            @weaver_pepper = @pepper, @weaver_outcome = @result output, @weaver_error_message = @message output,
            @weaver_fence = @fence output, @weaver_bookmark = @bookmark output, @weaver_is_refusal = @refused output,
            {outputs};
    end try
{caught}
    if @error is not null
        select @result = case when @error between 51000 and 51999 then 'Failed' else 'Error' end, @fence = null;
    else if @refused = 1
        set @error = 51032;

{record("'load'", "@reload") if is_recorded else ""}
{copy if is_recorded else ""}

{rethrow}
end"""
    test = f"""\
create procedure [_].[Test]
    @object_name nvarchar(261),
    @item_name nvarchar(128) = null
as
begin
{opening}
    declare @first bigint, @second bigint = 0;

    if object_id('[_].' + quotename('Test ' + @object_name)) is not null set @task = 'Test';
    if object_id('[_].' + quotename('Assumption ' + @object_name)) is not null set @task = 'Assumption';
{found}

    begin try
        if @task = 'Test'
            exec @procedure @missing_count = @first output, @unexpected_count = @second output;
        else
            exec @procedure @violation_count = @first output;
        set @failures = @first + @second;
    end try
{caught}
    set @result = case when @error is not null then 'Error' when @failures = 0 then 'Succeeded' else 'Failed' end;

{record("@task", "0") if is_recorded else ""}

{rethrow}
end"""
    return {"Load": load, "Test": test}
