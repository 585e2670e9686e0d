"""Signing in with Microsoft Entra."""

import os
import re
import struct
from functools import cache

from azure.core.credentials import TokenCredential
from azure.core.exceptions import AzureError, ServiceRequestError, ServiceResponseError

from weaver.errors import DatabaseError

_SQL_SCOPE = "https://database.windows.net/.default"
_SQL_COPT_SS_ACCESS_TOKEN = 1256


@cache
def default_credential(client_id: str | None = None) -> TokenCredential:
    """The process's one credential, which keeps its tokens until they near expiry."""
    from azure.identity import DefaultAzureCredential  # a driver, which a password makes unnecessary

    client_id = client_id or os.environ.get("AZURE_CLIENT_ID") or None
    return DefaultAzureCredential(managed_identity_client_id=client_id)


def token_attributes(credential: TokenCredential) -> dict[int, bytes]:
    """pyodbc's `attrs_before` for one connection. A dict shared between threads can crash the driver."""
    token = token_for(credential, _SQL_SCOPE).encode("utf-16-le")
    return {_SQL_COPT_SS_ACCESS_TOKEN: struct.pack("<I", len(token)) + token}


def token_for(credential: TokenCredential, scope: str) -> str:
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
