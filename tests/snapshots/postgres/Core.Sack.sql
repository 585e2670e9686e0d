-- Warehouse/Mill/Raw.Barn_Sack, for PostgreSQL
-- Read the fence, then the receipts. In the other order, two attempts could both commit.
-- $fence_read, $fence, $started :=
select "Fence number",
    "Fence number" + 1,
    coalesce($begun, (clock_timestamp() at time zone 'UTC'))
from "_"."Fence"
where "Schema name" = 'Raw' and "Object name" = 'Barn_Sack';
-- if not $fence
    -- $fault := 'Warehouse/Mill/Raw.Barn_Sack has no fence. Run weaver build.'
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
        where "Schema name" = 'Raw' and "Object name" = 'Barn_Sack' and "Workflow ID" = $workflow)
from "_"."Receipt"
where "Schema name" = 'Raw' and "Object name" = 'Barn_Sack' and "Fence number" = $fence_read;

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
    where "Schema name" = 'Raw' and "Object name" = 'Barn_Sack' and "Workflow ID" = $workflow;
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
    where "Schema name" = 'Raw' and "Object name" = 'Barn_Sack' and "Fence number" = $fence_held; -- $moved := the number of rows
    -- if not $moved
        -- $fault := 'Another load of Warehouse/Mill/Raw.Barn_Sack committed first. Load it again.'
        -- fail with error 51040: $fault
    -- end if
    delete from "Raw"."Barn_Sack"; -- $cleared := the number of rows
    insert into "_"."Receipt" ("Item name", "Schema name", "Object name", "Fence number", "Workflow ID",
        "Outcome", "Started datetime", "Rows read", "Rows inserted", "Rows updated",
        "Rows deleted", "Rows rejected", "Rows unread", "Refusal number", "Message",
        "Bookmark datetime", "Window datetime", "Pepper fingerprint", "Has rejects",
        "Written datetime", "Filled datetime", "Recovered datetime", "Rewritten datetime",
        "Is reset", "Rows stored", "Warning", "Changed fence number",
        "Unfed fence number", "Rows fed", "Refresh", "Refresh reason", "Checks",
        "Rows quarantined")
    values ('Mill', 'Raw', 'Barn_Sack', $fence, null, 'Reloading', $started, $rows_read,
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

-- Open the window at the oldest bookmark among the Datasets.
-- $since :=
select case when coalesce($reload, 0) <> 0 then cast('1900-01-01T00:00:00' as timestamp) else coalesce((select max("Bookmark datetime") from "_"."Receipt"
    where "Schema name" = 'Core' and "Object name" = 'Sack' and "Fence number" = (select max("Fence number") from "_"."Receipt" where "Schema name" = 'Core' and "Object name" = 'Sack'
        and "Bookmark datetime" <= (clock_timestamp() at time zone 'UTC'))), cast('1900-01-01T00:00:00' as timestamp)) end;
-- $next_window :=
select coalesce($extract_window, case when $since > cast('1900-01-01T00:00:00' as timestamp) then $since - interval '86400.000000 seconds' else cast('1900-01-01T00:00:00' as timestamp) end);
-- $weaver_cutoff :=
select case when $since > cast('1900-01-01T00:00:00' as timestamp) then (select min(moment) from (
    select (($since - interval '86400.000000 seconds') at time zone 'UTC' at time zone 'Europe/Oslo') as moment
    union all select ((date_trunc('hour', $since - interval '86400.000000 seconds') - interval '-3600.000000 seconds') at time zone 'UTC' at time zone 'Europe/Oslo') as moment
    union all select ((date_trunc('hour', $since - interval '86400.000000 seconds') - interval '-7200.000000 seconds') at time zone 'UTC' at time zone 'Europe/Oslo') as moment
    union all select ((date_trunc('hour', $since - interval '86400.000000 seconds' - interval '-1800.000000 seconds') - interval '-1800.000000 seconds') at time zone 'UTC' at time zone 'Europe/Oslo') as moment
    union all select ((date_trunc('hour', $since - interval '86400.000000 seconds' - interval '-1800.000000 seconds') - interval '-5400.000000 seconds') at time zone 'UTC' at time zone 'Europe/Oslo') as moment) as moments) else cast('1900-01-01T00:00:00' as timestamp) end;

-- The body.
create temporary table weaver_staging as
select cast(q.c0 as int) as "No",
    cast(q.c1 as varchar) collate "C" as "Crop",
    cast(q.c2 as decimal(9,2)) as "Kilos",
    cast(q.c3 as timestamp) as "Changed",
    cast(null as varchar) collate "C" as "_reject_reason"
from (
select "Sack"."No" as "No",
    "Sack"."Crop" as "Crop",
    "Sack"."Kilos" as "Kilos",
    "Sack"."Changed" as "Changed"
from "Feed"."Sack" as "Sack"
where (("Sack"."Changed" >= cast($weaver_cutoff as timestamp)) or ("Sack"."Changed" is null))
) as q (c0, c1, c2, c3);
analyze weaver_staging;

-- Count the rows, and look for values that do not fit and rows to reject.
-- $rows_read, $fault :=
select count(*),
    max(case
    when octet_length("Crop") > 10 and octet_length(rtrim("Crop", ' ')) > 10 then concat('A value is too long for "Crop" of Raw.Barn_Sack, which is varchar(10).', ' It starts with "', left("Crop", 60), case when length(rtrim("Crop", ' ')) > 60 then '...' end, '".', ' Widen the column or shorten the value.')
end)
from weaver_staging;
-- if $fault
    -- fail with error 51023: $fault
-- end if
-- if not $refusal
    -- $rows_inserted := $rows_read
    -- $rows_deleted :=
    select count(*)
    from "Raw"."Barn_Sack";
-- end if

-- A refused reload is undone.
-- if $refusal and $writing
    -- The rollback takes the rejects with it, so the caller is handed them to keep.
    -- if $rows_rejected
        -- Returned to the caller:
        select "No", "Crop", "Kilos", "Changed", "_reject_reason"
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
where "Schema name" = 'Raw' and "Object name" = 'Barn_Sack' and "Fence number" = $fence_held; -- $moved := the number of rows
-- if not $moved
    -- $fault := 'Another load of Warehouse/Mill/Raw.Barn_Sack committed first. Load it again.'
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
    -- $recovered, $filled, $stored :=
    select case when $rows_deleted + coalesce($cleared, 0) < $stored or ($rows_deleted + coalesce($cleared, 0) = 0 and $stored is null) then $stamp else $recovered end,
        null,
        $rows_deleted;
    -- if $rows_deleted
        delete from "Raw"."Barn_Sack";
    -- end if
    -- if $rows_inserted
        insert into "Raw"."Barn_Sack" ("No", "Crop", "Kilos", "Changed", "Row insert datetime", "Row update datetime",
            "Row delete datetime")
        select "No", "Crop", "Kilos", "Changed", $stamp, $stamp,
            cast('9999-12-31T23:59:59.999999' as timestamp)
        from (
            select "No",
                case when octet_length("Crop") > 10 then rtrim("Crop", ' ') || repeat(' ', 10 - octet_length(rtrim("Crop", ' '))) else "Crop" end as "Crop",
                "Kilos",
                "Changed"
            from weaver_staging
        ) as s;
    -- end if

    -- Note what the table now holds.
    -- $rewritten, $written, $stored, $is_reset, $changed, $unfed :=
    select case when $is_reset = 1 and $rows_updated > 0 then $stamp else $rewritten end,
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
        -- $window := $next_window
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
values ('Mill', 'Raw', 'Barn_Sack', $fence, $workflow, $outcome, $started,
    $rows_read, $rows_inserted, $rows_updated, $rows_deleted, $rows_rejected,
    $rows_unread, $refusal, $error_message, $bookmark, $window, $fingerprint,
    $has_rejects, $written, $filled, $recovered, $rewritten, $is_reset,
    $stored, $warning, $changed, $unfed, $fed, $refresh, $refresh_reason,
    $checks, $rows_quarantined);
commit;

-- Warehouse/Mill/Stage.Core_Sack, for PostgreSQL
create view "Stage"."Core_Sack" as
(
    select "Barn_Sack"."No" as "No",
        "Barn_Sack"."Crop" as "Crop",
        "Barn_Sack"."Kilos" as "Kilos",
        "Barn_Sack"."Changed" as "Changed",
        'Barn.Sack' as "Source ID"
    from "Raw"."Barn_Sack" as "Barn_Sack"
)
union all
(
    select "Sack"."No" as "No",
        "Sack"."Crop" as "Crop",
        "Sack"."Kilos" as "Kilos",
        "Sack"."Changed" as "Changed",
        'Yard.Sack' as "Source ID"
    from "Feed"."Sack" as "Sack"
    where (("Sack"."Changed" >= cast((select case when bookmark > cast('1900-01-01T00:00:00' as timestamp) then bookmark else cast('1900-01-01T00:00:00' as timestamp) end from (select coalesce((select max("Bookmark datetime") from "_"."Receipt"
    where "Schema name" = 'Core' and "Object name" = 'Sack' and "Fence number" = (select max("Fence number") from "_"."Receipt" where "Schema name" = 'Core' and "Object name" = 'Sack')), cast('1900-01-01T00:00:00' as timestamp)) as bookmark) as b) as timestamp)) or ("Sack"."Changed" is null))
);

-- Warehouse/Mill/Core.Sack, for PostgreSQL
-- Read the fence, then the receipts. In the other order, two attempts could both commit.
-- $fence_read, $fence, $started :=
select "Fence number",
    "Fence number" + 1,
    coalesce($begun, (clock_timestamp() at time zone 'UTC'))
from "_"."Fence"
where "Schema name" = 'Core' and "Object name" = 'Sack';
-- if not $fence
    -- $fault := 'Warehouse/Mill/Core.Sack has no fence. Run weaver build.'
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
        where "Schema name" = 'Core' and "Object name" = 'Sack' and "Workflow ID" = $workflow)
