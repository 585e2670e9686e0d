update Till.Booking set Seats = 5, ChangedAt = sysutcdatetime() where BookingNo = 101;
update Till.Booking set Status = 'Cancelled', ChangedAt = sysutcdatetime() where BookingNo = 102;
insert into Till.Booking values (105, 2, 'Studio', 2, 'Booked', sysutcdatetime());
