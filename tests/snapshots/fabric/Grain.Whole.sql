-- Warehouse/Mill/Grain.Whole, for Fabric Warehouse
create or alter procedure [_].[Load Grain.Whole]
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
    declare @weaver_next_fingerprint varchar(64);
    declare @weaver_writing int;
    declare @weaver_moved bigint;
    declare @weaver_cleared bigint;
    declare @weaver_stamp datetime2(6);
    declare @weaver_suspects bigint;
    declare @weaver_cause nvarchar(2000);
    declare @weaver_changes bigint;
    declare @weaver_disturbed bigint;
    declare @weaver_guarded bigint;
    declare @weaver_counted bigint;
    declare @weaver_undone int;
    declare @weaver_is_fed int;
    declare @weaver_fed_before bigint;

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
        [Sack key] varchar(8000) collate database_default null,
        [No] int null,
        [Crop] varchar(8000) collate database_default null,
        [Kilos] decimal(9,2) null,
        [_reject_reason] varchar(1000) collate database_default null
    ) with (distribution = round_robin);
    drop table if exists #weaver_judged;
    create table #weaver_judged (
        [Sack key] varchar(8000) collate database_default null,
        [No] int null,
        [Crop] varchar(8000) collate database_default null,
        [Kilos] decimal(9,2) null,
        [_reject_reason] varchar(1000) collate database_default null
    ) with (distribution = round_robin);
    drop table if exists #weaver_changes;
    create table #weaver_changes (
        [_weaver_action] varchar(6) collate database_default null,
        [Sack key] varchar(64) collate database_default null,
        [No] int null,
        [Crop] varchar(10) collate database_default null,
        [Kilos] decimal(9,2) null,
        [Row signature] varbinary(32) null
    ) with (distribution = round_robin);

    begin try
        -- Read the fence, then the receipts. In the other order, two attempts could both commit.
        select @weaver_fence_read = [Fence number],
            @weaver_fence = [Fence number] + 1,
            @weaver_started = coalesce(@weaver_begun, cast(sysutcdatetime() as datetime2(6)))
        from [_].[Fence Grain.Whole]
        where [Schema name] = N'Grain' and [Object name] = N'Whole';
        if isnull(@weaver_fence, 0) = 0
            throw 51030, N'Warehouse/Mill/Grain.Whole has no fence. Run weaver build.', 1;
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
                    where [Schema name] = N'Grain' and [Object name] = N'Whole' and [Workflow ID] = @weaver_workflow)
        from [_].[Receipt]
        where [Schema name] = N'Grain' and [Object name] = N'Whole' and [Fence number] = @weaver_fence_read;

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
            where [Schema name] = N'Grain' and [Object name] = N'Whole' and [Workflow ID] = @weaver_workflow;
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

        -- Keys hashed with two peppers would never join.
        select @weaver_next_fingerprint = lower(convert(varchar(64), hashbytes('SHA2_256', cast(datalength(rtrim(cast(N'fingerprint of Grain.Whole' as varchar(max)))) as varchar(max)) + ':' + rtrim(cast(N'fingerprint of Grain.Whole' as varchar(max))) + cast(@weaver_pepper as varchar(max))), 2));
        select @weaver_fault = case
                when @weaver_next_fingerprint is null then N'Grain.Whole has hashed keys, but no pepper was given. Set WEAVER_PEPPER.'
                when @weaver_fingerprint <> @weaver_next_fingerprint and @reload = 0 then N'The keys of Grain.Whole were hashed with a different pepper. Restore WEAVER_PEPPER, or --reload every table that has a Surrogate key or References.'
            end;
        if @weaver_fault is not null
        begin
            set @weaver_fault = replace(@weaver_fault, '%', '%%');
            throw 51026, @weaver_fault, 1;
        end;
        if @reload <> 0
        begin
            -- A reload shows the body an empty table and the 1900 bookmark, inside its transaction.
            begin transaction;
            set @weaver_writing = 1;
            update [_].[Fence Grain.Whole]
            set [Fence number] = @weaver_fence
            where [Schema name] = N'Grain' and [Object name] = N'Whole' and [Fence number] = @weaver_fence_held;
            set @weaver_moved = @@rowcount;
            if isnull(@weaver_moved, 0) = 0
                throw 51040, N'Another load of Warehouse/Mill/Grain.Whole committed first. Load it again.', 1;
            delete from [Grain].[Whole];
            set @weaver_cleared = @@rowcount;
            insert into [_].[Receipt] ([Item name], [Schema name], [Object name], [Fence number], [Workflow ID],
                [Outcome], [Started datetime], [Rows read], [Rows inserted], [Rows updated],
                [Rows deleted], [Rows rejected], [Rows unread], [Refusal number], [Message],
                [Bookmark datetime], [Window datetime], [Pepper fingerprint], [Has rejects],
                [Written datetime], [Filled datetime], [Recovered datetime], [Rewritten datetime],
                [Is reset], [Rows stored], [Warning], [Changed fence number],
                [Unfed fence number], [Rows fed], [Refresh], [Refresh reason], [Checks],
                [Rows quarantined])
            values (N'Mill', N'Grain', N'Whole', @weaver_fence, null, N'Reloading', @weaver_started, @weaver_rows_read,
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

        -- Stamps never go back.
        select @weaver_stamp = dateadd(microsecond, 1, (select max(moment) from (
                select dateadd(microsecond, -1, @weaver_started) as moment
                union all select @weaver_written as moment
                union all select @weaver_not_before as moment) as moments));

        -- The body.

insert into #weaver_staging ([No], [Crop], [Kilos])
select [No], [Crop], [Kilos] from (
select No, Crop, Kilos from Feed.Sack
) as q

        ;

        -- Hash the keys.
        update #weaver_staging
        set [Sack key] = lower(convert(varchar(64), hashbytes('SHA2_256', cast(datalength(rtrim(cast([No] as varchar(max)))) as varchar(max)) + ':' + rtrim(cast([No] as varchar(max))) + cast(datalength(rtrim(cast([Crop] as varchar(max)))) as varchar(max)) + ':' + rtrim(cast([Crop] as varchar(max))) + cast(@weaver_pepper as varchar(max))), 2));

        -- Count the rows, and look for values that do not fit and rows to reject.
        select @weaver_rows_read = count_big(*),
            @weaver_fault = max(case
                when datalength([Crop]) > 10 and datalength(rtrim([Crop])) > 10 then concat(N'A value is too long for "Crop" of Grain.Whole, which is varchar(10).', N' It starts with "', left([Crop], 60), case when len([Crop]) > 60 then '...' end, N'".', N' One such row has "No" = ', [No], N', and "Crop" = ', left([Crop], 60), case when len([Crop]) > 60 then '...' end, N'. Widen the column or shorten the value.')
            end),
            @weaver_suspects = count(case
                when [No] is null or [Crop] is null or [Crop] = '' then N'blank_primary_key'
            end)
            + (select count(*) from (select 1 as n from #weaver_staging group by [No], [Crop] having count(*) > 1) as repeats)
            + count([Kilos]) - count(distinct [Kilos])
        from #weaver_staging;
        if @weaver_fault is not null
        begin
            set @weaver_fault = replace(@weaver_fault, '%', '%%');
            throw 51023, @weaver_fault, 1;
        end;
        if @weaver_suspects <> 0
        begin
            -- Give each rejected row the first reason that applies.
            insert into #weaver_judged ([Sack key], [No], [Crop], [Kilos], [_reject_reason])
            select [Sack key], [No], [Crop], [Kilos],
                coalesce(_reject_reason, case when [Kilos] is not null and row_number() over (
                    partition by _reject_reason, [Kilos]
                    order by [No], [Crop], datalength([Crop])) > 1 then N'duplicate_unique_key: Kilos' end) as _reject_reason
            from (
                select [Sack key], [No], [Crop], [Kilos],
                    coalesce(_reject_reason, case when [No] is not null and [Crop] is not null and row_number() over (
                        partition by _reject_reason, [No], [Crop]
                        order by [No], [Crop], [Kilos], datalength([Crop])) > 1 then N'duplicate_primary_key' end) as _reject_reason
                from (
                    select [Sack key], [No], [Crop], [Kilos], case
                        when [No] is null or [Crop] is null or [Crop] = '' then N'blank_primary_key'
                    end as _reject_reason
                    from #weaver_staging
                ) as checked
            ) as checked;
            delete from #weaver_staging;
            insert into #weaver_staging ([Sack key], [No], [Crop], [Kilos], _reject_reason)
            select [Sack key], [No], [Crop], [Kilos], _reject_reason
            from #weaver_judged;
            select @weaver_rows_rejected = count(_reject_reason),
                @weaver_cause = min(case
                    when [No] is null then N' In some, the key column "No" is blank.'
                    when [Crop] is null or [Crop] = '' then N' In some, the key column "Crop" is blank.'
                    when _reject_reason is not null then concat(' One reason is ', _reject_reason, '.')
                end)
            from #weaver_staging;
            if @weaver_rows_rejected <> 0
            begin
                if @fault_tolerant <> 0
                begin
                    select @weaver_error_message = concat(@weaver_rows_rejected, ' of ', @weaver_rows_read, N' rows were rejected, and the others loaded. See Grain.Whole_Reject. The bookmark stays until they are corrected.', @weaver_cause);
                end
                else
                begin
                    select @weaver_error_message = concat(@weaver_rows_rejected, ' of ', @weaver_rows_read, N' rows were rejected, so nothing was loaded. See Grain.Whole_Reject. Correct them at the source, or load the other rows with --fault-tolerant.', @weaver_cause);
                    set @weaver_refusal = 51020;
                end;
            end;
        end;
        if isnull(@weaver_refusal, 0) = 0
        begin
            -- Compare the accepted rows with the stored ones.
            insert into #weaver_changes ([_weaver_action], [Sack key], [No], [Crop], [Kilos], [Row signature])
            select case when t.[No] is null then 'insert' when s.[No] is null then 'delete' else 'update' end as _weaver_action,
                s.[Sack key],
                coalesce(t.[No], s.[No]) as [No],
                coalesce(t.[Crop], s.[Crop]) as [Crop],
                s.[Kilos],
                s.[Row signature]
            from (
                select cast([Sack key] as varchar(64)) as [Sack key],
                    [No],
                    cast([Crop] as varchar(10)) as [Crop],
                    [Kilos],
                    cast(hashbytes('SHA2_256', cast(N'' as nvarchar(max))
                        + case when [Sack key] is null then N'~' else cast(datalength(cast(cast([Sack key] as varchar(64)) as varchar(max))) as nvarchar(20)) + N':' + cast(cast([Sack key] as varchar(64)) as varchar(max)) end
                        + case when [Kilos] is null then N'~' else cast(datalength(cast([Kilos] as varchar(max))) as nvarchar(20)) + N':' + cast([Kilos] as varchar(max)) end) as varbinary(32)) as [Row signature],
                    _reject_reason
                from #weaver_staging
            ) as s
            full join [Grain].[Whole] as t on s.[No] = t.[No] and s.[Crop] = t.[Crop]
            where s._reject_reason is null and (t.[No] is null or s.[No] is null or s.[Row signature] <> t.[Row signature]);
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
                        from [_].[Receipt] where [Schema name] = N'Grain' and [Object name] = N'Whole' and [Outcome] in ('Rejected', 'Rewound')
                        and [Fence number] > (
                            select coalesce(max([Fence number]), 0)
                            from [_].[Receipt] where [Schema name] = N'Grain' and [Object name] = N'Whole' and [Outcome] = 'Reset');
                    if @weaver_guarded <> 0
                    begin
                        select @weaver_counted = count_big(*)
                        from [Grain].[Whole];
                        if @weaver_rows_deleted <> 0 and isnull(@weaver_refusal, 0) = 0
                        begin
                            select @weaver_refusal = case when @weaver_counted >= 1000000 and 100.0 * @weaver_rows_deleted > 5.0 * @weaver_counted then 51021 end;
                            if @weaver_refusal <> 0
                            begin
                                select @weaver_error_message = concat(N'The load would delete ', @weaver_rows_deleted, ' rows, ',
                                        cast(100.0 * @weaver_rows_deleted / @weaver_counted as decimal(9, 1)), '% of the ', @weaver_counted,
                                        N' in Grain.Whole; the limit is 5%. If that is right, use --ignore-stability-threshold.');
                            end;
                        end;
                        if @weaver_rows_updated <> 0 and isnull(@weaver_refusal, 0) = 0
                        begin
                            select @weaver_refusal = case when @weaver_counted >= 1000000 and 100.0 * @weaver_rows_updated > 20.0 * @weaver_counted then 51021 end;
                            if @weaver_refusal <> 0
                            begin
                                select @weaver_error_message = concat(N'The load would update ', @weaver_rows_updated, ' rows, ',
                                        cast(100.0 * @weaver_rows_updated / @weaver_counted as decimal(9, 1)), '% of the ', @weaver_counted,
                                        N' in Grain.Whole; the limit is 20%. If that is right, use --ignore-stability-threshold.');
                            end;
                        end;
                    end;
                end;
                if @weaver_rows_rejected <> 0 and isnull(@weaver_refusal, 0) = 0
                begin
                    select @weaver_refusal = case when count(*) > 0 then 51022 end
                    from #weaver_changes as c
                    join [Grain].[Whole] as t on c.[Kilos] = t.[Kilos]
                    where c._weaver_action <> 'delete' and not exists (select 1 from #weaver_changes as s where s.[No] = t.[No] and s.[Crop] = t.[Crop]);
                    if @weaver_refusal <> 0
                        select @weaver_error_message = concat(N'A row would take a value of the unique key (Kilos) that another row of Grain.Whole holds. ',
                                N'Change or delete one of the two at the source.');
                end;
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
        update [_].[Fence Grain.Whole]
        set [Fence number] = @weaver_fence
        where [Schema name] = N'Grain' and [Object name] = N'Whole' and [Fence number] = @weaver_fence_held;
        set @weaver_moved = @@rowcount;
        if isnull(@weaver_moved, 0) = 0
            throw 51040, N'Another load of Warehouse/Mill/Grain.Whole committed first. Load it again.', 1;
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
            select @weaver_recovered = case when count_big(*) + coalesce(@weaver_cleared, 0) < @weaver_stored or (count_big(*) = 0 and @weaver_filled is null)
                    then @weaver_stamp else @weaver_recovered end,
                @weaver_filled = case when @weaver_written is not null and (@reload <> 0
                    or count_big(*) + coalesce(@weaver_cleared, 0) < @weaver_stored or (count_big(*) = 0 and @weaver_filled is null))
                    then @weaver_stamp else coalesce(@weaver_filled, cast('1900-01-01T00:00:00' as datetime2(6))) end,
                @weaver_stored = count_big(*)
            from [Grain].[Whole];

            -- Tell the tables that follow it which rows change, unless they had better load whole.
            select @weaver_is_fed = case
                    when @weaver_rows_inserted + @weaver_rows_updated + @weaver_rows_deleted = 0 or @weaver_loaded = 0 or @weaver_stamp in (@weaver_filled, @weaver_recovered) then 0
                    when @weaver_rows_inserted + @weaver_rows_updated + @weaver_rows_deleted > 1000 and 100.0 * (@weaver_rows_inserted + @weaver_rows_updated + @weaver_rows_deleted) > 25 * @weaver_stored then 0
                    else 1
                end;
            if @weaver_is_fed <> 0
            begin
                insert into [_].[Grain.Whole feed] ([No], [Crop], [_feed_datetime], [_feed_fence])
                select s.[No], s.[Crop], @weaver_stamp, @weaver_fence
                from #weaver_changes as s;
                set @weaver_fed_before = @@rowcount;
            end;
            if @weaver_changes <> 0
            begin
                merge [Grain].[Whole] as t
                using #weaver_changes as s on s.[No] = t.[No] and s.[Crop] = t.[Crop]
                when matched and s._weaver_action = 'delete' then delete
                when matched then update set
                    [Sack key] = s.[Sack key],
                    [Kilos] = s.[Kilos],
                    [Row update datetime] = @weaver_stamp,
                    [Row signature] = s.[Row signature]
                when not matched and s._weaver_action = 'insert' then
                    insert ([Sack key], [No], [Crop], [Kilos], [Row insert datetime], [Row update datetime],
                        [Row delete datetime], [Row signature])
                    values (s.[Sack key], s.[No], s.[Crop], s.[Kilos], @weaver_stamp, @weaver_stamp,
                        cast('9999-12-31T23:59:59.999999' as datetime2(6)), s.[Row signature]);
            end;

            -- Note what the table now holds.
            select @weaver_rewritten = case when @weaver_is_reset = 1 and @weaver_rows_updated > 0 then @weaver_stamp else @weaver_rewritten end,
                @weaver_written = case when @weaver_rows_inserted + @weaver_rows_updated + @weaver_rows_deleted > 0 or @weaver_stamp in (@weaver_filled, @weaver_recovered) or @weaver_written is null
                    then @weaver_stamp else @weaver_written end,
                @weaver_stored = @weaver_stored + @weaver_rows_inserted - @weaver_rows_deleted,
                @weaver_is_reset = 0,
                @weaver_changed = case when (@weaver_rows_inserted + @weaver_rows_updated + @weaver_rows_deleted + coalesce(@weaver_cleared, 0) > 0
                    or @weaver_stamp in (@weaver_filled, @weaver_recovered)) then @weaver_fence else @weaver_changed end,
                @weaver_unfed = case when @weaver_is_fed = 0 and (@weaver_rows_inserted + @weaver_rows_updated + @weaver_rows_deleted + coalesce(@weaver_cleared, 0) > 0
                    or @weaver_stamp in (@weaver_filled, @weaver_recovered)) then @weaver_fence else @weaver_unfed end,
                @weaver_fed = coalesce(@weaver_fed, 0) + coalesce(@weaver_fed_before, 0);
            set @weaver_fingerprint = @weaver_next_fingerprint;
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
            drop table if exists [Grain].[Whole_Reject];
            create table [Grain].[Whole_Reject] (
                [No] int null,
                [Crop] varchar(10) null,
                [Kilos] decimal(9,2) null,
                [_reject_reason] varchar(1000) null
            );
            if isnull(@weaver_undone, 0) = 0
            begin
                insert into [Grain].[Whole_Reject] ([No], [Crop], [Kilos], [_reject_reason])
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
                drop table if exists [Grain].[Whole_Reject];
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
        values (N'Mill', N'Grain', N'Whole', @weaver_fence, @weaver_workflow, @weaver_outcome, @weaver_started,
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
