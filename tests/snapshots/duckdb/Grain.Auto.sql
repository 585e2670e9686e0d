-- Warehouse/Mill/Grain.Auto, for DuckDB
-- Read the fence, then the receipts. In the other order, two attempts could both commit.
-- $fence_read, $fence, $started :=
select "Fence number",
    "Fence number" + 1,
    coalesce($begun, make_timestamp(epoch_us(now())))
from "Mill"."_"."Fence"
where "Schema name" = 'Grain' and "Object name" = 'Auto';
-- if not $fence
    -- $fault := 'Warehouse/Mill/Grain.Auto has no fence. Run weaver build.'
    -- fail with error 51030: $fault
-- end if
-- $fence_held := $fence_read
-- $bookmark, $window, $fingerprint, $has_rejects, $written, $filled, $recovered, $rewritten, $is_reset, $stored, $changed, $unfed, $fed, $loaded, $done :=
select "Bookmark datetime",
    "Window datetime",
    "Pepper fingerprint",
    "Has rejects",
    "Written datetime",
    "Filled datetime",
    "Recovered datetime",
    "Rewritten datetime",
    "Is reset",
    "Rows stored",
    coalesce("Changed fence number", "Fence number"),
    coalesce("Unfed fence number", "Fence number"),
    coalesce("Rows fed", 0),
    case when "Bookmark datetime" > cast('1900-01-01T00:00:00' as timestamp) then 1 else 0 end,
    (select count(*) from "Mill"."_"."Receipt"
        where "Schema name" = 'Grain' and "Object name" = 'Auto' and "Workflow ID" = $workflow)
from "Mill"."_"."Receipt"
where "Schema name" = 'Grain' and "Object name" = 'Auto' and "Fence number" = $fence_read;

-- A workflow that has a receipt already is given it, and nothing is done twice.
-- if $done
    -- $fence, $outcome, $started, $bookmark, $rows_read, $rows_inserted, $rows_updated, $rows_deleted, $rows_rejected, $rows_unread, $refusal, $error_message, $warning, $refresh, $refresh_reason, $changed, $checks, $rows_quarantined :=
    select "Fence number",
        "Outcome",
        "Started datetime",
        "Bookmark datetime",
        "Rows read",
        "Rows inserted",
        "Rows updated",
        "Rows deleted",
        "Rows rejected",
        "Rows unread",
        "Refusal number",
        "Message",
        "Warning",
        "Refresh",
        "Refresh reason",
        "Changed fence number",
        "Checks",
        "Rows quarantined"
    from "Mill"."_"."Receipt"
    where "Schema name" = 'Grain' and "Object name" = 'Auto' and "Workflow ID" = $workflow;
    -- return
-- end if

-- Nothing is done yet.
-- $rows_read := 0
-- $rows_inserted := 0
-- $rows_updated := 0
-- $rows_deleted := 0
-- $rows_rejected := 0
-- $succeeded := 0
-- $is_static_skip := 0
-- $is_refusal := 0
-- $since := $bookmark

-- How far has it read each input?
-- $refresh := 'whole'
-- $weaver_read_1, $weaver_read_started_1, $weaver_read_2, $weaver_read_started_2, $refresh_reason :=
select max(case when "Input" = 'Warehouse/Mill/Grain.Merged'
    then "Input fence number" end),
    max(case when "Input" = 'Warehouse/Mill/Grain.Merged'
    then "Input started datetime" end),
    max(case when "Input" = 'Warehouse/Mill/Grain.Whole'
    then "Input fence number" end),
    max(case when "Input" = 'Warehouse/Mill/Grain.Whole'
    then "Input started datetime" end),
    case
    when $refresh_reason is not null then $refresh_reason
    when $reload <> 0
    then 'It was reloaded.'
    when $whole <> 0
    then 'A whole load was asked for.'
    when count("Input fence number") < 2 and $has_rejects = 1
    then 'Its last load rejected rows.'
    when $is_reset = 1
    then 'Its definition has changed, or that of something that it reads.'
    when $loaded = 0 and $stored is null
    then 'This is its first load.'
    when $loaded = 0
    then 'Its bookmark was reset.'
    when $stored > 0 and not exists (select 1 from "Mill"."Grain"."Auto")
    then 'It has been emptied.'
    when count("Input fence number") < 2
    then 'It has no record of how far it has read its inputs.'
