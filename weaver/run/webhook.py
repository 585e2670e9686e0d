"""Posting to the webhook."""

import logging
from collections.abc import Mapping
from typing import Any

import requests
from requests.adapters import HTTPAdapter, Retry

from weaver.basics.deadlines import Overdue, within

DEADLINE_SECONDS = 25


def post(url: str, body: Mapping[str, Any]) -> str | None:
    """Returns the kind of failure, if any. The error's own text is dropped: it holds the secret address."""
    # In a thread, since the client's time limit is for each byte and a slow server could stretch it for ever.
    try:
        return within(DEADLINE_SECONDS, lambda: _post(url, body))
    except Overdue:
        return f"No answer in {DEADLINE_SECONDS} seconds"


def _post(url: str, body: Mapping[str, Any]) -> str | None:
    logging.getLogger("urllib3").setLevel(logging.ERROR)  # it would log the address
    retry = Retry(
        2,
        backoff_factor=0.5,
        allowed_methods=None,
        status_forcelist=(429, 500, 502, 503, 504),
        raise_on_status=False,
        respect_retry_after_header=False,
    )
    try:
        with requests.Session() as http:
            http.mount("http://", HTTPAdapter(max_retries=retry))
            http.mount("https://", HTTPAdapter(max_retries=retry))
            with http.post(url, json=body, timeout=10, allow_redirects=False, stream=True) as reply:
                code = reply.status_code
    except (requests.RequestException, ValueError) as error:
        return type(error).__name__
    return None if code < 300 else f"HTTP {code}"
