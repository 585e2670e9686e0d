"""Small things that every other package uses: names, limits, stored words and redaction."""
