"""Signing in with Microsoft Entra."""

import os
import re
import struct
import threading
import time
from functools import cache

from azure.core.credentials import AccessToken, TokenCredential
from azure.core.exceptions import AzureError, ServiceRequestError, ServiceResponseError

from weaver.errors import DatabaseError

_SQL_SCOPE = "https://database.windows.net/.default"
_SQL_COPT_SS_ACCESS_TOKEN = 1256
_RENEWAL_SECONDS = 300  # before a token expires
# After `az login` the credential keeps no token, and would start a process for each connection.
_tokens: dict[tuple[TokenCredential, str], AccessToken] = {}
_asking = threading.Lock()


@cache
def default_credential(client_id: str | None = None) -> TokenCredential:
    """The process's one credential."""
    from azure.identity import DefaultAzureCredential  # a driver, which a password makes unnecessary

    client_id = client_id or os.environ.get("AZURE_CLIENT_ID") or None
    return DefaultAzureCredential(managed_identity_client_id=client_id)


def token_attributes(credential: TokenCredential) -> dict[int, bytes]:
    """pyodbc's `attrs_before` for one connection. A dict shared between threads can crash the driver."""
    token = token_for(credential, _SQL_SCOPE).encode("utf-16-le")
    return {_SQL_COPT_SS_ACCESS_TOKEN: struct.pack("<I", len(token)) + token}


def token_for(credential: TokenCredential, scope: str) -> str:
    with _asking:
        known = _tokens.get((credential, scope))
        if not known or known.expires_on - time.time() < _RENEWAL_SECONDS:
            try:
                _tokens[credential, scope] = _new_token(credential, scope, has_worked=bool(known))
            except DatabaseError:
                if not known or known.expires_on <= time.time():
                    raise
        return _tokens[credential, scope].token


def _new_token(credential: TokenCredential, scope: str, *, has_worked: bool) -> AccessToken:
    try:
        return credential.get_token(scope)
    except (ServiceRequestError, ServiceResponseError):
        raise DatabaseError(
            "Microsoft Entra could not be reached to sign in. Check the network and try again.",
            transient=True,
        ) from None
    except AzureError as error:
        # Only Entra's code is repeated: the rest can quote a tool's output or a server's reply.
        code = re.search(r"AADSTS\d+", str(error))
        # The library reports an outage in the same way. Azure sets this variable where there is an identity.
        may_pass = not code and (has_worked or "IDENTITY_ENDPOINT" in os.environ)
        raise DatabaseError(
            f"Signing in to Microsoft Entra failed{f' ({code[0]})' if code else ''}. On a laptop, run "
            "`az login`. In Azure, give the app a managed identity and put its client ID in AZURE_CLIENT_ID.",
            transient=may_pass,
        ) from None
