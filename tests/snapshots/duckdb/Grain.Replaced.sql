-- Warehouse/Mill/Grain.Replaced, for DuckDB
-- Read the fence, then the receipts. In the other order, two attempts could both commit.
-- $fence_read, $fence, $started :=
select "Fence number",
    "Fence number" + 1,
    coalesce($begun, make_timestamp(epoch_us(now())))
from "Mill"."_"."Fence"
where "Schema name" = 'Grain' and "Object name" = 'Replaced';
-- if not $fence
    -- $fault := 'Warehouse/Mill/Grain.Replaced has no fence. Run weaver build.'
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
        where "Schema name" = 'Grain' and "Object name" = 'Replaced' and "Workflow ID" = $workflow)
from "Mill"."_"."Receipt"
where "Schema name" = 'Grain' and "Object name" = 'Replaced' and "Fence number" = $fence_read;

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
    where "Schema name" = 'Grain' and "Object name" = 'Replaced' and "Workflow ID" = $workflow;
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
-- if $loaded and not $reload
    -- $outcome := 'Skipped'
    -- $is_static_skip := 1
    -- $succeeded := 1
-- else
    -- if $reload
        -- A reload shows the body an empty table and the 1900 bookmark, inside its transaction.
        begin;
        -- $writing := 1
        update "Mill"."_"."Fence"
        set "Fence number" = $fence
        where "Schema name" = 'Grain' and "Object name" = 'Replaced' and "Fence number" = $fence_held; -- $moved := the number of rows
        -- if not $moved
            -- $fault := 'Another load of Warehouse/Mill/Grain.Replaced committed first. Load it again.'
            -- fail with error 51040: $fault
        -- end if
        delete from "Mill"."Grain"."Replaced"; -- $cleared := the number of rows
        insert into "Mill"."_"."Receipt" ("Item name", "Schema name", "Object name", "Fence number", "Workflow ID",
            "Outcome", "Started datetime", "Rows read", "Rows inserted", "Rows updated",
            "Rows deleted", "Rows rejected", "Rows unread", "Refusal number", "Message",
            "Bookmark datetime", "Window datetime", "Pepper fingerprint", "Has rejects",
            "Written datetime", "Filled datetime", "Recovered datetime", "Rewritten datetime",
            "Is reset", "Rows stored", "Warning", "Changed fence number",
            "Unfed fence number", "Rows fed", "Refresh", "Refresh reason", "Checks",
            "Rows quarantined")
        values ('Mill', 'Grain', 'Replaced', $fence, null, 'Reloading', $started, $rows_read,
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

    -- Stamps never go back.
    -- $stamp :=
    select (select max(moment) from (
        select $started - interval '0.000001 seconds' as moment
        union all select $written as moment
        union all select $not_before as moment) as moments) - interval '-0.000001 seconds';

    -- The body.
    -- line 9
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
    ) as q (c0, c1, c2);

    -- Count the rows, and look for values that do not fit and rows to reject.
    -- $rows_read, $fault :=
    select count(*),
        max(case
        when strlen("Crop") > 10 and strlen(rtrim("Crop", ' ')) > 10 then concat('A value is too long for "Crop" of Grain.Replaced, which is varchar(10).', ' It starts with "', left("Crop", 60), case when length(rtrim("Crop", ' ')) > 60 then '...' end, '".', ' Widen the column or shorten the value.')
        when "Crop" is null then '"Crop" of Grain.Replaced is null in some rows, but is Not null. Give them a value, or take the column out of Not null.'
    end)
    from weaver_staging;
    -- if $fault
        -- fail with error 51023: $fault
    -- end if
    -- if not $refusal
        -- $rows_inserted := $rows_read
        -- $rows_deleted :=
        select count(*)
        from "Mill"."Grain"."Replaced";

        -- An empty source must not empty the table.
        -- if not $rows_read and not $ignore_stability_threshold and not $refusal
            -- $refusal :=
            select case when $rows_deleted + coalesce($cleared, 0) >= 100 then 51024 end;
            -- if $refusal
                -- $error_message :=
                select concat('The load read nothing and would delete ',
                    $rows_deleted + coalesce($cleared, 0),
                    ' rows of Grain.Replaced. If the source really is empty, use --ignore-stability-threshold once, or declare Allow empty: true.');
            -- end if
        -- end if
    -- end if
-- end if

-- A refused reload is undone.
-- if $refusal and $writing
    -- The rollback takes the rejects with it, so the caller is handed them to keep.
    -- if $rows_rejected
        -- Returned to the caller:
        select "No", "Crop", "Kilos", "_reject_reason"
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
where "Schema name" = 'Grain' and "Object name" = 'Replaced' and "Fence number" = $fence_held; -- $moved := the number of rows
-- if not $moved
    -- $fault := 'Another load of Warehouse/Mill/Grain.Replaced committed first. Load it again.'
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
    -- if not $is_static_skip
        -- $recovered, $filled, $stored :=
        select case when $rows_deleted + coalesce($cleared, 0) < $stored or ($rows_deleted + coalesce($cleared, 0) = 0 and $stored is null) then $stamp else $recovered end,
            null,
            $rows_deleted;
        -- if $rows_deleted
            delete from "Mill"."Grain"."Replaced";
        -- end if
        -- if $rows_inserted
            insert into "Mill"."Grain"."Replaced" ("No", "Crop", "Kilos", "Row insert datetime", "Row update datetime",
                "Row delete datetime")
            select "No", "Crop", "Kilos", $stamp, $stamp,
                cast('9999-12-31T23:59:59.999999' as timestamp)
            from (
                select "No",
                    case when strlen("Crop") > 10 then rtrim("Crop", ' ') || repeat(' ', 10 - strlen(rtrim("Crop", ' '))) else "Crop" end as "Crop",
                    "Kilos"
                from weaver_staging
            ) as s;
        -- end if

        -- Note what the table now holds.
        -- $warning, $rewritten, $written, $stored, $is_reset, $changed, $unfed :=
        select case when $rows_deleted - $rows_inserted >= 20 and 100.0 * ($rows_deleted - $rows_inserted) > 20 * $stored and coalesce($ignore_stability_threshold, 0) = 0
            then concat('The load removed ', $rows_deleted - $rows_inserted, ' of the ', $stored,
                ' rows of Grain.Replaced. Check that its source is whole.') else $warning end,
            case when $is_reset = 1 and $rows_updated > 0 then $stamp else $rewritten end,
            case when $rows_inserted + $rows_updated + $rows_deleted > 0 or $stamp in ($filled, $recovered) or $written is null
            then $stamp else $written end,
            $stored + $rows_inserted - $rows_deleted,
            0,
            case when ($rows_inserted + $rows_updated + $rows_deleted + coalesce($cleared, 0) > 0
            or $stamp in ($filled, $recovered)) then $fence else $changed end,
            case when ($rows_inserted + $rows_updated + $rows_deleted + coalesce($cleared, 0) > 0
            or $stamp in ($filled, $recovered)) then $fence else $unfed end;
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
values ('Mill', 'Grain', 'Replaced', $fence, $workflow, $outcome, $started,
    $rows_read, $rows_inserted, $rows_updated, $rows_deleted, $rows_rejected,
    $rows_unread, $refusal, $error_message, $bookmark, $window, $fingerprint,
    $has_rejects, $written, $filled, $recovered, $rewritten, $is_reset,
    $stored, $warning, $changed, $unfed, $fed, $refresh, $refresh_reason,
    $checks, $rows_quarantined);
commit;