end
from "Mill"."_"."Input" where "Schema name" = 'Grain' and "Object name" = 'Auto'
and "Fence number" >= $changed and "Fence number" = (
    select max("Fence number") from "Mill"."_"."Input" where "Schema name" = 'Grain' and "Object name" = 'Auto')
and not exists (select 1 from "Mill"."_"."Receipt" as r where r."Schema name" = 'Grain' and r."Object name" = 'Auto'
    and r."Outcome" = 'Rejected' and r."Fence number" > (
    select max("Fence number") from "Mill"."_"."Input" where "Schema name" = 'Grain' and "Object name" = 'Auto'));

-- A change in Grain.Merged is traced to Crop, through Grain.Whole.
-- $weaver_latest_1, $changed_inputs, $weaver_unread_1, $refresh_reason :=
select max("Fence number"),
    case when max(coalesce("Changed fence number", "Fence number")) <= $weaver_read_1 then $changed_inputs
    else concat(coalesce($changed_inputs, ''), case when $changed_inputs is not null then ', ' end, 'Grain.Merged') end,
    max(case when "Fence number" >= $weaver_read_1 then coalesce("Rows fed", 0) end)
    - max(case when "Fence number" = $weaver_read_1 then coalesce("Rows fed", 0) end),
    case
    when $refresh_reason is not null then $refresh_reason
    when count(case when "Fence number" = $weaver_read_1 and "Started datetime" = $weaver_read_started_1 then 1 end) = 0
    then 'Grain.Merged no longer has the load that this table last read.'
    when max(coalesce("Changed fence number", "Fence number")) <= $weaver_read_1
    then null
    when max(coalesce("Unfed fence number", "Fence number")) > $weaver_read_1
    then 'Grain.Merged was reloaded or reset, or much of it changed.'
end
from "Mill"."_"."Receipt"
where "Schema name" = 'Grain' and "Object name" = 'Merged';

-- A change in Grain.Whole is traced to Crop.
-- $weaver_latest_2, $changed_inputs, $weaver_unread_2, $refresh_reason :=
select max("Fence number"),
    case when max(coalesce("Changed fence number", "Fence number")) <= $weaver_read_2 then $changed_inputs
    else concat(coalesce($changed_inputs, ''), case when $changed_inputs is not null then ', ' end, 'Grain.Whole') end,
    max(case when "Fence number" >= $weaver_read_2 then coalesce("Rows fed", 0) end)
    - max(case when "Fence number" = $weaver_read_2 then coalesce("Rows fed", 0) end),
    case
    when $refresh_reason is not null then $refresh_reason
    when count(case when "Fence number" = $weaver_read_2 and "Started datetime" = $weaver_read_started_2 then 1 end) = 0
    then 'Grain.Whole no longer has the load that this table last read.'
    when max(coalesce("Changed fence number", "Fence number")) <= $weaver_read_2
    then null
    when max(coalesce("Unfed fence number", "Fence number")) > $weaver_read_2
    then 'Grain.Whole was reloaded or reset, or much of it changed.'
end
from "Mill"."_"."Receipt"
where "Schema name" = 'Grain' and "Object name" = 'Whole';

-- With nothing to do, it writes nothing.
-- if not $refresh_reason and not $changed_inputs
    -- if $has_rejects
        -- $refresh_reason := 'Its last load rejected rows.'
    -- else
        -- $refresh := 'unchanged'
        -- $refresh_reason := 'No input has changed.'
        -- $outcome := 'Succeeded'
        -- $succeeded := 1
        -- $bookmark_datetime := $bookmark
        -- $fence := $fence_read
        -- return
    -- end if
-- end if

