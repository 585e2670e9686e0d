"""From a project's files to a checked model."""
