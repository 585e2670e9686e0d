/*
Table ID: Grain.Replaced
Description: Replaced whole, once.
Lineage: The weighbridge.
Dependencies: []
Static: true
Not null: [Crop]
*/
select No, Crop, Kilos from Feed.Sack
