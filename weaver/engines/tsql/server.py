"""Connecting to SQL Server and to Fabric: the driver, the sign-in, and what to do when either is refused."""

import re

import pyodbc

from weaver.engines.address import Address
from weaver.engines.server import Server
from weaver.engines.session import Session
from weaver.engines.tsql import sign_in
from weaver.engines.tsql.dialect import TSqlDialect
from weaver.engines.tsql.driver import INSTALL, find_driver
from weaver.engines.tsql.session import CAPACITY, OdbcSession, translated
from weaver.errors import ConfigError, DatabaseError

LOGIN_SECONDS = 30
LOGIN_FAILED, NO_DATABASE = 18456, (911, 4060)
# On Linux only the first of a refusal's messages has its number.
_NO_DATABASE_TEXT = re.compile(r"Cannot open database|database .* does not exist")
# These come with the state of a network fault, but no retry will cure them.
_PERMANENT = {
    "certificate": "Trust the server's certificate on this machine, or add ?TrustServerCertificate=yes.",
    "Encryption not supported": "Turn encryption on at the server, or add ?Encrypt=no.",
    "Invalid value specified": "Correct the connection's options, which are written ?Name=value&Name=value.",
}


class OdbcServer(Server):
    _access: str  # the remedy for a refused sign-in

    def __init__(self, address: Address) -> None:
        super().__init__()
        self._address = address
        self._options = {name.lower(): value for name, value in address.options.items()}
        if not all(re.fullmatch(r"[\w ]+", name) for name in self._options):
            raise ConfigError(
                "The connection has an ODBC option with no proper name. Write ?Name=value&Name=value."
            )
        self.place = repr(address)
        self.default_database = address.database or self._options.get("database")

    def _host(self) -> str:
        if not self._address.host:
            raise ConfigError("The connection names no server. Write sqlserver://USER:PASSWORD@HOST:PORT.")
        return ",".join(filter(None, [self._address.host.strip("[]"), self._address.port]))

    @property
    def driver(self) -> str:
        return self._options.get("driver", "").strip("{}") or find_driver()

    def connect(self, database: str) -> Session:
        address = self._address
        driver = self.driver
        options = {"driver": driver, "server": self._host()}
        options |= self._options | {"driver": driver, "database": database, "app": "weaver"}
        if address.user:
            options |= {"uid": address.user, "pwd": address.password or ""}
        signed_in = options.keys() & {"uid", "authentication", "trusted_connection"}
        if re.search("(?i)freetds|tdsodbc", driver):
            if not signed_in:
                raise DatabaseError(f"FreeTDS cannot sign in with Microsoft Entra. {INSTALL}")
            options["server"], _, port = options["server"].partition(",")  # it does not read HOST,PORT
            options |= {"port": port} if port else {}
        token = {} if signed_in else sign_in.token_attributes(sign_in.default_credential())
        text = ";".join(f"{name}={_braced(value)}" for name, value in options.items())
        try:
            connection = pyodbc.connect(text, autocommit=True, timeout=LOGIN_SECONDS, attrs_before=token)
        except pyodbc.Error as error:
            raise self._refused(database, driver, error) from None
        session = OdbcSession(self.dialect, database, connection)
        assert isinstance(self.dialect, TSqlDialect)
        session.run("; ".join(self.dialect.session_options))
        return session

    def _refused(self, database: str, driver: str, error: pyodbc.Error) -> DatabaseError:
        found, state = translated(error), error.args[0]
        if state in ("IM002", "01000") and "Driver Manager" in str(error):
            return DatabaseError(f'The ODBC driver "{driver}" cannot be loaded. {INSTALL}')
        if found.number in CAPACITY:
            return found
        if found.number in NO_DATABASE or _NO_DATABASE_TEXT.search(str(error)):
            remedy = "Correct the name, create that database, or grant access to it."
            # Azure SQL also says this while a database is failing over.
            transient = found.number == 4060 and not self.reads_across_databases
            return DatabaseError(f"{self} cannot open Warehouse/{database}. {remedy}", transient=transient)
        if found.number == LOGIN_FAILED or state == "28000":
            refused = f"{self} refused the sign-in to Warehouse/{database}: {str(found).rstrip('.')}."
            if "system update" in str(error):  # Fabric gives this the number of a wrong password
                return DatabaseError(f"{refused} Try again in a minute.", number=found.number, transient=True)
            return DatabaseError(f"{refused} {self._access}")
        unreached = f"{self} cannot be reached: {str(found).rstrip('.')}."
        for cause, remedy in _PERMANENT.items():
            if cause in str(error):
                return DatabaseError(f"{unreached} {remedy}")
        remedy = " Check the host, the port and the firewall." if found.transient else ""
        return DatabaseError(unreached + remedy, number=found.number, transient=found.transient)


def _braced(value: str) -> str:
    return value if re.fullmatch(r"[\w.,/\\:-]+", value) else "{" + value.replace("}", "}}") + "}"
