/*
Table ID: Sales.Hall
Description: The seats that are sold in each hall.
Lineage: $Sales.Booking
Primary key: Hall
Incremental: auto
*/
select Hall, sum(Seats) as Seats
from Sales.Booking
group by Hall
