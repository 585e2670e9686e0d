"""The configuration, its schedules, and a run's options."""
