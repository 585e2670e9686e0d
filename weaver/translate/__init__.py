"""T-SQL for DuckDB and PostgreSQL: the values that a Fabric Warehouse gives, or a refusal by name."""
