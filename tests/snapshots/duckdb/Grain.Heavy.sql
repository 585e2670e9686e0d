-- Warehouse/Mill/Grain.Heavy, for DuckDB
create view "Mill"."Grain"."Heavy" as
from query($view$
select "Merged"."No" as "No",
    "Merged"."Crop" as "Crop"
from "Mill"."Grain"."Merged" as "Merged"
where "Merged"."Kilos" > 40
$view$);
