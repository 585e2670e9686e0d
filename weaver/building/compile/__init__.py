"""From a declared object to its columns and its SQL."""
