/*
Assumption ID: Sales.FilmIsKnown
Description: Every booking is for a film that is on sale.
*/
select b.[Booking no], b.[Film no]
from Sales.Booking as b
where not exists (select 1 from Core.Film as f where f.[Film no] = b.[Film no])
