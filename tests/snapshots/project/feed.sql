create schema Feed
go
create table Feed.Sack (No int, Crop varchar(10), Kilos decimal(9,2), Changed datetime2(6))
