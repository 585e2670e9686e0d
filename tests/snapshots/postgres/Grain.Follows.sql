-- Warehouse/Mill/Grain.Follows, for PostgreSQL
-- Read the fence, then the receipts. In the other order, two attempts could both commit.
-- $fence_read, $fence, $started :=
select "Fence number",
    "Fence number" + 1,
    coalesce($begun, (clock_timestamp() at time zone 'UTC'))
from "_"."Fence"
where "Schema name" = 'Grain' and "Object name" = 'Follows';
-- if not $fence
    -- $fault := 'Warehouse/Mill/Grain.Follows has no fence. Run weaver build.'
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
        where "Schema name" = 'Grain' and "Object name" = 'Follows' and "Workflow ID" = $workflow)
from "_"."Receipt"
where "Schema name" = 'Grain' and "Object name" = 'Follows' and "Fence number" = $fence_read;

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
    where "Schema name" = 'Grain' and "Object name" = 'Follows' and "Workflow ID" = $workflow;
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
    where "Schema name" = 'Grain' and "Object name" = 'Follows' and "Fence number" = $fence_held; -- $moved := the number of rows
    -- if not $moved
        -- $fault := 'Another load of Warehouse/Mill/Grain.Follows committed first. Load it again.'
        -- fail with error 51040: $fault
    -- end if
    delete from "Grain"."Follows"; -- $cleared := the number of rows
    insert into "_"."Receipt" ("Item name", "Schema name", "Object name", "Fence number", "Workflow ID",
        "Outcome", "Started datetime", "Rows read", "Rows inserted", "Rows updated",
        "Rows deleted", "Rows rejected", "Rows unread", "Refusal number", "Message",
        "Bookmark datetime", "Window datetime", "Pepper fingerprint", "Has rejects",
        "Written datetime", "Filled datetime", "Recovered datetime", "Rewritten datetime",
        "Is reset", "Rows stored", "Warning", "Changed fence number",
        "Unfed fence number", "Rows fed", "Refresh", "Refresh reason", "Checks",
        "Rows quarantined")
    values ('Mill', 'Grain', 'Follows', $fence, null, 'Reloading', $started, $rows_read,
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

-- Is Grain.Merged as this table last read it?
-- $input_1, $upset :=
select case when not (r."Filled datetime" is null and r."Rows stored" is null) then r."Written datetime"
    when $loaded = 1 then i."Input written datetime" end,
    case
    when $loaded = 0 then null
    when r."Filled datetime" > case when i."Fence number" is not null then i."Input written datetime" else $bookmark end
    then 'Grain.Merged was emptied and filled again'
    when i."Fence number" is not null and r."Recovered datetime" > coalesce(i."Input written datetime", cast('1900-01-01T00:00:00' as timestamp))
    then 'Grain.Merged got back rows that it lacked'
    else $upset end
from "_"."Receipt" as r
left join "_"."Input" as i on i."Schema name" = 'Grain' and i."Object name" = 'Follows'
    and i."Input" = 'Warehouse/Mill/Grain.Merged' and i."Fence number" = (
        select max("Fence number") from "_"."Input" where "Schema name" = 'Grain' and "Object name" = 'Follows')
where r."Schema name" = 'Grain' and r."Object name" = 'Merged' and r."Fence number" = (
    select max("Fence number") from "_"."Receipt" where "Schema name" = 'Grain' and "Object name" = 'Merged');

-- Go back if the bookmark cannot be trusted.
-- $warning :=
select case when $upset is not null then concat($upset, ' since Grain.Follows last read it, so this load read all history.')
    else case when $since > $started then 'Its bookmark was ahead of the database''s clock, so this load read from an earlier one.' end end;
-- if $warning
    -- $bookmark :=
    select case when $upset is not null then cast('1900-01-01T00:00:00' as timestamp) else coalesce((select max("Bookmark datetime") from "_"."Receipt"
        where "Schema name" = 'Grain' and "Object name" = 'Follows' and "Fence number" = (select max("Fence number") from "_"."Receipt" where "Schema name" = 'Grain' and "Object name" = 'Follows'
            and "Bookmark datetime" <= $started)), cast('1900-01-01T00:00:00' as timestamp)) end;
    -- $since := $bookmark
    -- $loaded :=
    select case when $since > cast('1900-01-01T00:00:00' as timestamp) then 1 else 0 end;
    begin;
    update "_"."Fence"
    set "Fence number" = $fence
    where "Schema name" = 'Grain' and "Object name" = 'Follows' and "Fence number" = $fence_held; -- $moved := the number of rows
    -- if not $moved
        -- $fault := 'Another load of Warehouse/Mill/Grain.Follows committed first. Load it again.'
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
    values ('Mill', 'Grain', 'Follows', $fence, null, 'Rewound', $started, $rows_read,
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

-- After a Build, its rows are only right once those of its inputs are.
-- $is_new := $is_reset
-- if not $loaded
    -- $is_new := 1
-- end if
-- if $is_new
    -- $unloaded :=
    select case
        when exists (select 1 from "_"."Receipt" where "Schema name" = 'Grain' and "Object name" = 'Merged'
            and "Is reset" = 1 and coalesce("Rows stored", 1) > 0 and "Fence number" = (
            select max("Fence number") from "_"."Receipt" where "Schema name" = 'Grain' and "Object name" = 'Merged'))
        then 'Grain.Merged'
    end;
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
-- line 10
create temporary table weaver_staging as
select cast(q.c0 as int) as "No",
    cast(q.c1 as varchar) collate "C" as "Crop",
    cast(q.c2 as decimal(9,2)) as "Kilos",
    cast(null as varchar) collate "C" as "_reject_reason"
from (
select "Sack"."No" as "No",
    "Sack"."Crop" as "Crop",
    "Sack"."Kilos" as "Kilos"
from "Feed"."Sack" as "Sack"
where "Sack"."Changed" > cast($weaver_cutoff as timestamp)
) as q (c0, c1, c2);
analyze weaver_staging;
-- line 12
create temporary table weaver_keys as
select cast(q.c0 as int) as "No"
from (
select "Merged"."No" as "No"
from "Grain"."Merged" as "Merged"
) as q (c0);
analyze weaver_keys;

-- Count the rows, and look for values that do not fit and rows to reject.
-- $rows_read, $fault, $suspects :=
select count(*),
    max(case
    when octet_length("Crop") > 10 and octet_length(rtrim("Crop", ' ')) > 10 then concat('A value is too long for "Crop" of Grain.Follows, which is varchar(10).', ' It starts with "', left("Crop", 60), case when length(rtrim("Crop", ' ')) > 60 then '...' end, '".', ' One such row has "No" = ', "No", '. Widen the column or shorten the value.')
end),
    count(case
    when "No" is null then 'blank_primary_key'
end)
+ count("No") - count(distinct "No")
from weaver_staging;
-- if $fault
    -- fail with error 51023: $fault
-- end if
-- if $suspects
    -- Give each rejected row the first reason that applies.
    create temporary table weaver_judged as
    select "No", "Crop", "Kilos",
        coalesce(_reject_reason, case when "No" is not null and row_number() over (
            partition by _reject_reason, "No"
            order by "No" nulls first, rtrim("Crop", ' ') collate "C" nulls first, "Kilos" nulls first, octet_length("Crop")) > 1 then 'duplicate_primary_key' end) as _reject_reason
    from (
        select "No", "Crop", "Kilos", case
            when "No" is null then 'blank_primary_key'
        end as _reject_reason
        from weaver_staging
    ) as checked;
    analyze weaver_judged;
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
    from weaver_staging;
    -- if $rows_rejected
        -- if $fault_tolerant
            -- $error_message :=
            select concat($rows_rejected, ' of ', $rows_read, ' rows were rejected, and the others loaded. See Grain.Follows_Reject. The bookmark stays until they are corrected.', $cause);
        -- else
            -- $error_message :=
            select concat($rows_rejected, ' of ', $rows_read, ' rows were rejected, so nothing was loaded. See Grain.Follows_Reject. Correct them at the source, or load the other rows with --fault-tolerant.', $cause);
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
        s."Kilos"
    from (
        select "No",
            case when octet_length("Crop") > 10 then rtrim("Crop", ' ') || repeat(' ', 10 - octet_length(rtrim("Crop", ' '))) else "Crop" end as "Crop",
            "Kilos",
            _reject_reason
        from weaver_staging
    ) as s
    left join "Grain"."Follows" as t on s."No" = t."No"
    where s._reject_reason is null and (t."No" is null or s."Crop" is distinct from t."Crop" or s."Kilos" is distinct from t."Kilos")
    union all
    select 'delete',
        t."No",
        cast(null as varchar),
        cast(null as decimal(9,2))
    from "Grain"."Follows" as t
    where not exists (select 1 from weaver_keys as s where s."No" = t."No")
        and not exists (select 1 from weaver_staging as s where s."No" = t."No"); -- $changes := the number of rows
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
                from "_"."Receipt" where "Schema name" = 'Grain' and "Object name" = 'Follows' and "Outcome" in ('Rejected', 'Rewound')
                and "Fence number" > (
                    select coalesce(max("Fence number"), 0)
                    from "_"."Receipt" where "Schema name" = 'Grain' and "Object name" = 'Follows' and "Outcome" = 'Reset');
            -- end if
            -- if $guarded
                -- $counted :=
                select count(*)
                from "Grain"."Follows";
                -- if $rows_deleted and not $refusal
                    -- $refusal :=
                    select case when $counted >= 1000000 and 100.0 * $rows_deleted > 5.0 * $counted then 51021 end;
                    -- if $refusal
                        -- $error_message :=
                        select concat('The load would delete ', $rows_deleted, ' rows, ',
                            cast(100.0 * $rows_deleted / $counted as decimal(9, 1)), '% of the ', $counted,
                            ' in Grain.Follows; the limit is 5%. If that is right, use --ignore-stability-threshold.');
                    -- end if
                -- end if
                -- if $rows_updated and not $refusal
                    -- $refusal :=
                    select case when $counted >= 1000000 and 100.0 * $rows_updated > 20.0 * $counted then 51021 end;
                    -- if $refusal
                        -- $error_message :=
                        select concat('The load would update ', $rows_updated, ' rows, ',
                            cast(100.0 * $rows_updated / $counted as decimal(9, 1)), '% of the ', $counted,
                            ' in Grain.Follows; the limit is 20%. If that is right, use --ignore-stability-threshold.');
                    -- end if
                -- end if
            -- end if
        -- end if
    -- end if

    -- An empty source must not empty the table.
    -- if not $rows_read and not $ignore_stability_threshold
        -- $keys_read :=
        select count(*)
        from weaver_keys;
        -- if not $keys_read and not $refusal
            -- $refusal :=
            select case when $rows_deleted + coalesce($cleared, 0) >= 100 then 51024 end;
            -- if $refusal
                -- $error_message :=
                select concat('The load read nothing and would delete ',
                    $rows_deleted + coalesce($cleared, 0),
                    ' rows of Grain.Follows. If the source really is empty, use --ignore-stability-threshold once, or declare Allow empty: true.');
            -- end if
        -- end if
    -- end if

    -- A load over all history reports the stored rows that it did not see.
    -- if not $loaded and not $reload
        -- $rows_unread :=
        select count(*) - $rows_deleted
        from "Grain"."Follows" as t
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
where "Schema name" = 'Grain' and "Object name" = 'Follows' and "Fence number" = $fence_held; -- $moved := the number of rows
-- if not $moved
    -- $fault := 'Another load of Warehouse/Mill/Grain.Follows committed first. Load it again.'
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
        when $since < (select max("Bookmark datetime") from "_"."Receipt" where "Schema name" = 'Grain' and "Object name" = 'Follows') then 1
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
        from "Grain"."Follows";
    -- end if
    -- if $changes
        -- if $rows_deleted
            delete from "Grain"."Follows" as t
            using weaver_changes as s
            where s."No" = t."No" and s._weaver_action = 'delete';
        -- end if
        -- if $rows_updated
            update "Grain"."Follows" as t
            set "Crop" = s."Crop",
                "Kilos" = s."Kilos",
                "Row update datetime" = $stamp
            from weaver_changes as s
            where s."No" = t."No" and s._weaver_action = 'update';
        -- end if
        -- if $rows_inserted
            insert into "Grain"."Follows" ("No", "Crop", "Kilos", "Row insert datetime", "Row update datetime",
                "Row delete datetime")
            select "No", "Crop", "Kilos", $stamp, $stamp,
                cast('9999-12-31T23:59:59.999999' as timestamp)
            from weaver_changes as s
            where s._weaver_action = 'insert';
        -- end if
    -- end if

    -- Note what the table now holds.
    -- $warning, $rewritten, $written, $stored, $is_reset, $changed, $unfed :=
    select case when $rows_deleted >= 20 and 100.0 * ($rows_deleted) > 20 * $stored and coalesce($ignore_stability_threshold, 0) = 0
        then concat('The load removed ', $rows_deleted, ' of the ', $stored,
            ' rows of Grain.Follows. Check that its source is whole. To refuse such a load, lower its Stability row threshold.') else $warning end,
        case when $is_reset = 1 and $rows_updated > 0 then $stamp else $rewritten end,
        case when $rows_inserted + $rows_updated + $rows_deleted > 0 or $stamp in ($filled, $recovered) or $written is null
        then $stamp else $written end,
        $stored + $rows_inserted - $rows_deleted,
        case when $unloaded is null then 0 else 1 end,
        case when ($rows_inserted + $rows_updated + $rows_deleted + coalesce($cleared, 0) > 0
        or $stamp in ($filled, $recovered)) then $fence else $changed end,
        case when ($rows_inserted + $rows_updated + $rows_deleted + coalesce($cleared, 0) > 0
        or $stamp in ($filled, $recovered)) then $fence else $unfed end;

    -- Record the state in which it read each input.
    insert into "_"."Input" ("Item name", "Schema name", "Object name", "Fence number", "Workflow ID",
        "Started datetime", "Input", "Input written datetime")
    values ('Mill', 'Grain', 'Follows', $fence, $workflow, $started,
        'Warehouse/Mill/Grain.Merged', $input_1);
    -- if $rows_rejected
        -- $outcome := 'Rejected'

        -- The bookmark stays where this load read from, which after a reload is 1900.
        -- $bookmark := $since
    -- else
        -- $outcome := 'Succeeded'
        -- $succeeded := 1
        -- if $unloaded
            -- $bookmark := $since
            -- $warning :=
            select concat($unloaded, ' has not been loaded since it was built, so the bookmark of Grain.Follows stays.');
        -- else
            -- $bookmark := $started
        -- end if
        -- $bookmark_datetime := $bookmark
    -- end if
-- end if

-- The table of rejects lasts until the next load.
-- if $rows_rejected
    drop table if exists "Grain"."Follows_Reject";
    create table "Grain"."Follows_Reject" (
        "No" int null,
        "Crop" varchar collate "C" null,
        "Kilos" decimal(9,2) null,
        "_reject_reason" varchar collate "C" null
    );
    -- if not $undone
        insert into "Grain"."Follows_Reject" ("No", "Crop", "Kilos", "_reject_reason")
        select "No", "Crop", "Kilos", "_reject_reason"
        from weaver_staging
        where _reject_reason is not null;
    -- end if
    -- $has_rejects := 1
-- else
    -- if $has_rejects
        drop table if exists "Grain"."Follows_Reject";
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
values ('Mill', 'Grain', 'Follows', $fence, $workflow, $outcome, $started,
    $rows_read, $rows_inserted, $rows_updated, $rows_deleted, $rows_rejected,
    $rows_unread, $refusal, $error_message, $bookmark, $window, $fingerprint,
    $has_rejects, $written, $filled, $recovered, $rewritten, $is_reset,
    $stored, $warning, $changed, $unfed, $fed, $refresh, $refresh_reason,
    $checks, $rows_quarantined);
commit;
