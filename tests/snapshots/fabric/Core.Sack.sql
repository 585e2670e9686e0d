-- Warehouse/Mill/Raw.Barn_Sack, for Fabric Warehouse
create or alter procedure [_].[Load Raw.Barn_Sack]
    @fault_tolerant bit = 0,
    @ignore_stability_threshold bit = 0,
    @reload bit = 0,
    @return_refusal bit = 0,
    @weaver_workflow varchar(36) = null,
    @weaver_pepper nvarchar(4000) = null,
    @weaver_begun datetime2(6) = null,
    @weaver_extract_window datetime2(6) = null,
    @weaver_succeeded bit = null output,
    @weaver_rows_read bigint = null output,
    @weaver_rows_inserted bigint = null output,
    @weaver_rows_updated bigint = null output,
    @weaver_rows_deleted bigint = null output,
    @weaver_rows_rejected bigint = null output,
    @weaver_error_message nvarchar(4000) = null output,
    @weaver_bookmark_datetime datetime2(6) = null output,
    @weaver_is_static_skip bit = null output,
    @weaver_is_refusal bit = null output,
    @weaver_fence bigint = null output,
    @weaver_outcome varchar(16) = null output,
    @weaver_started datetime2(6) = null output,
    @weaver_bookmark datetime2(6) = null output,
    @weaver_rows_unread bigint = null output,
    @weaver_refusal int = null output,
    @weaver_not_before datetime2(6) = null,
    @weaver_warning nvarchar(2000) = null output,
    @weaver_whole bit = 0,
    @weaver_claimed datetime2(6) = null,
    @weaver_refresh varchar(16) = null output,
    @weaver_refresh_reason nvarchar(1000) = null output,
    @weaver_changed bigint = null output,
    @weaver_checks varchar(8000) = null output,
    @weaver_rows_quarantined bigint = null output,
    @weaver_range_from varchar(40) = null,
    @weaver_range_to varchar(40) = null
