"""What a Source with a `Connection` can read."""
