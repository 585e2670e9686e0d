/*
Table ID: Grain.Numbered
Description: Append-only, by a cursor, and with a range.
Lineage: The feed.
Dependencies: []
Incremental: true
Cursor: select max(No) from Feed.Sack
Range by: Changed
*/
select No, Crop, Changed from Feed.Sack where No > isnull({{CURSOR_FROM}}, 0) and No <= {{CURSOR_TO}}
