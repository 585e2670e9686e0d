"""The keys that a file may have, and what a change to each means for Build."""