as
begin
    set nocount on;

    declare @weaver_fence_read bigint;
    declare @weaver_fault nvarchar(2000);
    declare @weaver_fence_held bigint;
    declare @weaver_window datetime2(6);
    declare @weaver_fingerprint varchar(64);
    declare @weaver_has_rejects int;
    declare @weaver_written datetime2(6);
    declare @weaver_filled datetime2(6);
    declare @weaver_recovered datetime2(6);
    declare @weaver_rewritten datetime2(6);
    declare @weaver_is_reset int;
    declare @weaver_stored bigint;
    declare @weaver_unfed bigint;
    declare @weaver_fed bigint;
    declare @weaver_loaded int;
    declare @weaver_done bigint;
    declare @weaver_since datetime2(6);
    declare @weaver_writing int;
    declare @weaver_moved bigint;
    declare @weaver_cleared bigint;
    declare @weaver_stamp datetime2(6);
    declare @weaver_next_window datetime2(6);
    declare @weaver_cutoff datetime2(6);
    declare @weaver_undone int;

    -- A caller may pass the variables that an earlier call filled.
    select @weaver_succeeded = null, @weaver_rows_read = null, @weaver_rows_inserted = null,
        @weaver_rows_updated = null, @weaver_rows_deleted = null,
        @weaver_rows_rejected = null, @weaver_error_message = null,
        @weaver_bookmark_datetime = null, @weaver_is_static_skip = null,
        @weaver_is_refusal = null, @weaver_fence = null, @weaver_outcome = null,
        @weaver_started = null, @weaver_bookmark = null, @weaver_rows_unread = null,
        @weaver_refusal = null, @weaver_warning = null, @weaver_refresh = null,
        @weaver_refresh_reason = null, @weaver_changed = null, @weaver_checks = null,
        @weaver_rows_quarantined = null;

    -- Working tables come first, so that no transaction holds a lock on their definitions.
    drop table if exists #weaver_staging;
    create table #weaver_staging (
        [No] int null,
        [Crop] varchar(8000) collate database_default null,
        [Kilos] decimal(9,2) null,
        [Changed] datetime2(6) null,
        [_reject_reason] varchar(1000) collate database_default null
    ) with (distribution = round_robin);

    begin try
        -- Read the fence, then the receipts. In the other order, two attempts could both commit.
        select @weaver_fence_read = [Fence number],
            @weaver_fence = [Fence number] + 1,
            @weaver_started = coalesce(@weaver_begun, cast(sysutcdatetime() as datetime2(6)))
        from [_].[Fence Raw.Barn_Sack]
        where [Schema name] = N'Raw' and [Object name] = N'Barn_Sack';
        if isnull(@weaver_fence, 0) = 0
            throw 51030, N'Warehouse/Mill/Raw.Barn_Sack has no fence. Run weaver build.', 1;
        set @weaver_fence_held = @weaver_fence_read;
        select @weaver_bookmark = [Bookmark datetime],
            @weaver_window = [Window datetime],
            @weaver_fingerprint = [Pepper fingerprint],
            @weaver_has_rejects = [Has rejects],
            @weaver_written = [Written datetime],
            @weaver_filled = [Filled datetime],
            @weaver_recovered = [Recovered datetime],
            @weaver_rewritten = [Rewritten datetime],
            @weaver_is_reset = [Is reset],
            @weaver_stored = [Rows stored],
            @weaver_changed = coalesce([Changed fence number], [Fence number]),
            @weaver_unfed = coalesce([Unfed fence number], [Fence number]),
            @weaver_fed = coalesce([Rows fed], 0),
            @weaver_loaded = case when [Bookmark datetime] > cast('1900-01-01T00:00:00' as datetime2(6)) then 1 else 0 end,
            @weaver_done = (select count(*) from [_].[Receipt]
                    where [Schema name] = N'Raw' and [Object name] = N'Barn_Sack' and [Workflow ID] = @weaver_workflow)
        from [_].[Receipt]
        where [Schema name] = N'Raw' and [Object name] = N'Barn_Sack' and [Fence number] = @weaver_fence_read;

        -- A workflow that has a receipt already is given it, and nothing is done twice.
        if @weaver_done <> 0
        begin
            select @weaver_fence = [Fence number],
                @weaver_outcome = [Outcome],
                @weaver_started = [Started datetime],
                @weaver_bookmark = [Bookmark datetime],
                @weaver_rows_read = [Rows read],
                @weaver_rows_inserted = [Rows inserted],
                @weaver_rows_updated = [Rows updated],
                @weaver_rows_deleted = [Rows deleted],
                @weaver_rows_rejected = [Rows rejected],
                @weaver_rows_unread = [Rows unread],
                @weaver_refusal = [Refusal number],
                @weaver_error_message = [Message],
                @weaver_warning = [Warning],
                @weaver_refresh = [Refresh],
                @weaver_refresh_reason = [Refresh reason],
                @weaver_changed = [Changed fence number],
                @weaver_checks = [Checks],
                @weaver_rows_quarantined = [Rows quarantined]
            from [_].[Receipt]
            where [Schema name] = N'Raw' and [Object name] = N'Barn_Sack' and [Workflow ID] = @weaver_workflow;
            return;
        end;

        -- Nothing is done yet.
        set @weaver_rows_read = 0;
        set @weaver_rows_inserted = 0;
        set @weaver_rows_updated = 0;
        set @weaver_rows_deleted = 0;
        set @weaver_rows_rejected = 0;
        set @weaver_succeeded = 0;
        set @weaver_is_static_skip = 0;
        set @weaver_is_refusal = 0;
        set @weaver_since = @weaver_bookmark;
        if @reload <> 0
        begin
            -- A reload shows the body an empty table and the 1900 bookmark, inside its transaction.
            begin transaction;
            set @weaver_writing = 1;
            update [_].[Fence Raw.Barn_Sack]
            set [Fence number] = @weaver_fence
            where [Schema name] = N'Raw' and [Object name] = N'Barn_Sack' and [Fence number] = @weaver_fence_held;
            set @weaver_moved = @@rowcount;
            if isnull(@weaver_moved, 0) = 0
                throw 51040, N'Another load of Warehouse/Mill/Raw.Barn_Sack committed first. Load it again.', 1;
            delete from [Raw].[Barn_Sack];
            set @weaver_cleared = @@rowcount;
            insert into [_].[Receipt] ([Item name], [Schema name], [Object name], [Fence number], [Workflow ID],
                [Outcome], [Started datetime], [Rows read], [Rows inserted], [Rows updated],
                [Rows deleted], [Rows rejected], [Rows unread], [Refusal number], [Message],
                [Bookmark datetime], [Window datetime], [Pepper fingerprint], [Has rejects],
                [Written datetime], [Filled datetime], [Recovered datetime], [Rewritten datetime],
                [Is reset], [Rows stored], [Warning], [Changed fence number],
                [Unfed fence number], [Rows fed], [Refresh], [Refresh reason], [Checks],
                [Rows quarantined])
            values (N'Mill', N'Raw', N'Barn_Sack', @weaver_fence, null, N'Reloading', @weaver_started,
                @weaver_rows_read, @weaver_rows_inserted, @weaver_rows_updated, @weaver_rows_deleted, @weaver_rows_rejected,
                @weaver_rows_unread, @weaver_refusal, @weaver_error_message,
                cast('1900-01-01T00:00:00' as datetime2(6)), @weaver_window, @weaver_fingerprint,
                @weaver_has_rejects, @weaver_written, @weaver_filled, @weaver_recovered, @weaver_rewritten, @weaver_is_reset,
                @weaver_stored, @weaver_warning, @weaver_changed, @weaver_unfed, @weaver_fed, @weaver_refresh, @weaver_refresh_reason,
                @weaver_checks, @weaver_rows_quarantined);
            set @weaver_fence_held = @weaver_fence;
            select @weaver_fence = @weaver_fence_held + 1;
            select @weaver_since = cast('1900-01-01T00:00:00' as datetime2(6));
            set @weaver_loaded = 0;
        end;

        -- Stamps never go back.
        select @weaver_stamp = dateadd(microsecond, 1, (select max(moment) from (
                select dateadd(microsecond, -1, @weaver_started) as moment
                union all select @weaver_written as moment
                union all select @weaver_not_before as moment) as moments));

        -- Open the window at the oldest bookmark among the Datasets.
        select @weaver_since = case when coalesce(@reload, 0) <> 0 then cast('1900-01-01T00:00:00' as datetime2(6)) else coalesce((select max([Bookmark datetime]) from [_].[Receipt]
                where [Schema name] = N'Core' and [Object name] = N'Sack' and [Fence number] = (select max([Fence number]) from [_].[Receipt] where [Schema name] = N'Core' and [Object name] = N'Sack'
                    and [Bookmark datetime] <= cast(sysutcdatetime() as datetime2(6)))), cast('1900-01-01T00:00:00' as datetime2(6))) end;
        select @weaver_next_window = coalesce(@weaver_extract_window, case when @weaver_since > cast('1900-01-01T00:00:00' as datetime2(6)) then dateadd(second, -86400, @weaver_since) else cast('1900-01-01T00:00:00' as datetime2(6)) end);
        select @weaver_cutoff = case when @weaver_since > cast('1900-01-01T00:00:00' as datetime2(6)) then (select min(moment) from (
                select cast((dateadd(second, -86400, @weaver_since)) at time zone 'UTC' at time zone N'W. Europe Standard Time' as datetime2(6)) as moment
                union all select cast((dateadd(second, 3600, dateadd(hour, datediff(hour, cast('1900-01-01T00:00:00' as datetime2(6)), dateadd(second, -86400, @weaver_since)), cast('1900-01-01T00:00:00' as datetime2(6))))) at time zone 'UTC' at time zone N'W. Europe Standard Time' as datetime2(6)) as moment
                union all select cast((dateadd(second, 7200, dateadd(hour, datediff(hour, cast('1900-01-01T00:00:00' as datetime2(6)), dateadd(second, -86400, @weaver_since)), cast('1900-01-01T00:00:00' as datetime2(6))))) at time zone 'UTC' at time zone N'W. Europe Standard Time' as datetime2(6)) as moment
                union all select cast((dateadd(second, 1800, dateadd(hour, datediff(hour, cast('1900-01-01T00:00:00' as datetime2(6)), dateadd(second, 1800, dateadd(second, -86400, @weaver_since))), cast('1900-01-01T00:00:00' as datetime2(6))))) at time zone 'UTC' at time zone N'W. Europe Standard Time' as datetime2(6)) as moment
                union all select cast((dateadd(second, 5400, dateadd(hour, datediff(hour, cast('1900-01-01T00:00:00' as datetime2(6)), dateadd(second, 1800, dateadd(second, -86400, @weaver_since))), cast('1900-01-01T00:00:00' as datetime2(6))))) at time zone 'UTC' at time zone N'W. Europe Standard Time' as datetime2(6)) as moment) as moments) else cast('1900-01-01T00:00:00' as datetime2(6)) end;

        -- The body.

