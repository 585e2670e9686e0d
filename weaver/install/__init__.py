"""Build: compare, plan, apply."""
