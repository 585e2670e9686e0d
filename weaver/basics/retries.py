"""Trying again."""

import random
from collections.abc import Callable, Sequence
from typing import TypeVar

from weaver.errors import DatabaseError


def back_off(tries: int, *, first: float, longest: float) -> float:
    """Seconds to wait: doubling, and jittered so that competing workers do not retry together."""
    return min(first * 2.0 ** (min(tries, 20) - 1), longest) * random.uniform(0.5, 1.5)


T = TypeVar("T")


def until_stuck(drops: Sequence[T], attempt: Callable[[T], object]) -> list[tuple[T, DatabaseError]]:
    """Return the drops that fail. One object can block another's drop, so retry while any succeeds."""
    failed = []
    for each in drops:
        try:
            attempt(each)
        except DatabaseError as error:
            failed.append((each, error))
    if len(failed) == len(drops):
        return failed
    return until_stuck([each for each, _ in failed], attempt)