insert into #weaver_staging ([No], [Crop], [Kilos], [Changed])
select [No], [Crop], [Kilos], [Changed] from (
select
    [No],
    [Crop],
    [Kilos],
    [Changed]
from [Feed].[Sack]
where (([Changed] >= @weaver_cutoff) or ([Changed] IS NULL))
) as q

        ;

        -- Count the rows, and look for values that do not fit and rows to reject.
        select @weaver_rows_read = count_big(*),
            @weaver_fault = max(case
                when datalength([Crop]) > 10 and datalength(rtrim([Crop])) > 10 then concat(N'A value is too long for "Crop" of Raw.Barn_Sack, which is varchar(10).', N' It starts with "', left([Crop], 60), case when len([Crop]) > 60 then '...' end, N'".', N' Widen the column or shorten the value.')
            end)
        from #weaver_staging;
        if @weaver_fault is not null
        begin
            set @weaver_fault = replace(@weaver_fault, '%', '%%');
            throw 51023, @weaver_fault, 1;
        end;
        if isnull(@weaver_refusal, 0) = 0
        begin
            set @weaver_rows_inserted = @weaver_rows_read;
            select @weaver_rows_deleted = count_big(*)
            from [Raw].[Barn_Sack];
        end;

        -- A refused reload is undone.
        if @weaver_refusal <> 0 and @weaver_writing <> 0
        begin
            -- The rollback takes the rejects with it, so the caller is handed them to keep.
            if @weaver_rows_rejected <> 0
                select top (10000) [No], [Crop], [Kilos], [Changed], [_reject_reason]
                from #weaver_staging
                where _reject_reason is not null;
            if @@trancount > 0 rollback;
            set @weaver_writing = 0;
            set @weaver_undone = 1;
            set @weaver_fence_held = @weaver_fence_read;
            select @weaver_fence = @weaver_fence_held + 1;
        end;

        -- Commit the rows, the rejects and the receipt together. The fence moves first.
        if isnull(@weaver_writing, 0) = 0
            begin transaction;
        update [_].[Fence Raw.Barn_Sack]
        set [Fence number] = @weaver_fence
        where [Schema name] = N'Raw' and [Object name] = N'Barn_Sack' and [Fence number] = @weaver_fence_held;
        set @weaver_moved = @@rowcount;
        if isnull(@weaver_moved, 0) = 0
            throw 51040, N'Another load of Warehouse/Mill/Raw.Barn_Sack committed first. Load it again.', 1;
        if @weaver_refusal <> 0
        begin
            set @weaver_outcome = N'Failed';
            set @weaver_is_refusal = 1;
            set @weaver_rows_inserted = 0;
            set @weaver_rows_updated = 0;
            set @weaver_rows_deleted = 0;
            set @weaver_rows_unread = null;
        end
        else
        begin
            select @weaver_recovered = case when @weaver_rows_deleted + coalesce(@weaver_cleared, 0) < @weaver_stored or (@weaver_rows_deleted + coalesce(@weaver_cleared, 0) = 0 and @weaver_stored is null) then @weaver_stamp else @weaver_recovered end,
                @weaver_filled = null,
                @weaver_stored = @weaver_rows_deleted;
            if @weaver_rows_deleted <> 0
            begin
                delete from [Raw].[Barn_Sack];
            end;
            if @weaver_rows_inserted <> 0
            begin
                insert into [Raw].[Barn_Sack] ([No], [Crop], [Kilos], [Changed], [Row insert datetime], [Row update datetime],
                    [Row delete datetime])
                select [No], [Crop], [Kilos], [Changed], @weaver_stamp, @weaver_stamp,
                    cast('9999-12-31T23:59:59.999999' as datetime2(6))
                from (
                    select [No],
                        cast([Crop] as varchar(10)) as [Crop],
                        [Kilos],
                        [Changed]
                    from #weaver_staging
                ) as s;
            end;

            -- Note what the table now holds.
            select @weaver_rewritten = case when @weaver_is_reset = 1 and @weaver_rows_updated > 0 then @weaver_stamp else @weaver_rewritten end,
                @weaver_written = case when @weaver_rows_inserted + @weaver_rows_updated + @weaver_rows_deleted > 0 or @weaver_stamp in (@weaver_filled, @weaver_recovered) or @weaver_written is null
                    then @weaver_stamp else @weaver_written end,
                @weaver_stored = @weaver_stored + @weaver_rows_inserted - @weaver_rows_deleted,
                @weaver_is_reset = 0,
                @weaver_changed = case when (@weaver_rows_inserted + @weaver_rows_updated + @weaver_rows_deleted + coalesce(@weaver_cleared, 0) > 0
                    or @weaver_stamp in (@weaver_filled, @weaver_recovered)) then @weaver_fence else @weaver_changed end,
                @weaver_unfed = case when (@weaver_rows_inserted + @weaver_rows_updated + @weaver_rows_deleted + coalesce(@weaver_cleared, 0) > 0
                    or @weaver_stamp in (@weaver_filled, @weaver_recovered)) then @weaver_fence else @weaver_unfed end;
            if @weaver_rows_rejected <> 0
            begin
                set @weaver_outcome = N'Rejected';

                -- The bookmark stays where this load read from, which after a reload is 1900.
                set @weaver_bookmark = @weaver_since;
            end
            else
            begin
                set @weaver_outcome = N'Succeeded';
                set @weaver_succeeded = 1;
                set @weaver_bookmark = @weaver_started;
                set @weaver_window = @weaver_next_window;
                set @weaver_bookmark_datetime = @weaver_bookmark;
            end;
        end;

        -- The receipt holds the outcome and the bookmark.
        insert into [_].[Receipt] ([Item name], [Schema name], [Object name], [Fence number], [Workflow ID],
            [Outcome], [Started datetime], [Rows read], [Rows inserted], [Rows updated],
            [Rows deleted], [Rows rejected], [Rows unread], [Refusal number], [Message],
            [Bookmark datetime], [Window datetime], [Pepper fingerprint], [Has rejects],
            [Written datetime], [Filled datetime], [Recovered datetime], [Rewritten datetime],
            [Is reset], [Rows stored], [Warning], [Changed fence number],
            [Unfed fence number], [Rows fed], [Refresh], [Refresh reason], [Checks],
            [Rows quarantined])
        values (N'Mill', N'Raw', N'Barn_Sack', @weaver_fence, @weaver_workflow, @weaver_outcome, @weaver_started,
            @weaver_rows_read, @weaver_rows_inserted, @weaver_rows_updated, @weaver_rows_deleted, @weaver_rows_rejected,
            @weaver_rows_unread, @weaver_refusal, @weaver_error_message, @weaver_bookmark, @weaver_window, @weaver_fingerprint,
            @weaver_has_rejects, @weaver_written, @weaver_filled, @weaver_recovered, @weaver_rewritten, @weaver_is_reset,
            @weaver_stored, @weaver_warning, @weaver_changed, @weaver_unfed, @weaver_fed, @weaver_refresh, @weaver_refresh_reason,
            @weaver_checks, @weaver_rows_quarantined);
        commit;

        -- The refusal is on record. A caller who did not ask for it as outputs gets an error.
        if @weaver_refusal <> 0 and isnull(@return_refusal, 0) = 0
        begin
            if @weaver_refusal = 51021 and @fault_tolerant = 1 return;
            set @weaver_fault = @weaver_error_message;
            set @weaver_fault = replace(@weaver_fault, '%', '%%');
            throw @weaver_refusal, @weaver_fault, 1;
        end;
    end try
    begin catch
        if @@trancount > 0 rollback;
        throw;
    end catch;
end
go

-- Warehouse/Mill/Stage.Core_Sack, for Fabric Warehouse
create view [Stage].[Core_Sack] as
select
    [No],
    [Crop],
    [Kilos],
    [Changed],
    cast('Barn.Sack' as varchar(128)) as [Source ID]
from [Raw].[Barn_Sack]
union all
select
    [No],
    [Crop],
    [Kilos],
    [Changed],
    cast('Yard.Sack' as varchar(128)) as [Source ID]
from [Feed].[Sack]
where (([Changed] >= (select case when bookmark > cast('1900-01-01T00:00:00' as datetime2(6)) then bookmark else cast('1900-01-01T00:00:00' as datetime2(6)) end from (select coalesce((select max([Bookmark datetime]) from [_].[Receipt]
    where [Schema name] = N'Core' and [Object name] = N'Sack' and [Fence number] = (select max([Fence number]) from [_].[Receipt] where [Schema name] = N'Core' and [Object name] = N'Sack')), cast('1900-01-01T00:00:00' as datetime2(6))) as bookmark) as b)) or ([Changed] IS NULL));
go

