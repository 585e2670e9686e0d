/*
View ID: Grain.Heavy
Description: The heavy sacks.
Lineage: $Grain.Merged
*/
select No, Crop from Grain.Merged where Kilos > 40
