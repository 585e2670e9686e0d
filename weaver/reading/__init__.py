"""Reading users' files: text, YAML and keys, with each fault reported at its line."""
