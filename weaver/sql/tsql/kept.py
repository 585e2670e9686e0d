"""Statements that reading a project has parsed, kept for a command that will trace every one of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from weaver.sql.tsql.forms import Form

_kept: ContextVar[dict[tuple[str, int], Form] | None] = ContextVar("kept", default=None)


@contextmanager
def keeping_forms() -> Iterator[None]:
    """Other commands let them go, since they take much memory."""
    token = _kept.set({})
    try:
        yield
    finally:
        _kept.reset(token)


def keep(text: str, line: int, form: Form) -> None:
    if (kept := _kept.get()) is not None:
        kept[text, line] = form


def take(text: str, line: int) -> Form | None:
    """Each is given only once, so the caller may change it."""
    return (_kept.get() or {}).pop((text, line), None)
