-- Warehouse/Mill/Grain.Numbered, for Fabric Warehouse
create or alter procedure [_].[Load Grain.Numbered]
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
    declare @weaver_is_ranged int;
    declare @weaver_range_low datetime2(6);
    declare @weaver_range_high datetime2(6);
    declare @weaver_near_low datetime2(6);
    declare @weaver_near_high datetime2(6);
    declare @weaver_stamp datetime2(6);
    declare @weaver_cursor_from bigint;
    declare @weaver_position_1_1 bigint;
    declare @weaver_cursor_to bigint;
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
    drop table if exists #weaver_cursor;
    create table #weaver_cursor (
        [latest] bigint null
    ) with (distribution = round_robin);
    drop table if exists #weaver_staging;
    create table #weaver_staging (
        [No] int null,
        [Crop] varchar(8000) collate database_default null,
        [Changed] datetime2(6) null,
        [_reject_reason] varchar(1000) collate database_default null
    ) with (distribution = round_robin);

    begin try
        -- Read the fence, then the receipts. In the other order, two attempts could both commit.
        select @weaver_fence_read = [Fence number],
            @weaver_fence = [Fence number] + 1,
            @weaver_started = coalesce(@weaver_begun, cast(sysutcdatetime() as datetime2(6)))
        from [_].[Fence Grain.Numbered]
        where [Schema name] = N'Grain' and [Object name] = N'Numbered';
        if isnull(@weaver_fence, 0) = 0
            throw 51030, N'Warehouse/Mill/Grain.Numbered has no fence. Run weaver build.', 1;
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
                    where [Schema name] = N'Grain' and [Object name] = N'Numbered' and [Workflow ID] = @weaver_workflow)
        from [_].[Receipt]
        where [Schema name] = N'Grain' and [Object name] = N'Numbered' and [Fence number] = @weaver_fence_read;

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
            where [Schema name] = N'Grain' and [Object name] = N'Numbered' and [Workflow ID] = @weaver_workflow;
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
            update [_].[Fence Grain.Numbered]
            set [Fence number] = @weaver_fence
            where [Schema name] = N'Grain' and [Object name] = N'Numbered' and [Fence number] = @weaver_fence_held;
            set @weaver_moved = @@rowcount;
            if isnull(@weaver_moved, 0) = 0
                throw 51040, N'Another load of Warehouse/Mill/Grain.Numbered committed first. Load it again.', 1;
            delete from [Grain].[Numbered];
            set @weaver_cleared = @@rowcount;
            insert into [_].[Receipt] ([Item name], [Schema name], [Object name], [Fence number], [Workflow ID],
                [Outcome], [Started datetime], [Rows read], [Rows inserted], [Rows updated],
                [Rows deleted], [Rows rejected], [Rows unread], [Refusal number], [Message],
                [Bookmark datetime], [Window datetime], [Pepper fingerprint], [Has rejects],
                [Written datetime], [Filled datetime], [Recovered datetime], [Rewritten datetime],
                [Is reset], [Rows stored], [Warning], [Changed fence number],
                [Unfed fence number], [Rows fed], [Refresh], [Refresh reason], [Checks],
                [Rows quarantined])
            values (N'Mill', N'Grain', N'Numbered', @weaver_fence, null, N'Reloading', @weaver_started,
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

        -- Is it to load only a range?
        select @weaver_is_ranged = case when @weaver_range_from is null and @weaver_range_to is null then 0 else 1 end,
            @weaver_range_low = cast(@weaver_range_from as datetime2(6)),
            @weaver_range_high = cast(@weaver_range_to as datetime2(6));
        if @weaver_is_ranged <> 0
            select @weaver_near_low = case when @weaver_range_low > cast('0001-01-02T00:00:00' as datetime2(6)) then dateadd(second, -60, @weaver_range_low) else @weaver_range_low end,
                @weaver_near_high = case when @weaver_range_high < cast('9999-12-30T00:00:00' as datetime2(6)) then dateadd(second, 60, @weaver_range_high) else cast('9999-12-31T23:59:59.999999' as datetime2(6)) end;
        if @weaver_is_ranged <> 0
        begin
            select @weaver_fault = case
                    when @weaver_range_low is null or @weaver_range_high is null or @weaver_range_low >= @weaver_range_high or @reload <> 0
                    then N'A range needs a start that is before its end, and cannot be reloaded.'
                    when @weaver_loaded = 0 then N'Grain.Numbered has had no clean load since it was built or reset. Load it without a range.'
                end;
            if @weaver_fault is not null
            begin
                set @weaver_fault = replace(@weaver_fault, '%', '%%');
                throw 51027, @weaver_fault, 1;
            end;
            set @weaver_refresh = N'range';
            select @weaver_refresh_reason = concat(N'Changed is from ', @weaver_range_from, ' up to ', @weaver_range_to, '.');
            select @weaver_stamp = dateadd(microsecond, 1, (select max(moment) from (
                    select dateadd(microsecond, -1, @weaver_started) as moment
                    union all select @weaver_written as moment
                    union all select @weaver_not_before as moment) as moments));

insert into #weaver_cursor ([latest])
select [latest] from (
select max(No) from Feed.Sack
) as q ([latest])

            ;
            set @weaver_cursor_from = null;
            select @weaver_position_1_1 = case when coalesce(@reload, 0) = 0 then cast(max([To number]) as bigint) end
            from [_].[Cursor] where [Schema name] = N'Grain' and [Object name] = N'Numbered'
            and [Source] = N'' and [Signature] = N'b272a9a65dcb32576c1dcac9023bd917e49d4fc23c1964507f6431844ff085cb'
            and [Fence number] = (
                select max([Fence number]) from [_].[Cursor] where [Schema name] = N'Grain' and [Object name] = N'Numbered'
                and [Bookmark datetime] = @weaver_since);
            set @weaver_cursor_to = @weaver_position_1_1;
        end
        else
        begin
            -- Stamps never go back.
            select @weaver_stamp = dateadd(microsecond, 1, (select max(moment) from (
                    select dateadd(microsecond, -1, @weaver_started) as moment
                    union all select @weaver_written as moment
                    union all select @weaver_not_before as moment
                    union all select @weaver_since as moment) as moments));

            -- Open each cursor at its position.
            select @weaver_position_1_1 = case when coalesce(@reload, 0) = 0 then cast(max([To number]) as bigint) end
            from [_].[Cursor] where [Schema name] = N'Grain' and [Object name] = N'Numbered'
            and [Source] = N'' and [Signature] = N'b272a9a65dcb32576c1dcac9023bd917e49d4fc23c1964507f6431844ff085cb'
            and [Fence number] = (
                select max([Fence number]) from [_].[Cursor] where [Schema name] = N'Grain' and [Object name] = N'Numbered'
                and [Bookmark datetime] = @weaver_since);
            select @weaver_cursor_from = @weaver_position_1_1;
            select @weaver_fault = case when @weaver_cursor_from is null and exists (select 1 from [Grain].[Numbered])
                    then N'Grain.Numbered is append-only and has rows, but no position, so it would take them again. Say how far it has read, with: weaver bookmark set Warehouse/Mill/Grain.Numbered --to VALUE' end;
            if @weaver_fault is not null
            begin
                set @weaver_fault = replace(@weaver_fault, '%', '%%');
                throw 51027, @weaver_fault, 1;
            end;

            -- Take its upper bound from the source, before any row is read.

insert into #weaver_cursor ([latest])
select [latest] from (
select max(No) from Feed.Sack
) as q ([latest])

            ;
            select @weaver_fault = case when max(latest) < @weaver_position_1_1
                    then concat(N'The position of Grain.Numbered, ', @weaver_position_1_1,
                    N', is ahead of its source, which ends at ', max(latest),
                    N'. If the source was restored or renumbered, rows would be missed. Move it back with: weaver bookmark set Warehouse/Mill/Grain.Numbered --to VALUE. An append-only table cannot go back past what it has read, and needs --reload.') end
            from #weaver_cursor;
            if @weaver_fault is not null
            begin
                set @weaver_fault = replace(@weaver_fault, '%', '%%');
                throw 51027, @weaver_fault, 1;
            end;
            select @weaver_cursor_to = coalesce(max(latest), @weaver_position_1_1)
            from #weaver_cursor;
        end;

        -- The body.

insert into #weaver_staging ([No], [Crop], [Changed])
select [No], [Crop], [Changed] from (
select No, Crop, Changed from Feed.Sack where No > isnull(@weaver_cursor_from, 0) and No <= @weaver_cursor_to
) as q
where (@weaver_is_ranged = 0 or cast(q.[Changed] as datetime2(6)) >= @weaver_range_low and cast(q.[Changed] as datetime2(6)) < @weaver_range_high)

        ;

        -- Count the rows, and look for values that do not fit and rows to reject.
        select @weaver_rows_read = count_big(*),
            @weaver_fault = max(case
                when datalength([Crop]) > 10 and datalength(rtrim([Crop])) > 10 then concat(N'A value is too long for "Crop" of Grain.Numbered, which is varchar(10).', N' It starts with "', left([Crop], 60), case when len([Crop]) > 60 then '...' end, N'".', N' Widen the column or shorten the value.')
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
            if @weaver_is_ranged <> 0
                select @weaver_rows_deleted = count_big(*)
                from [Grain].[Numbered]
                where [Changed] >= @weaver_range_low and [Changed] < @weaver_range_high;

            -- An empty source must not empty the table.
            if isnull(@weaver_rows_read, 0) = 0 and isnull(@ignore_stability_threshold, 0) = 0 and isnull(@weaver_refusal, 0) = 0
            begin
                select @weaver_refusal = case when @weaver_rows_deleted + coalesce(@weaver_cleared, 0) >= 100 then 51024 end;
                if @weaver_refusal <> 0
                    select @weaver_error_message = concat(N'The load read nothing and would delete ',
                            @weaver_rows_deleted + coalesce(@weaver_cleared, 0),
                            N' rows of Grain.Numbered. If the source really is empty, use --ignore-stability-threshold once, or declare Allow empty: true.');
            end;
        end;

        -- A refused reload is undone.
        if @weaver_refusal <> 0 and @weaver_writing <> 0
        begin
            -- The rollback takes the rejects with it, so the caller is handed them to keep.
            if @weaver_rows_rejected <> 0
                select top (10000) [No], [Crop], [Changed], [_reject_reason]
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
        update [_].[Fence Grain.Numbered]
        set [Fence number] = @weaver_fence
        where [Schema name] = N'Grain' and [Object name] = N'Numbered' and [Fence number] = @weaver_fence_held;
        set @weaver_moved = @@rowcount;
        if isnull(@weaver_moved, 0) = 0
            throw 51040, N'Another load of Warehouse/Mill/Grain.Numbered committed first. Load it again.', 1;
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
                    when @weaver_since < (select max([Bookmark datetime]) from [_].[Receipt] where [Schema name] = N'Grain' and [Object name] = N'Numbered') then 1
                end;
            if @weaver_recount <> 0
                select @weaver_recovered = case when count_big(*) + coalesce(@weaver_cleared, 0) < @weaver_stored or (count_big(*) = 0 and @weaver_filled is null)
                        then @weaver_stamp else @weaver_recovered end,
                    @weaver_filled = case when @weaver_written is not null and (@reload <> 0
                        or count_big(*) + coalesce(@weaver_cleared, 0) < @weaver_stored or (count_big(*) = 0 and @weaver_filled is null))
                        then @weaver_stamp else coalesce(@weaver_filled, cast('1900-01-01T00:00:00' as datetime2(6))) end,
                    @weaver_stored = case when @weaver_loaded = 1 and count_big(*) < @weaver_stored - @weaver_rows_inserted
                        then @weaver_stored - @weaver_rows_inserted else count_big(*) end
                from [Grain].[Numbered];

            -- Rows that come back with new stamps begin a new filling, for the table's readers.
            if @weaver_rows_deleted <> 0
            begin
                if @weaver_is_ranged <> 0
                begin
                    delete from [Grain].[Numbered]
                    where [Changed] >= @weaver_range_low and [Changed] < @weaver_range_high;
                end;
                set @weaver_filled = @weaver_stamp;
            end;
            if @weaver_rows_inserted <> 0
            begin
                insert into [Grain].[Numbered] ([No], [Crop], [Changed], [Row insert datetime], [Row update datetime],
                    [Row delete datetime])
                select [No], [Crop], [Changed], @weaver_stamp, @weaver_stamp,
                    cast('9999-12-31T23:59:59.999999' as datetime2(6))
                from (
                    select [No],
                        cast([Crop] as varchar(10)) as [Crop],
                        [Changed]
                    from #weaver_staging
                ) as s;
            end;

            -- Note what the table now holds.
            select @weaver_warning = case when @weaver_rows_deleted >= 20 and 100.0 * (@weaver_rows_deleted) > 20 * @weaver_stored and coalesce(@ignore_stability_threshold, 0) = 0
                    then concat('The load removed ', @weaver_rows_deleted, ' of the ', @weaver_stored,
                        N' rows of Grain.Numbered. Check that its source is whole.') else @weaver_warning end,
                @weaver_rewritten = case when @weaver_is_reset = 1 and @weaver_rows_updated > 0 then @weaver_stamp else @weaver_rewritten end,
                @weaver_written = case when @weaver_rows_inserted + @weaver_rows_updated + @weaver_rows_deleted > 0 or @weaver_stamp in (@weaver_filled, @weaver_recovered) or @weaver_written is null
                    then @weaver_stamp else @weaver_written end,
                @weaver_stored = @weaver_stored + @weaver_rows_inserted - @weaver_rows_deleted,
                @weaver_is_reset = case when @weaver_is_ranged = 1 then @weaver_is_reset else 0 end,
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
                if isnull(@weaver_is_ranged, 0) = 0
                begin
                    select @weaver_bookmark = case when @weaver_since > @weaver_started then @weaver_since else @weaver_started end;
                    select @weaver_warning = case when @weaver_cursor_from is null and @weaver_cursor_to is not null and @weaver_rows_read = 0
                            then N'The first load of Grain.Numbered read nothing, so it stays at the start. {{CURSOR_FROM}} is null there.' else @weaver_warning end,
                        @weaver_cursor_to = case when @weaver_cursor_from is not null or @weaver_rows_read > 0 then @weaver_cursor_to end;
                    insert into [_].[Cursor] ([Item name], [Schema name], [Object name], [Fence number], [Workflow ID],
                        [Started datetime], [Bookmark datetime], [Source], [Signature], [From number],
                        [To number], [From datetime], [To datetime])
                    values (N'Mill', N'Grain', N'Numbered', @weaver_fence, @weaver_workflow, @weaver_started, @weaver_bookmark, N'',
                        N'b272a9a65dcb32576c1dcac9023bd917e49d4fc23c1964507f6431844ff085cb',
                        @weaver_cursor_from, @weaver_cursor_to, null, null);
                end;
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
        values (N'Mill', N'Grain', N'Numbered', @weaver_fence, @weaver_workflow, @weaver_outcome, @weaver_started,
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
