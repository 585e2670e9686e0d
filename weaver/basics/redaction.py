"""Keeping passwords, tokens, the pepper and webhook addresses out of every message.

Errors and sample rows are redacted where they arise. The product's own words are not, since a weak secret
such as "test" would garble them and show by the gaps.
"""

import os
from collections.abc import Iterable
from typing import Any

_SETTINGS = ("WEAVER_PEPPER", "WEAVER_NOTIFY_URL", "WEAVER_APP_KEY")
_SHORTEST = 4  # hiding every "a" would make a message unreadable, and the gaps would reveal the secret
CUT = "..."  # ends a value that a message has shortened, perhaps in the middle of a secret
_known: set[str] = set()


def keep_secret(*values: str | None) -> None:
    _known.update(filter(None, values))


def redact(text: str) -> str:
    secrets = {*_known, *(os.environ.get(name, "").strip() for name in _SETTINGS)}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, "***")
            for size in range(len(secret) - 1, _SHORTEST - 1, -1) if CUT in text else ():
                text = text.replace(secret[:size] + CUT, "***" + CUT)
    return text


def redact_row(row: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(redact(value) if isinstance(value, str) else value for value in row)
