-- Warehouse/Mill/Grain.Kept, for DuckDB
-- Read the fence, then the receipts. In the other order, two attempts could both commit.
-- $fence_read, $fence, $started :=
select "Fence number",
    "Fence number" + 1,
    coalesce($begun, make_timestamp(epoch_us(now())))
from "Mill"."_"."Fence"
where "Schema name" = 'Grain' and "Object name" = 'Kept';
-- if not $fence
    -- $fault := 'Warehouse/Mill/Grain.Kept has no fence. Run weaver build.'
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
        where "Schema name" = 'Grain' and "Object name" = 'Kept' and "Workflow ID" = $workflow)
from "Mill"."_"."Receipt"
where "Schema name" = 'Grain' and "Object name" = 'Kept' and "Fence number" = $fence_read;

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
    where "Schema name" = 'Grain' and "Object name" = 'Kept' and "Workflow ID" = $workflow;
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

-- A table that waits for its first load would give it false versions or verdicts.
-- $fault :=
select case
    when not exists (select 1 from "Mill"."_"."Receipt" where "Schema name" = 'Grain' and "Object name" = 'Merged'
        and ("Rows stored" is not null
            or "Bookmark datetime" > cast('1900-01-01T00:00:00' as timestamp)
            or "Outcome" = 'Rejected') and "Fence number" = (
        select max("Fence number") from "Mill"."_"."Receipt" where "Schema name" = 'Grain' and "Object name" = 'Merged'))
    then 'Grain.Merged has not been loaded since it was built, and Grain.Kept reads it. Load that table first.'
    when not exists (select 1 from "Mill"."_"."Receipt" where "Schema name" = 'Grain' and "Object name" = 'Whole'
        and ("Rows stored" is not null
            or "Bookmark datetime" > cast('1900-01-01T00:00:00' as timestamp)
            or "Outcome" = 'Rejected') and "Fence number" = (
        select max("Fence number") from "Mill"."_"."Receipt" where "Schema name" = 'Grain' and "Object name" = 'Whole'))
    then 'Grain.Whole has not been loaded since it was built, and Grain.Kept reads it. Load that table first.'
end;
-- if $fault
    -- fail with error 51027: $fault
