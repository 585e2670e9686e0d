/*
Table ID: Grain.Auto
Description: An auto table over two keyed ones.
Lineage: An example.
Primary key: Crop
Incremental: auto
*/
select w.Crop, count(*) as Sacks
from Grain.Merged as m
join Grain.Whole as w on w.No = m.No
group by w.Crop
