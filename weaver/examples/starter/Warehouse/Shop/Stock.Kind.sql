/*
View ID: Stock.Kind
Description: The number of plants of each kind.
Lineage: $Stock.Plant
*/
select Kind, count(*) as Plants
from Stock.Plant
group by Kind
