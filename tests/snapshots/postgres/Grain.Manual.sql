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
