/*
Table ID: Grain.Merged
Description: Keyed and incremental, with keys to delete.
Lineage: The weighbridge.
Dependencies: []
Primary key: No
Incremental: true
Identity: Line
Comparison columns: Crop
Unique keys: [Crop]
Lookback: 5 minutes
Delete percentage threshold: 7
*/
declare @least int = 1;
select No, Crop, Kilos from Feed.Sack where Changed > {{DELTA_CUTOFF}} and Kilos >= @least;
select No from Feed.Sack where Changed > {{DELTA_CUTOFF}} and Kilos < @least;
