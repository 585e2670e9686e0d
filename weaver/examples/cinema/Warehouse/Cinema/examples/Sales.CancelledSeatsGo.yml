Example ID: Sales.CancelledSeatsGo
Description: A booking that is cancelled at the till leaves the takings.
# The till is outside the project, so only this can tell its types.
Columns:
  Feed.Booking:
    BookingNo: int
    FilmNo: int
    Hall: varchar(10)
    Seats: int
    Status: varchar(10)
    ChangedAt: datetime2(6)
Steps:
  - Given:
      Core.Film:
        - {Film no: 1, Title: Low Tide, Price: 10.50}
      Feed.Booking:
        - {BookingNo: 1, FilmNo: 1, Seats: 2, Status: Booked, ChangedAt: step 1}
        - {BookingNo: 2, FilmNo: 1, Seats: 3, Status: Booked, ChangedAt: step 1}
    Expect:
      Sales.Takings:
        - {Title: Low Tide, Seats: 5, Takings: 52.50}

  - Given:
      Feed.Booking:
        - {BookingNo: 1, FilmNo: 1, Seats: 2, Status: Booked, ChangedAt: step 1}
        - {BookingNo: 2, FilmNo: 1, Seats: 3, Status: Cancelled, ChangedAt: step 2}
    Expect:
      Sales.Booking:
        - {Booking no: 1}
      Sales.Takings:
        - {Title: Low Tide, Seats: 2, Takings: 21}
