-- Warehouse/Mill/Grain.Manual, for Fabric Warehouse
create table [Grain].[Manual] (
    [No] int not null,
    [Crop] varchar(10) null,
    [Kilos] decimal(9,2) null,
    [Row insert datetime] datetime2(6) null,
    [Row update datetime] datetime2(6) null,
    [Row delete datetime] datetime2(6) null
);

alter table [Grain].[Manual] add constraint [PK_Manual] primary key nonclustered ([No]) not enforced;
