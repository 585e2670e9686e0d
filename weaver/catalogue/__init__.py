"""The catalogue: its tables, its reads and writes, and the health assessment."""
