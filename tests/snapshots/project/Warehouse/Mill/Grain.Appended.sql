/*
Table ID: Grain.Appended
Description: Append-only.
Lineage: The weighbridge.
Dependencies: []
Incremental: true
Identity: Line
Not null: [Crop]
Unique keys: [No]
*/
select No, Crop, Kilos from Feed.Sack where Changed > {{DELTA_CUTOFF}}
