-- Warehouse/Mill/Grain.Manual, for DuckDB
create table "Mill"."Grain"."Manual" (
    "No" int not null,
    "Crop" varchar null,
    "Kilos" decimal(9,2) null,
    "Row insert datetime" timestamp not null,
    "Row update datetime" timestamp not null,
    "Row delete datetime" timestamp not null
);

alter table "Mill"."Grain"."Manual" alter column "Row insert datetime" set default make_timestamp(epoch_us(now()));

alter table "Mill"."Grain"."Manual" alter column "Row update datetime" set default make_timestamp(epoch_us(now()));

alter table "Mill"."Grain"."Manual" alter column "Row delete datetime" set default cast('9999-12-31T23:59:59.999999' as timestamp);
