"""Incremental warehouse loads from one file per table."""
