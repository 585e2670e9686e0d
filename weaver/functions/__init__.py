"""The Function App's HTTP, timer and queue handlers."""
