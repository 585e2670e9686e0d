"""Where an operation works: its configuration, its server and its catalogue."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from weaver.basics.identity import warehouse_name
from weaver.catalogue import tables
from weaver.catalogue.database import Database
from weaver.config.configuration import Configuration, read_configuration
from weaver.engines.registry import open_server
from weaver.engines.server import Server
from weaver.errors import ConfigError
from weaver.run.observer import Observer

CONFIGURATION = "workspace-config.yml"
PathLike = str | os.PathLike[str]
Names = str | Iterable[str] | None


def listed(value: Names) -> list[str]:
    if value is None:
        return []
    return [value] if isinstance(value, str) else list(map(str, value))


@dataclass(frozen=True)
class Scope:
    configuration: Configuration
    folder: Path  # the configuration's
    connection: str | None
    observer: Observer
    patience: float = 60  # seconds to wait for a catalogue that says it is away, as in a failover
    follows_environment: bool = True

    @property
    def server(self) -> Server:
        """The connection from the flag, else the environment, else the configuration, else local DuckDB."""
        given = self.connection or (os.environ.get("WEAVER_CONNECTION") if self.follows_environment else None)
        url, folder = (given, Path.cwd()) if given else (self.configuration.connection, self.folder)
        return open_server(url, folder, self.configuration.workspace)

    @property
    def catalogue(self) -> Database:
        if not self.configuration.catalogue:
            raise ConfigError(
                f"No catalogue is named. Add one to {CONFIGURATION}, or use --catalogue Warehouse/Name."
            )
        if self.configuration.catalogue.casefold() == (self.mirrored or "").casefold():
            raise ConfigError(
                f"Warehouse/{self.mirrored} is the catalogue that this configuration mirrors. To work on it, "
                "use a configuration with no mirror."
            )
        return Database(self.server, self.configuration.catalogue, patience=self.patience)

    @property
    def mirrored(self) -> str | None:
        """The catalogue that the configuration mirrors, unless that is in another workspace."""
        mirror = self.configuration.mirror
        return (
            mirror.catalogue if mirror and mirror.workspace in (None, self.configuration.workspace) else None
        )

    @contextmanager
    def connected(self) -> Iterator[Server]:
        server = self.server
        self.observer.connected(server)
        with server.held(self.observer.say):
            yield server

    @contextmanager
    def installed(self) -> Iterator[Database]:
        """The catalogue, which a Build must have made."""
        catalogue = self.catalogue
        with self.connected():
            with self.observer.step("Read catalogue"):
                tables.require(catalogue)
            yield catalogue


def find_configuration(named: PathLike | None, source: PathLike | None = None) -> Path | None:
    """The named file, else WEAVER_CONFIG's, else the one here or in the project's folder, `source`."""
    if named := named or os.environ.get("WEAVER_CONFIG"):
        if not Path(named).is_file():
            raise ConfigError(f"There is no configuration file {named}. Correct the path.")
        return Path(named)
    folders = [Path(), Path(source or ".")]
    if any(each.name.lower() == "warehouse" for each in Path().iterdir()):
        folders.reverse()  # the configuration here is for the project here
    candidates = (folder / name for folder in folders for name in (CONFIGURATION, "workspace-config.yaml"))
    return next(filter(Path.is_file, candidates), None)


def find_scope(
    workspace: str | None = None,
    catalogue: str | None = None,
    workspace_config: PathLike | None = None,
    connection: str | None = None,
    session: Observer | None = None,
    source: PathLike | None = None,
) -> Scope:
    path = find_configuration(workspace_config, source)
    if not path and not workspace:
        raise ConfigError(
            f"There is no {CONFIGURATION} here. Go to the project's folder, name the file with "
            "--workspace-config, or start a project with weaver init."
        )
    configuration = read_configuration(path) if path else Configuration(workspace or "")
    named = warehouse_name(catalogue) if catalogue else configuration.catalogue
    configuration = configuration._replace(workspace=workspace or configuration.workspace, catalogue=named)
    folder = path.resolve().parent if path else Path.cwd()
    return Scope(configuration, folder, connection, session or Observer())
