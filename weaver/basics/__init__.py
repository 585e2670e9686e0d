"""Small things that every other package uses: names, limits, states and redaction."""
