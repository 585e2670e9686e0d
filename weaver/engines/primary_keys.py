"""For each engine, the query for a database's primary keys: schema, table and column, in the key's order."""

_TSQL = """
    select cast(k.TABLE_SCHEMA as nvarchar(128)), cast(k.TABLE_NAME as nvarchar(128)),
        cast(k.COLUMN_NAME as nvarchar(128))
    from INFORMATION_SCHEMA.TABLE_CONSTRAINTS as c
    join INFORMATION_SCHEMA.KEY_COLUMN_USAGE as k
        on k.CONSTRAINT_NAME = c.CONSTRAINT_NAME
        and k.TABLE_SCHEMA = c.TABLE_SCHEMA and k.TABLE_NAME = c.TABLE_NAME
    where c.CONSTRAINT_TYPE = 'PRIMARY KEY'
    order by k.ORDINAL_POSITION"""

PRIMARY_KEYS = {
    "duckdb": """
        select schema_name, table_name, key.name
        from duckdb_constraints(), unnest(constraint_column_names) with ordinality as key (name, place)
        where database_name = current_database() and constraint_type = 'PRIMARY KEY'
        order by key.place""",
    # Not information_schema, which hides the keys of a table that the role may only read.
    "postgres": """
        select n.nspname, t.relname, a.attname
        from pg_constraint as c
        join pg_class as t on t.oid = c.conrelid
        join pg_namespace as n on n.oid = t.relnamespace
        join pg_attribute as a on a.attrelid = t.oid and a.attnum = any (c.conkey)
        where c.contype = 'p'
        order by array_position(c.conkey, a.attnum)""",
    "sqlserver": _TSQL,
    "fabric": _TSQL,
}
