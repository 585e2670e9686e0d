"""Examples: a table's unit tests, read from their files and held against the project."""
