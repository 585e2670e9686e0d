-- Warehouse/Mill/Grain.Manual, for SQL Server
create table [Grain].[Manual] (
    [No] int not null,
    [Crop] varchar(10) null,
    [Kilos] decimal(9,2) null,
    [Row insert datetime] datetime2(6) not null,
    [Row update datetime] datetime2(6) not null,
    [Row delete datetime] datetime2(6) not null
);

alter table [Grain].[Manual] add constraint [PK_Manual] primary key nonclustered ([No]);

if not exists (
    select 1 from sys.default_constraints as d
    join sys.columns as c on c.object_id = d.parent_object_id and c.column_id = d.parent_column_id
    where c.object_id = object_id(N'[Grain].[Manual]') and c.name = N'Row insert datetime')
    alter table [Grain].[Manual] add default cast(sysutcdatetime() as datetime2(6)) for [Row insert datetime];

if not exists (
    select 1 from sys.default_constraints as d
    join sys.columns as c on c.object_id = d.parent_object_id and c.column_id = d.parent_column_id
    where c.object_id = object_id(N'[Grain].[Manual]') and c.name = N'Row update datetime')
    alter table [Grain].[Manual] add default cast(sysutcdatetime() as datetime2(6)) for [Row update datetime];

if not exists (
    select 1 from sys.default_constraints as d
    join sys.columns as c on c.object_id = d.parent_object_id and c.column_id = d.parent_column_id
    where c.object_id = object_id(N'[Grain].[Manual]') and c.name = N'Row delete datetime')
    alter table [Grain].[Manual] add default cast('9999-12-31T23:59:59.999999' as datetime2(6)) for [Row delete datetime];
