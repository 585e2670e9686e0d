-- The box office's own database. Weaver only reads it.
create schema Till;
go
create table Till.Film (FilmNo int, Title varchar(60), Price decimal(5,2), ChangedAt datetime2(6));
create table Till.Booking (
    BookingNo int, FilmNo int, Hall varchar(10), Seats int, Status varchar(10), ChangedAt datetime2(6)
);

insert into Till.Film values
    (1, 'The Salt Road', 12.50, sysutcdatetime()),
    (2, 'Paper Comets', 9.00, sysutcdatetime());

insert into Till.Booking values
    (101, 1, 'Grand', 2, 'Booked', sysutcdatetime()),
    (102, 2, 'Studio', 4, 'Booked', sysutcdatetime()),
    (103, 1, 'Grand', 1, 'Booked', sysutcdatetime()),
    (104, 2, 'Grand', 3, 'Booked', sysutcdatetime());
