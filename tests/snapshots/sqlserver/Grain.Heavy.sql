-- Warehouse/Mill/Grain.Heavy, for SQL Server
create view [Grain].[Heavy] as
select No, Crop from Grain.Merged where Kilos > 40;
