"""`--name`: users' regular expressions, matched within limits."""

import math
import re
import time
from collections.abc import Collection, Sequence

import regex  # unlike `re`, it can be given a time limit

from weaver.basics import limits
from weaver.basics.identity import ObjectId
from weaver.errors import CommandError, did_you_mean

MOST_REPEATS = 10_000  # compiling unrolls a repeat such as {500}, and has no time limit
MATCH_SECONDS = 0.5


def compile_names(names: Sequence[str]) -> list[regex.Pattern[str]]:
    if len(names) > limits.NAME_PATTERNS:
        raise _refusal(f"At most {limits.NAME_PATTERNS} names may be given. One pattern can match many.")
    return [_compile(name) for name in names]


def matching(names: Sequence[str], ids: Collection[ObjectId], noun: str) -> set[ObjectId]:
    """The ids whose whole `Schema.Object` matches one of the names. With no names, all of them."""
    found: set[ObjectId] = set()
    patterns = compile_names(names)
    deadline = time.monotonic() + MATCH_SECONDS + len(names) * len(ids) * 1e-5
    for name, pattern in zip(names, patterns, strict=True):
        try:
            matched = {
                id
                for id in ids
                if pattern.fullmatch(id.local, timeout=max(deadline - time.monotonic(), 0.05))
            }
        except TimeoutError:
            raise _refusal(f'"{name}" takes too long to match. Simplify it.') from None
        # A name such as "Sales.Cost (net)" is a valid pattern that does not match itself.
        matched = matched or {id for id in ids if name.lower() in (str(id).lower(), id.local.lower())}
        if not matched:
            meant = min((id.local for id in ids if id.name.lower() == name.lower()), default=name)
            hint = did_you_mean(meant, [id.local for id in ids]) or " It must match a whole Schema.Object."
            raise _refusal(f'"{name}" matches no {noun}.{hint}')
        found |= matched
    return found if names else set(ids)


def _compile(name: str) -> regex.Pattern[str]:
    if not name.strip() or len(name) > limits.NAME_PATTERN_CHARACTERS:
        raise _refusal(
            f"A name must be a regular expression of 1 to {limits.NAME_PATTERN_CHARACTERS:,} characters, "
            "such as Sales[.].*"
        )
    counts = re.findall(r"\{0*(\d+)", "".join(name.split()))
    if math.prod(max(int(count), 1) for count in counts) > MOST_REPEATS:
        raise _refusal(f'"{name}" has over {MOST_REPEATS:,} counted repeats. Use + or * instead.')
    try:
        return regex.compile(name, regex.IGNORECASE)
    except (regex.error, KeyError, OverflowError, RecursionError, ValueError) as error:
        raise _refusal(f'"{name}" is not a regular expression: {error}. Write ".*" for any text.') from None


def _refusal(message: str) -> CommandError:
    return CommandError(message, "names")
