/*
Table ID: Grain.Whole
Description: Keyed, and read in full.
Lineage: The weighbridge.
Dependencies: []
Primary key: No, Crop
Surrogate key: Sack key
Unique keys: [Kilos]
Allow empty: true
*/
select No, Crop, Kilos from Feed.Sack
