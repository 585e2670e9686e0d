-- Warehouse/Mill/Grain.NoneEmpty, for PostgreSQL
-- line 5
create temporary table weaver_violations as
select cast(q.c0 as int) as "No"
from (
select "Merged"."No" as "No"
from "Grain"."Merged" as "Merged"
where "Merged"."Kilos" <= 0
) as q (c0);
analyze weaver_violations;
-- $violation_count :=
select count(*)
from weaver_violations;
-- if not $suppress_result_set
    -- Returned to the caller:
    select * from weaver_violations
    limit 1000;
-- end if
