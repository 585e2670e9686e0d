"""Reports as text, pages and diagrams."""
