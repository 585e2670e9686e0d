"""Reading and writing SQL, whatever the engine: tokens, statements, names and types."""
