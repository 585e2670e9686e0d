-- Warehouse/Mill/Grain.Heavy, for Fabric Warehouse
create view [Grain].[Heavy] as
select No, Crop from Grain.Merged where Kilos > 40;
