"""How long to wait before trying again."""

import random


def back_off(tries: int, *, first: float, longest: float) -> float:
    """Seconds to wait: doubling, and jittered so that rivals do not meet again."""
    return min(first * 2.0 ** (min(tries, 20) - 1), longest) * random.uniform(0.5, 1.5)
