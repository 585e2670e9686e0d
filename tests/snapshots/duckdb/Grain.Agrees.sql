-- Warehouse/Mill/Grain.Agrees, for DuckDB
-- line 6
create temporary table weaver_expected as
select cast(q.c0 as int) as "No",
    cast(q.c1 as varchar) as "Crop"
from (
select "Whole"."No" as "No",
    "Whole"."Crop" as "Crop"
from "Mill"."Grain"."Whole" as "Whole"
) as q (c0, c1);
-- line 7
create temporary table weaver_actual as
select cast(q.c0 as int) as "No",
    cast(q.c1 as varchar) as "Crop"
from (
select "Merged"."No" as "No",
    "Merged"."Crop" as "Crop"
from "Mill"."Grain"."Merged" as "Merged"
) as q (c0, c1);
-- $fault :=
select max(case when "No" is null then 'The key is blank in some expected rows. Correct the query, or the Test''s Primary key.' end)
from weaver_expected;
-- if $fault
    -- fail with error 51021: $fault
-- end if
-- $fault :=
select case when count(*) > 0 then 'The key is repeated in some expected rows. Correct the query, or the Test''s Primary key.' end
from (select 1 as n from weaver_expected group by "No" having count(*) > 1) as repeats;
-- if $fault
    -- fail with error 51022: $fault
-- end if
-- $fault :=
select max(case when "No" is null then 'The key is blank in some actual rows. Correct the query, or the Test''s Primary key.' end)
from weaver_actual;
-- if $fault
    -- fail with error 51021: $fault
-- end if
-- $fault :=
select case when count(*) > 0 then 'The key is repeated in some actual rows. Correct the query, or the Test''s Primary key.' end
from (select 1 as n from weaver_actual group by "No" having count(*) > 1) as repeats;
-- if $fault
    -- fail with error 51022: $fault
-- end if

-- Find the rows that only one side has.
create temporary table weaver_missing as
select "No" as "No", rtrim("Crop", ' ') as "Crop" from weaver_expected
except
select "No" as "No", rtrim("Crop", ' ') as "Crop" from weaver_actual; -- $missing_count := the number of rows
create temporary table weaver_unexpected as
select "No" as "No", rtrim("Crop", ' ') as "Crop" from weaver_actual
except
select "No" as "No", rtrim("Crop", ' ') as "Crop" from weaver_expected; -- $unexpected_count := the number of rows
-- if not $suppress_result_set
    -- Returned to the caller:
    select _weaver_side, dense_rank() over (order by "No" nulls first) as _weaver_sk, "No", "Crop"
    from (
        select cast('expected' as varchar(8)) as _weaver_side, "No", "Crop" from weaver_missing
        union all
        select cast('actual' as varchar(8)), "No", "Crop" from weaver_unexpected
    ) as differences
    order by _weaver_sk, _weaver_side desc
    limit 1000;
-- end if
