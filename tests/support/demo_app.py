"""`make demo-app`: the real function_app.py loads the example project, with no Azure and no Azure tools."""

import json
import logging
import os
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import requests

import weaver
from tests.support.azurite import Azurite
from tests.support.host import KEY, Host
from tests.support.servers import REPOSITORY, NotInstalled
from weaver.operations.init import copy_example
from weaver.operations.query import query, read_script
from weaver.operations.scope import CONFIGURATION, find_scope
from weaver.run.log import logger
from weaver.run.queues import Message

_PATIENCE = 120  # seconds


class _NarratedHost(Host):
    def _invoke(self, name, argument):
        if name == "execute_node" and (node := Message.from_json(argument.get_body()).node):
            _say(f"   queue -> {name}   {_short(node)}")
        return super()._invoke(name, argument)


class _Narrator(logging.Handler):
    def emit(self, record):
        entry = json.loads(record.getMessage())
        if entry["event"] == "node_settled":
            rows = [entry.get(f"rows_{each}") for each in ("inserted", "updated", "deleted")]
            counts = "" if None in rows else ": {} inserted, {} updated, {} deleted".format(*rows)
            _say(f"{'':27}{_short(entry['node'])} {entry['result'].lower()}{counts}")


def _short(node):
    return node.rpartition("/")[2]


def _say(line):
    print(f"{line}\n", end="", flush=True)  # in one piece, since several threads speak


def _post_a_run(address):
    """As a pipeline does: it posts, and then asks for the status until the answer is no longer 202."""
    with requests.Session() as caller:
        caller.trust_env = False  # no proxy
        _say(f'   POST {address}/api/runs {{"test": true}}')
        reply = caller.post(f"{address}/api/runs", json={"test": True}, headers={"x-functions-key": KEY})
        reply.raise_for_status()
        status, deadline = reply.headers["Location"], time.monotonic() + _PATIENCE
        while reply.status_code == 202 and time.monotonic() < deadline:
            time.sleep(0.2)
            reply = caller.get(status)
    _say(f"   GET the status address: {reply.status_code} {reply.json()['status']}")
    if reply.status_code != 200:
        sys.exit(reply.text)


def main():
    for name in [each for each in os.environ if each.startswith(("WEAVER_", "AzureWebJobsStorage"))]:
        del os.environ[name]  # so that no setting can point the demo at a real warehouse or webhook
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="weaver-demo-")))
        _say("1. Azurite stands in for Azure's queue, and DuckDB for the Warehouse")
        azurite = stack.enter_context(Azurite(accounts=1))
        copy_example("cinema", folder)
        with (folder / CONFIGURATION).open("a") as file:
            # Room for every node. In a crowded run, a worker that comes free may overtake a message.
            file.write("execution: {run: {warehouse_concurrency: 8}}\n")
        os.environ["WEAVER_CONFIG"] = str(folder / CONFIGURATION)
        os.environ["WEAVER_CONNECTION"] = f"duckdb:{folder / '.weaver'}"
        scope = find_scope()
        stack.enter_context(scope.server.held())
        query(scope, "Warehouse/BoxOffice", read_script(folder / "box-office/open.sql"))
        weaver.build(folder)

        _say("\n2. A stand-in for the Functions host starts the real function_app.py")
        host = stack.enter_context(_NarratedHost(REPOSITORY / "function_app.py", azurite.connection_string))
        address = host.serve()
        _say(f"   {', '.join(host.triggers)}")
        logger.addHandler(_Narrator())
        host.start()

        _say("\n3. A pipeline starts a run. Each table gets a message once its parents have loaded")
        _post_a_run(address)
        _say("\n4. The box office changes three bookings, and the pipeline calls again")
        query(scope, "Warehouse/BoxOffice", read_script(folder / "box-office/change.sql"))
        _post_a_run(address)
    _say("\nEverything has stopped, and its files are gone. docs/deploy.md puts the same app on Azure.")


if __name__ == "__main__":
    try:
        main()
    except NotInstalled as error:
        sys.exit(str(error))
