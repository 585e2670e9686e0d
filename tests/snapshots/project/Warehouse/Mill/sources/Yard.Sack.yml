Source ID: Yard.Sack
From: Feed.Sack
Natural key: No
Increment filter: Changed >= {{DELTA_CUTOFF}}
Raw table: false