-- Warehouse/Mill/Core.Sack, for Fabric Warehouse
create or alter procedure [_].[Load Core.Sack]
    @fault_tolerant bit = 0,
    @ignore_stability_threshold bit = 0,
    @reload bit = 0,
    @return_refusal bit = 0,
    @weaver_workflow varchar(36) = null,
    @weaver_pepper nvarchar(4000) = null,
    @weaver_begun datetime2(6) = null,
    @weaver_extract_window datetime2(6) = null,
    @weaver_succeeded bit = null output,
    @weaver_rows_read bigint = null output,
    @weaver_rows_inserted bigint = null output,
    @weaver_rows_updated bigint = null output,
    @weaver_rows_deleted bigint = null output,
    @weaver_rows_rejected bigint = null output,
    @weaver_error_message nvarchar(4000) = null output,
    @weaver_bookmark_datetime datetime2(6) = null output,
    @weaver_is_static_skip bit = null output,
    @weaver_is_refusal bit = null output,
    @weaver_fence bigint = null output,
    @weaver_outcome varchar(16) = null output,
    @weaver_started datetime2(6) = null output,
    @weaver_bookmark datetime2(6) = null output,
    @weaver_rows_unread bigint = null output,
    @weaver_refusal int = null output,
    @weaver_not_before datetime2(6) = null,
    @weaver_warning nvarchar(2000) = null output,
    @weaver_whole bit = 0,
    @weaver_claimed datetime2(6) = null,
    @weaver_refresh varchar(16) = null output,
    @weaver_refresh_reason nvarchar(1000) = null output,
    @weaver_changed bigint = null output,
    @weaver_checks varchar(8000) = null output,
    @weaver_rows_quarantined bigint = null output,
    @weaver_range_from varchar(40) = null,
    @weaver_range_to varchar(40) = null
