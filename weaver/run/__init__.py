"""Runs: selection, the state machine, the worker, queues and reports."""
