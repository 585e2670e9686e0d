-- Warehouse/Mill/Grain.Numbered, for PostgreSQL
-- Read the fence, then the receipts. In the other order, two attempts could both commit.
-- $fence_read, $fence, $started :=
select "Fence number",
    "Fence number" + 1,
    coalesce($begun, (clock_timestamp() at time zone 'UTC'))
from "_"."Fence"
where "Schema name" = 'Grain' and "Object name" = 'Numbered';
-- if not $fence
    -- $fault := 'Warehouse/Mill/Grain.Numbered has no fence. Run weaver build.'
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
    (select count(*) from "_"."Receipt"
        where "Schema name" = 'Grain' and "Object name" = 'Numbered' and "Workflow ID" = $workflow)
from "_"."Receipt"
where "Schema name" = 'Grain' and "Object name" = 'Numbered' and "Fence number" = $fence_read;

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
    from "_"."Receipt"
    where "Schema name" = 'Grain' and "Object name" = 'Numbered' and "Workflow ID" = $workflow;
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
-- if $reload
    -- A reload shows the body an empty table and the 1900 bookmark, inside its transaction.
    begin;
    -- $writing := 1
    update "_"."Fence"
    set "Fence number" = $fence
    where "Schema name" = 'Grain' and "Object name" = 'Numbered' and "Fence number" = $fence_held; -- $moved := the number of rows
    -- if not $moved
        -- $fault := 'Another load of Warehouse/Mill/Grain.Numbered committed first. Load it again.'
        -- fail with error 51040: $fault
    -- end if
    delete from "Grain"."Numbered"; -- $cleared := the number of rows
    insert into "_"."Receipt" ("Item name", "Schema name", "Object name", "Fence number", "Workflow ID",
        "Outcome", "Started datetime", "Rows read", "Rows inserted", "Rows updated",
        "Rows deleted", "Rows rejected", "Rows unread", "Refusal number", "Message",
        "Bookmark datetime", "Window datetime", "Pepper fingerprint", "Has rejects",
        "Written datetime", "Filled datetime", "Recovered datetime", "Rewritten datetime",
        "Is reset", "Rows stored", "Warning", "Changed fence number",
        "Unfed fence number", "Rows fed", "Refresh", "Refresh reason", "Checks",
        "Rows quarantined")
    values ('Mill', 'Grain', 'Numbered', $fence, null, 'Reloading', $started, $rows_read,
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

-- Is it to load only a range?
-- $is_ranged, $range_low, $range_high :=
select case when $range_from is null and $range_to is null then 0 else 1 end,
    cast($range_from as timestamp),
    cast($range_to as timestamp);
-- if $is_ranged
    -- $weaver_near_low, $weaver_near_high :=
    select case when $range_low > cast('0001-01-02T00:00:00' as timestamp) then $range_low - interval '60.000000 seconds' else $range_low end,
        case when $range_high < cast('9999-12-30T00:00:00' as timestamp) then $range_high - interval '-60.000000 seconds' else cast('9999-12-31T23:59:59.999999' as timestamp) end;
-- end if
-- if $is_ranged
    -- $fault :=
    select case
        when $range_low is null or $range_high is null or $range_low >= $range_high or $reload <> 0
        then 'A range needs a start that is before its end, and cannot be reloaded.'
        when $loaded = 0 then 'Grain.Numbered has had no clean load since it was built or reset. Load it without a range.'
    end;
    -- if $fault
        -- fail with error 51027: $fault
    -- end if
    -- $refresh := 'range'
    -- $refresh_reason :=
    select concat('Changed is from ', $range_from, ' up to ', $range_to, '.');
    -- $stamp :=
    select (select max(moment) from (
        select $started - interval '0.000001 seconds' as moment
        union all select $written as moment
        union all select $not_before as moment) as moments) - interval '-0.000001 seconds';
    -- line 7
    create temporary table weaver_cursor as
    select cast(cast(q.c0 as bigint) as bigint) as "latest"
    from (
    select "grouped".c1 as "weaver_column_1"
    from (
        select max("Sack"."No") as c1
        from "Feed"."Sack" as "Sack"
    ) as "grouped"
    ) as q (c0);
    analyze weaver_cursor;
    -- $weaver_cursor_from := null
    -- $position_1_1 :=
    select case when coalesce($reload, 0) = 0 then cast(max("To number") as bigint) end
    from "_"."Cursor" where "Schema name" = 'Grain' and "Object name" = 'Numbered'
    and "Source" = '' and "Signature" = 'b272a9a65dcb32576c1dcac9023bd917e49d4fc23c1964507f6431844ff085cb'
    and "Fence number" = (
        select max("Fence number") from "_"."Cursor" where "Schema name" = 'Grain' and "Object name" = 'Numbered'
        and "Bookmark datetime" = $since);
    -- $weaver_cursor_to := $position_1_1
-- else
    -- Stamps never go back.
    -- $stamp :=
    select (select max(moment) from (
        select $started - interval '0.000001 seconds' as moment
        union all select $written as moment
        union all select $not_before as moment
        union all select $since as moment) as moments) - interval '-0.000001 seconds';

    -- Open each cursor at its position.
    -- $position_1_1 :=
    select case when coalesce($reload, 0) = 0 then cast(max("To number") as bigint) end
    from "_"."Cursor" where "Schema name" = 'Grain' and "Object name" = 'Numbered'
    and "Source" = '' and "Signature" = 'b272a9a65dcb32576c1dcac9023bd917e49d4fc23c1964507f6431844ff085cb'
    and "Fence number" = (
        select max("Fence number") from "_"."Cursor" where "Schema name" = 'Grain' and "Object name" = 'Numbered'
        and "Bookmark datetime" = $since);
    -- $weaver_cursor_from :=
    select $position_1_1;
    -- $fault :=
    select case when $weaver_cursor_from is null and exists (select 1 from "Grain"."Numbered")
        then 'Grain.Numbered is append-only and has rows, but no position, so it would take them again. Say how far it has read, with: weaver bookmark set Warehouse/Mill/Grain.Numbered --to VALUE' end;
    -- if $fault
        -- fail with error 51027: $fault
    -- end if

    -- Take its upper bound from the source, before any row is read.
    -- line 7
    create temporary table weaver_cursor as
    select cast(cast(q.c0 as bigint) as bigint) as "latest"
    from (
    select "grouped".c1 as "weaver_column_1"
    from (
        select max("Sack"."No") as c1
        from "Feed"."Sack" as "Sack"
    ) as "grouped"
    ) as q (c0);
    analyze weaver_cursor;
    -- $fault :=
    select case when max(latest) < $position_1_1
        then concat('The position of Grain.Numbered, ', $position_1_1,
        ', is ahead of its source, which ends at ', max(latest),
        '. If the source was restored or renumbered, rows would be missed. Move it back with: weaver bookmark set Warehouse/Mill/Grain.Numbered --to VALUE. An append-only table cannot go back past what it has read, and needs --reload.') end
    from weaver_cursor;
    -- if $fault
        -- fail with error 51027: $fault
    -- end if
    -- $weaver_cursor_to :=
    select coalesce(max(latest), $position_1_1)
    from weaver_cursor;
-- end if

-- The body.
-- line 10
create temporary table weaver_staging as
select cast(q.c0 as int) as "No",
    cast(q.c1 as varchar) collate "C" as "Crop",
    cast(q.c2 as timestamp) as "Changed",
    cast(null as varchar) collate "C" as "_reject_reason"
from (
select "Sack"."No" as "No",
    "Sack"."Crop" as "Crop",
    "Sack"."Changed" as "Changed"
from "Feed"."Sack" as "Sack"
where "Sack"."No" > coalesce(cast($weaver_cursor_from as bigint), cast(0 as bigint)) and "Sack"."No" <= cast($weaver_cursor_to as bigint)
) as q (c0, c1, c2)
where ($is_ranged = 0 or cast(q.c2 as timestamp) >= $range_low and cast(q.c2 as timestamp) < $range_high);
analyze weaver_staging;

-- Count the rows, and look for values that do not fit and rows to reject.
-- $rows_read, $fault :=
select count(*),
    max(case
    when octet_length("Crop") > 10 and octet_length(rtrim("Crop", ' ')) > 10 then concat('A value is too long for "Crop" of Grain.Numbered, which is varchar(10).', ' It starts with "', left("Crop", 60), case when length(rtrim("Crop", ' ')) > 60 then '...' end, '".', ' Widen the column or shorten the value.')
end)
from weaver_staging;
-- if $fault
    -- fail with error 51023: $fault
-- end if
-- if not $refusal
    -- $rows_inserted := $rows_read
    -- if $is_ranged
        -- $rows_deleted :=
        select count(*)
        from "Grain"."Numbered"
        where "Changed" >= $range_low and "Changed" < $range_high;
    -- end if

    -- An empty source must not empty the table.
    -- if not $rows_read and not $ignore_stability_threshold and not $refusal
        -- $refusal :=
        select case when $rows_deleted + coalesce($cleared, 0) >= 100 then 51024 end;
        -- if $refusal
            -- $error_message :=
            select concat('The load read nothing and would delete ',
                $rows_deleted + coalesce($cleared, 0),
                ' rows of Grain.Numbered. If the source really is empty, use --ignore-stability-threshold once, or declare Allow empty: true.');
        -- end if
    -- end if
-- end if

-- A refused reload is undone.
-- if $refusal and $writing
    -- The rollback takes the rejects with it, so the caller is handed them to keep.
    -- if $rows_rejected
        -- Returned to the caller:
        select "No", "Crop", "Changed", "_reject_reason"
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
update "_"."Fence"
set "Fence number" = $fence
where "Schema name" = 'Grain' and "Object name" = 'Numbered' and "Fence number" = $fence_held; -- $moved := the number of rows
-- if not $moved
    -- $fault := 'Another load of Warehouse/Mill/Grain.Numbered committed first. Load it again.'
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
    -- $recount :=
    select case
        when $loaded = 0 or $stored is null or $filled is null then 1
        when $rows_inserted = 0 then 0
        when $since < (select max("Bookmark datetime") from "_"."Receipt" where "Schema name" = 'Grain' and "Object name" = 'Numbered') then 1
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
        from "Grain"."Numbered";
    -- end if

    -- Rows that come back with new stamps begin a new filling, for the table's readers.
    -- if $rows_deleted
        -- if $is_ranged
            delete from "Grain"."Numbered"
            where "Changed" >= $range_low and "Changed" < $range_high;
        -- end if
        -- $filled := $stamp
    -- end if
    -- if $rows_inserted
        insert into "Grain"."Numbered" ("No", "Crop", "Changed", "Row insert datetime", "Row update datetime",
            "Row delete datetime")
        select "No", "Crop", "Changed", $stamp, $stamp,
            cast('9999-12-31T23:59:59.999999' as timestamp)
        from (
            select "No",
                case when octet_length("Crop") > 10 then rtrim("Crop", ' ') || repeat(' ', 10 - octet_length(rtrim("Crop", ' '))) else "Crop" end as "Crop",
                "Changed"
            from weaver_staging
        ) as s;
    -- end if

    -- Note what the table now holds.
    -- $warning, $rewritten, $written, $stored, $is_reset, $changed, $unfed :=
    select case when $rows_deleted >= 20 and 100.0 * ($rows_deleted) > 20 * $stored and coalesce($ignore_stability_threshold, 0) = 0
        then concat('The load removed ', $rows_deleted, ' of the ', $stored,
            ' rows of Grain.Numbered. Check that its source is whole.') else $warning end,
        case when $is_reset = 1 and $rows_updated > 0 then $stamp else $rewritten end,
        case when $rows_inserted + $rows_updated + $rows_deleted > 0 or $stamp in ($filled, $recovered) or $written is null
        then $stamp else $written end,
        $stored + $rows_inserted - $rows_deleted,
        case when $is_ranged = 1 then $is_reset else 0 end,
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
        -- if not $is_ranged
            -- $bookmark :=
            select case when $since > $started then $since else $started end;
            -- $warning, $weaver_cursor_to :=
            select case when $weaver_cursor_from is null and $weaver_cursor_to is not null and $rows_read = 0
                then 'The first load of Grain.Numbered read nothing, so it stays at the start. {{CURSOR_FROM}} is null there.' else $warning end,
                case when $weaver_cursor_from is not null or $rows_read > 0 then $weaver_cursor_to end;
            insert into "_"."Cursor" ("Item name", "Schema name", "Object name", "Fence number", "Workflow ID",
                "Started datetime", "Bookmark datetime", "Source", "Signature", "From number",
                "To number", "From datetime", "To datetime")
            values ('Mill', 'Grain', 'Numbered', $fence, $workflow, $started, $bookmark, '',
                'b272a9a65dcb32576c1dcac9023bd917e49d4fc23c1964507f6431844ff085cb',
                $weaver_cursor_from, $weaver_cursor_to, null, null);
        -- end if
        -- $bookmark_datetime := $bookmark
    -- end if
-- end if

-- The receipt holds the outcome and the bookmark.
insert into "_"."Receipt" ("Item name", "Schema name", "Object name", "Fence number", "Workflow ID",
    "Outcome", "Started datetime", "Rows read", "Rows inserted", "Rows updated",
    "Rows deleted", "Rows rejected", "Rows unread", "Refusal number", "Message",
    "Bookmark datetime", "Window datetime", "Pepper fingerprint", "Has rejects",
    "Written datetime", "Filled datetime", "Recovered datetime", "Rewritten datetime",
    "Is reset", "Rows stored", "Warning", "Changed fence number",
    "Unfed fence number", "Rows fed", "Refresh", "Refresh reason", "Checks",
    "Rows quarantined")
values ('Mill', 'Grain', 'Numbered', $fence, $workflow, $outcome, $started,
    $rows_read, $rows_inserted, $rows_updated, $rows_deleted, $rows_rejected,
    $rows_unread, $refusal, $error_message, $bookmark, $window, $fingerprint,
    $has_rejects, $written, $filled, $recovered, $rewritten, $is_reset,
    $stored, $warning, $changed, $unfed, $fed, $refresh, $refresh_reason,
    $checks, $rows_quarantined);
commit;
