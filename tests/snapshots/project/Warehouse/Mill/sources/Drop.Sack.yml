Source ID: Drop.Sack
Connection: DROP
Files: sacks/*.csv
Natural key: No
Columns: {No: int, Crop: varchar(10)}
