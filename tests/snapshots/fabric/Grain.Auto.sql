-- Warehouse/Mill/Grain.Auto, for Fabric Warehouse
create or alter procedure [_].[Load Grain.Auto]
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
    declare @weaver_read_1 bigint;
    declare @weaver_read_started_1 datetime2(6);
    declare @weaver_read_2 bigint;
    declare @weaver_read_started_2 datetime2(6);
    declare @weaver_latest_1 bigint;
    declare @weaver_changed_inputs nvarchar(1000);
    declare @weaver_unread_1 bigint;
    declare @weaver_latest_2 bigint;
    declare @weaver_unread_2 bigint;
    declare @weaver_writing int;
    declare @weaver_moved bigint;
    declare @weaver_cleared bigint;
    declare @weaver_is_new int;
    declare @weaver_unloaded nvarchar(400);
    declare @weaver_stamp datetime2(6);
    declare @weaver_counted bigint;
    declare @weaver_failure nvarchar(1000);
    declare @weaver_is_scoped int;
    declare @weaver_suspects bigint;
    declare @weaver_cause nvarchar(2000);
    declare @weaver_changes bigint;
    declare @weaver_disturbed bigint;
    declare @weaver_guarded bigint;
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

    begin try
        -- Read the fence, then the receipts. In the other order, two attempts could both commit.
        select @weaver_fence_read = [Fence number],
            @weaver_fence = [Fence number] + 1,
            @weaver_started = coalesce(@weaver_begun, cast(sysutcdatetime() as datetime2(6)))
        from [_].[Fence Grain.Auto]
        where [Schema name] = N'Grain' and [Object name] = N'Auto';
        if isnull(@weaver_fence, 0) = 0
            throw 51030, N'Warehouse/Mill/Grain.Auto has no fence. Run weaver build.', 1;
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
                    where [Schema name] = N'Grain' and [Object name] = N'Auto' and [Workflow ID] = @weaver_workflow)
        from [_].[Receipt]
        where [Schema name] = N'Grain' and [Object name] = N'Auto' and [Fence number] = @weaver_fence_read;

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
            where [Schema name] = N'Grain' and [Object name] = N'Auto' and [Workflow ID] = @weaver_workflow;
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

        -- How far has it read each input?
        set @weaver_refresh = N'whole';
        select @weaver_read_1 = max(case when [Input] = N'Warehouse/Mill/Grain.Merged'
                then [Input fence number] end),
            @weaver_read_started_1 = max(case when [Input] = N'Warehouse/Mill/Grain.Merged'
                then [Input started datetime] end),
            @weaver_read_2 = max(case when [Input] = N'Warehouse/Mill/Grain.Whole'
                then [Input fence number] end),
            @weaver_read_started_2 = max(case when [Input] = N'Warehouse/Mill/Grain.Whole'
                then [Input started datetime] end),
            @weaver_refresh_reason = case
                when @weaver_refresh_reason is not null then @weaver_refresh_reason
                when @reload <> 0
                then N'It was reloaded.'
                when @weaver_whole <> 0
                then N'A whole load was asked for.'
                when count([Input fence number]) < 2 and @weaver_has_rejects = 1
                then N'Its last load rejected rows.'
                when @weaver_is_reset = 1
                then N'Its definition has changed, or that of something that it reads.'
                when @weaver_loaded = 0 and @weaver_stored is null
                then N'This is its first load.'
                when @weaver_loaded = 0
                then N'Its bookmark was reset.'
                when @weaver_stored > 0 and not exists (select 1 from [Grain].[Auto])
                then N'It has been emptied.'
                when count([Input fence number]) < 2
                then N'It has no record of how far it has read its inputs.'
            end
        from [_].[Input] where [Schema name] = N'Grain' and [Object name] = N'Auto'
        and [Fence number] >= @weaver_changed and [Fence number] = (
            select max([Fence number]) from [_].[Input] where [Schema name] = N'Grain' and [Object name] = N'Auto')
        and not exists (select 1 from [_].[Receipt] as r where r.[Schema name] = N'Grain' and r.[Object name] = N'Auto'
            and r.[Outcome] = 'Rejected' and r.[Fence number] > (
            select max([Fence number]) from [_].[Input] where [Schema name] = N'Grain' and [Object name] = N'Auto'));

        -- A change in Grain.Merged is traced to Crop, through Grain.Whole.
        select @weaver_latest_1 = max([Fence number]),
            @weaver_changed_inputs = case when max(coalesce([Changed fence number], [Fence number])) <= @weaver_read_1 then @weaver_changed_inputs
                else concat(coalesce(@weaver_changed_inputs, ''), case when @weaver_changed_inputs is not null then ', ' end, N'Grain.Merged') end,
            @weaver_unread_1 = max(case when [Fence number] >= @weaver_read_1 then coalesce([Rows fed], 0) end)
                - max(case when [Fence number] = @weaver_read_1 then coalesce([Rows fed], 0) end),
            @weaver_refresh_reason = case
                when @weaver_refresh_reason is not null then @weaver_refresh_reason
                when count(case when [Fence number] = @weaver_read_1 and [Started datetime] = @weaver_read_started_1 then 1 end) = 0
                then N'Grain.Merged no longer has the load that this table last read.'
                when max(coalesce([Changed fence number], [Fence number])) <= @weaver_read_1
                then null
                when max(coalesce([Unfed fence number], [Fence number])) > @weaver_read_1
                then N'Grain.Merged was reloaded or reset, or much of it changed.'
            end
        from [_].[Receipt]
        where [Schema name] = N'Grain' and [Object name] = N'Merged';

        -- A change in Grain.Whole is traced to Crop.
        select @weaver_latest_2 = max([Fence number]),
            @weaver_changed_inputs = case when max(coalesce([Changed fence number], [Fence number])) <= @weaver_read_2 then @weaver_changed_inputs
                else concat(coalesce(@weaver_changed_inputs, ''), case when @weaver_changed_inputs is not null then ', ' end, N'Grain.Whole') end,
            @weaver_unread_2 = max(case when [Fence number] >= @weaver_read_2 then coalesce([Rows fed], 0) end)
                - max(case when [Fence number] = @weaver_read_2 then coalesce([Rows fed], 0) end),
            @weaver_refresh_reason = case
                when @weaver_refresh_reason is not null then @weaver_refresh_reason
                when count(case when [Fence number] = @weaver_read_2 and [Started datetime] = @weaver_read_started_2 then 1 end) = 0
                then N'Grain.Whole no longer has the load that this table last read.'
                when max(coalesce([Changed fence number], [Fence number])) <= @weaver_read_2
                then null
                when max(coalesce([Unfed fence number], [Fence number])) > @weaver_read_2
                then N'Grain.Whole was reloaded or reset, or much of it changed.'
            end
        from [_].[Receipt]
        where [Schema name] = N'Grain' and [Object name] = N'Whole';

        -- With nothing to do, it writes nothing.
        if @weaver_refresh_reason is null and @weaver_changed_inputs is null
        begin
            if @weaver_has_rejects <> 0
            begin
                set @weaver_refresh_reason = N'Its last load rejected rows.';
            end
            else
            begin
                set @weaver_refresh = N'unchanged';
                set @weaver_refresh_reason = N'No input has changed.';
                set @weaver_outcome = N'Succeeded';
                set @weaver_succeeded = 1;
                set @weaver_bookmark_datetime = @weaver_bookmark;
                set @weaver_fence = @weaver_fence_read;
                return;
            end;
        end;

        -- A rival attempt that found nothing to do left no receipt to stop this one.
        select @weaver_fault = case when exists (select 1 from [_].[Receipt]
                    where [Schema name] = N'Grain' and [Object name] = N'Auto' and [Workflow ID] <> @weaver_workflow
                    and [Started datetime] > @weaver_claimed and [Started datetime] <= cast(sysutcdatetime() as datetime2(6)))
                or exists (select 1 from [_].[Receipt]
                    where [Schema name] = N'Grain' and [Object name] = N'Merged' and [Workflow ID] <> @weaver_workflow
                    and [Started datetime] > @weaver_claimed and [Started datetime] <= cast(sysutcdatetime() as datetime2(6)))
                or exists (select 1 from [_].[Receipt]
                    where [Schema name] = N'Grain' and [Object name] = N'Whole' and [Workflow ID] <> @weaver_workflow
                    and [Started datetime] > @weaver_claimed and [Started datetime] <= cast(sysutcdatetime() as datetime2(6)))
                then N'Another workflow has overtaken this load of Warehouse/Mill/Grain.Auto. Load it again.' end;
        if @weaver_fault is not null
        begin
            set @weaver_fault = replace(@weaver_fault, '%', '%%');
            throw 51040, @weaver_fault, 1;
        end;

        -- Working tables come first, so that no transaction holds a lock on their definitions.
        drop table if exists #weaver_scope;
        create table #weaver_scope (
            [Crop] varchar(8000) collate database_default null
        ) with (distribution = round_robin);
        drop table if exists #weaver_staging;
        create table #weaver_staging (
            [Crop] varchar(8000) collate database_default null,
            [Sacks] int null,
            [_reject_reason] varchar(1000) collate database_default null
        ) with (distribution = round_robin);
        drop table if exists #weaver_judged;
        create table #weaver_judged (
            [Crop] varchar(8000) collate database_default null,
            [Sacks] int null,
            [_reject_reason] varchar(1000) collate database_default null
        ) with (distribution = round_robin);
        drop table if exists #weaver_changes;
        create table #weaver_changes (
            [_weaver_action] varchar(6) collate database_default null,
            [Crop] varchar(10) collate database_default null,
            [Sacks] int null,
            [Row signature] varbinary(32) null
        ) with (distribution = round_robin);
        if @reload <> 0
        begin
            -- A reload shows the body an empty table and the 1900 bookmark, inside its transaction.
            begin transaction;
            set @weaver_writing = 1;
            update [_].[Fence Grain.Auto]
            set [Fence number] = @weaver_fence
            where [Schema name] = N'Grain' and [Object name] = N'Auto' and [Fence number] = @weaver_fence_held;
            set @weaver_moved = @@rowcount;
            if isnull(@weaver_moved, 0) = 0
                throw 51040, N'Another load of Warehouse/Mill/Grain.Auto committed first. Load it again.', 1;
            delete from [Grain].[Auto];
            set @weaver_cleared = @@rowcount;
            insert into [_].[Receipt] ([Item name], [Schema name], [Object name], [Fence number], [Workflow ID],
                [Outcome], [Started datetime], [Rows read], [Rows inserted], [Rows updated],
                [Rows deleted], [Rows rejected], [Rows unread], [Refusal number], [Message],
                [Bookmark datetime], [Window datetime], [Pepper fingerprint], [Has rejects],
                [Written datetime], [Filled datetime], [Recovered datetime], [Rewritten datetime],
                [Is reset], [Rows stored], [Warning], [Changed fence number],
                [Unfed fence number], [Rows fed], [Refresh], [Refresh reason], [Checks],
                [Rows quarantined])
            values (N'Mill', N'Grain', N'Auto', @weaver_fence, null, N'Reloading', @weaver_started, @weaver_rows_read,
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

        -- After a Build, its rows are only right once those of its inputs are.
        set @weaver_is_new = @weaver_is_reset;
        if isnull(@weaver_loaded, 0) = 0
            set @weaver_is_new = 1;
        if @weaver_is_new <> 0
            select @weaver_unloaded = case
                    when exists (select 1 from [_].[Receipt] where [Schema name] = N'Grain' and [Object name] = N'Merged'
                        and [Is reset] = 1 and coalesce([Rows stored], 1) > 0 and [Fence number] = (
                        select max([Fence number]) from [_].[Receipt] where [Schema name] = N'Grain' and [Object name] = N'Merged'))
                    then N'Grain.Merged'
                    when exists (select 1 from [_].[Receipt] where [Schema name] = N'Grain' and [Object name] = N'Whole'
                        and [Is reset] = 1 and coalesce([Rows stored], 1) > 0 and [Fence number] = (
                        select max([Fence number]) from [_].[Receipt] where [Schema name] = N'Grain' and [Object name] = N'Whole'))
                    then N'Grain.Whole'
                end;

        -- Stamps never go back.
        select @weaver_stamp = dateadd(microsecond, 1, (select max(moment) from (
                select dateadd(microsecond, -1, @weaver_started) as moment
                union all select @weaver_written as moment
                union all select @weaver_not_before as moment) as moments));

        -- The rows outside the scope must be as its last load left them.
        select @weaver_counted = count_big(*),
            @weaver_refresh_reason = case
                when @weaver_refresh_reason is not null then @weaver_refresh_reason
                when count_big(*) <> @weaver_stored
                then N'Rows have been added to it or removed by hand.'
            end
        from [Grain].[Auto];
        if @weaver_refresh_reason is null
        begin
            -- An error here may come from a row that the body leaves out. A real one comes again below.
            begin try
                -- The scope: the keys that the unread changes can affect.

-- By the changes in Grain.Merged
insert into #weaver_scope ([Crop])
select [Crop] from (
select distinct lookup_1.[Crop] as [Crop]
from [_].[Grain.Merged feed] as changed
join (
    select [No], [Crop] from [Grain].[Whole]
    union all
    select [No], [Crop] from [_].[Grain.Whole feed]
    where [_feed_fence] > @weaver_read_2
) as lookup_1 on lookup_1.[No] = changed.[No]
where @weaver_unread_1 > 0 and changed.[_feed_fence] > @weaver_read_1
union
-- By the changes in Grain.Whole
select distinct changed.[Crop] as [Crop]
from [_].[Grain.Whole feed] as changed
where @weaver_unread_2 > 0 and changed.[_feed_fence] > @weaver_read_2
) as q

                ;
                select @weaver_refresh_reason = case
                        when @weaver_refresh_reason is not null then @weaver_refresh_reason
                        when @weaver_unread_1 <> (
                            select count_big(*) from [_].[Grain.Merged feed]
                            where [_feed_fence] > @weaver_read_1 and [_feed_fence] <= @weaver_latest_1)
                        then N'The feed of Grain.Merged no longer goes back far enough.'
                        when @weaver_unread_2 <> (
                            select count_big(*) from [_].[Grain.Whole feed]
                            where [_feed_fence] > @weaver_read_2 and [_feed_fence] <= @weaver_latest_2)
                        then N'The feed of Grain.Whole no longer goes back far enough.'
                        when count_big(*) > 1000 and 100.0 * (count_big(*)) > 25 * @weaver_counted
                        then N'The changes affect a large part of it.'
                    end
                from #weaver_scope;
                if @weaver_refresh_reason is null
                begin
                    -- The body, within the scope.

insert into #weaver_staging ([Crop], [Sacks])
select [Crop], [Sacks] from (
select w.Crop, count(*) as Sacks
from Grain.Merged as m
join (
    select * from Grain.Whole as kept
    where exists (
        select 1 from #weaver_scope as scoped
        where kept.[Crop] = scoped.[Crop])
) as w on w.No = m.No
group by w.Crop
) as q
where exists (
    select 1 from #weaver_scope as k
    where (k.[Crop] = cast(q.[Crop] as varchar(8000)) or (k.[Crop] is null and cast(q.[Crop] as varchar(8000)) is null)))

                    ;
                end;
            end try
            begin catch
                set @weaver_failure = error_message();
            end catch;
            if @weaver_failure is not null
                select @weaver_refresh_reason = concat('Computing only the changes met an error: ', @weaver_failure);
            if @weaver_refresh_reason is not null
            begin
                delete from #weaver_staging;
            end;
        end;
        if @weaver_refresh_reason is not null
        begin
            -- The body.

insert into #weaver_staging ([Crop], [Sacks])
select [Crop], [Sacks] from (
select w.Crop, count(*) as Sacks
from Grain.Merged as m
join Grain.Whole as w on w.No = m.No
group by w.Crop
) as q

            ;
        end
        else
        begin
            set @weaver_is_scoped = 1;
            set @weaver_refresh = N'changes';
            select @weaver_refresh_reason = concat(@weaver_changed_inputs, ' changed.');
        end;

        -- Count the rows, and look for values that do not fit and rows to reject.
        select @weaver_rows_read = count_big(*),
            @weaver_fault = max(case
                when datalength([Crop]) > 10 and datalength(rtrim([Crop])) > 10 then concat(N'A value is too long for "Crop" of Grain.Auto, which is varchar(10).', N' It starts with "', left([Crop], 60), case when len([Crop]) > 60 then '...' end, N'".', N' One such row has "Crop" = ', left([Crop], 60), case when len([Crop]) > 60 then '...' end, N'. Widen the column or shorten the value.')
            end),
            @weaver_suspects = count(case
                when [Crop] is null or [Crop] = '' then N'blank_primary_key'
            end)
            + count([Crop]) - count(distinct [Crop])
        from #weaver_staging;
        if @weaver_fault is not null
        begin
            set @weaver_fault = replace(@weaver_fault, '%', '%%');
            throw 51023, @weaver_fault, 1;
        end;
        if @weaver_suspects <> 0
        begin
            -- Give each rejected row the first reason that applies.
            insert into #weaver_judged ([Crop], [Sacks], [_reject_reason])
            select [Crop], [Sacks],
                coalesce(_reject_reason, case when [Crop] is not null and row_number() over (
                    partition by _reject_reason, [Crop]
                    order by [Crop], [Sacks], datalength([Crop])) > 1 then N'duplicate_primary_key' end) as _reject_reason
            from (
                select [Crop], [Sacks], case
                    when [Crop] is null or [Crop] = '' then N'blank_primary_key'
                end as _reject_reason
                from #weaver_staging
            ) as checked;
            delete from #weaver_staging;
            insert into #weaver_staging ([Crop], [Sacks], _reject_reason)
            select [Crop], [Sacks], _reject_reason
            from #weaver_judged;
            select @weaver_rows_rejected = count(_reject_reason),
                @weaver_cause = min(case
                    when [Crop] is null or [Crop] = '' then N' In some, the key column "Crop" is blank.'
                    when _reject_reason is not null then concat(' One reason is ', _reject_reason, '.')
                end)
            from #weaver_staging;
            if @weaver_rows_rejected <> 0
            begin
                if @fault_tolerant <> 0
                begin
                    select @weaver_error_message = concat(@weaver_rows_rejected, ' of ', @weaver_rows_read, N' rows were rejected, and the others loaded. See Grain.Auto_Reject. The bookmark stays until they are corrected.', @weaver_cause);
                end
                else
                begin
                    select @weaver_error_message = concat(@weaver_rows_rejected, ' of ', @weaver_rows_read, N' rows were rejected, so nothing was loaded. See Grain.Auto_Reject. Correct them at the source, or load the other rows with --fault-tolerant.', @weaver_cause);
                    set @weaver_refusal = 51020;
                end;
            end;
        end;
        if isnull(@weaver_refusal, 0) = 0
        begin
            -- Compare the accepted rows with the stored ones.
            if @weaver_is_scoped <> 0
            begin
                insert into #weaver_changes ([_weaver_action], [Crop], [Sacks], [Row signature])
                select case when t.[Crop] is null then 'insert' when s.[Crop] is null then 'delete' else 'update' end as _weaver_action,
                    coalesce(t.[Crop], s.[Crop]) as [Crop],
                    s.[Sacks],
                    s.[Row signature]
                from (
                    select cast([Crop] as varchar(10)) as [Crop],
                        [Sacks],
                        cast(hashbytes('SHA2_256', cast(N'' as nvarchar(max))
                            + case when [Sacks] is null then N'~' else cast(datalength(cast([Sacks] as varchar(max))) as nvarchar(20)) + N':' + cast([Sacks] as varchar(max)) end) as varbinary(32)) as [Row signature],
                        _reject_reason
                    from #weaver_staging
                ) as s
                full join (
                    select * from [Grain].[Auto] as stored
                    where exists (select 1 from #weaver_scope as k where k.[Crop] = stored.[Crop])
                ) as t on s.[Crop] = t.[Crop]
                where s._reject_reason is null and (t.[Crop] is null or s.[Crop] is null or s.[Row signature] <> t.[Row signature]);
                set @weaver_changes = @@rowcount;
            end
            else
            begin
                insert into #weaver_changes ([_weaver_action], [Crop], [Sacks], [Row signature])
                select case when t.[Crop] is null then 'insert' when s.[Crop] is null then 'delete' else 'update' end as _weaver_action,
                    coalesce(t.[Crop], s.[Crop]) as [Crop],
                    s.[Sacks],
                    s.[Row signature]
                from (
                    select cast([Crop] as varchar(10)) as [Crop],
                        [Sacks],
                        cast(hashbytes('SHA2_256', cast(N'' as nvarchar(max))
                            + case when [Sacks] is null then N'~' else cast(datalength(cast([Sacks] as varchar(max))) as nvarchar(20)) + N':' + cast([Sacks] as varchar(max)) end) as varbinary(32)) as [Row signature],
                        _reject_reason
                    from #weaver_staging
                ) as s
                full join [Grain].[Auto] as t on s.[Crop] = t.[Crop]
                where s._reject_reason is null and (t.[Crop] is null or s.[Crop] is null or s.[Row signature] <> t.[Row signature]);
                set @weaver_changes = @@rowcount;
            end;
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
                        from [_].[Receipt] where [Schema name] = N'Grain' and [Object name] = N'Auto' and [Outcome] in ('Rejected', 'Rewound')
                        and [Fence number] > (
                            select coalesce(max([Fence number]), 0)
                            from [_].[Receipt] where [Schema name] = N'Grain' and [Object name] = N'Auto' and [Outcome] = 'Reset');
                    if @weaver_guarded <> 0
                    begin
                        if @weaver_rows_deleted <> 0 and isnull(@weaver_refusal, 0) = 0
                        begin
                            select @weaver_refusal = case when @weaver_counted >= 1000000 and 100.0 * @weaver_rows_deleted > 5.0 * @weaver_counted then 51021 end;
                            if @weaver_refusal <> 0
                            begin
                                select @weaver_error_message = concat(N'The load would delete ', @weaver_rows_deleted, ' rows, ',
                                        cast(100.0 * @weaver_rows_deleted / @weaver_counted as decimal(9, 1)), '% of the ', @weaver_counted,
                                        N' in Grain.Auto; the limit is 5%. If that is right, use --ignore-stability-threshold.');
                            end;
                        end;
                        if @weaver_rows_updated <> 0 and isnull(@weaver_refusal, 0) = 0
                        begin
                            select @weaver_refusal = case when @weaver_counted >= 1000000 and 100.0 * @weaver_rows_updated > 20.0 * @weaver_counted then 51021 end;
                            if @weaver_refusal <> 0
                            begin
                                select @weaver_error_message = concat(N'The load would update ', @weaver_rows_updated, ' rows, ',
                                        cast(100.0 * @weaver_rows_updated / @weaver_counted as decimal(9, 1)), '% of the ', @weaver_counted,
                                        N' in Grain.Auto; the limit is 20%. If that is right, use --ignore-stability-threshold.');
                            end;
                        end;
                    end;
                end;
            end;

            -- An empty source must not empty the table.
            if isnull(@weaver_rows_read, 0) = 0 and isnull(@ignore_stability_threshold, 0) = 0 and isnull(@weaver_refusal, 0) = 0
            begin
                select @weaver_refusal = case when @weaver_rows_deleted + coalesce(@weaver_cleared, 0) >= 100 and @weaver_rows_deleted + coalesce(@weaver_cleared, 0) >= @weaver_counted then 51024 end;
                if @weaver_refusal <> 0
                    select @weaver_error_message = concat(N'The load read nothing and would delete ',
                            @weaver_rows_deleted + coalesce(@weaver_cleared, 0),
                            N' rows of Grain.Auto. If the source really is empty, use --ignore-stability-threshold once, or declare Allow empty: true.');
            end;
        end;

        -- A refused reload is undone.
        if @weaver_refusal <> 0 and @weaver_writing <> 0
        begin
            -- The rollback takes the rejects with it, so the caller is handed them to keep.
            if @weaver_rows_rejected <> 0
                select top (10000) [Crop], [Sacks], [_reject_reason]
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
        update [_].[Fence Grain.Auto]
        set [Fence number] = @weaver_fence
        where [Schema name] = N'Grain' and [Object name] = N'Auto' and [Fence number] = @weaver_fence_held;
        set @weaver_moved = @@rowcount;
        if isnull(@weaver_moved, 0) = 0
            throw 51040, N'Another load of Warehouse/Mill/Grain.Auto committed first. Load it again.', 1;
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
            select @weaver_recovered = case when @weaver_counted + coalesce(@weaver_cleared, 0) < @weaver_stored or (@weaver_counted = 0 and @weaver_filled is null)
                    then @weaver_stamp else @weaver_recovered end,
                @weaver_filled = case when @weaver_written is not null and (@reload <> 0
                    or @weaver_counted + coalesce(@weaver_cleared, 0) < @weaver_stored or (@weaver_counted = 0 and @weaver_filled is null))
                    then @weaver_stamp else coalesce(@weaver_filled, cast('1900-01-01T00:00:00' as datetime2(6))) end,
                @weaver_stored = @weaver_counted;
            if @weaver_changes <> 0
            begin
                merge [Grain].[Auto] as t
                using #weaver_changes as s on s.[Crop] = t.[Crop]
                when matched and s._weaver_action = 'delete' then delete
                when matched then update set
                    [Sacks] = s.[Sacks],
                    [Row update datetime] = @weaver_stamp,
                    [Row signature] = s.[Row signature]
                when not matched and s._weaver_action = 'insert' then
                    insert ([Crop], [Sacks], [Row insert datetime], [Row update datetime],
                        [Row delete datetime], [Row signature])
                    values (s.[Crop], s.[Sacks], @weaver_stamp, @weaver_stamp,
                        cast('9999-12-31T23:59:59.999999' as datetime2(6)), s.[Row signature]);
            end;

            -- Note what the table now holds.
            select @weaver_warning = case when @weaver_rows_deleted >= 20 and 100.0 * (@weaver_rows_deleted) > 20 * @weaver_stored and coalesce(@ignore_stability_threshold, 0) = 0
                    then concat('The load removed ', @weaver_rows_deleted, ' of the ', @weaver_stored,
                        N' rows of Grain.Auto. Check that its source is whole. To refuse such a load, lower its Stability row threshold.') else @weaver_warning end,
                @weaver_rewritten = case when @weaver_is_reset = 1 and @weaver_rows_updated > 0 then @weaver_stamp else @weaver_rewritten end,
                @weaver_written = case when @weaver_rows_inserted + @weaver_rows_updated + @weaver_rows_deleted > 0 or @weaver_stamp in (@weaver_filled, @weaver_recovered) or @weaver_written is null
                    then @weaver_stamp else @weaver_written end,
                @weaver_stored = @weaver_stored + @weaver_rows_inserted - @weaver_rows_deleted,
                @weaver_is_reset = case when @weaver_unloaded is null then 0 else 1 end,
                @weaver_changed = case when (@weaver_rows_inserted + @weaver_rows_updated + @weaver_rows_deleted + coalesce(@weaver_cleared, 0) > 0
                    or @weaver_stamp in (@weaver_filled, @weaver_recovered)) then @weaver_fence else @weaver_changed end,
                @weaver_unfed = case when (@weaver_rows_inserted + @weaver_rows_updated + @weaver_rows_deleted + coalesce(@weaver_cleared, 0) > 0
                    or @weaver_stamp in (@weaver_filled, @weaver_recovered)) then @weaver_fence else @weaver_unfed end;

            -- Record how far it has read each input.
            if @weaver_rows_rejected <> 0
            begin
                if @weaver_is_scoped <> 0
                begin
                    set @weaver_latest_1 = @weaver_read_1;
                    set @weaver_latest_2 = @weaver_read_2;
                end
                else
                begin
                    set @weaver_latest_1 = null;
                    set @weaver_latest_2 = null;
                end;
            end;
            insert into [_].[Input] ([Item name], [Schema name], [Object name], [Fence number], [Workflow ID],
                [Started datetime], [Input], [Input fence number], [Input started datetime])
            select N'Mill', N'Grain', N'Auto', @weaver_fence, @weaver_workflow, @weaver_started,
                N'Warehouse/Mill/Grain.Merged', [Fence number], [Started datetime]
            from [_].[Receipt]
            where [Schema name] = N'Grain' and [Object name] = N'Merged' and [Fence number] = @weaver_latest_1
            union all
            select N'Mill', N'Grain', N'Auto', @weaver_fence, @weaver_workflow, @weaver_started,
                N'Warehouse/Mill/Grain.Whole', [Fence number], [Started datetime]
            from [_].[Receipt]
            where [Schema name] = N'Grain' and [Object name] = N'Whole' and [Fence number] = @weaver_latest_2;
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
                set @weaver_bookmark_datetime = @weaver_bookmark;
            end;
        end;

        -- The table of rejects lasts until the next load.
        if @weaver_rows_rejected <> 0
        begin
            drop table if exists [Grain].[Auto_Reject];
            create table [Grain].[Auto_Reject] (
                [Crop] varchar(10) null,
                [Sacks] int null,
                [_reject_reason] varchar(1000) null
            );
            if isnull(@weaver_undone, 0) = 0
            begin
                insert into [Grain].[Auto_Reject] ([Crop], [Sacks], [_reject_reason])
                select [Crop], [Sacks], [_reject_reason]
                from #weaver_staging
                where _reject_reason is not null;
            end;
            set @weaver_has_rejects = 1;
        end
        else
        begin
            if @weaver_has_rejects <> 0
            begin
                drop table if exists [Grain].[Auto_Reject];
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
        values (N'Mill', N'Grain', N'Auto', @weaver_fence, @weaver_workflow, @weaver_outcome, @weaver_started,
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