-- A rival attempt that found nothing to do left no receipt to stop this one.
-- $fault :=
select case when exists (select 1 from "Mill"."_"."Receipt"
        where "Schema name" = 'Grain' and "Object name" = 'Auto' and "Workflow ID" <> $workflow
        and "Started datetime" > $claimed and "Started datetime" <= make_timestamp(epoch_us(now())))
    or exists (select 1 from "Mill"."_"."Receipt"
        where "Schema name" = 'Grain' and "Object name" = 'Merged' and "Workflow ID" <> $workflow
        and "Started datetime" > $claimed and "Started datetime" <= make_timestamp(epoch_us(now())))
    or exists (select 1 from "Mill"."_"."Receipt"
        where "Schema name" = 'Grain' and "Object name" = 'Whole' and "Workflow ID" <> $workflow
        and "Started datetime" > $claimed and "Started datetime" <= make_timestamp(epoch_us(now())))
    then 'Another workflow has overtaken this load of Warehouse/Mill/Grain.Auto. Load it again.' end;
-- if $fault
    -- fail with error 51040: $fault
-- end if
-- if $reload
    -- A reload shows the body an empty table and the 1900 bookmark, inside its transaction.
    begin;
    -- $writing := 1
    update "Mill"."_"."Fence"
    set "Fence number" = $fence
    where "Schema name" = 'Grain' and "Object name" = 'Auto' and "Fence number" = $fence_held; -- $moved := the number of rows
    -- if not $moved
        -- $fault := 'Another load of Warehouse/Mill/Grain.Auto committed first. Load it again.'
        -- fail with error 51040: $fault
    -- end if
    delete from "Mill"."Grain"."Auto"; -- $cleared := the number of rows
    insert into "Mill"."_"."Receipt" ("Item name", "Schema name", "Object name", "Fence number", "Workflow ID",
        "Outcome", "Started datetime", "Rows read", "Rows inserted", "Rows updated",
        "Rows deleted", "Rows rejected", "Rows unread", "Refusal number", "Message",
        "Bookmark datetime", "Window datetime", "Pepper fingerprint", "Has rejects",
        "Written datetime", "Filled datetime", "Recovered datetime", "Rewritten datetime",
        "Is reset", "Rows stored", "Warning", "Changed fence number",
        "Unfed fence number", "Rows fed", "Refresh", "Refresh reason", "Checks",
        "Rows quarantined")
    values ('Mill', 'Grain', 'Auto', $fence, null, 'Reloading', $started, $rows_read,
        $rows_inserted, $rows_updated, $rows_deleted, $rows_rejected, $rows_unread,
        $refusal, $error_message, cast('1900-01-01T00:00:00' as timestamp), $window,
        $fingerprint, $has_rejects, $written, $filled, $recovered, $rewritten,
        $is_reset, $stored, $warning, $changed, $unfed, $fed, $refresh,
        $refresh_reason, $checks, $rows_quarantined);
    -- $fence_held := $fence
    -- $fence :=
    select $fence_held + 1;
    -- $since :=
    select cast('1900-01-01T00:00:00' as timestamp);
    -- $loaded := 0
-- end if

-- After a Build, its rows are only right once those of its inputs are.
-- $is_new := $is_reset
-- if not $loaded
    -- $is_new := 1
-- end if
-- if $is_new
    -- $unloaded :=
    select case
        when exists (select 1 from "Mill"."_"."Receipt" where "Schema name" = 'Grain' and "Object name" = 'Merged'
            and "Is reset" = 1 and coalesce("Rows stored", 1) > 0 and "Fence number" = (
            select max("Fence number") from "Mill"."_"."Receipt" where "Schema name" = 'Grain' and "Object name" = 'Merged'))
        then 'Grain.Merged'
        when exists (select 1 from "Mill"."_"."Receipt" where "Schema name" = 'Grain' and "Object name" = 'Whole'
            and "Is reset" = 1 and coalesce("Rows stored", 1) > 0 and "Fence number" = (
            select max("Fence number") from "Mill"."_"."Receipt" where "Schema name" = 'Grain' and "Object name" = 'Whole'))
        then 'Grain.Whole'
    end;
-- end if

-- Stamps never go back.
-- $stamp :=
select (select max(moment) from (
    select $started - interval '0.000001 seconds' as moment
    union all select $written as moment
    union all select $not_before as moment) as moments) - interval '-0.000001 seconds';

