"""A throwaway PostgreSQL server on loopback.

Like most real servers, it sorts text by language and is not on UTC, so code that assumes either fails here.
"""

import os
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path
from urllib.parse import quote

from tests.support.servers import NotInstalled, free_port


class Postgres:
    """Running once constructed; `stop` it, or use it as a context manager."""

    user = "weaver"
    password = "Pg-test-secret-1"

    def __init__(self, *, fsync: bool = False, settings: dict[str, str] | None = None) -> None:
        self._programs = _find_programs()
        self._folder = Path(tempfile.mkdtemp(prefix="weaver-postgres-"))
        self._data = self._folder / "data"
        # PostgreSQL refuses to run as root.
        self._owner = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        try:
            self._initialise()
            self.port = free_port()
            self._configure({"fsync": "on" if fsync else "off", **(settings or {})})
            self._control("start")
        except BaseException:
            self.stop()
            raise
        self.url = f"postgresql://{self.user}:{self.password}@127.0.0.1:{self.port}"

    def create_database(self, name: str) -> str:
        """Make an empty database, whose name keeps its case, and return its URL."""
        address = ["--host=127.0.0.1", f"--port={self.port}", f"--username={self.user}"]
        self._run("createdb", *address, "--", name)
        return f"{self.url}/{quote(name, safe='')}"

    def restart(self) -> None:
        """Crash the server, and return when it has recovered."""
        self._control("restart", "--mode=immediate")

    def pause(self, seconds: float) -> None:
        """Crash the server now, and start it again later."""
        self._control("stop", "--mode=immediate")
        threading.Timer(seconds, self._control, ["start"]).start()

    def stop(self) -> None:
        if (self._data / "postmaster.pid").exists():
            self._control("stop", "--mode=immediate")
        shutil.rmtree(self._folder, ignore_errors=True)

    def __enter__(self) -> "Postgres":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _initialise(self) -> None:
        password_file = self._folder / "password"
        password_file.write_text(self.password)
        if self._owner:
            shutil.chown(self._folder, self._owner)
            shutil.chown(password_file, self._owner)
        has_icu = "--locale-provider" in self._run("initdb", "--help")
        self._run(
            "initdb",
            f"--pgdata={self._data}",
            f"--username={self.user}",
            f"--pwfile={password_file}",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--locale=C",
            *(["--locale-provider=icu", "--icu-locale=en-US"] if has_icu else []),
            "--no-sync",
        )

    def _configure(self, more: dict[str, str]) -> None:
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 200,
            "timezone": "Australia/Adelaide",
            **more,
        }
        with (self._data / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())

    def _control(self, *arguments: str) -> None:
        self._run("pg_ctl", *arguments, "--wait", f"--pgdata={self._data}", f"--log={self._folder / 'log'}")

    def _run(self, program: str, *arguments: str) -> str:
        # The developer's own PGHOST and the like must not redirect these programs.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        done = subprocess.run(
            [self._programs / program, *arguments],
            user=self._owner,
            cwd=self._folder,
            env={**environment, "PGPASSWORD": self.password, "LC_ALL": "C"},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            log = self._folder / "log"
            raise RuntimeError(f"{program} failed: {done.stderr}{log.read_text() if log.exists() else ''}")
        return done.stdout


def _find_programs() -> Path:
    debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    initdb = max(debian, key=lambda path: float(path.parts[-3]), default=None) or shutil.which("initdb")
    if not initdb:
        raise NotInstalled("PostgreSQL is not installed: install the package postgresql.")
    return Path(initdb).resolve().parent