as
begin
    set nocount on;

    declare @weaver_fence_read bigint;
    declare @weaver_fault nvarchar(2000);
    declare @weaver_fence_held bigint;
    declare @weaver_window datetime2(6);
    declare @weaver_fingerprint varchar(64);
    declare @weaver_has_rejects int;
    declare @weaver_written datetime2(6);
    declare @weaver_filled datetime2(6);
    declare @weaver_recovered datetime2(6);
    declare @weaver_rewritten datetime2(6);
    declare @weaver_is_reset int;
    declare @weaver_stored bigint;
    declare @weaver_unfed bigint;
    declare @weaver_fed bigint;
    declare @weaver_loaded int;
    declare @weaver_done bigint;
    declare @weaver_since datetime2(6);
    declare @weaver_writing int;
    declare @weaver_moved bigint;
    declare @weaver_cleared bigint;
    declare @weaver_stamp datetime2(6);
    declare @weaver_cutoff datetime2(6);
    declare @weaver_cutoff_2 datetime2(6);
    declare @weaver_next_bookmark datetime2(6);
    declare @weaver_suspects bigint;
    declare @weaver_cause nvarchar(2000);
    declare @weaver_changes bigint;
    declare @weaver_disturbed bigint;
    declare @weaver_guarded bigint;
    declare @weaver_counted bigint;
    declare @weaver_undone int;
    declare @weaver_recount int;

    -- A caller may pass the variables that an earlier call filled.
    select @weaver_succeeded = null, @weaver_rows_read = null, @weaver_rows_inserted = null,
        @weaver_rows_updated = null, @weaver_rows_deleted = null,
        @weaver_rows_rejected = null, @weaver_error_message = null,
        @weaver_bookmark_datetime = null, @weaver_is_static_skip = null,
        @weaver_is_refusal = null, @weaver_fence = null, @weaver_outcome = null,
        @weaver_started = null, @weaver_bookmark = null, @weaver_rows_unread = null,
        @weaver_refusal = null, @weaver_warning = null, @weaver_refresh = null,
        @weaver_refresh_reason = null, @weaver_changed = null, @weaver_checks = null,
        @weaver_rows_quarantined = null;

    -- Working tables come first, so that no transaction holds a lock on their definitions.
    drop table if exists #weaver_staging;
    create table #weaver_staging (
        [No] int null,
        [Crop] varchar(8000) collate database_default null,
        [Kilos] decimal(9,2) null,
        [Changed] datetime2(6) null,
        [Source ID] varchar(8000) collate database_default null,
        [_reject_reason] varchar(1000) collate database_default null
    ) with (distribution = round_robin);
    drop table if exists #weaver_keys;
    create table #weaver_keys (
        [No] int null,
        [Source ID] varchar(8000) collate database_default null
    ) with (distribution = round_robin);
    drop table if exists #weaver_judged;
    create table #weaver_judged (
        [No] int null,
        [Crop] varchar(8000) collate database_default null,
        [Kilos] decimal(9,2) null,
        [Changed] datetime2(6) null,
        [Source ID] varchar(8000) collate database_default null,
        [_reject_reason] varchar(1000) collate database_default null
    ) with (distribution = round_robin);
    drop table if exists #weaver_changes;
    create table #weaver_changes (
        [_weaver_action] varchar(6) collate database_default null,
        [No] int null,
        [Crop] varchar(10) collate database_default null,
        [Kilos] decimal(9,2) null,
        [Changed] datetime2(6) null,
        [Source ID] varchar(128) collate database_default null,
        [Row signature] varbinary(32) null
    ) with (distribution = round_robin);

    begin try
        -- Read the fence, then the receipts. In the other order, two attempts could both commit.
        select @weaver_fence_read = [Fence number],
            @weaver_fence = [Fence number] + 1,
            @weaver_started = coalesce(@weaver_begun, cast(sysutcdatetime() as datetime2(6)))
        from [_].[Fence Core.Sack]
        where [Schema name] = N'Core' and [Object name] = N'Sack';
        if isnull(@weaver_fence, 0) = 0
            throw 51030, N'Warehouse/Mill/Core.Sack has no fence. Run weaver build.', 1;
        set @weaver_fence_held = @weaver_fence_read;
        select @weaver_bookmark = [Bookmark datetime],
            @weaver_window = [Window datetime],
            @weaver_fingerprint = [Pepper fingerprint],
            @weaver_has_rejects = [Has rejects],
            @weaver_written = [Written datetime],
            @weaver_filled = [Filled datetime],
            @weaver_recovered = [Recovered datetime],
            @weaver_rewritten = [Rewritten datetime],
            @weaver_is_reset = [Is reset],
            @weaver_stored = [Rows stored],
            @weaver_changed = coalesce([Changed fence number], [Fence number]),
            @weaver_unfed = coalesce([Unfed fence number], [Fence number]),
            @weaver_fed = coalesce([Rows fed], 0),
            @weaver_loaded = case when [Bookmark datetime] > cast('1900-01-01T00:00:00' as datetime2(6)) then 1 else 0 end,
            @weaver_done = (select count(*) from [_].[Receipt]
                    where [Schema name] = N'Core' and [Object name] = N'Sack' and [Workflow ID] = @weaver_workflow)
        from [_].[Receipt]
        where [Schema name] = N'Core' and [Object name] = N'Sack' and [Fence number] = @weaver_fence_read;

        -- A workflow that has a receipt already is given it, and nothing is done twice.
        if @weaver_done <> 0
        begin
            select @weaver_fence = [Fence number],
                @weaver_outcome = [Outcome],
                @weaver_started = [Started datetime],
                @weaver_bookmark = [Bookmark datetime],
                @weaver_rows_read = [Rows read],
                @weaver_rows_inserted = [Rows inserted],
                @weaver_rows_updated = [Rows updated],
                @weaver_rows_deleted = [Rows deleted],
                @weaver_rows_rejected = [Rows rejected],
                @weaver_rows_unread = [Rows unread],
                @weaver_refusal = [Refusal number],
                @weaver_error_message = [Message],
                @weaver_warning = [Warning],
                @weaver_refresh = [Refresh],
                @weaver_refresh_reason = [Refresh reason],
                @weaver_changed = [Changed fence number],
                @weaver_checks = [Checks],
                @weaver_rows_quarantined = [Rows quarantined]
            from [_].[Receipt]
            where [Schema name] = N'Core' and [Object name] = N'Sack' and [Workflow ID] = @weaver_workflow;
            return;
        end;

        -- Nothing is done yet.
        set @weaver_rows_read = 0;
        set @weaver_rows_inserted = 0;
        set @weaver_rows_updated = 0;
        set @weaver_rows_deleted = 0;
        set @weaver_rows_rejected = 0;
        set @weaver_succeeded = 0;
        set @weaver_is_static_skip = 0;
        set @weaver_is_refusal = 0;
        set @weaver_since = @weaver_bookmark;
        if @reload <> 0
        begin
            -- A reload shows the body an empty table and the 1900 bookmark, inside its transaction.
            begin transaction;
            set @weaver_writing = 1;
            update [_].[Fence Core.Sack]
            set [Fence number] = @weaver_fence
            where [Schema name] = N'Core' and [Object name] = N'Sack' and [Fence number] = @weaver_fence_held;
            set @weaver_moved = @@rowcount;
            if isnull(@weaver_moved, 0) = 0
                throw 51040, N'Another load of Warehouse/Mill/Core.Sack committed first. Load it again.', 1;
            delete from [Core].[Sack];
            set @weaver_cleared = @@rowcount;
            insert into [_].[Receipt] ([Item name], [Schema name], [Object name], [Fence number], [Workflow ID],
                [Outcome], [Started datetime], [Rows read], [Rows inserted], [Rows updated],
                [Rows deleted], [Rows rejected], [Rows unread], [Refusal number], [Message],
                [Bookmark datetime], [Window datetime], [Pepper fingerprint], [Has rejects],
                [Written datetime], [Filled datetime], [Recovered datetime], [Rewritten datetime],
                [Is reset], [Rows stored], [Warning], [Changed fence number],
                [Unfed fence number], [Rows fed], [Refresh], [Refresh reason], [Checks],
                [Rows quarantined])
            values (N'Mill', N'Core', N'Sack', @weaver_fence, null, N'Reloading', @weaver_started, @weaver_rows_read,
                @weaver_rows_inserted, @weaver_rows_updated, @weaver_rows_deleted, @weaver_rows_rejected, @weaver_rows_unread,
                @weaver_refusal, @weaver_error_message, cast('1900-01-01T00:00:00' as datetime2(6)), @weaver_window,
                @weaver_fingerprint, @weaver_has_rejects, @weaver_written, @weaver_filled, @weaver_recovered, @weaver_rewritten,
                @weaver_is_reset, @weaver_stored, @weaver_warning, @weaver_changed, @weaver_unfed, @weaver_fed, @weaver_refresh,
                @weaver_refresh_reason, @weaver_checks, @weaver_rows_quarantined);
            set @weaver_fence_held = @weaver_fence;
            select @weaver_fence = @weaver_fence_held + 1;
            select @weaver_since = cast('1900-01-01T00:00:00' as datetime2(6));
            set @weaver_loaded = 0;
        end;

        -- Go back if the bookmark cannot be trusted.
        select @weaver_warning = case when @weaver_since > @weaver_started then N'Its bookmark was ahead of the database''s clock, so this load read from an earlier one.' end;
        if @weaver_warning is not null
        begin
            select @weaver_bookmark = coalesce((select max([Bookmark datetime]) from [_].[Receipt]
                    where [Schema name] = N'Core' and [Object name] = N'Sack' and [Fence number] = (select max([Fence number]) from [_].[Receipt] where [Schema name] = N'Core' and [Object name] = N'Sack'
                        and [Bookmark datetime] <= @weaver_started)), cast('1900-01-01T00:00:00' as datetime2(6)));
            set @weaver_since = @weaver_bookmark;
            select @weaver_loaded = case when @weaver_since > cast('1900-01-01T00:00:00' as datetime2(6)) then 1 else 0 end;
            begin transaction;
            update [_].[Fence Core.Sack]
            set [Fence number] = @weaver_fence
            where [Schema name] = N'Core' and [Object name] = N'Sack' and [Fence number] = @weaver_fence_held;
            set @weaver_moved = @@rowcount;
            if isnull(@weaver_moved, 0) = 0
                throw 51040, N'Another load of Warehouse/Mill/Core.Sack committed first. Load it again.', 1;
            insert into [_].[Receipt] ([Item name], [Schema name], [Object name], [Fence number], [Workflow ID],
                [Outcome], [Started datetime], [Rows read], [Rows inserted], [Rows updated],
                [Rows deleted], [Rows rejected], [Rows unread], [Refusal number], [Message],
                [Bookmark datetime], [Window datetime], [Pepper fingerprint], [Has rejects],
                [Written datetime], [Filled datetime], [Recovered datetime], [Rewritten datetime],
                [Is reset], [Rows stored], [Warning], [Changed fence number],
                [Unfed fence number], [Rows fed], [Refresh], [Refresh reason], [Checks],
                [Rows quarantined])
            values (N'Mill', N'Core', N'Sack', @weaver_fence, null, N'Rewound', @weaver_started, @weaver_rows_read,
                @weaver_rows_inserted, @weaver_rows_updated, @weaver_rows_deleted, @weaver_rows_rejected, @weaver_rows_unread,
                @weaver_refusal, @weaver_error_message, @weaver_bookmark, @weaver_window, @weaver_fingerprint, @weaver_has_rejects,
                @weaver_written, @weaver_filled, @weaver_recovered, @weaver_rewritten, @weaver_is_reset, @weaver_stored, @weaver_warning,
                @weaver_changed, @weaver_unfed, @weaver_fed, @weaver_refresh, @weaver_refresh_reason, @weaver_checks,
                @weaver_rows_quarantined);
            commit;
            set @weaver_fence_held = @weaver_fence;
            select @weaver_fence = @weaver_fence_held + 1;
        end;

        -- Stamps never go back.
        select @weaver_stamp = dateadd(microsecond, 1, (select max(moment) from (
                select dateadd(microsecond, -1, @weaver_started) as moment
                union all select @weaver_written as moment
                union all select @weaver_not_before as moment) as moments));

        -- Open the window.
        select @weaver_cutoff = case when @weaver_since > cast('1900-01-01T00:00:00' as datetime2(6)) then (select min(moment) from (
                select cast((dateadd(second, -86400, @weaver_since)) at time zone 'UTC' at time zone N'W. Europe Standard Time' as datetime2(6)) as moment
                union all select cast((dateadd(second, 3600, dateadd(hour, datediff(hour, cast('1900-01-01T00:00:00' as datetime2(6)), dateadd(second, -86400, @weaver_since)), cast('1900-01-01T00:00:00' as datetime2(6))))) at time zone 'UTC' at time zone N'W. Europe Standard Time' as datetime2(6)) as moment
                union all select cast((dateadd(second, 7200, dateadd(hour, datediff(hour, cast('1900-01-01T00:00:00' as datetime2(6)), dateadd(second, -86400, @weaver_since)), cast('1900-01-01T00:00:00' as datetime2(6))))) at time zone 'UTC' at time zone N'W. Europe Standard Time' as datetime2(6)) as moment
                union all select cast((dateadd(second, 1800, dateadd(hour, datediff(hour, cast('1900-01-01T00:00:00' as datetime2(6)), dateadd(second, 1800, dateadd(second, -86400, @weaver_since))), cast('1900-01-01T00:00:00' as datetime2(6))))) at time zone 'UTC' at time zone N'W. Europe Standard Time' as datetime2(6)) as moment
                union all select cast((dateadd(second, 5400, dateadd(hour, datediff(hour, cast('1900-01-01T00:00:00' as datetime2(6)), dateadd(second, 1800, dateadd(second, -86400, @weaver_since))), cast('1900-01-01T00:00:00' as datetime2(6))))) at time zone 'UTC' at time zone N'W. Europe Standard Time' as datetime2(6)) as moment) as moments) else cast('1900-01-01T00:00:00' as datetime2(6)) end,
            @weaver_cutoff_2 = case when @weaver_since > cast('1900-01-01T00:00:00' as datetime2(6)) then @weaver_since else cast('1900-01-01T00:00:00' as datetime2(6)) end;

        -- Each extract must cover this Dataset's own window.
        select @weaver_fault = case when (select max([Bookmark datetime]) from [_].[Receipt]
                where [Schema name] = N'Raw' and [Object name] = N'Barn_Sack' and [Fence number] = (select max([Fence number]) from [_].[Receipt] where [Schema name] = N'Raw' and [Object name] = N'Barn_Sack')) > cast('1900-01-01T00:00:00' as datetime2(6))
                and (select max([Window datetime]) from [_].[Receipt]
                where [Schema name] = N'Raw' and [Object name] = N'Barn_Sack' and [Fence number] = (select max([Fence number]) from [_].[Receipt] where [Schema name] = N'Raw' and [Object name] = N'Barn_Sack')) <= case when @weaver_since > cast('1900-01-01T00:00:00' as datetime2(6)) then dateadd(second, -86400, @weaver_since) else cast('1900-01-01T00:00:00' as datetime2(6)) end
                then null else N'Raw.Barn_Sack does not hold the window that Core.Sack needs. Load the two together.' end;
        if @weaver_fault is not null
        begin
            set @weaver_fault = replace(@weaver_fault, '%', '%%');
            throw 51025, @weaver_fault, 1;
        end;
        select @weaver_next_bookmark = (select min(moment) from (
                select @weaver_started as moment
                union all select (select max([Bookmark datetime]) from [_].[Receipt]
                where [Schema name] = N'Raw' and [Object name] = N'Barn_Sack' and [Fence number] = (select max([Fence number]) from [_].[Receipt] where [Schema name] = N'Raw' and [Object name] = N'Barn_Sack')) as moment) as moments);

        -- The body.