-- The rows outside the scope must be as its last load left them.
-- $counted, $refresh_reason :=
select count(*),
    case
    when $refresh_reason is not null then $refresh_reason
    when count(*) <> $stored
    then 'Rows have been added to it or removed by hand.'
end
from "Mill"."Grain"."Auto";
-- if not $refresh_reason
    -- An error here may come from a row that the body leaves out. A real one comes again below.
    -- try
        -- The scope: the keys that the unread changes can affect.
        create temporary table weaver_scope as
        select cast(q.c0 as varchar) as "Crop"
        from (
        select min("q_7"."Crop") as "Crop"
        from (
            (
                select min("q_3"."Crop") as "Crop"
                from (
                    select "lookup_1"."Crop" as "Crop"
                    from "Mill"."_"."Grain.Merged feed" as "changed"
                    inner join (
                        (
                            select "Whole"."No" as "No",
                                "Whole"."Crop" as "Crop"
                            from "Mill"."Grain"."Whole" as "Whole"
                        )
                        union all
                        (
                            select "Grain.Whole feed"."No" as "No",
                                "Grain.Whole feed"."Crop" as "Crop"
                            from "Mill"."_"."Grain.Whole feed" as "Grain.Whole feed"
                            where "Grain.Whole feed"."_feed_fence" > cast($weaver_read_2 as bigint)
                        )
                    ) as "lookup_1" on "lookup_1"."No" = "changed"."No"
                    where cast($weaver_unread_1 as bigint) > 0 and "changed"."_feed_fence" > cast($weaver_read_1 as bigint)
                ) as "q_3"
                group by rtrim("q_3"."Crop", ' ')
            )
            union all
            (
                select min("q_4"."Crop") as "Crop"
                from (
                    select "changed_2"."Crop" as "Crop"
                    from "Mill"."_"."Grain.Whole feed" as "changed_2"
                    where cast($weaver_unread_2 as bigint) > 0 and "changed_2"."_feed_fence" > cast($weaver_read_2 as bigint)
                ) as "q_4"
                group by rtrim("q_4"."Crop", ' ')
            )
        ) as "q_7"
        group by rtrim("q_7"."Crop", ' ')
        ) as q (c0);
        -- $refresh_reason :=
        select case
            when $refresh_reason is not null then $refresh_reason
            when $weaver_unread_1 <> (
                select count(*) from "Mill"."_"."Grain.Merged feed"
                where "_feed_fence" > $weaver_read_1 and "_feed_fence" <= $weaver_latest_1)
            then 'The feed of Grain.Merged no longer goes back far enough.'
            when $weaver_unread_2 <> (
                select count(*) from "Mill"."_"."Grain.Whole feed"
                where "_feed_fence" > $weaver_read_2 and "_feed_fence" <= $weaver_latest_2)
            then 'The feed of Grain.Whole no longer goes back far enough.'
            when count(*) > 1000 and 100.0 * (count(*)) > 25 * $counted
            then 'The changes affect a large part of it.'
        end
        from weaver_scope;
        -- if not $refresh_reason
            -- The body, within the scope.
            create temporary table weaver_staging as
            select cast(q.c0 as varchar) as "Crop",
                cast(q.c1 as int) as "Sacks",
                cast(null as varchar) as "_reject_reason"
            from (
            select "grouped".c1 as "Crop",
                "grouped".c2 as "Sacks"
            from (
                select min("w"."Crop") as c1,
                    cast(count(*) as int) as c2
                from "Mill"."Grain"."Merged" as "m"
                inner join (
                    select "kept"."Sack key" as "Sack key",
                        "kept"."No" as "No",
                        "kept"."Crop" as "Crop",
                        "kept"."Kilos" as "Kilos",
                        "kept"."Row insert datetime" as "Row insert datetime",
                        "kept"."Row update datetime" as "Row update datetime",
                        "kept"."Row delete datetime" as "Row delete datetime"
                    from "Mill"."Grain"."Whole" as "kept"
                    where exists (
                        select 1 as "weaver_column_1"
                        from temp.main."weaver_scope" as "scoped"
                        where rtrim("kept"."Crop", ' ') = rtrim("scoped"."Crop", ' ')
                    )
                ) as "w" on "w"."No" = "m"."No"
                group by rtrim("w"."Crop", ' ')
            ) as "grouped"
            ) as q (c0, c1)
            where exists (
                select 1 from weaver_scope as k
                where rtrim(k."Crop", ' ') is not distinct from rtrim(cast(q.c0 as varchar), ' '));
        -- end if
    -- end try, with any error in $failure
    -- if $failure
        -- $refresh_reason :=
        select concat('Computing only the changes met an error: ', $failure);
    -- end if
    -- if $refresh_reason
        drop table if exists weaver_staging;
    -- end if
