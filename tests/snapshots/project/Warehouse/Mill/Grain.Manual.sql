/*
Table ID: Grain.Manual
Description: Filled by hand.
Lineage: The weighbridge.
Dependencies: []
Primary key: No
Has load procedure: false
*/
select No, Crop, Kilos from Feed.Sack
