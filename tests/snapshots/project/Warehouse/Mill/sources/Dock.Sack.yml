Source ID: Dock.Sack
From: Feed.Sack
Natural key: No
Increment filter: Changed >= {{DELTA_CUTOFF}}
Connection: DOCK
