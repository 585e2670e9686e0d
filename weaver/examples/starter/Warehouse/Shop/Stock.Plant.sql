/*
Table ID: Stock.Plant
Description: The plants that the nursery sells.
Lineage: The price list, written out below.
Primary key: Plant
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
