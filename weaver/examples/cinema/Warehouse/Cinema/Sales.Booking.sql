/*
Table ID: Sales.Booking
Description: The bookings that stand. A cancelled one is deleted.
Lineage: The box office's till.
Primary key: Booking no
Incremental: true
Schema:
  Booking no: int
  Film no: int
  Hall: varchar(10)
  Seats: int
*/
-- Rows to insert or update: those that have changed since this table's bookmark.
select BookingNo as [Booking no], FilmNo as [Film no], Hall, Seats
from Feed.Booking
where ChangedAt >= {{DELTA_CUTOFF}} and Status <> 'Cancelled';

-- Keys to delete.
select BookingNo as [Booking no]
from Feed.Booking
where ChangedAt >= {{DELTA_CUTOFF}} and Status = 'Cancelled';
