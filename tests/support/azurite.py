"""A throwaway Azure Storage queue or blob service on loopback."""

import base64
import os
import re
import secrets
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.servers import NotInstalled, find_tool

_START_SECONDS = 90


class Azurite:
    """Running once constructed; `stop` it, or use it as a context manager."""

    def __init__(self, accounts: int = 500, service: str = "queue", *, logs_requests: bool = False) -> None:
        program = find_tool(f"azurite-{service}")
        if not program:
            raise NotInstalled("Azurite is not installed: install Node.js and npm, then run `make azurite`.")
        self._key = base64.b64encode(secrets.token_bytes(32)).decode()
        names = [f"account{number}" for number in range(accounts)]
        self._unused = iter(names)
        self._folder = tempfile.TemporaryDirectory(prefix="weaver-azurite-")
        self._log = Path(self._folder.name, "log")
        self._service = service
        options = f"--{service}Host 127.0.0.1 --{service}Port 0 --inMemoryPersistence --disableTelemetry"
        options += "" if logs_requests else " --silent"
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [program, *options.split(), "--skipApiVersionCheck"],
                cwd=self._folder.name,
                env={**os.environ, "AZURITE_ACCOUNTS": ";".join(f"{name}:{self._key}" for name in names)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            self._address = self._wait_for_address()
        except BaseException:
            self.stop()
            raise
        self.connection_string = self.new_account()

    def new_account(self) -> str:
        """The connection string of an account with no queues, where no other test's messages linger."""
        name = next(self._unused)
        return (
            f"DefaultEndpointsProtocol=http;AccountName={name};AccountKey={self._key};"
            f"{self._service.capitalize()}Endpoint={self._address}/{name}"
        )

    def messages_sent(self) -> int:
        """So far, to any queue. It needs `logs_requests`."""
        return len(re.findall(r'"POST \S+/messages\b.*" 201', self._log.read_text()))

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._folder.cleanup()

    def __enter__(self) -> "Azurite":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _wait_for_address(self) -> str:
        deadline = time.monotonic() + _START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            if found := re.search(r"successfully listens on (http://\S+)\n", self._log.read_text()):
                return found[1]
            time.sleep(0.05)
        raise RuntimeError(f"Azurite did not start: {self._log.read_text()}")
