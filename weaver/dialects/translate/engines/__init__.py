"""The SQL in which DuckDB and PostgreSQL differ."""
