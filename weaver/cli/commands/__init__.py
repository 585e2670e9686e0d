"""Each command's options and output. Commands that need the same imports share a module."""
