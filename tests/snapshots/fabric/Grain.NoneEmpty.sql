-- Warehouse/Mill/Grain.NoneEmpty, for Fabric Warehouse
create or alter procedure [_].[Assumption Grain.NoneEmpty]
    @violation_count bigint = null output,
    @suppress_result_set bit = 0
as
begin
    set nocount on;


    -- A caller may pass the variables that an earlier call filled.
    select @violation_count = null;

    -- Working tables come first, so that no transaction holds a lock on their definitions.
    drop table if exists #weaver_violations;
    create table #weaver_violations (
        [No] int null
    ) with (distribution = round_robin);

    begin try

insert into #weaver_violations ([No])
select [No] from (
select No from Grain.Merged where Kilos <= 0
) as q ([No])

        ;
        select @violation_count = count_big(*)
        from #weaver_violations;
        if isnull(@suppress_result_set, 0) = 0
            select top (1000) * from #weaver_violations;
    end try
    begin catch
        if @@trancount > 0 rollback;
        throw;
    end catch;
end