insert into #weaver_staging ([No], [Crop], [Kilos], [Changed], [Source ID])
select [No], [Crop], [Kilos], [Changed], [Source ID] from (
select
    [No],
    [Crop],
    [Kilos],
    [Changed],
    [Source ID]
from [Stage].[Core_Sack]
) as q;

-- Stored keys that the rows above would hold if they still existed.
insert into #weaver_keys ([No], [Source ID])
select [No], [Source ID] from (
select
    [No],
    [Source ID]
from [Core].[Sack]
where ([Source ID] = 'Barn.Sack' and (([Changed] >= @weaver_cutoff) or ([Changed] IS NULL)) and @weaver_cutoff > cast('1900-01-02' as datetime2(6)))
   or ([Source ID] = 'Yard.Sack' and (([Changed] >= @weaver_cutoff_2) or ([Changed] IS NULL)) and @weaver_cutoff_2 > cast('1900-01-02' as datetime2(6)))
) as q

        ;

        -- Count the rows, and look for values that do not fit and rows to reject.
        select @weaver_rows_read = count_big(*),
            @weaver_fault = max(case
                when datalength([Crop]) > 10 and datalength(rtrim([Crop])) > 10 then concat(N'A value is too long for "Crop" of Core.Sack, which is varchar(10).', N' It starts with "', left([Crop], 60), case when len([Crop]) > 60 then '...' end, N'".', N' One such row has "No" = ', [No], N', and "Source ID" = ', left([Source ID], 60), case when len([Source ID]) > 60 then '...' end, N'. Widen the column or shorten the value.')
                when datalength([Source ID]) > 128 and datalength(rtrim([Source ID])) > 128 then concat(N'A value is too long for "Source ID" of Core.Sack, which is varchar(128).', N' It starts with "', left([Source ID], 60), case when len([Source ID]) > 60 then '...' end, N'".', N' One such row has "No" = ', [No], N', and "Source ID" = ', left([Source ID], 60), case when len([Source ID]) > 60 then '...' end, N'. Widen the column or shorten the value.')
            end),
            @weaver_suspects = count(case
                when [No] is null or [Source ID] is null or [Source ID] = '' then N'blank_primary_key'
            end)
            + (select count(*) from (select 1 as n from #weaver_staging group by [No], [Source ID] having count(*) > 1) as repeats)
        from #weaver_staging;
        if @weaver_fault is not null
        begin
            set @weaver_fault = replace(@weaver_fault, '%', '%%');
            throw 51023, @weaver_fault, 1;
        end;
        if @weaver_suspects <> 0
        begin
            -- Give each rejected row the first reason that applies.
            insert into #weaver_judged ([No], [Crop], [Kilos], [Changed], [Source ID], [_reject_reason])
            select [No], [Crop], [Kilos], [Changed], [Source ID],
                coalesce(_reject_reason, case when [No] is not null and [Source ID] is not null and row_number() over (
                    partition by _reject_reason, [No], [Source ID]
                    order by [No], [Crop], [Kilos], [Changed], [Source ID], datalength([Crop]), datalength([Source ID])) > 1 then N'duplicate_primary_key' end) as _reject_reason
            from (
                select [No], [Crop], [Kilos], [Changed], [Source ID], case
                    when [No] is null or [Source ID] is null or [Source ID] = '' then N'blank_primary_key'
                end as _reject_reason
                from #weaver_staging
            ) as checked;
            delete from #weaver_staging;
            insert into #weaver_staging ([No], [Crop], [Kilos], [Changed], [Source ID], _reject_reason)
            select [No], [Crop], [Kilos], [Changed], [Source ID], _reject_reason
            from #weaver_judged;
            select @weaver_rows_rejected = count(_reject_reason),
                @weaver_cause = min(case
                    when [No] is null then N' In some, the key column "No" is blank.'
                    when [Source ID] is null or [Source ID] = '' then N' In some, the key column "Source ID" is blank.'
                    when _reject_reason is not null then concat(' One reason is ', _reject_reason, '.')
                end)
            from #weaver_staging;
            if @weaver_rows_rejected <> 0
            begin
                if @fault_tolerant <> 0
                begin
                    select @weaver_error_message = concat(@weaver_rows_rejected, ' of ', @weaver_rows_read, N' rows were rejected, and the others loaded. See Core.Sack_Reject. The bookmark stays until they are corrected.', @weaver_cause);
                end
                else
                begin
                    select @weaver_error_message = concat(@weaver_rows_rejected, ' of ', @weaver_rows_read, N' rows were rejected, so nothing was loaded. See Core.Sack_Reject. Correct them at the source, or load the other rows with --fault-tolerant.', @weaver_cause);
                    set @weaver_refusal = 51020;
                end;
            end;
        end;
        if isnull(@weaver_refusal, 0) = 0
        begin
            -- Compare the accepted rows with the stored ones.
            insert into #weaver_changes ([_weaver_action], [No], [Crop], [Kilos], [Changed], [Source ID], [Row signature])
            select case when t.[No] is null then 'insert' else 'update' end as _weaver_action,
                coalesce(t.[No], s.[No]) as [No],
                s.[Crop],
                s.[Kilos],
                s.[Changed],
                coalesce(t.[Source ID], s.[Source ID]) as [Source ID],
                s.[Row signature]
            from (
                select [No],
                    cast([Crop] as varchar(10)) as [Crop],
                    [Kilos],
                    [Changed],
                    cast([Source ID] as varchar(128)) as [Source ID],
                    cast(hashbytes('SHA2_256', cast(N'' as nvarchar(max))
                        + case when [Crop] is null then N'~' else cast(datalength(cast(cast([Crop] as varchar(10)) as varchar(max))) as nvarchar(20)) + N':' + cast(cast([Crop] as varchar(10)) as varchar(max)) end
                        + case when [Kilos] is null then N'~' else cast(datalength(cast([Kilos] as varchar(max))) as nvarchar(20)) + N':' + cast([Kilos] as varchar(max)) end
                        + case when [Changed] is null then N'~' else cast(datalength(convert(varchar(27), [Changed], 126)) as nvarchar(20)) + N':' + convert(varchar(27), [Changed], 126) end) as varbinary(32)) as [Row signature],
                    _reject_reason
                from #weaver_staging
            ) as s
            left join [Core].[Sack] as t on s.[No] = t.[No] and s.[Source ID] = t.[Source ID]
            where s._reject_reason is null and (t.[No] is null or s.[Row signature] <> t.[Row signature])
            union all
            select 'delete',
                t.[No],
                cast(null as varchar(10)),
                cast(null as decimal(9,2)),
                cast(null as datetime2(6)),
                t.[Source ID],
                cast(null as varbinary(32))
            from [Core].[Sack] as t
            where exists (select 1 from #weaver_keys as s where s.[No] = t.[No] and s.[Source ID] = t.[Source ID])
                and not exists (select 1 from #weaver_staging as s where s.[No] = t.[No] and s.[Source ID] = t.[Source ID]);
            set @weaver_changes = @@rowcount;
            if @weaver_changes <> 0
            begin
                select @weaver_rows_inserted = count(case when _weaver_action = 'insert' then 1 end),
                    @weaver_rows_updated = count(case when _weaver_action = 'update' then 1 end),
                    @weaver_rows_deleted = count(case when _weaver_action = 'delete' then 1 end),
                    @weaver_disturbed = count(case when _weaver_action <> 'insert' then 1 end)
                from #weaver_changes;
                if @weaver_disturbed <> 0 and isnull(@ignore_stability_threshold, 0) = 0
                begin
                    -- The thresholds spare the first load after a reset.
                    set @weaver_guarded = @weaver_loaded;
                    if isnull(@weaver_guarded, 0) = 0
                        select @weaver_guarded = count_big(*)
                        from [_].[Receipt] where [Schema name] = N'Core' and [Object name] = N'Sack' and [Outcome] in ('Rejected', 'Rewound')
                        and [Fence number] > (
                            select coalesce(max([Fence number]), 0)
                            from [_].[Receipt] where [Schema name] = N'Core' and [Object name] = N'Sack' and [Outcome] = 'Reset');
                    if @weaver_guarded <> 0
                    begin
                        select @weaver_counted = count_big(*)
                        from [Core].[Sack];
                        if @weaver_rows_deleted <> 0 and isnull(@weaver_refusal, 0) = 0
                        begin
                            select @weaver_refusal = case when @weaver_counted >= 1000000 and 100.0 * @weaver_rows_deleted > 5.0 * @weaver_counted then 51021 end;
                            if @weaver_refusal <> 0
                            begin
                                select @weaver_error_message = concat(N'The load would delete ', @weaver_rows_deleted, ' rows, ',
                                        cast(100.0 * @weaver_rows_deleted / @weaver_counted as decimal(9, 1)), '% of the ', @weaver_counted,
                                        N' in Core.Sack; the limit is 5%. If that is right, use --ignore-stability-threshold.');
                            end;
                        end;
                        if @weaver_rows_updated <> 0 and isnull(@weaver_refusal, 0) = 0
                        begin
                            select @weaver_refusal = case when @weaver_counted >= 1000000 and 100.0 * @weaver_rows_updated > 20.0 * @weaver_counted then 51021 end;
                            if @weaver_refusal <> 0
                            begin
                                select @weaver_error_message = concat(N'The load would update ', @weaver_rows_updated, ' rows, ',
                                        cast(100.0 * @weaver_rows_updated / @weaver_counted as decimal(9, 1)), '% of the ', @weaver_counted,
                                        N' in Core.Sack; the limit is 20%. If that is right, use --ignore-stability-threshold.');
                            end;
                        end;
                    end;
                end;
            end;

            -- An empty source must not empty the table.
            if isnull(@weaver_rows_read, 0) = 0 and isnull(@ignore_stability_threshold, 0) = 0 and isnull(@weaver_refusal, 0) = 0
            begin
                select @weaver_refusal = case when @weaver_rows_deleted + coalesce(@weaver_cleared, 0) >= 100 then 51024 end;
                if @weaver_refusal <> 0
                    select @weaver_error_message = concat(N'The load read nothing and would delete ',
                            @weaver_rows_deleted + coalesce(@weaver_cleared, 0),
                            N' rows of Core.Sack. If the source really is empty, use --ignore-stability-threshold once, or declare Allow empty: true.');
            end;

            -- A load over all history reports the stored rows that it did not see.
            if isnull(@weaver_loaded, 0) = 0 and isnull(@reload, 0) = 0
                select @weaver_rows_unread = count_big(*) - @weaver_rows_deleted
                from [Core].[Sack] as t
                where not exists (select 1 from #weaver_staging as s where s.[No] = t.[No] and s.[Source ID] = t.[Source ID]);
        end;

        -- A refused reload is undone.
        if @weaver_refusal <> 0 and @weaver_writing <> 0
        begin
            -- The rollback takes the rejects with it, so the caller is handed them to keep.
            if @weaver_rows_rejected <> 0
                select top (10000) [No], [Crop], [Kilos], [Changed], [Source ID], [_reject_reason]
                from #weaver_staging
                where _reject_reason is not null;
            if @@trancount > 0 rollback;
            set @weaver_writing = 0;
            set @weaver_undone = 1;
            set @weaver_fence_held = @weaver_fence_read;
            select @weaver_fence = @weaver_fence_held + 1;
        end;

        -- Commit the rows, the rejects and the receipt together. The fence moves first.
        if isnull(@weaver_writing, 0) = 0
            begin transaction;
        update [_].[Fence Core.Sack]
        set [Fence number] = @weaver_fence
        where [Schema name] = N'Core' and [Object name] = N'Sack' and [Fence number] = @weaver_fence_held;
        set @weaver_moved = @@rowcount;
        if isnull(@weaver_moved, 0) = 0
            throw 51040, N'Another load of Warehouse/Mill/Core.Sack committed first. Load it again.', 1;
        if @weaver_refusal <> 0
        begin
            set @weaver_outcome = N'Failed';
            set @weaver_is_refusal = 1;
            set @weaver_rows_inserted = 0;
            set @weaver_rows_updated = 0;
            set @weaver_rows_deleted = 0;
            set @weaver_rows_unread = null;
        end
        else
        begin
            -- Count the stored rows. If some have gone, this load begins a new filling.
            select @weaver_recount = case
                    when @weaver_loaded = 0 or @weaver_stored is null or @weaver_filled is null then 1
                    when @weaver_rows_inserted = 0 then 0
                    when @weaver_since < (select max([Bookmark datetime]) from [_].[Receipt] where [Schema name] = N'Core' and [Object name] = N'Sack') or not exists (select 1 from [Core].[Sack]) then 1
                end;
            if @weaver_recount <> 0
                select @weaver_recovered = case when count_big(*) + coalesce(@weaver_cleared, 0) < @weaver_stored or (count_big(*) = 0 and @weaver_filled is null)
                        then @weaver_stamp else @weaver_recovered end,
                    @weaver_filled = case when @weaver_written is not null and (@reload <> 0
                        or count_big(*) + coalesce(@weaver_cleared, 0) < @weaver_stored or (count_big(*) = 0 and @weaver_filled is null))
                        then @weaver_stamp else coalesce(@weaver_filled, cast('1900-01-01T00:00:00' as datetime2(6))) end,
                    @weaver_stored = case when @weaver_loaded = 1 and count_big(*) < @weaver_stored - @weaver_rows_inserted
                        then @weaver_stored - @weaver_rows_inserted else count_big(*) end
                from [Core].[Sack];
            if @weaver_changes <> 0
            begin
                merge [Core].[Sack] as t
                using #weaver_changes as s on s.[No] = t.[No] and s.[Source ID] = t.[Source ID]
                when matched and s._weaver_action = 'delete' then delete
                when matched then update set
                    [Crop] = s.[Crop],
                    [Kilos] = s.[Kilos],
                    [Changed] = s.[Changed],
                    [Row update datetime] = @weaver_stamp,
                    [Row signature] = s.[Row signature]
                when not matched and s._weaver_action = 'insert' then
                    insert ([No], [Crop], [Kilos], [Changed], [Source ID], [Row insert datetime],
                        [Row update datetime], [Row delete datetime], [Row signature])
                    values (s.[No], s.[Crop], s.[Kilos], s.[Changed], s.[Source ID], @weaver_stamp, @weaver_stamp,
                        cast('9999-12-31T23:59:59.999999' as datetime2(6)), s.[Row signature]);
            end;

            -- Note what the table now holds.
            select @weaver_warning = case when @weaver_rows_deleted >= 20 and 100.0 * (@weaver_rows_deleted) > 20 * @weaver_stored and coalesce(@ignore_stability_threshold, 0) = 0
                    then concat('The load removed ', @weaver_rows_deleted, ' of the ', @weaver_stored,
                        N' rows of Core.Sack. Check that its source is whole. To refuse such a load, lower its Stability row threshold.') else @weaver_warning end,
                @weaver_rewritten = case when @weaver_is_reset = 1 and @weaver_rows_updated > 0 then @weaver_stamp else @weaver_rewritten end,
                @weaver_written = case when @weaver_rows_inserted + @weaver_rows_updated + @weaver_rows_deleted > 0 or @weaver_stamp in (@weaver_filled, @weaver_recovered) or @weaver_written is null
                    then @weaver_stamp else @weaver_written end,
                @weaver_stored = @weaver_stored + @weaver_rows_inserted - @weaver_rows_deleted,
                @weaver_is_reset = 0,
                @weaver_changed = case when (@weaver_rows_inserted + @weaver_rows_updated + @weaver_rows_deleted + coalesce(@weaver_cleared, 0) > 0
                    or @weaver_stamp in (@weaver_filled, @weaver_recovered)) then @weaver_fence else @weaver_changed end,
                @weaver_unfed = case when (@weaver_rows_inserted + @weaver_rows_updated + @weaver_rows_deleted + coalesce(@weaver_cleared, 0) > 0
                    or @weaver_stamp in (@weaver_filled, @weaver_recovered)) then @weaver_fence else @weaver_unfed end;
            if @weaver_rows_rejected <> 0
            begin
                set @weaver_outcome = N'Rejected';

                -- The bookmark stays where this load read from, which after a reload is 1900.
                set @weaver_bookmark = @weaver_since;
            end
            else
            begin
                set @weaver_outcome = N'Succeeded';
                set @weaver_succeeded = 1;
                set @weaver_bookmark = @weaver_next_bookmark;
                set @weaver_bookmark_datetime = @weaver_bookmark;
            end;
        end;

        -- The table of rejects lasts until the next load.
        if @weaver_rows_rejected <> 0
        begin
            drop table if exists [Core].[Sack_Reject];
            create table [Core].[Sack_Reject] (
                [No] int null,
                [Crop] varchar(10) null,
                [Kilos] decimal(9,2) null,
                [Changed] datetime2(6) null,
                [Source ID] varchar(128) null,
                [_reject_reason] varchar(1000) null
            );
            if isnull(@weaver_undone, 0) = 0
            begin
                insert into [Core].[Sack_Reject] ([No], [Crop], [Kilos], [Changed], [Source ID], [_reject_reason])
                select [No], [Crop], [Kilos], [Changed], [Source ID], [_reject_reason]
                from #weaver_staging
                where _reject_reason is not null;
            end;
            set @weaver_has_rejects = 1;
        end
        else
        begin
            if @weaver_has_rejects <> 0
            begin
                drop table if exists [Core].[Sack_Reject];
                set @weaver_has_rejects = 0;
            end;
        end;

        -- The receipt holds the outcome and the bookmark.
        insert into [_].[Receipt] ([Item name], [Schema name], [Object name], [Fence number], [Workflow ID],
            [Outcome], [Started datetime], [Rows read], [Rows inserted], [Rows updated],
            [Rows deleted], [Rows rejected], [Rows unread], [Refusal number], [Message],
            [Bookmark datetime], [Window datetime], [Pepper fingerprint], [Has rejects],
            [Written datetime], [Filled datetime], [Recovered datetime], [Rewritten datetime],
            [Is reset], [Rows stored], [Warning], [Changed fence number],
            [Unfed fence number], [Rows fed], [Refresh], [Refresh reason], [Checks],
            [Rows quarantined])
        values (N'Mill', N'Core', N'Sack', @weaver_fence, @weaver_workflow, @weaver_outcome, @weaver_started, @weaver_rows_read,
            @weaver_rows_inserted, @weaver_rows_updated, @weaver_rows_deleted, @weaver_rows_rejected, @weaver_rows_unread,
            @weaver_refusal, @weaver_error_message, @weaver_bookmark, @weaver_window, @weaver_fingerprint, @weaver_has_rejects,
            @weaver_written, @weaver_filled, @weaver_recovered, @weaver_rewritten, @weaver_is_reset, @weaver_stored, @weaver_warning,
            @weaver_changed, @weaver_unfed, @weaver_fed, @weaver_refresh, @weaver_refresh_reason, @weaver_checks,
            @weaver_rows_quarantined);
        commit;

        -- The refusal is on record. A caller who did not ask for it as outputs gets an error.
        if @weaver_refusal <> 0 and isnull(@return_refusal, 0) = 0
        begin
            if @weaver_refusal = 51021 and @fault_tolerant = 1 return;
            set @weaver_fault = @weaver_error_message;
            set @weaver_fault = replace(@weaver_fault, '%', '%%');
            throw @weaver_refusal, @weaver_fault, 1;
        end;
    end try
    begin catch
        if @@trancount > 0 rollback;
        throw;
    end catch;
end
