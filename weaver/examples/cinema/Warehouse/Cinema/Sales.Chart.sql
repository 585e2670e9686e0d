/*
View ID: Sales.Chart
Description: The films, ranked by their takings.
Lineage: $Sales.Takings
*/
select rank() over (order by Takings desc) as Place, Title, Takings
from Sales.Takings
