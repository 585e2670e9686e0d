physical:
  Warehouse/Cinema/Feed.Booking: Warehouse/BoxOffice/Till.Booking
  Warehouse/Cinema/Feed.Film: Warehouse/BoxOffice/Till.Film
