"""Sources that are files: where they are kept, how each format is read, and what its text means."""
