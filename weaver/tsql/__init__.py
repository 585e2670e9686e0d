"""Reading T-SQL: types, statements, result queries and the names they read."""
