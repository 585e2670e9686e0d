Source ID: Barn.Sack
From: Feed.Sack
Natural key: No
Increment filter: Changed >= {{DELTA_CUTOFF}}
Lookback: 1 day
Time zone: Europe/Oslo
