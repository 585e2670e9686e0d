-- Warehouse/Mill/Grain.Appended, for Fabric Warehouse
create or alter procedure [_].[Load Grain.Appended]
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
    declare @weaver_suspects bigint;
    declare @weaver_cause nvarchar(2000);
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
        [_reject_reason] varchar(1000) collate database_default null
    ) with (distribution = round_robin);
    drop table if exists #weaver_judged;
    create table #weaver_judged (
        [No] int null,
        [Crop] varchar(8000) collate database_default null,
        [Kilos] decimal(9,2) null,
        [_reject_reason] varchar(1000) collate database_default null
    ) with (distribution = round_robin);

    begin try
        -- Read the fence, then the receipts. In the other order, two attempts could both commit.
        select @weaver_fence_read = [Fence number],
            @weaver_fence = [Fence number] + 1,
            @weaver_started = coalesce(@weaver_begun, cast(sysutcdatetime() as datetime2(6)))
        from [_].[Fence Grain.Appended]
        where [Schema name] = N'Grain' and [Object name] = N'Appended';
        if isnull(@weaver_fence, 0) = 0
            throw 51030, N'Warehouse/Mill/Grain.Appended has no fence. Run weaver build.', 1;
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
                    where [Schema name] = N'Grain' and [Object name] = N'Appended' and [Workflow ID] = @weaver_workflow)
        from [_].[Receipt]
        where [Schema name] = N'Grain' and [Object name] = N'Appended' and [Fence number] = @weaver_fence_read;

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
            where [Schema name] = N'Grain' and [Object name] = N'Appended' and [Workflow ID] = @weaver_workflow;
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
            update [_].[Fence Grain.Appended]
            set [Fence number] = @weaver_fence
            where [Schema name] = N'Grain' and [Object name] = N'Appended' and [Fence number] = @weaver_fence_held;
            set @weaver_moved = @@rowcount;
            if isnull(@weaver_moved, 0) = 0
                throw 51040, N'Another load of Warehouse/Mill/Grain.Appended committed first. Load it again.', 1;
            delete from [Grain].[Appended];
            set @weaver_cleared = @@rowcount;
            insert into [_].[Receipt] ([Item name], [Schema name], [Object name], [Fence number], [Workflow ID],
                [Outcome], [Started datetime], [Rows read], [Rows inserted], [Rows updated],
                [Rows deleted], [Rows rejected], [Rows unread], [Refusal number], [Message],
                [Bookmark datetime], [Window datetime], [Pepper fingerprint], [Has rejects],
                [Written datetime], [Filled datetime], [Recovered datetime], [Rewritten datetime],
                [Is reset], [Rows stored], [Warning], [Changed fence number],
                [Unfed fence number], [Rows fed], [Refresh], [Refresh reason], [Checks],
                [Rows quarantined])
            values (N'Mill', N'Grain', N'Appended', @weaver_fence, null, N'Reloading', @weaver_started,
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
                union all select @weaver_not_before as moment
                union all select @weaver_since as moment) as moments));
        select @weaver_warning = case when @weaver_since > @weaver_started then N'Its bookmark is ahead of the database''s clock, so it skips the rows that are stamped meanwhile. Put it right with weaver bookmark set.' end;

        -- Open the window.
        select @weaver_cutoff = case when @weaver_since > cast('1900-01-01T00:00:00' as datetime2(6)) then @weaver_since else cast('1900-01-01T00:00:00' as datetime2(6)) end;

        -- The body.