-- end if
-- if $refresh_reason
    -- The body.
    -- line 8
    create temporary table weaver_staging as
    select cast(q.c0 as varchar) as "Crop",
        cast(q.c1 as int) as "Sacks",
        cast(null as varchar) as "_reject_reason"
    from (
    select "grouped".c1 as "Crop",
        "grouped".c2 as "Sacks"
    from (
        select min("w"."Crop") as c1,
            cast(count(*) as int) as c2
        from "Mill"."Grain"."Merged" as "m"
        inner join "Mill"."Grain"."Whole" as "w" on "w"."No" = "m"."No"
        group by rtrim("w"."Crop", ' ')
    ) as "grouped"
    ) as q (c0, c1);
-- else
    -- $is_scoped := 1
    -- $refresh := 'changes'
    -- $refresh_reason :=
    select concat($changed_inputs, ' changed.');
-- end if

-- Count the rows, and look for values that do not fit and rows to reject.
-- $rows_read, $fault, $suspects :=
select count(*),
    max(case
    when strlen("Crop") > 10 and strlen(rtrim("Crop", ' ')) > 10 then concat('A value is too long for "Crop" of Grain.Auto, which is varchar(10).', ' It starts with "', left("Crop", 60), case when length(rtrim("Crop", ' ')) > 60 then '...' end, '".', ' One such row has "Crop" = ', left("Crop", 60), case when length(rtrim("Crop", ' ')) > 60 then '...' end, '. Widen the column or shorten the value.')
end),
    count(case
    when "Crop" is null or rtrim("Crop", ' ') = '' then 'blank_primary_key'
end)
+ count("Crop") - count(distinct rtrim("Crop", ' '))
from weaver_staging;
-- if $fault
    -- fail with error 51023: $fault
-- end if
-- if $suspects
    -- Give each rejected row the first reason that applies.
    create temporary table weaver_judged as
    select "Crop", "Sacks",
        coalesce(_reject_reason, case when "Crop" is not null and row_number() over (
            partition by _reject_reason, rtrim("Crop", ' ')
            order by rtrim("Crop", ' ') nulls first, "Sacks" nulls first, strlen("Crop")) > 1 then 'duplicate_primary_key' end) as _reject_reason
    from (
        select "Crop", "Sacks", case
            when "Crop" is null or rtrim("Crop", ' ') = '' then 'blank_primary_key'
        end as _reject_reason
        from weaver_staging
    ) as checked;
    delete from weaver_staging;
    insert into weaver_staging ("Crop", "Sacks", _reject_reason)
    select "Crop", "Sacks", _reject_reason
    from weaver_judged;
    -- $rows_rejected, $cause :=
    select count(_reject_reason),
        min(case
        when "Crop" is null or rtrim("Crop", ' ') = '' then ' In some, the key column "Crop" is blank.'
        when _reject_reason is not null then concat(' One reason is ', _reject_reason, '.')
    end)
    from weaver_staging;
    -- if $rows_rejected
        -- if $fault_tolerant
            -- $error_message :=
            select concat($rows_rejected, ' of ', $rows_read, ' rows were rejected, and the others loaded. See Grain.Auto_Reject. The bookmark stays until they are corrected.', $cause);
        -- else
            -- $error_message :=
            select concat($rows_rejected, ' of ', $rows_read, ' rows were rejected, so nothing was loaded. See Grain.Auto_Reject. Correct them at the source, or load the other rows with --fault-tolerant.', $cause);
            -- $refusal := 51020
        -- end if
    -- end if
