"""A container in Azure Blob Storage, or a folder in one."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlsplit

from azure.core import MatchConditions
from azure.core.exceptions import AzureError, HttpResponseError, ResourceModifiedError, ResourceNotFoundError
from azure.storage.blob import ContainerClient

from weaver.basics.redaction import keep_secret
from weaver.engines.tsql import sign_in
from weaver.errors import ConfigError, DatabaseError
from weaver.sources.files.stores import Listed, Pattern, Store, replaced

# It logs every request, with its address, at the level that the host records.
logging.getLogger("azure.core.pipeline.policies.http_logging_policy").setLevel(logging.WARNING)
# The run has retries of its own.
_OPTIONS: dict[str, Any] = {
    "retry_total": 1,
    "initial_backoff": 1,
    "increment_base": 1,
    "random_jitter_range": 1,
}


class Container(Store):
    def __init__(self, setting: str, text: str) -> None:
        self.place, self._setting = f"the container in {setting}", setting
        try:
            self._client, folder = _by_address(text) if text.startswith("https://") else _by_string(text)
        except (ValueError, KeyError):
            raise ConfigError(
                f"{setting} names no container. Write https://ACCOUNT.blob.core.windows.net/CONTAINER, "
                "or a storage connection string with ;Container=NAME after it."
            ) from None
        self._folder = f"{folder.strip('/')}/" if folder.strip("/") else ""

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """Only the service's code is repeated, since the rest can quote the address."""
        try:
            yield
        except AzureError as error:
            status = error.status_code if isinstance(error, HttpResponseError) else None
            code = getattr(error, "error_code", None) or type(error).__name__
            code = getattr(code, "value", code)
            remedy = f"Check {self._setting}, and that this identity is a Storage Blob Data Reader."
            is_passing = not isinstance(error, HttpResponseError) or (status or 0) in (
                408,
                429,
                500,
                502,
                503,
                504,
            )
            raise DatabaseError(
                f"The container cannot be read ({code}). {remedy}", transient=is_passing
            ) from None

    def _matches(self, pattern: Pattern) -> Iterator[Listed]:
        with self._asking():
            for blob in self._client.list_blobs(name_starts_with=self._folder + pattern.folder or None):
                if pattern.matches(name := blob.name.removeprefix(self._folder)):
                    yield Listed(name, blob.etag, blob.size)

    def fetch(self, file: Listed, copy: Path) -> Path:
        with self._asking(), copy.open("wb") as opened:
            try:
                unchanged: dict[str, Any] = {
                    "etag": file.version,
                    "match_condition": MatchConditions.IfNotModified,
                }
                self._client.download_blob(self._folder + file.name, decompress=False, **unchanged).readinto(
                    opened
                )
            except (ResourceModifiedError, ResourceNotFoundError):
                raise replaced(file) from None
        return copy


def _by_address(text: str) -> tuple[ContainerClient, str]:
    """With a shared access signature, or else as the app's identity."""
    address = urlsplit(text)
    for signature in parse_qs(address.query).get("sig", ()):
        keep_secret(signature, quote(signature, safe=""))
    container, _, folder = unquote(address.path).strip("/").partition("/")
    account = f"https://{address.netloc.replace('.dfs.', '.blob.')}"
    return ContainerClient(
        account, container, address.query or sign_in.default_credential(), **_OPTIONS
    ), folder


def _by_string(text: str) -> tuple[ContainerClient, str]:
    pairs = {
        key.strip().lower(): value.strip()
        for key, _, value in (each.partition("=") for each in text.split(";"))
    }
    keep_secret(pairs.get("accountkey"), pairs.get("sharedaccesssignature"))
    container, _, folder = pairs["container"].partition("/")
    return ContainerClient.from_connection_string(text, container, **_OPTIONS), folder
