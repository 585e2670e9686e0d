Source ID: Till.Film
Description: The films that the box office sells seats for.
From: Feed.Film
Natural key: FilmNo
Columns:
  FilmNo: {Type: int, As: Film no}
  Title: varchar(60)
  Price: decimal(5,2)
  ChangedAt: {Type: datetime2(6), As: Changed at}
Increment filter: ChangedAt >= {{DELTA_CUTOFF}}