-- end if
-- if not $refusal
    -- Compare the accepted rows with the stored ones.
    -- if $is_scoped
        create temporary table weaver_changes as
        select case when t."Crop" is null then 'insert' when s."Crop" is null then 'delete' else 'update' end as _weaver_action,
            coalesce(t."Crop", s."Crop") as "Crop",
            s."Sacks",
            t."Row insert datetime"
        from (
            select case when strlen("Crop") > 10 then rtrim("Crop", ' ') || repeat(' ', 10 - strlen(rtrim("Crop", ' '))) else "Crop" end as "Crop",
                "Sacks",
                _reject_reason
            from weaver_staging
        ) as s
        full join (
            select * from "Mill"."Grain"."Auto" as stored
            where exists (select 1 from weaver_scope as k where rtrim(k."Crop", ' ') = rtrim(stored."Crop", ' '))
        ) as t on rtrim(s."Crop", ' ') = rtrim(t."Crop", ' ')
        where s._reject_reason is null and (t."Crop" is null or s."Crop" is null or s."Sacks" is distinct from t."Sacks"); -- $changes := the number of rows
    -- else
        create temporary table weaver_changes as
        select case when t."Crop" is null then 'insert' when s."Crop" is null then 'delete' else 'update' end as _weaver_action,
            coalesce(t."Crop", s."Crop") as "Crop",
            s."Sacks",
            t."Row insert datetime"
        from (
            select case when strlen("Crop") > 10 then rtrim("Crop", ' ') || repeat(' ', 10 - strlen(rtrim("Crop", ' '))) else "Crop" end as "Crop",
                "Sacks",
                _reject_reason
            from weaver_staging
        ) as s
        full join "Mill"."Grain"."Auto" as t on rtrim(s."Crop", ' ') = rtrim(t."Crop", ' ')
        where s._reject_reason is null and (t."Crop" is null or s."Crop" is null or s."Sacks" is distinct from t."Sacks"); -- $changes := the number of rows
    -- end if
    -- if $changes
        -- $rows_inserted, $rows_updated, $rows_deleted, $disturbed :=
        select count(case when _weaver_action = 'insert' then 1 end),
            count(case when _weaver_action = 'update' then 1 end),
            count(case when _weaver_action = 'delete' then 1 end),
            count(case when _weaver_action <> 'insert' then 1 end)
        from weaver_changes;
        -- if $disturbed and not $ignore_stability_threshold
            -- The thresholds spare the first load after a reset.
            -- $guarded := $loaded
            -- if not $guarded
                -- $guarded :=
                select count(*)
                from "Mill"."_"."Receipt" where "Schema name" = 'Grain' and "Object name" = 'Auto' and "Outcome" in ('Rejected', 'Rewound')
                and "Fence number" > (
                    select coalesce(max("Fence number"), 0)
                    from "Mill"."_"."Receipt" where "Schema name" = 'Grain' and "Object name" = 'Auto' and "Outcome" = 'Reset');
            -- end if
            -- if $guarded
                -- if $rows_deleted and not $refusal
                    -- $refusal :=
                    select case when $counted >= 1000000 and 100.0 * $rows_deleted > 5.0 * $counted then 51021 end;
                    -- if $refusal
                        -- $error_message :=
                        select concat('The load would delete ', $rows_deleted, ' rows, ',
                            cast(100.0 * $rows_deleted / $counted as decimal(9, 1)), '% of the ', $counted,
                            ' in Grain.Auto; the limit is 5%. If that is right, use --ignore-stability-threshold.');
                    -- end if
                -- end if
                -- if $rows_updated and not $refusal
                    -- $refusal :=
                    select case when $counted >= 1000000 and 100.0 * $rows_updated > 20.0 * $counted then 51021 end;
                    -- if $refusal
                        -- $error_message :=
                        select concat('The load would update ', $rows_updated, ' rows, ',
                            cast(100.0 * $rows_updated / $counted as decimal(9, 1)), '% of the ', $counted,
                            ' in Grain.Auto; the limit is 20%. If that is right, use --ignore-stability-threshold.');
                    -- end if
                -- end if
            -- end if
        -- end if
    -- end if

    -- An empty source must not empty the table.
    -- if not $rows_read and not $ignore_stability_threshold and not $refusal
        -- $refusal :=
        select case when $rows_deleted + coalesce($cleared, 0) >= 100 and $rows_deleted + coalesce($cleared, 0) >= $counted then 51024 end;
        -- if $refusal
            -- $error_message :=
            select concat('The load read nothing and would delete ',
                $rows_deleted + coalesce($cleared, 0),
                ' rows of Grain.Auto. If the source really is empty, use --ignore-stability-threshold once, or declare Allow empty: true.');
        -- end if
    -- end if
