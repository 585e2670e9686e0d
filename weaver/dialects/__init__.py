"""Steps to SQL text. The only place that knows how engines differ."""
