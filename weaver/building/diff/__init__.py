"""What has to change. These are pure functions: they read no database, and write no SQL."""
