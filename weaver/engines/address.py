"""The parts of a connection URL."""

import re
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from weaver.basics.redaction import keep_secret
from weaver.errors import ConfigError

# Not `urlsplit`: people paste passwords that hold "@", "/", "?" or "#", and its errors quote them.
_URL = re.compile(
    r"(?:(?P<user>[^:/?]*)(?::(?P<password>.*))?@)??"  # lazy: in HOST:PORT?UID=a@b there is no user
    r"(?P<host>\[[0-9a-fA-F:.]+\]|[\w.\\%-]*)(?::(?P<port>\d{1,5}))?"
    r"(?:/(?P<database>[^?@]*))?(?:\?(?P<options>[\w +%]+=.*)?)?",
    re.DOTALL,
)


class Address(NamedTuple):
    user: str | None
    password: str | None
    host: str
    port: str | None
    database: str | None
    options: dict[str, str]

    def __hash__(self) -> int:
        return hash((self.host, self.port))

    def __repr__(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host

    @classmethod
    def parse(cls, url: str) -> "Address":
        scheme, _, rest = url.partition("://")
        match = _URL.fullmatch(rest)
        if not match:
            raise ConfigError(
                f"The connection is not a URL that can be read. Write {scheme}://USER:PASSWORD@HOST:PORT, "
                "with any percent sign in the password as %25."
            )
        user, password, host, port, database = (part and unquote(part) for part in match.groups()[:5])
        options = dict(parse_qsl(match["options"] or ""))
        passwords = [value for name, value in options.items() if name.lower() in ("password", "pwd")]
        keep_secret(password, match["password"], *passwords)
        return cls(user or None, password, host, port, database or None, options)
