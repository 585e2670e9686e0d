Dataset ID: Core.Film
Description: One row for each film.
Sources: [Till.Film]
Incremental strategy: merge
