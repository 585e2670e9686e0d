"""Drivers, sign-in, and running a program."""
