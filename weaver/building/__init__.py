"""Build: snapshot, diff, render, apply. It is not called `build`, which would hide `weaver.build()`."""
