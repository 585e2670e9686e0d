-- Warehouse/Mill/Grain.Agrees, for Fabric Warehouse
create or alter procedure [_].[Test Grain.Agrees]
    @missing_count bigint = null output,
    @unexpected_count bigint = null output,
    @suppress_result_set bit = 0
as
begin
    set nocount on;

    declare @weaver_fault nvarchar(2000);

    -- A caller may pass the variables that an earlier call filled.
    select @missing_count = null, @unexpected_count = null;

    -- Working tables come first, so that no transaction holds a lock on their definitions.
    drop table if exists #weaver_expected;
    create table #weaver_expected (
        [No] int null,
        [Crop] varchar(max) collate database_default null
    ) with (distribution = round_robin);
    drop table if exists #weaver_actual;
    create table #weaver_actual (
        [No] int null,
        [Crop] varchar(max) collate database_default null
    ) with (distribution = round_robin);
    drop table if exists #weaver_missing;
    create table #weaver_missing (
        [No] int null,
        [Crop] varchar(max) collate database_default null
    ) with (distribution = round_robin);
    drop table if exists #weaver_unexpected;
    create table #weaver_unexpected (
        [No] int null,
        [Crop] varchar(max) collate database_default null
    ) with (distribution = round_robin);

    begin try

insert into #weaver_expected ([No], [Crop])
select [No], [Crop] from (
select No, Crop from Grain.Whole
) as q ([No], [Crop]);
insert into #weaver_actual ([No], [Crop])
select [No], [Crop] from (
select No, Crop from Grain.Merged
) as q ([No], [Crop]);

        ;
        select @weaver_fault = max(case when [No] is null then N'The key is blank in some expected rows. Correct the query, or the Test''s Primary key.' end)
        from #weaver_expected;
        if @weaver_fault is not null
        begin
            set @weaver_fault = replace(@weaver_fault, '%', '%%');
            throw 51021, @weaver_fault, 1;
        end;
        select @weaver_fault = case when count(*) > 0 then N'The key is repeated in some expected rows. Correct the query, or the Test''s Primary key.' end
        from (select 1 as n from #weaver_expected group by [No] having count(*) > 1) as repeats;
        if @weaver_fault is not null
        begin
            set @weaver_fault = replace(@weaver_fault, '%', '%%');
            throw 51022, @weaver_fault, 1;
        end;
        select @weaver_fault = max(case when [No] is null then N'The key is blank in some actual rows. Correct the query, or the Test''s Primary key.' end)
        from #weaver_actual;
        if @weaver_fault is not null
        begin
            set @weaver_fault = replace(@weaver_fault, '%', '%%');
            throw 51021, @weaver_fault, 1;
        end;
        select @weaver_fault = case when count(*) > 0 then N'The key is repeated in some actual rows. Correct the query, or the Test''s Primary key.' end
        from (select 1 as n from #weaver_actual group by [No] having count(*) > 1) as repeats;
        if @weaver_fault is not null
        begin
            set @weaver_fault = replace(@weaver_fault, '%', '%%');
            throw 51022, @weaver_fault, 1;
        end;

        -- Find the rows that only one side has.
        insert into #weaver_missing ([No], [Crop])
        select [No] as [No], [Crop] as [Crop] from #weaver_expected
        except
        select [No] as [No], [Crop] as [Crop] from #weaver_actual;
        set @missing_count = @@rowcount;
        insert into #weaver_unexpected ([No], [Crop])
        select [No] as [No], [Crop] as [Crop] from #weaver_actual
        except
        select [No] as [No], [Crop] as [Crop] from #weaver_expected;
        set @unexpected_count = @@rowcount;
        if isnull(@suppress_result_set, 0) = 0
            select top (1000) _weaver_side, dense_rank() over (order by [No]) as _weaver_sk, [No], [Crop]
            from (
                select cast('expected' as varchar(8)) as _weaver_side, [No], [Crop] from #weaver_missing
                union all
                select cast('actual' as varchar(8)), [No], [Crop] from #weaver_unexpected
            ) as differences
            order by _weaver_sk, _weaver_side desc;
    end try
    begin catch
        if @@trancount > 0 rollback;
        throw;
    end catch;
end