-- end if

-- A refused reload is undone.
-- if $refusal and $writing
    -- The rollback takes the rejects with it, so the caller is handed them to keep.
    -- if $rows_rejected
        -- Returned to the caller:
        select "Crop", "Sacks", "_reject_reason"
        from weaver_staging
        where _reject_reason is not null
        limit 10000;
    -- end if
    rollback;
    -- $writing := 0
    -- $undone := 1
    -- $fence_held := $fence_read
    -- $fence :=
    select $fence_held + 1;
-- end if

-- Commit the rows, the rejects and the receipt together. The fence moves first.
-- if not $writing
    begin;
-- end if
update "Mill"."_"."Fence"
set "Fence number" = $fence
where "Schema name" = 'Grain' and "Object name" = 'Auto' and "Fence number" = $fence_held; -- $moved := the number of rows
-- if not $moved
    -- $fault := 'Another load of Warehouse/Mill/Grain.Auto committed first. Load it again.'
    -- fail with error 51040: $fault
-- end if
-- if $refusal
    -- $outcome := 'Failed'
    -- $is_refusal := 1
    -- $rows_inserted := 0
    -- $rows_updated := 0
    -- $rows_deleted := 0
    -- $rows_unread := null
-- else
    -- Count the stored rows. If some have gone, this load begins a new filling.
    -- $recovered, $filled, $stored :=
    select case when $counted + coalesce($cleared, 0) < $stored or ($counted = 0 and $filled is null)
        then $stamp else $recovered end,
        case when $written is not null and ($reload <> 0
        or $counted + coalesce($cleared, 0) < $stored or ($counted = 0 and $filled is null))
        then $stamp else coalesce($filled, cast('1900-01-01T00:00:00' as timestamp)) end,
        $counted;
    -- if $changes
        -- if $rows_updated
            delete from "Mill"."Grain"."Auto" as t
            using weaver_changes as s
            where rtrim(s."Crop", ' ') = rtrim(t."Crop", ' ') and not s._weaver_action = 'insert';
        -- else
            -- if $rows_deleted
                delete from "Mill"."Grain"."Auto" as t
                using weaver_changes as s
                where rtrim(s."Crop", ' ') = rtrim(t."Crop", ' ') and not s._weaver_action = 'insert';
            -- end if
        -- end if
        insert into "Mill"."Grain"."Auto" ("Crop", "Sacks", "Row insert datetime", "Row update datetime",
            "Row delete datetime")
        select "Crop", "Sacks", coalesce("Row insert datetime", $stamp), $stamp,
            cast('9999-12-31T23:59:59.999999' as timestamp)
        from weaver_changes as s
        where not s._weaver_action = 'delete';
    -- end if

    -- Note what the table now holds.
    -- $warning, $rewritten, $written, $stored, $is_reset, $changed, $unfed :=
    select case when $rows_deleted >= 20 and 100.0 * ($rows_deleted) > 20 * $stored and coalesce($ignore_stability_threshold, 0) = 0
        then concat('The load removed ', $rows_deleted, ' of the ', $stored,
            ' rows of Grain.Auto. Check that its source is whole. To refuse such a load, lower its Stability row threshold.') else $warning end,
        case when $is_reset = 1 and $rows_updated > 0 then $stamp else $rewritten end,
        case when $rows_inserted + $rows_updated + $rows_deleted > 0 or $stamp in ($filled, $recovered) or $written is null
        then $stamp else $written end,
        $stored + $rows_inserted - $rows_deleted,
        case when $unloaded is null then 0 else 1 end,
        case when ($rows_inserted + $rows_updated + $rows_deleted + coalesce($cleared, 0) > 0
        or $stamp in ($filled, $recovered)) then $fence else $changed end,
        case when ($rows_inserted + $rows_updated + $rows_deleted + coalesce($cleared, 0) > 0
        or $stamp in ($filled, $recovered)) then $fence else $unfed end;

    -- Record how far it has read each input.
    -- if $rows_rejected
        -- if $is_scoped
            -- $weaver_latest_1 := $weaver_read_1
            -- $weaver_latest_2 := $weaver_read_2
        -- else
            -- $weaver_latest_1 := null
            -- $weaver_latest_2 := null
        -- end if
    -- end if
    insert into "Mill"."_"."Input" ("Item name", "Schema name", "Object name", "Fence number", "Workflow ID",
        "Started datetime", "Input", "Input fence number", "Input started datetime")
    select 'Mill', 'Grain', 'Auto', $fence, $workflow, $started,
        'Warehouse/Mill/Grain.Merged', "Fence number", "Started datetime"
    from "Mill"."_"."Receipt"
    where "Schema name" = 'Grain' and "Object name" = 'Merged' and "Fence number" = $weaver_latest_1
    union all
    select 'Mill', 'Grain', 'Auto', $fence, $workflow, $started,
        'Warehouse/Mill/Grain.Whole', "Fence number", "Started datetime"
    from "Mill"."_"."Receipt"
    where "Schema name" = 'Grain' and "Object name" = 'Whole' and "Fence number" = $weaver_latest_2;
    -- if $rows_rejected
        -- $outcome := 'Rejected'

        -- The bookmark stays where this load read from, which after a reload is 1900.
        -- $bookmark := $since
    -- else
        -- $outcome := 'Succeeded'
        -- $succeeded := 1
        -- $bookmark := $started
        -- $bookmark_datetime := $bookmark
    -- end if
