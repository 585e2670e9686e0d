"""Asking Fabric where a workspace's Warehouses are."""

from typing import Any, NamedTuple
from urllib.parse import unquote

import requests
from azure.core.credentials import TokenCredential
from requests.adapters import HTTPAdapter, Retry

from weaver.engines.tsql.sign_in import token_for
from weaver.errors import DatabaseError, did_you_mean

FABRIC_API = "https://api.fabric.microsoft.com/v1"
_FABRIC_SCOPE = "https://api.fabric.microsoft.com/.default"
_TRANSIENT = (429, 500, 502, 503, 504)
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


def sql_endpoint(workspace: str, credential: TokenCredential, api: str = FABRIC_API) -> Endpoint:
    """Find a workspace by its display name. Each call asks Fabric, so keep the answer."""
    place = f'Fabric workspace "{workspace}"'
    with _session(api, token_for(credential, _FABRIC_SCOPE)) as session:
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


def _session(api: str, token: str) -> requests.Session:
    class BoundedRetry(Retry):
        def parse_retry_after(self, retry_after: str) -> float:
            return min(super().parse_retry_after(retry_after), _LONGEST_WAIT_SECONDS)

    def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {token}"
        return request

    retry = BoundedRetry(_RETRIES, status_forcelist=_TRANSIENT, backoff_factor=1, raise_on_status=False)
    session = requests.Session()
    session.auth = sign  # A plain header would be replaced by an entry in the user's .netrc.
    session.mount(api, HTTPAdapter(max_retries=retry))
    return session


def _list(session: requests.Session, url: str, place: str) -> list[dict[str, Any]]:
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
    if status in _TRANSIENT:
        message = f"{place}: the Fabric API is busy or down (HTTP {status}). Try again in a few minutes."
        return DatabaseError(message, transient=True)
    return DatabaseError(
        f"{place}: the Fabric API answered HTTP {status}. Check that the workspace is on a Fabric capacity, "
        "or name the SQL host yourself, as fabric://HOST."
    )
