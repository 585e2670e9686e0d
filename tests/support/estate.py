"""Fixtures that give a test a project, built on each engine."""
