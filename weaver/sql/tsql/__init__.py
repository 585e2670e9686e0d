"""The T-SQL parser. Dependencies, filters, lineage and translation all read its trees."""
