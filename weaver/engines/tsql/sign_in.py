"""Signing in with Microsoft Entra, and asking Fabric where a workspace's Warehouses are.

The Azure and HTTP libraries are imported on use: they are slow to load, and most connections need neither.
"""

from __future__ import annotations

import os
import re
import struct
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

from weaver.errors import DatabaseError, did_you_mean

if TYPE_CHECKING:
    import requests
    from azure.core.credentials import TokenCredential

FABRIC_API = "https://api.fabric.microsoft.com/v1"

_FABRIC_SCOPE = "https://api.fabric.microsoft.com/.default"
_SQL_SCOPE = "https://database.windows.net/.default"
_SQL_COPT_SS_ACCESS_TOKEN = 1256

_TRANSIENT_STATUSES = (429, 500, 502, 503, 504)
_RETRIES = 3
_LONGEST_WAIT_SECONDS = 60
_TIMEOUT_SECONDS = 30
_MOST_PAGES = 200

_ACCESS_REMEDY = (
    "A workspace admin must give this identity the Contributor role, and a managed identity or service "
    "principal also needs the tenant setting that lets service principals call Fabric APIs."
)


class Endpoint(NamedTuple):
    """The SQL host of a workspace, and the Warehouses that it serves."""

    host: str
    warehouses: tuple[str, ...]


@cache
def default_credential(client_id: str | None = None) -> TokenCredential:
    """The process's one credential, which keeps its tokens until they near expiry."""
    from azure.identity import DefaultAzureCredential

    client_id = client_id or os.environ.get("AZURE_CLIENT_ID") or None
    return DefaultAzureCredential(managed_identity_client_id=client_id)


def token_attributes(credential: TokenCredential) -> dict[int, bytes]:
    """pyodbc's `attrs_before` for one connection. A dict shared between threads can crash the driver."""
    token = _token(credential, _SQL_SCOPE).encode("utf-16-le")
    return {_SQL_COPT_SS_ACCESS_TOKEN: struct.pack("<I", len(token)) + token}


def sql_endpoint(workspace: str, credential: TokenCredential, api: str = FABRIC_API) -> Endpoint:
    """Find a workspace by its display name. Each call asks Fabric, so keep the answer."""
    place = f'Fabric workspace "{workspace}"'
    with _session(api, _token(credential, _FABRIC_SCOPE)) as session:
        try:
            ids = {each["displayName"]: each["id"] for each in _list(session, f"{api}/workspaces", place)}
            if workspace not in ids:
                remedy = did_you_mean(workspace, ids) or f" Check the name. {_ACCESS_REMEDY}"
                raise DatabaseError(f"{place} does not exist, or this identity cannot see it.{remedy}")
            warehouses = _list(session, f"{api}/workspaces/{ids[workspace]}/warehouses", place)
            names = tuple(each["displayName"] for each in warehouses)
            hosts = [(each.get("properties") or {}).get("connectionString") for each in warehouses]
        except (AttributeError, KeyError, TypeError, ValueError):
            raise DatabaseError(
                f"{place}: the reply from {api} is not a Fabric listing. Check any proxy on the way, "
                "or name the SQL host yourself, as fabric://HOST."
            ) from None
    if not names:
        raise DatabaseError(f"{place} has no Warehouse. Create those that the configuration names.")
    if not any(hosts):
        raise DatabaseError(f"{place} has no SQL endpoint yet. Try again in a minute.", transient=True)
    return Endpoint(next(filter(None, hosts)), names)


def _token(credential: TokenCredential, scope: str) -> str:
    from azure.core.exceptions import AzureError, ServiceRequestError, ServiceResponseError

    try:
        return credential.get_token(scope).token
    except (ServiceRequestError, ServiceResponseError):
        raise DatabaseError(
            "Microsoft Entra could not be reached to sign in. Check the network and try again.",
            transient=True,
        ) from None
    except AzureError as error:
        # Only Entra's code is repeated: the rest can quote a tool's output or a server's reply.
        code = re.search(r"AADSTS\d+", str(error))
        raise DatabaseError(
            f"Signing in to Microsoft Entra failed{f' ({code[0]})' if code else ''}. On a laptop, run "
            "`az login`. In Azure, give the app a managed identity and put its client ID in AZURE_CLIENT_ID."
        ) from None


def _session(api: str, token: str) -> requests.Session:
    import requests
    from requests.adapters import HTTPAdapter, Retry

    class BoundedRetry(Retry):
        def parse_retry_after(self, retry_after: str) -> float:
            return min(super().parse_retry_after(retry_after), _LONGEST_WAIT_SECONDS)

    def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {token}"
        return request

    retry = BoundedRetry(
        _RETRIES, status_forcelist=_TRANSIENT_STATUSES, backoff_factor=1, raise_on_status=False
    )
    session = requests.Session()
    session.auth = sign  # A plain header would be replaced by an entry in the user's .netrc.
    session.mount(api, HTTPAdapter(max_retries=retry))
    return session


def _list(session: requests.Session, url: str, place: str) -> list[dict[str, Any]]:
    import requests

    found: list[dict[str, Any]] = []
    query: dict[str, str] = {}
    for _ in range(_MOST_PAGES):
        try:
            reply = session.get(url, params=query, timeout=_TIMEOUT_SECONDS, allow_redirects=False)
        except requests.RequestException as error:
            raise DatabaseError(
                f"{place}: the Fabric API could not be reached ({type(error).__name__}). "
                "Check the network, or name the SQL host yourself, as fabric://HOST.",
                transient=not isinstance(error, requests.exceptions.SSLError),
            ) from None
        if reply.status_code != 200:
            raise _refusal(reply, place)
        page = reply.json()
        found += page["value"]
        if not page.get("continuationToken"):
            return found
        # Fabric may send the token already escaped, and requests escapes it again.
        query = {"continuationToken": unquote(page["continuationToken"])}
    raise DatabaseError(
        f"{place}: Fabric's listing runs past {_MOST_PAGES} pages. Name the SQL host yourself, as fabric://HOST."
    )


def _refusal(reply: requests.Response, place: str) -> DatabaseError:
    status = reply.status_code
    if "CapacityNotActive" in reply.text:
        return DatabaseError(f"{place} is on a paused capacity. Resume the capacity in the Azure portal.")
    if status in (401, 403):
        return DatabaseError(f"{place}: Fabric refused this identity (HTTP {status}). {_ACCESS_REMEDY}")
    if status in _TRANSIENT_STATUSES:
        return DatabaseError(
            f"{place}: the Fabric API is busy or down (HTTP {status}). Try again in a few minutes.",
            transient=True,
        )
    return DatabaseError(
        f"{place}: the Fabric API answered HTTP {status}. Check that the workspace is on a Fabric capacity, "
        "or name the SQL host yourself, as fabric://HOST."
    )
