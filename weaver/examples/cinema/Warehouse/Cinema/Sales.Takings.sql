/*
Table ID: Sales.Takings
Description: The seats sold and the money taken for each film.
Lineage: Bookings, at each film's price.
Primary key: Film no
Incremental: auto
Schema:
  Film no: int
  Title: varchar(60)
  Seats: int
  Takings: decimal(9,2)
*/
select f.[Film no], f.Title, sum(b.Seats) as Seats, sum(b.Seats * f.Price) as Takings
from Sales.Booking as b
join Core.Film as f on f.[Film no] = b.[Film no]
group by f.[Film no], f.Title
