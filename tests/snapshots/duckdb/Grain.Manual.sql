-- Warehouse/Mill/Grain.Manual, for DuckDB
create table "Mill"."Grain"."Manual" (
    "No" int not null,
    "Crop" varchar null,
    "Kilos" decimal(9,2) null,
    "Row insert datetime" timestamp not null,
    "Row update datetime" timestamp not null,
    "Row delete datetime" timestamp not null
);
