/*
Table ID: Stock.Plant
Description: The plants that the nursery sells.
Lineage: The price list, written out below.
Primary key: Plant
# Refuse a load that would delete or change most of the table, once it has 100 rows.
Stability row threshold: 100
Delete percentage threshold: 20
Update percentage threshold: 80
Schema:
  Plant: varchar(20)
  Kind: varchar(10)
  Price: decimal(6,2)
*/
select Plant, Kind, Price
from (values
    ('Basil', 'Herb', 3.50),
    ('Thyme', 'Herb', 4.00),
    ('Quince', 'Tree', 38.00)
) as list (Plant, Kind, Price)
