-- Warehouse/Mill/Grain.Heavy, for PostgreSQL
create view "Grain"."Heavy" as
select "Merged"."No" as "No",
    "Merged"."Crop" as "Crop"
from "Grain"."Merged" as "Merged"
where "Merged"."Kilos" > 40;
