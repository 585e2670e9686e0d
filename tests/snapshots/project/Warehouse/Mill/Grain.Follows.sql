/*
Table ID: Grain.Follows
Description: Keeps the keys that another table has.
Lineage: The weighbridge.
Dependencies: []
Primary key: No
Incremental: true
Handle deletes: Grain.Merged
*/
select No, Crop, Kilos from Feed.Sack where Changed > {{DELTA_CUTOFF}}
