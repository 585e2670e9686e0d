"""Connecting to a Fabric workspace."""

from functools import cached_property
from pathlib import Path
from typing import Any

import pyodbc

from weaver.engines.address import Address
from weaver.engines.fabric import workspaces
from weaver.engines.registry import ENGINES
from weaver.engines.tsql import sign_in
from weaver.engines.tsql.server import LOGIN_FAILED, NO_DATABASE, OdbcServer
from weaver.engines.tsql.session import translated
from weaver.errors import ConfigError, DatabaseError, did_you_mean


class FabricWorkspace(OdbcServer):
    engine = ENGINES["fabric"]
    _access = "Check the Warehouse's name, and that this identity is a Contributor in the workspace."

    def __init__(self, address: Address, workspace: str | None) -> None:
        super().__init__(address)
        self._workspace = workspace
        self._options.setdefault("encrypt", "yes")
        self.place = self.place or f'the workspace "{workspace}"'

    @classmethod
    def locate(cls, url: str, folder: Path, workspace: str | None) -> tuple[Any, ...]:
        return Address.parse(url), workspace

    @cached_property
    def _endpoint(self) -> workspaces.Endpoint:
        if not self._workspace:
            raise ConfigError(
                "fabric:// needs a workspace. Name one in the configuration, or write fabric://HOST."
            )
        return workspaces.sql_endpoint(self._workspace, sign_in.default_credential(), workspaces.FABRIC_API)

    def _host(self) -> str:
        return super()._host() if self._address.host else self._endpoint.host

    def _refused(self, database: str, driver: str, error: pyodbc.Error) -> DatabaseError:
        # A wrong name and a missing grant give the same error, but the API has listed the names.
        known = () if self._address.host else self._endpoint.warehouses
        if known and database not in known and translated(error).number in (LOGIN_FAILED, *NO_DATABASE):
            hint = did_you_mean(database, known) or " Create it in the Fabric portal, or correct the name."
            return DatabaseError(f"There is no Warehouse/{database} in {self.place}.{hint}")
        return super()._refused(database, driver, error)
