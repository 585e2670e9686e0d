-- Warehouse/Mill/Grain.Manual, for PostgreSQL
create table "Grain"."Manual" (
    "No" int not null,
    "Crop" varchar collate "C" null,
    "Kilos" decimal(9,2) null,
    "Row insert datetime" timestamp not null,
    "Row update datetime" timestamp not null,
    "Row delete datetime" timestamp not null
);

create unique index on "Grain"."Manual" ("No");

alter table "Grain"."Manual" alter column "Row insert datetime" set default (clock_timestamp() at time zone 'UTC');

alter table "Grain"."Manual" alter column "Row update datetime" set default (clock_timestamp() at time zone 'UTC');

alter table "Grain"."Manual" alter column "Row delete datetime" set default cast('9999-12-31T23:59:59.999999' as timestamp);
