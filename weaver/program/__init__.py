"""Model to steps: the load algorithm and validations."""
