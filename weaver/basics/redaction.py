"""Keeping passwords, tokens, the pepper and webhook addresses out of every message."""

import os

_SETTINGS = ("WEAVER_PEPPER", "WEAVER_NOTIFY_URL", "WEAVER_APP_KEY")
_SHORTEST = 4  # hiding every "a" would make a message unreadable, and the gaps would reveal the secret
_known: set[str] = set()


def keep_secret(*values: str | None) -> None:
    _known.update(filter(None, values))


def redact(text: str) -> str:
    secrets = {*_known, *(os.environ.get(name, "").strip() for name in _SETTINGS)}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, "***")
    return text