-- end if

-- The table of rejects lasts until the next load.
-- if $rows_rejected
    drop table if exists "Mill"."Grain"."Auto_Reject";
    create table "Mill"."Grain"."Auto_Reject" (
        "Crop" varchar null,
        "Sacks" int null,
        "_reject_reason" varchar null
    );
    -- if not $undone
        insert into "Mill"."Grain"."Auto_Reject" ("Crop", "Sacks", "_reject_reason")
        select "Crop", "Sacks", "_reject_reason"
        from weaver_staging
        where _reject_reason is not null;
    -- end if
    -- $has_rejects := 1
-- else
    -- if $has_rejects
        drop table if exists "Mill"."Grain"."Auto_Reject";
        -- $has_rejects := 0
    -- end if
-- end if

-- The receipt holds the outcome and the bookmark.
insert into "Mill"."_"."Receipt" ("Item name", "Schema name", "Object name", "Fence number", "Workflow ID",
    "Outcome", "Started datetime", "Rows read", "Rows inserted", "Rows updated",
    "Rows deleted", "Rows rejected", "Rows unread", "Refusal number", "Message",
    "Bookmark datetime", "Window datetime", "Pepper fingerprint", "Has rejects",
    "Written datetime", "Filled datetime", "Recovered datetime", "Rewritten datetime",
    "Is reset", "Rows stored", "Warning", "Changed fence number",
    "Unfed fence number", "Rows fed", "Refresh", "Refresh reason", "Checks",
    "Rows quarantined")
values ('Mill', 'Grain', 'Auto', $fence, $workflow, $outcome, $started, $rows_read,
    $rows_inserted, $rows_updated, $rows_deleted, $rows_rejected, $rows_unread,
    $refusal, $error_message, $bookmark, $window, $fingerprint, $has_rejects,
    $written, $filled, $recovered, $rewritten, $is_reset, $stored, $warning,
    $changed, $unfed, $fed, $refresh, $refresh_reason, $checks,
    $rows_quarantined);
commit;