-- end if
-- if $reload
    -- A reload shows the body an empty table and the 1900 bookmark, inside its transaction.
    begin;
    -- $writing := 1
    update "Mill"."_"."Fence"
    set "Fence number" = $fence
    where "Schema name" = 'Grain' and "Object name" = 'Kept' and "Fence number" = $fence_held; -- $moved := the number of rows
    -- if not $moved
        -- $fault := 'Another load of Warehouse/Mill/Grain.Kept committed first. Load it again.'
        -- fail with error 51040: $fault
    -- end if
    delete from "Mill"."Grain"."Kept"; -- $cleared := the number of rows
    insert into "Mill"."_"."Receipt" ("Item name", "Schema name", "Object name", "Fence number", "Workflow ID",
        "Outcome", "Started datetime", "Rows read", "Rows inserted", "Rows updated",
        "Rows deleted", "Rows rejected", "Rows unread", "Refusal number", "Message",
        "Bookmark datetime", "Window datetime", "Pepper fingerprint", "Has rejects",
        "Written datetime", "Filled datetime", "Recovered datetime", "Rewritten datetime",
        "Is reset", "Rows stored", "Warning", "Changed fence number",
        "Unfed fence number", "Rows fed", "Refresh", "Refresh reason", "Checks",
        "Rows quarantined")
    values ('Mill', 'Grain', 'Kept', $fence, null, 'Reloading', $started, $rows_read,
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

-- Go back if the bookmark cannot be trusted.
-- $warning :=
select case when $since > $started then 'Its bookmark was ahead of the database''s clock, so this load read from an earlier one.' end;
-- if $warning
    -- $bookmark :=
    select coalesce((select max("Bookmark datetime") from "Mill"."_"."Receipt"
        where "Schema name" = 'Grain' and "Object name" = 'Kept' and "Fence number" = (select max("Fence number") from "Mill"."_"."Receipt" where "Schema name" = 'Grain' and "Object name" = 'Kept'
            and "Bookmark datetime" <= $started)), cast('1900-01-01T00:00:00' as timestamp));
    -- $since := $bookmark
    -- $loaded :=
    select case when $since > cast('1900-01-01T00:00:00' as timestamp) then 1 else 0 end;
    begin;
    update "Mill"."_"."Fence"
    set "Fence number" = $fence
    where "Schema name" = 'Grain' and "Object name" = 'Kept' and "Fence number" = $fence_held; -- $moved := the number of rows
    -- if not $moved
        -- $fault := 'Another load of Warehouse/Mill/Grain.Kept committed first. Load it again.'
        -- fail with error 51040: $fault
    -- end if
    insert into "Mill"."_"."Receipt" ("Item name", "Schema name", "Object name", "Fence number", "Workflow ID",
        "Outcome", "Started datetime", "Rows read", "Rows inserted", "Rows updated",
        "Rows deleted", "Rows rejected", "Rows unread", "Refusal number", "Message",
        "Bookmark datetime", "Window datetime", "Pepper fingerprint", "Has rejects",
        "Written datetime", "Filled datetime", "Recovered datetime", "Rewritten datetime",
        "Is reset", "Rows stored", "Warning", "Changed fence number",
        "Unfed fence number", "Rows fed", "Refresh", "Refresh reason", "Checks",
        "Rows quarantined")
    values ('Mill', 'Grain', 'Kept', $fence, null, 'Rewound', $started, $rows_read,
        $rows_inserted, $rows_updated, $rows_deleted, $rows_rejected, $rows_unread,
        $refusal, $error_message, $bookmark, $window, $fingerprint, $has_rejects,
        $written, $filled, $recovered, $rewritten, $is_reset, $stored, $warning,
        $changed, $unfed, $fed, $refresh, $refresh_reason, $checks,
        $rows_quarantined);
    commit;
    -- $fence_held := $fence
    -- $fence :=
    select $fence_held + 1;
-- end if

-- Stamps never go back.
-- $stamp :=
select (select max(moment) from (
    select $started - interval '0.000001 seconds' as moment
    union all select $written as moment
    union all select $not_before as moment) as moments) - interval '-0.000001 seconds';

-- Open the window.
-- $weaver_cutoff :=
select case when $since > cast('1900-01-01T00:00:00' as timestamp) then $since else cast('1900-01-01T00:00:00' as timestamp) end;

-- The body.
-- line 16
create temporary table weaver_staging as
select cast(q.c0 as int) as "No",
    cast(q.c1 as varchar) as "Crop",
    cast(q.c2 as decimal(9,2)) as "Kilos",
    cast(null as varchar) as "_reject_reason"
from (
select "Sack"."No" as "No",
    "Sack"."Crop" as "Crop",
    "Sack"."Kilos" as "Kilos"
from "Mill"."Feed"."Sack" as "Sack"
where "Sack"."Changed" > cast($weaver_cutoff as timestamp)
) as q (c0, c1, c2);

-- The waiting rows are judged again, unless their key was read anew or deleted.
-- if not $reload
    insert into weaver_staging ("No", "Crop", "Kilos", "_reject_reason")
    select q."No", q."Crop", q."Kilos", 'quarantined: '
    from "Mill"."Grain"."Kept_Quarantine" as q
    where not exists (select 1 from weaver_staging as s where s."No" = q."No"); -- $carried := the number of rows
-- end if

-- Count the rows, and look for values that do not fit and rows to reject.
-- $rows_read, $failed_check_1, $failed_check_2, $failed_check_3, $rows_quarantined, $fault, $suspects :=
select count(*) - count(_reject_reason),
    count(_weaver_check_1),
    count(_weaver_check_2),
    count(_weaver_check_3),
    0,
    max(case
    when strlen("Crop") > 10 and strlen(rtrim("Crop", ' ')) > 10 then concat('A value is too long for "Crop" of Grain.Kept, which is varchar(10).', ' It starts with "', left("Crop", 60), case when length(rtrim("Crop", ' ')) > 60 then '...' end, '".', ' One such row has "No" = ', "No", '. Widen the column or shorten the value.')
end),
    count(case
    when "No" is null then 'blank_primary_key'
    when _weaver_check_1 = 1 then 'check: Weighs something'
end)
+ count(_weaver_check_2)
+ count(_reject_reason)
+ count("No") - count(distinct "No")
from (
    select "Kept"."No" as "No",
        "Kept"."Crop" as "Crop",
        "Kept"."Kilos" as "Kilos",
        "Kept"."_reject_reason" as "_reject_reason",
        case when not ("Kept"."Kilos" > 0) then 1 end as "_weaver_check_1",
        case when not (rtrim("Kept"."Crop", ' ') in (
        select rtrim("q"."Crop", ' ')
        from (
            select "Whole"."Crop" as "Crop"
            from "Mill"."Grain"."Whole" as "Whole"
        ) as "q"
    )) then 1 end as "_weaver_check_2",
        case when not ("Kept"."Kilos" < 100) then 1 end as "_weaver_check_3"
    from temp.main."weaver_staging" as "Kept"
) as checked;
-- if $fault
    -- fail with error 51023: $fault
-- end if
-- if $failed_check_3
    -- Returned to the caller:
    select "No", "Crop", "Kilos"
    from (
        select "Kept"."No" as "No",
            "Kept"."Crop" as "Crop",
            "Kept"."Kilos" as "Kilos",
            "Kept"."_reject_reason" as "_reject_reason",
            case when not ("Kept"."Kilos" > 0) then 1 end as "_weaver_check_1",
            case when not (rtrim("Kept"."Crop", ' ') in (
            select rtrim("q"."Crop", ' ')
            from (
                select "Whole"."Crop" as "Crop"
                from "Mill"."Grain"."Whole" as "Whole"
            ) as "q"
        )) then 1 end as "_weaver_check_2",
            case when not ("Kept"."Kilos" < 100) then 1 end as "_weaver_check_3"
        from temp.main."weaver_staging" as "Kept"
    ) as checked
    where _weaver_check_3 = 1
    limit 5;
    -- Returned to the caller:
    select 'warn: Weight is usual' as _sample_of;
-- end if
-- if $suspects
    -- Give each rejected row the first reason that applies.
    create temporary table weaver_judged as
    select "No", "Crop", "Kilos", "_reject_reason"
    from (
    select "No", "Crop", "Kilos", _weaver_held, _weaver_waited,
        case when _weaver_waited = 1 and _reject_reason is not null and not (_reject_reason like 'quarantined: %') then concat('quarantined: ', _reject_reason) else _reject_reason end as _reject_reason
    from (
        select "No", "Crop", "Kilos", _weaver_held, _weaver_waited,
            coalesce(_reject_reason, _weaver_held) as _reject_reason
        from (
            select "No", "Crop", "Kilos", _weaver_held, _weaver_waited,
                coalesce(_reject_reason, case when "No" is not null and row_number() over (
                    partition by _reject_reason, "No"
                    order by "No" nulls first, rtrim("Crop", ' ') nulls first, "Kilos" nulls first, strlen("Crop")) > 1 then 'duplicate_primary_key' end) as _reject_reason
            from (
                select "No", "Crop", "Kilos", case
                    when _weaver_check_2 = 1 then 'quarantined: check: Crop is known'
                end as _weaver_held, case when _reject_reason is null then 0 else 1 end as _weaver_waited, case
                    when "No" is null then 'blank_primary_key'
                    when _weaver_check_1 = 1 then 'check: Weighs something'
                end as _reject_reason
                from (
                    select "Kept"."No" as "No",
                        "Kept"."Crop" as "Crop",
                        "Kept"."Kilos" as "Kilos",
                        "Kept"."_reject_reason" as "_reject_reason",
                        case when not ("Kept"."Kilos" > 0) then 1 end as "_weaver_check_1",
                        case when not (rtrim("Kept"."Crop", ' ') in (
                        select rtrim("q"."Crop", ' ')
                        from (
                            select "Whole"."Crop" as "Crop"
                            from "Mill"."Grain"."Whole" as "Whole"
                        ) as "q"
                    )) then 1 end as "_weaver_check_2",
                        case when not ("Kept"."Kilos" < 100) then 1 end as "_weaver_check_3"
                    from temp.main."weaver_staging" as "Kept"
                ) as checked
            ) as checked
        ) as checked
    ) as checked
    ) as checked;
    delete from weaver_staging;
    insert into weaver_staging ("No", "Crop", "Kilos", _reject_reason)
    select "No", "Crop", "Kilos", _reject_reason
    from weaver_judged;
    -- $rows_rejected, $cause :=
    select count(_reject_reason),
        min(case
        when "No" is null then ' In some, the key column "No" is blank.'
        when _reject_reason is not null then concat(' One reason is ', _reject_reason, '.')
    end)
    from weaver_staging
    where _reject_reason is not null and not (_reject_reason like 'quarantined: %');
    -- $rows_quarantined :=
    select count(*)
    from weaver_staging
    where _reject_reason like 'quarantined: %';
    -- if $rows_rejected
        -- if $fault_tolerant
            -- $error_message :=
            select concat($rows_rejected, ' of ', $rows_read, ' rows were rejected, and the others loaded. See Grain.Kept_Reject. The bookmark stays until they are corrected.', $cause);
        -- else
            -- $error_message :=
            select concat($rows_rejected, ' of ', $rows_read, ' rows were rejected, so nothing was loaded. See Grain.Kept_Reject. Correct them at the source, or load the other rows with --fault-tolerant.', $cause);
            -- $refusal := 51020
        -- end if
    -- end if
-- end if
-- if not $refusal
    -- Compare the accepted rows with the stored ones.
    create temporary table weaver_changes as
    select case when t."No" is null then 'insert' else 'update' end as _weaver_action,
        coalesce(t."No", s."No") as "No",
        s."Crop",
        s."Kilos",
        t."Row insert datetime"
    from (
        select "No",
            case when strlen("Crop") > 10 then rtrim("Crop", ' ') || repeat(' ', 10 - strlen(rtrim("Crop", ' '))) else "Crop" end as "Crop",
            "Kilos",
            _reject_reason
        from weaver_staging
    ) as s
    left join "Mill"."Grain"."Kept" as t on s."No" = t."No"
    where s._reject_reason is null and (t."No" is null or s."Crop" is distinct from t."Crop" or s."Kilos" is distinct from t."Kilos"); -- $changes := the number of rows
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
                from "Mill"."_"."Receipt" where "Schema name" = 'Grain' and "Object name" = 'Kept' and "Outcome" in ('Rejected', 'Rewound')
                and "Fence number" > (
                    select coalesce(max("Fence number"), 0)
                    from "Mill"."_"."Receipt" where "Schema name" = 'Grain' and "Object name" = 'Kept' and "Outcome" = 'Reset');
            -- end if
            -- if $guarded
                -- $counted :=
                select count(*)
                from "Mill"."Grain"."Kept";
                -- if $rows_deleted and not $refusal
                    -- $refusal :=
                    select case when $counted >= 1000000 and 100.0 * $rows_deleted > 5.0 * $counted then 51021 end;
                    -- if $refusal
                        -- $error_message :=
                        select concat('The load would delete ', $rows_deleted, ' rows, ',
                            cast(100.0 * $rows_deleted / $counted as decimal(9, 1)), '% of the ', $counted,
                            ' in Grain.Kept; the limit is 5%. If that is right, use --ignore-stability-threshold.');
                    -- end if
                -- end if
                -- if $rows_updated and not $refusal
                    -- $refusal :=
                    select case when $counted >= 1000000 and 100.0 * $rows_updated > 20.0 * $counted then 51021 end;
                    -- if $refusal
                        -- $error_message :=
                        select concat('The load would update ', $rows_updated, ' rows, ',
                            cast(100.0 * $rows_updated / $counted as decimal(9, 1)), '% of the ', $counted,
                            ' in Grain.Kept; the limit is 20%. If that is right, use --ignore-stability-threshold.');
                    -- end if
                -- end if
            -- end if
        -- end if
    -- end if

    -- An empty source must not empty the table.
    -- $accepted :=
    select count(*)
    from weaver_staging
    where _reject_reason is null;
    -- if not $accepted and not $ignore_stability_threshold
        -- if not $refusal
            -- $refusal :=
            select case when $rows_deleted + coalesce($cleared, 0) >= 100 then 51024 end;
            -- if $refusal
                -- $error_message :=
                select concat('The load accepted no row and would delete ',
                    $rows_deleted + coalesce($cleared, 0),
                    ' rows of Grain.Kept. If the source really is empty, use --ignore-stability-threshold once, or declare Allow empty: true.');
            -- end if
        -- end if
        -- if not $refusal
            -- $refusal :=
            select case when not exists (select 1 from "Mill"."Grain"."Kept")
                and (select count(*) from "Mill"."Grain"."Kept_History" where "Is current" = true) >= 100 then 51024 end;
            -- if $refusal
                -- $error_message :=
                select concat('The load accepted no row and would end every version of Grain.Kept. If the source really is empty, use --ignore-stability-threshold once, or declare Allow empty: true.');
            -- end if
        -- end if
    -- end if

    -- A load over all history reports the stored rows that it did not see.
    -- if not $loaded and not $reload
        -- $rows_unread :=
        select count(*) - $rows_deleted + $carried
        from "Mill"."Grain"."Kept" as t
        where not exists (select 1 from weaver_staging as s where s."No" = t."No");
    -- end if
-- end if

-- A refused reload is undone.
-- if $refusal and $writing
    -- The rollback takes the rejects with it, so the caller is handed them to keep.
    -- if $rows_rejected
        -- Returned to the caller:
        select "No", "Crop", "Kilos", "_reject_reason"
        from weaver_staging
        where _reject_reason is not null and not (_reject_reason like 'quarantined: %')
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
where "Schema name" = 'Grain' and "Object name" = 'Kept' and "Fence number" = $fence_held; -- $moved := the number of rows
-- if not $moved
    -- $fault := 'Another load of Warehouse/Mill/Grain.Kept committed first. Load it again.'
    -- fail with error 51040: $fault
-- end if
-- if $refusal
    -- $outcome := 'Failed'
    -- $is_refusal := 1
    -- $rows_inserted := 0
    -- $rows_updated := 0
    -- $rows_deleted := 0
    -- $rows_unread := null
    -- $rows_quarantined := null
-- else
    -- $was_changed := $changed

    -- Count the stored rows. If some have gone, this load begins a new filling.
    -- $recount :=
    select case
        when $loaded = 0 or $stored is null or $filled is null then 1
        when $rows_inserted = 0 then 0
        when $since < (select max("Bookmark datetime") from "Mill"."_"."Receipt" where "Schema name" = 'Grain' and "Object name" = 'Kept') then 1
    end;
    -- if $recount
        -- $recovered, $filled, $stored :=
        select case when count(*) + coalesce($cleared, 0) < $stored or (count(*) = 0 and $filled is null)
            then $stamp else $recovered end,
            case when $written is not null and ($reload <> 0
            or count(*) + coalesce($cleared, 0) < $stored or (count(*) = 0 and $filled is null))
            then $stamp else coalesce($filled, cast('1900-01-01T00:00:00' as timestamp)) end,
            case when $loaded = 1 and count(*) < $stored - $rows_inserted
            then $stored - $rows_inserted else count(*) end
        from "Mill"."Grain"."Kept";
    -- end if
    -- if $changes
        -- if $rows_updated
            delete from "Mill"."Grain"."Kept" as t
            using weaver_changes as s
            where s."No" = t."No" and not s._weaver_action = 'insert';
        -- else
            -- if $rows_deleted
                delete from "Mill"."Grain"."Kept" as t
                using weaver_changes as s
                where s."No" = t."No" and not s._weaver_action = 'insert';
            -- end if
        -- end if
        insert into "Mill"."Grain"."Kept" ("No", "Crop", "Kilos", "Row insert datetime", "Row update datetime",
            "Row delete datetime")
        select "No", "Crop", "Kilos", coalesce("Row insert datetime", $stamp), $stamp,
            cast('9999-12-31T23:59:59.999999' as timestamp)
        from weaver_changes as s
        where not s._weaver_action = 'delete';
    -- end if

    -- Note what the table now holds.
    -- $warning, $rewritten, $written, $stored, $is_reset, $changed, $unfed :=
    select case when $rows_deleted >= 20 and 100.0 * ($rows_deleted) > 20 * $stored and coalesce($ignore_stability_threshold, 0) = 0
        then concat('The load removed ', $rows_deleted, ' of the ', $stored,
            ' rows of Grain.Kept. Check that its source is whole. To refuse such a load, lower its Stability row threshold.') else $warning end,
        case when $is_reset = 1 and $rows_updated > 0 then $stamp else $rewritten end,
        case when $rows_inserted + $rows_updated + $rows_deleted > 0 or $stamp in ($filled, $recovered) or $written is null
        then $stamp else $written end,
        $stored + $rows_inserted - $rows_deleted,
        0,
        case when ($rows_inserted + $rows_updated + $rows_deleted + coalesce($cleared, 0) > 0
        or $stamp in ($filled, $recovered)) then $fence else $changed end,
        case when ($rows_inserted + $rows_updated + $rows_deleted + coalesce($cleared, 0) > 0
        or $stamp in ($filled, $recovered)) then $fence else $unfed end;

    -- The quarantine now holds just the rows that still fail.
    -- $waited :=
    select count(*)
    from "Mill"."Grain"."Kept_Quarantine";
    -- if $waited
        delete from "Mill"."Grain"."Kept_Quarantine";
    -- end if
    -- if $rows_quarantined
        insert into "Mill"."Grain"."Kept_Quarantine" ("No", "Crop", "Kilos", "_quarantine_reason")
        select "No", "Crop", "Kilos", substring(_reject_reason, 14, 1000)
        from weaver_staging
        where _reject_reason like 'quarantined: %';
    -- end if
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

    -- The history. If it may have missed a change to the table, every key is compared.
    -- $history_fence, $history_stored, $history_filled, $history_unfed, $history_fed, $history_table_fence, $history_generation, $history_key :=
    select "Fence number",
        "Rows stored",
        "Filled datetime",
        coalesce("Unfed fence number", "Fence number"),
        "Rows fed",
        "Table fence number",
        "Filled generation",
        "Last version key"
    from "Mill"."_"."Receipt" where "Schema name" = 'Grain' and "Object name" = 'Kept_History'
    and "Fence number" = (select max("Fence number") from "Mill"."_"."Receipt" where "Schema name" = 'Grain' and "Object name" = 'Kept_History');
    -- $every_key :=
    select case when coalesce($history_table_fence, -1) < $was_changed
        or $loaded = 0 or $whole <> 0
        or $stamp in ($filled, $recovered)
        or not exists (select 1 from "Mill"."Grain"."Kept_History")
        then 1 else 0 end;
    -- $has_versions :=
    select case when $every_key = 1 or $rows_inserted + $rows_updated + $rows_deleted > 0 then 1 else 0 end;
    -- if $has_versions
        -- Hold the rows against their latest versions.
        -- if $every_key
            -- $history_stored, $history_filled :=
            select count(*),
                case when count(*) = 0 then $stamp else $history_filled end
            from "Mill"."Grain"."Kept_History";
            create temporary table weaver_versions as
            select * from (
                select case
                        when s."No" is null
                        then case when h."Is current" = true then 'end' end
                        when h."Version" is null or not (h."Is current" = true)
                        then 'open'
                        when s."Crop" is distinct from h."Crop"
                        then 'next'
                        when s."Kilos" is distinct from h."Kilos"
                        then 'amend'
                    end as _weaver_action,
                    coalesce(s."No", h."No") as "No",
                    s."Crop",
                    s."Kilos",
                    coalesce(h."Version", 0) as "Version",
                    case
                        when h."Version" is null
                        then cast('1900-01-01T00:00:00' as timestamp)
                        when $stamp > case when h."Is current" = true then h."Valid from" else h."Valid to" end
                        then $stamp
                        else case when h."Is current" = true then h."Valid from" else h."Valid to" end - interval '-0.000001 seconds'
                    end as _weaver_at
                from "Mill"."Grain"."Kept" as s
                full join (
                    select * from (
                        select t."No", t."Crop", t."Kilos", t."Version", t."Valid from", t."Valid to",
                    t."Is current", t."Ended by",
                            row_number() over (partition by "No" order by "Version" desc) as _weaver_place
                        from "Mill"."Grain"."Kept_History" as t
                        where ("Ended by" is null or "Ended by" = 'deleted')
                    ) as ranked
                    where _weaver_place = 1
                ) as h on s."No" = h."No"
            ) as compared
            where _weaver_action is not null;
        -- else
            create temporary table weaver_versions as
            select * from (
                select case
                        when s._weaver_action = 'delete'
                        then case when h."Is current" = true then 'end' end
                        when h."Version" is null or not (h."Is current" = true)
                        then 'open'
                        when s."Crop" is distinct from h."Crop"
                        then 'next'
                        when s."Kilos" is distinct from h."Kilos"
                        then 'amend'
                    end as _weaver_action,
                    coalesce(s."No", h."No") as "No",
                    s."Crop",
                    s."Kilos",
                    coalesce(h."Version", 0) as "Version",
                    case
                        when h."Version" is null
                        then cast('1900-01-01T00:00:00' as timestamp)
                        when $stamp > case when h."Is current" = true then h."Valid from" else h."Valid to" end
                        then $stamp
                        else case when h."Is current" = true then h."Valid from" else h."Valid to" end - interval '-0.000001 seconds'
                    end as _weaver_at
                from weaver_changes as s
                left join (
                    select * from (
                        select t."No", t."Crop", t."Kilos", t."Version", t."Valid from", t."Valid to",
                    t."Is current", t."Ended by",
                            row_number() over (partition by "No" order by "Version" desc) as _weaver_place
                        from "Mill"."Grain"."Kept_History" as t
                        where ("Ended by" is null or "Ended by" = 'deleted')
                            and exists (select 1 from weaver_changes as c where c."No" = t."No")
                    ) as ranked
                    where _weaver_place = 1
                ) as h on s."No" = h."No"
            ) as compared
            where _weaver_action is not null;
        -- end if
        -- $versions_opened, $versions_closed, $versions_amended :=
        select count(case when _weaver_action in ('open', 'next') then 1 end),
            count(case when _weaver_action in ('next', 'end') then 1 end),
            count(case when _weaver_action = 'amend' then 1 end)
        from weaver_versions;
        -- $history_fence, $history_unfed :=
        select coalesce($history_fence, 0) + 1,
            null;
        -- if $versions_closed
            create or replace temporary table weaver_revised as
            select t.* replace (
                s."_weaver_at" as "Valid to",
                false as "Is current",
                case when s._weaver_action = 'end' then 'deleted' else 'changed' end as "Ended by",
                $stamp as "Row update datetime")
            from "Mill"."Grain"."Kept_History" as t
            join weaver_versions as s on s."No" = t."No" and s."Version" = t."Version" and s._weaver_action in ('next', 'end');
            delete from "Mill"."Grain"."Kept_History" as t
            using weaver_versions as s
            where s."No" = t."No" and s."Version" = t."Version" and s._weaver_action in ('next', 'end');
            insert into "Mill"."Grain"."Kept_History" select * from weaver_revised;
        -- end if
        -- if $versions_amended
            create or replace temporary table weaver_revised as
            select t.* replace (
                s."Crop" as "Crop",
                s."Kilos" as "Kilos",
                $stamp as "Row update datetime")
            from "Mill"."Grain"."Kept_History" as t
            join weaver_versions as s on s."No" = t."No" and s."Version" = t."Version" and s._weaver_action = 'amend';
            delete from "Mill"."Grain"."Kept_History" as t
            using weaver_versions as s
            where s."No" = t."No" and s."Version" = t."Version" and s._weaver_action = 'amend';
            insert into "Mill"."Grain"."Kept_History" select * from weaver_revised;
        -- end if
        -- if $versions_opened
            insert into "Mill"."Grain"."Kept_History" ("No", "Crop", "Kilos", "Version", "Valid from", "Valid to", "Is current",
                "Row insert datetime", "Row update datetime", "Row delete datetime")
            select s."No", s."Crop", s."Kilos", s."Version" + 1, s."_weaver_at",
                cast('9999-12-31T00:00:00' as timestamp), true, $stamp, $stamp,
                cast('9999-12-31T23:59:59.999999' as timestamp)
            from weaver_versions as s
            where s._weaver_action in ('open', 'next');
        -- end if
        insert into "Mill"."_"."Receipt" ("Item name", "Schema name", "Object name", "Workflow ID", "Started datetime",
            "Fence number", "Changed fence number", "Outcome", "Rows inserted",
            "Rows updated", "Rows stored", "Written datetime", "Filled datetime",
            "Unfed fence number", "Rows fed", "Table fence number", "Filled generation",
            "Last version key")
        values ('Mill', 'Grain', 'Kept_History', $workflow, $started, $history_fence,
            $history_fence, 'Succeeded', $versions_opened,
            $versions_closed + $versions_amended, $history_stored + $versions_opened,
            $stamp, $history_filled, $history_unfed, $history_fed, $fence,
            $history_generation, $history_key);
    -- end if

    -- The audit Grain.NoneEmpty sees the rows as written. No one else does yet.
    -- $audit_violation_count := what the Assumption Grain.NoneEmpty finds
    -- $failed_audit_1 :=
    select $audit_violation_count;
    -- if $failed_audit_1
        -- Returned to the caller:
        select 'audit: Grain.NoneEmpty' as _sample_of;
        -- if not $refusal
            -- $refusal :=
            select case when 1 = 1 then 51028 end;
            -- if $refusal
                -- $error_message :=
                select concat('The audit Grain.NoneEmpty found ', $failed_audit_1,
                    case when $failed_audit_1 = 1 then ' row' else ' rows' end,
                    ', so the load of Grain.Kept was rolled back. See them with weaver runs show.');
            -- end if
        -- end if
    -- end if
    -- if $refusal
        -- An audit has found rows. The write is undone, and only the refusal commits.

        -- The rollback takes the rejects with it, so the caller is handed them to keep.
        -- if $rows_rejected
            -- Returned to the caller:
            select "No", "Crop", "Kilos", "_reject_reason"
            from weaver_staging
            where _reject_reason is not null and not (_reject_reason like 'quarantined: %')
            limit 10000;
        -- end if
        rollback;
        -- $undone := 1
        -- if $writing
            -- $fence_held := $fence_read
            -- $fence :=
            select $fence_held + 1;
        -- end if
        -- $bookmark, $window, $fingerprint, $has_rejects, $written, $filled, $recovered, $rewritten, $is_reset, $stored, $changed, $unfed, $fed :=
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
            coalesce("Rows fed", 0)
        from "Mill"."_"."Receipt"
        where "Schema name" = 'Grain' and "Object name" = 'Kept' and "Fence number" = $fence_held;
        -- $bookmark_datetime := null
        -- $warning := null
        -- $succeeded := 0
        begin;
        update "Mill"."_"."Fence"
        set "Fence number" = $fence
        where "Schema name" = 'Grain' and "Object name" = 'Kept' and "Fence number" = $fence_held; -- $moved := the number of rows
        -- if not $moved
            -- $fault := 'Another load of Warehouse/Mill/Grain.Kept committed first. Load it again.'
            -- fail with error 51040: $fault
        -- end if
        -- $outcome := 'Failed'
        -- $is_refusal := 1
        -- $rows_inserted := 0
        -- $rows_updated := 0
        -- $rows_deleted := 0
        -- $rows_unread := null
        -- $rows_quarantined := null
    -- end if
-- end if

-- The table of rejects lasts until the next load.
-- if $rows_rejected
    drop table if exists "Mill"."Grain"."Kept_Reject";
    create table "Mill"."Grain"."Kept_Reject" (
        "No" int null,
        "Crop" varchar null,
        "Kilos" decimal(9,2) null,
        "_reject_reason" varchar null
    );
    -- if not $undone
        insert into "Mill"."Grain"."Kept_Reject" ("No", "Crop", "Kilos", "_reject_reason")
        select "No", "Crop", "Kilos", "_reject_reason"
        from weaver_staging
        where _reject_reason is not null and not (_reject_reason like 'quarantined: %');
    -- end if
    -- $has_rejects := 1
-- else
    -- if $has_rejects
        drop table if exists "Mill"."Grain"."Kept_Reject";
        -- $has_rejects := 0
    -- end if
-- end if

-- Note how many rows failed each check. Samples last until the next load.
-- $checks :=
select concat(cast('[' as varchar),
    '{"name": "Weighs something", "otherwise": "reject", "failures": ',
    coalesce(cast($failed_check_1 as varchar), 'null'),
    '}, {"name": "Crop is known", "otherwise": "quarantine", "failures": ',
    coalesce(cast($failed_check_2 as varchar), 'null'),
    '}, {"name": "Weight is usual", "otherwise": "warn", "failures": ',
    coalesce(cast($failed_check_3 as varchar), 'null'),
    '}, {"name": "Grain.NoneEmpty", "otherwise": "audit", "failures": ',
    coalesce(cast($failed_audit_1 as varchar), 'null'), '}]');
delete from "Mill"."_"."Grain.Kept samples";

-- The receipt holds the outcome and the bookmark.
insert into "Mill"."_"."Receipt" ("Item name", "Schema name", "Object name", "Fence number", "Workflow ID",
    "Outcome", "Started datetime", "Rows read", "Rows inserted", "Rows updated",
    "Rows deleted", "Rows rejected", "Rows unread", "Refusal number", "Message",
    "Bookmark datetime", "Window datetime", "Pepper fingerprint", "Has rejects",
    "Written datetime", "Filled datetime", "Recovered datetime", "Rewritten datetime",
    "Is reset", "Rows stored", "Warning", "Changed fence number",
    "Unfed fence number", "Rows fed", "Refresh", "Refresh reason", "Checks",
    "Rows quarantined")
values ('Mill', 'Grain', 'Kept', $fence, $workflow, $outcome, $started, $rows_read,
    $rows_inserted, $rows_updated, $rows_deleted, $rows_rejected, $rows_unread,
    $refusal, $error_message, $bookmark, $window, $fingerprint, $has_rejects,
    $written, $filled, $recovered, $rewritten, $is_reset, $stored, $warning,
    $changed, $unfed, $fed, $refresh, $refresh_reason, $checks,
    $rows_quarantined);
commit;
