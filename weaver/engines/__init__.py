"""What differs between databases. Each engine is one folder, and one entry in `registry`."""