insert into #weaver_staging ([No], [Crop], [Kilos])
select [No], [Crop], [Kilos] from (
select No, Crop, Kilos from Feed.Sack where Changed > @weaver_cutoff
) as q

        ;

        -- Count the rows, and look for values that do not fit and rows to reject.
        select @weaver_rows_read = count_big(*),
            @weaver_fault = max(case
                when datalength([Crop]) > 10 and datalength(rtrim([Crop])) > 10 then concat(N'A value is too long for "Crop" of Grain.Appended, which is varchar(10).', N' It starts with "', left([Crop], 60), case when len([Crop]) > 60 then '...' end, N'".', N' Widen the column or shorten the value.')
            end),
            @weaver_suspects = count(case
                when [Crop] is null then N'null_column: Crop'
            end)
            + count([No]) - count(distinct [No])
        from #weaver_staging;
        if @weaver_fault is not null
        begin
            set @weaver_fault = replace(@weaver_fault, '%', '%%');
            throw 51023, @weaver_fault, 1;
        end;
        if @weaver_suspects <> 0
        begin
            -- Give each rejected row the first reason that applies.
            insert into #weaver_judged ([No], [Crop], [Kilos], [_reject_reason])
            select [No], [Crop], [Kilos],
                coalesce(_reject_reason, case when [No] is not null and row_number() over (
                    partition by _reject_reason, [No]
                    order by [No], [Crop], [Kilos], datalength([Crop])) > 1 then N'duplicate_unique_key: No' end) as _reject_reason
            from (
                select [No], [Crop], [Kilos], case
                    when [Crop] is null then N'null_column: Crop'
                end as _reject_reason
                from #weaver_staging
            ) as checked;
            delete from #weaver_staging;
            insert into #weaver_staging ([No], [Crop], [Kilos], _reject_reason)
            select [No], [Crop], [Kilos], _reject_reason
            from #weaver_judged;
            select @weaver_rows_rejected = count(_reject_reason),
                @weaver_cause = min(case
                    when _reject_reason is not null then concat(' One reason is ', _reject_reason, '.')
                end)
            from #weaver_staging;
            if @weaver_rows_rejected <> 0
            begin
                select @weaver_error_message = concat(@weaver_rows_rejected, ' of ', @weaver_rows_read, N' rows were rejected, so nothing was loaded. See Grain.Appended_Reject. Correct them at the source: an append-only table would take the other rows twice.', @weaver_cause);
                set @weaver_refusal = 51020;
            end;
        end;
        if isnull(@weaver_refusal, 0) = 0
        begin
            set @weaver_rows_inserted = @weaver_rows_read;

            -- An empty source must not empty the table.
            if isnull(@weaver_rows_read, 0) = 0 and isnull(@ignore_stability_threshold, 0) = 0 and isnull(@weaver_refusal, 0) = 0
            begin
                select @weaver_refusal = case when @weaver_rows_deleted + coalesce(@weaver_cleared, 0) >= 100 then 51024 end;
                if @weaver_refusal <> 0
                    select @weaver_error_message = concat(N'The load read nothing and would delete ',
                            @weaver_rows_deleted + coalesce(@weaver_cleared, 0),
                            N' rows of Grain.Appended. If the source really is empty, use --ignore-stability-threshold once, or declare Allow empty: true.');
            end;
        end;

        -- A refused reload is undone.
        if @weaver_refusal <> 0 and @weaver_writing <> 0
        begin
            -- The rollback takes the rejects with it, so the caller is handed them to keep.
            if @weaver_rows_rejected <> 0
                select top (10000) [No], [Crop], [Kilos], [_reject_reason]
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
        update [_].[Fence Grain.Appended]
        set [Fence number] = @weaver_fence
        where [Schema name] = N'Grain' and [Object name] = N'Appended' and [Fence number] = @weaver_fence_held;
        set @weaver_moved = @@rowcount;
        if isnull(@weaver_moved, 0) = 0
            throw 51040, N'Another load of Warehouse/Mill/Grain.Appended committed first. Load it again.', 1;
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
                    when @weaver_since < (select max([Bookmark datetime]) from [_].[Receipt] where [Schema name] = N'Grain' and [Object name] = N'Appended') then 1
                end;
            if @weaver_recount <> 0
                select @weaver_recovered = case when count_big(*) + coalesce(@weaver_cleared, 0) < @weaver_stored or (count_big(*) = 0 and @weaver_filled is null)
                        then @weaver_stamp else @weaver_recovered end,
                    @weaver_filled = case when @weaver_written is not null and (@reload <> 0
                        or count_big(*) + coalesce(@weaver_cleared, 0) < @weaver_stored or (count_big(*) = 0 and @weaver_filled is null))
                        then @weaver_stamp else coalesce(@weaver_filled, cast('1900-01-01T00:00:00' as datetime2(6))) end,
                    @weaver_stored = case when @weaver_loaded = 1 and count_big(*) < @weaver_stored - @weaver_rows_inserted
                        then @weaver_stored - @weaver_rows_inserted else count_big(*) end
                from [Grain].[Appended];
            if @weaver_rows_inserted <> 0
            begin
                insert into [Grain].[Appended] ([No], [Crop], [Kilos], [Row insert datetime], [Row update datetime],
                    [Row delete datetime])
                select [No], [Crop], [Kilos], @weaver_stamp, @weaver_stamp,
                    cast('9999-12-31T23:59:59.999999' as datetime2(6))
                from (
                    select [No],
                        cast([Crop] as varchar(10)) as [Crop],
                        [Kilos]
                    from #weaver_staging
                ) as s;
            end;

            -- Note what the table now holds.
            select @weaver_warning = case when @weaver_rows_deleted >= 20 and 100.0 * (@weaver_rows_deleted) > 20 * @weaver_stored and coalesce(@ignore_stability_threshold, 0) = 0
                    then concat('The load removed ', @weaver_rows_deleted, ' of the ', @weaver_stored,
                        N' rows of Grain.Appended. Check that its source is whole.') else @weaver_warning end,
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
                select @weaver_bookmark = case when @weaver_since > @weaver_started then @weaver_since else @weaver_started end;
                set @weaver_bookmark_datetime = @weaver_bookmark;
            end;
        end;

        -- The table of rejects lasts until the next load.
        if @weaver_rows_rejected <> 0
        begin
            drop table if exists [Grain].[Appended_Reject];
            create table [Grain].[Appended_Reject] (
                [No] int null,
                [Crop] varchar(10) null,
                [Kilos] decimal(9,2) null,
                [_reject_reason] varchar(1000) null
            );
            if isnull(@weaver_undone, 0) = 0
            begin
                insert into [Grain].[Appended_Reject] ([No], [Crop], [Kilos], [_reject_reason])
                select [No], [Crop], [Kilos], [_reject_reason]
                from #weaver_staging
                where _reject_reason is not null;
            end;
            set @weaver_has_rejects = 1;
        end
        else
        begin
            if @weaver_has_rejects <> 0
            begin
                drop table if exists [Grain].[Appended_Reject];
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
        values (N'Mill', N'Grain', N'Appended', @weaver_fence, @weaver_workflow, @weaver_outcome, @weaver_started,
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