from "_"."Receipt"
where "Schema name" = 'Core' and "Object name" = 'Sack' and "Fence number" = $fence_read;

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
    where "Schema name" = 'Core' and "Object name" = 'Sack' and "Workflow ID" = $workflow;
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
    where "Schema name" = 'Core' and "Object name" = 'Sack' and "Fence number" = $fence_held; -- $moved := the number of rows
    -- if not $moved
        -- $fault := 'Another load of Warehouse/Mill/Core.Sack committed first. Load it again.'
        -- fail with error 51040: $fault
    -- end if
    delete from "Core"."Sack"; -- $cleared := the number of rows
    insert into "_"."Receipt" ("Item name", "Schema name", "Object name", "Fence number", "Workflow ID",
        "Outcome", "Started datetime", "Rows read", "Rows inserted", "Rows updated",
        "Rows deleted", "Rows rejected", "Rows unread", "Refusal number", "Message",
        "Bookmark datetime", "Window datetime", "Pepper fingerprint", "Has rejects",
        "Written datetime", "Filled datetime", "Recovered datetime", "Rewritten datetime",
        "Is reset", "Rows stored", "Warning", "Changed fence number",
        "Unfed fence number", "Rows fed", "Refresh", "Refresh reason", "Checks",
        "Rows quarantined")
    values ('Mill', 'Core', 'Sack', $fence, null, 'Reloading', $started, $rows_read,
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
    select coalesce((select max("Bookmark datetime") from "_"."Receipt"
        where "Schema name" = 'Core' and "Object name" = 'Sack' and "Fence number" = (select max("Fence number") from "_"."Receipt" where "Schema name" = 'Core' and "Object name" = 'Sack'
            and "Bookmark datetime" <= $started)), cast('1900-01-01T00:00:00' as timestamp));
    -- $since := $bookmark
    -- $loaded :=
    select case when $since > cast('1900-01-01T00:00:00' as timestamp) then 1 else 0 end;
    begin;
    update "_"."Fence"
    set "Fence number" = $fence
    where "Schema name" = 'Core' and "Object name" = 'Sack' and "Fence number" = $fence_held; -- $moved := the number of rows
    -- if not $moved
        -- $fault := 'Another load of Warehouse/Mill/Core.Sack committed first. Load it again.'
        -- fail with error 51040: $fault
    -- end if
    insert into "_"."Receipt" ("Item name", "Schema name", "Object name", "Fence number", "Workflow ID",
        "Outcome", "Started datetime", "Rows read", "Rows inserted", "Rows updated",
        "Rows deleted", "Rows rejected", "Rows unread", "Refusal number", "Message",
        "Bookmark datetime", "Window datetime", "Pepper fingerprint", "Has rejects",
        "Written datetime", "Filled datetime", "Recovered datetime", "Rewritten datetime",
        "Is reset", "Rows stored", "Warning", "Changed fence number",
        "Unfed fence number", "Rows fed", "Refresh", "Refresh reason", "Checks",
        "Rows quarantined")
    values ('Mill', 'Core', 'Sack', $fence, null, 'Rewound', $started, $rows_read,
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
-- $weaver_cutoff, $weaver_cutoff_2 :=
select case when $since > cast('1900-01-01T00:00:00' as timestamp) then (select min(moment) from (
    select (($since - interval '86400.000000 seconds') at time zone 'UTC' at time zone 'Europe/Oslo') as moment
    union all select ((date_trunc('hour', $since - interval '86400.000000 seconds') - interval '-3600.000000 seconds') at time zone 'UTC' at time zone 'Europe/Oslo') as moment
    union all select ((date_trunc('hour', $since - interval '86400.000000 seconds') - interval '-7200.000000 seconds') at time zone 'UTC' at time zone 'Europe/Oslo') as moment
    union all select ((date_trunc('hour', $since - interval '86400.000000 seconds' - interval '-1800.000000 seconds') - interval '-1800.000000 seconds') at time zone 'UTC' at time zone 'Europe/Oslo') as moment
    union all select ((date_trunc('hour', $since - interval '86400.000000 seconds' - interval '-1800.000000 seconds') - interval '-5400.000000 seconds') at time zone 'UTC' at time zone 'Europe/Oslo') as moment) as moments) else cast('1900-01-01T00:00:00' as timestamp) end,
    case when $since > cast('1900-01-01T00:00:00' as timestamp) then $since else cast('1900-01-01T00:00:00' as timestamp) end;

-- Each extract must cover this Dataset's own window.
-- $fault :=
select case when (select max("Bookmark datetime") from "_"."Receipt"
    where "Schema name" = 'Raw' and "Object name" = 'Barn_Sack' and "Fence number" = (select max("Fence number") from "_"."Receipt" where "Schema name" = 'Raw' and "Object name" = 'Barn_Sack')) > cast('1900-01-01T00:00:00' as timestamp)
    and (select max("Window datetime") from "_"."Receipt"
    where "Schema name" = 'Raw' and "Object name" = 'Barn_Sack' and "Fence number" = (select max("Fence number") from "_"."Receipt" where "Schema name" = 'Raw' and "Object name" = 'Barn_Sack')) <= case when $since > cast('1900-01-01T00:00:00' as timestamp) then $since - interval '86400.000000 seconds' else cast('1900-01-01T00:00:00' as timestamp) end
    then null else 'Raw.Barn_Sack does not hold the window that Core.Sack needs. Load the two together.' end;
-- if $fault
    -- fail with error 51025: $fault
-- end if
-- $next_bookmark :=
select (select min(moment) from (
    select $started as moment
    union all select (select max("Bookmark datetime") from "_"."Receipt"
    where "Schema name" = 'Raw' and "Object name" = 'Barn_Sack' and "Fence number" = (select max("Fence number") from "_"."Receipt" where "Schema name" = 'Raw' and "Object name" = 'Barn_Sack')) as moment) as moments);

-- The body.
create temporary table weaver_staging as
select cast(q.c0 as int) as "No",
    cast(q.c1 as varchar) collate "C" as "Crop",
    cast(q.c2 as decimal(9,2)) as "Kilos",
    cast(q.c3 as timestamp) as "Changed",
    cast(q.c4 as varchar) collate "C" as "Source ID",
    cast(null as varchar) collate "C" as "_reject_reason"
from (
select "Core_Sack"."No" as "No",
    "Core_Sack"."Crop" as "Crop",
    "Core_Sack"."Kilos" as "Kilos",
    "Core_Sack"."Changed" as "Changed",
    "Core_Sack"."Source ID" as "Source ID"
from "Stage"."Core_Sack" as "Core_Sack"
) as q (c0, c1, c2, c3, c4);
analyze weaver_staging;
create temporary table weaver_keys as
select cast(q.c0 as int) as "No",
    cast(q.c1 as varchar) collate "C" as "Source ID"
from (
select "Sack"."No" as "No",
    "Sack"."Source ID" as "Source ID"
from "Core"."Sack" as "Sack"
where (rtrim("Sack"."Source ID", ' ') = 'Barn.Sack' and (("Sack"."Changed" >= cast($weaver_cutoff as timestamp)) or ("Sack"."Changed" is null)) and cast($weaver_cutoff as timestamp) > timestamp '1900-01-02 00:00:00') or (rtrim("Sack"."Source ID", ' ') = 'Yard.Sack' and (("Sack"."Changed" >= cast($weaver_cutoff_2 as timestamp)) or ("Sack"."Changed" is null)) and cast($weaver_cutoff_2 as timestamp) > timestamp '1900-01-02 00:00:00')
) as q (c0, c1);
analyze weaver_keys;

-- Count the rows, and look for values that do not fit and rows to reject.
-- $rows_read, $fault, $suspects :=
select count(*),
    max(case
    when octet_length("Crop") > 10 and octet_length(rtrim("Crop", ' ')) > 10 then concat('A value is too long for "Crop" of Core.Sack, which is varchar(10).', ' It starts with "', left("Crop", 60), case when length(rtrim("Crop", ' ')) > 60 then '...' end, '".', ' One such row has "No" = ', "No", ', and "Source ID" = ', left("Source ID", 60), case when length(rtrim("Source ID", ' ')) > 60 then '...' end, '. Widen the column or shorten the value.')
    when octet_length("Source ID") > 128 and octet_length(rtrim("Source ID", ' ')) > 128 then concat('A value is too long for "Source ID" of Core.Sack, which is varchar(128).', ' It starts with "', left("Source ID", 60), case when length(rtrim("Source ID", ' ')) > 60 then '...' end, '".', ' One such row has "No" = ', "No", ', and "Source ID" = ', left("Source ID", 60), case when length(rtrim("Source ID", ' ')) > 60 then '...' end, '. Widen the column or shorten the value.')
end),
    count(case
    when "No" is null or "Source ID" is null or rtrim("Source ID", ' ') = '' then 'blank_primary_key'
end)
+ (select count(*) from (select 1 as n from weaver_staging group by "No", rtrim("Source ID", ' ') having count(*) > 1) as repeats)
from weaver_staging;
-- if $fault
    -- fail with error 51023: $fault
-- end if
-- if $suspects
    -- Give each rejected row the first reason that applies.
    create temporary table weaver_judged as
    select "No", "Crop", "Kilos", "Changed", "Source ID",
        coalesce(_reject_reason, case when "No" is not null and "Source ID" is not null and row_number() over (
            partition by _reject_reason, "No", rtrim("Source ID", ' ')
            order by "No" nulls first, rtrim("Crop", ' ') collate "C" nulls first, "Kilos" nulls first, "Changed" nulls first, rtrim("Source ID", ' ') collate "C" nulls first, octet_length("Crop"), octet_length("Source ID")) > 1 then 'duplicate_primary_key' end) as _reject_reason
    from (
        select "No", "Crop", "Kilos", "Changed", "Source ID", case
            when "No" is null or "Source ID" is null or rtrim("Source ID", ' ') = '' then 'blank_primary_key'
        end as _reject_reason
        from weaver_staging
    ) as checked;
    analyze weaver_judged;
    delete from weaver_staging;
    insert into weaver_staging ("No", "Crop", "Kilos", "Changed", "Source ID", _reject_reason)
    select "No", "Crop", "Kilos", "Changed", "Source ID", _reject_reason
    from weaver_judged;
    -- $rows_rejected, $cause :=
    select count(_reject_reason),
        min(case
        when "No" is null then ' In some, the key column "No" is blank.'
        when "Source ID" is null or rtrim("Source ID", ' ') = '' then ' In some, the key column "Source ID" is blank.'
        when _reject_reason is not null then concat(' One reason is ', _reject_reason, '.')
    end)
    from weaver_staging;
    -- if $rows_rejected
        -- if $fault_tolerant
            -- $error_message :=
            select concat($rows_rejected, ' of ', $rows_read, ' rows were rejected, and the others loaded. See Core.Sack_Reject. The bookmark stays until they are corrected.', $cause);
        -- else
            -- $error_message :=
            select concat($rows_rejected, ' of ', $rows_read, ' rows were rejected, so nothing was loaded. See Core.Sack_Reject. Correct them at the source, or load the other rows with --fault-tolerant.', $cause);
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
        s."Changed",
        coalesce(t."Source ID", s."Source ID") as "Source ID"
    from (
        select "No",
            case when octet_length("Crop") > 10 then rtrim("Crop", ' ') || repeat(' ', 10 - octet_length(rtrim("Crop", ' '))) else "Crop" end as "Crop",
            "Kilos",
            "Changed",
            case when octet_length("Source ID") > 128 then rtrim("Source ID", ' ') || repeat(' ', 128 - octet_length(rtrim("Source ID", ' '))) else "Source ID" end as "Source ID",
            _reject_reason
        from weaver_staging
    ) as s
    left join "Core"."Sack" as t on s."No" = t."No" and rtrim(s."Source ID", ' ') = rtrim(t."Source ID", ' ')
    where s._reject_reason is null and (t."No" is null or s."Crop" is distinct from t."Crop" or s."Kilos" is distinct from t."Kilos" or s."Changed" is distinct from t."Changed")
    union all
    select 'delete',
        t."No",
        cast(null as varchar),
        cast(null as decimal(9,2)),
        cast(null as timestamp),
        t."Source ID"
    from "Core"."Sack" as t
    where exists (select 1 from weaver_keys as s where s."No" = t."No" and rtrim(s."Source ID", ' ') = rtrim(t."Source ID", ' '))
        and not exists (select 1 from weaver_staging as s where s."No" = t."No" and rtrim(s."Source ID", ' ') = rtrim(t."Source ID", ' ')); -- $changes := the number of rows
    analyze weaver_changes;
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
                from "_"."Receipt" where "Schema name" = 'Core' and "Object name" = 'Sack' and "Outcome" in ('Rejected', 'Rewound')
                and "Fence number" > (
                    select coalesce(max("Fence number"), 0)
                    from "_"."Receipt" where "Schema name" = 'Core' and "Object name" = 'Sack' and "Outcome" = 'Reset');
            -- end if
            -- if $guarded
                -- $counted :=
                select count(*)
                from "Core"."Sack";
                -- if $rows_deleted and not $refusal
                    -- $refusal :=
                    select case when $counted >= 1000000 and 100.0 * $rows_deleted > 5.0 * $counted then 51021 end;
                    -- if $refusal
                        -- $error_message :=
                        select concat('The load would delete ', $rows_deleted, ' rows, ',
                            cast(100.0 * $rows_deleted / $counted as decimal(9, 1)), '% of the ', $counted,
                            ' in Core.Sack; the limit is 5%. If that is right, use --ignore-stability-threshold.');
                    -- end if
                -- end if
                -- if $rows_updated and not $refusal
                    -- $refusal :=
                    select case when $counted >= 1000000 and 100.0 * $rows_updated > 20.0 * $counted then 51021 end;
                    -- if $refusal
                        -- $error_message :=
                        select concat('The load would update ', $rows_updated, ' rows, ',
                            cast(100.0 * $rows_updated / $counted as decimal(9, 1)), '% of the ', $counted,
                            ' in Core.Sack; the limit is 20%. If that is right, use --ignore-stability-threshold.');
                    -- end if
                -- end if
            -- end if
        -- end if
    -- end if

    -- An empty source must not empty the table.
    -- if not $rows_read and not $ignore_stability_threshold and not $refusal
        -- $refusal :=
        select case when $rows_deleted + coalesce($cleared, 0) >= 100 then 51024 end;
        -- if $refusal
            -- $error_message :=
            select concat('The load read nothing and would delete ',
                $rows_deleted + coalesce($cleared, 0),
                ' rows of Core.Sack. If the source really is empty, use --ignore-stability-threshold once, or declare Allow empty: true.');
        -- end if
    -- end if

    -- A load over all history reports the stored rows that it did not see.
    -- if not $loaded and not $reload
        -- $rows_unread :=
        select count(*) - $rows_deleted
        from "Core"."Sack" as t
        where not exists (select 1 from weaver_staging as s where s."No" = t."No" and rtrim(s."Source ID", ' ') = rtrim(t."Source ID", ' '));
    -- end if
-- end if

-- A refused reload is undone.
-- if $refusal and $writing
    -- The rollback takes the rejects with it, so the caller is handed them to keep.
    -- if $rows_rejected
        -- Returned to the caller:
        select "No", "Crop", "Kilos", "Changed", "Source ID", "_reject_reason"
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
where "Schema name" = 'Core' and "Object name" = 'Sack' and "Fence number" = $fence_held; -- $moved := the number of rows
-- if not $moved
    -- $fault := 'Another load of Warehouse/Mill/Core.Sack committed first. Load it again.'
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
        when $since < (select max("Bookmark datetime") from "_"."Receipt" where "Schema name" = 'Core' and "Object name" = 'Sack') or not exists (select 1 from "Core"."Sack") then 1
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
        from "Core"."Sack";
    -- end if
    -- if $changes
        -- if $rows_deleted
            delete from "Core"."Sack" as t
            using weaver_changes as s
            where s."No" = t."No" and rtrim(s."Source ID", ' ') = rtrim(t."Source ID", ' ') and s._weaver_action = 'delete';
        -- end if
        -- if $rows_updated
            update "Core"."Sack" as t
            set "Crop" = s."Crop",
                "Kilos" = s."Kilos",
                "Changed" = s."Changed",
                "Row update datetime" = $stamp
            from weaver_changes as s
            where s."No" = t."No" and rtrim(s."Source ID", ' ') = rtrim(t."Source ID", ' ') and s._weaver_action = 'update';
        -- end if
        -- if $rows_inserted
            insert into "Core"."Sack" ("No", "Crop", "Kilos", "Changed", "Source ID", "Row insert datetime",
                "Row update datetime", "Row delete datetime")
            select "No", "Crop", "Kilos", "Changed", "Source ID", $stamp, $stamp,
                cast('9999-12-31T23:59:59.999999' as timestamp)
            from weaver_changes as s
            where s._weaver_action = 'insert';
        -- end if
    -- end if

    -- Note what the table now holds.
    -- $warning, $rewritten, $written, $stored, $is_reset, $changed, $unfed :=
    select case when $rows_deleted >= 20 and 100.0 * ($rows_deleted) > 20 * $stored and coalesce($ignore_stability_threshold, 0) = 0
        then concat('The load removed ', $rows_deleted, ' of the ', $stored,
            ' rows of Core.Sack. Check that its source is whole. To refuse such a load, lower its Stability row threshold.') else $warning end,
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
        -- $bookmark := $next_bookmark
        -- $bookmark_datetime := $bookmark
    -- end if
-- end if

-- The table of rejects lasts until the next load.
-- if $rows_rejected
    drop table if exists "Core"."Sack_Reject";
    create table "Core"."Sack_Reject" (
        "No" int null,
        "Crop" varchar collate "C" null,
        "Kilos" decimal(9,2) null,
        "Changed" timestamp null,
        "Source ID" varchar collate "C" null,
        "_reject_reason" varchar collate "C" null
    );
    -- if not $undone
        insert into "Core"."Sack_Reject" ("No", "Crop", "Kilos", "Changed", "Source ID", "_reject_reason")
        select "No", "Crop", "Kilos", "Changed", "Source ID", "_reject_reason"
        from weaver_staging
        where _reject_reason is not null;
    -- end if
    -- $has_rejects := 1
-- else
    -- if $has_rejects
        drop table if exists "Core"."Sack_Reject";
        -- $has_rejects := 0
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
values ('Mill', 'Core', 'Sack', $fence, $workflow, $outcome, $started, $rows_read,
    $rows_inserted, $rows_updated, $rows_deleted, $rows_rejected, $rows_unread,
    $refusal, $error_message, $bookmark, $window, $fingerprint, $has_rejects,
    $written, $filled, $recovered, $rewritten, $is_reset, $stored, $warning,
    $changed, $unfed, $fed, $refresh, $refresh_reason, $checks,
    $rows_quarantined);
commit;
