/*
Table ID: Grain.Kept
Description: Keyed and incremental, with history, checks and an audit.
Lineage: The weighbridge.
Dependencies: []
Primary key: No
Incremental: true
History: true
History columns: Crop
Checks:
  Weighs something: Kilos > 0
  Crop is known: {Rule: Crop in (select Crop from Grain.Whole), Otherwise: quarantine}
  Weight is usual: {Rule: Kilos < 100, Otherwise: warn}
Audits: [Grain.NoneEmpty]
*/
select No, Crop, Kilos from Feed.Sack where Changed > {{DELTA_CUTOFF}}
