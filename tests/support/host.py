"""Plays the Azure Functions host for a real function_app.py, over a real queue service.

As a worker process, with AzureWebJobsStorage and the app's settings in the environment:

    python -m tests.support.host APP_PATH --slots N --hidden SECONDS [--sweep SECONDS]
"""

import argparse
import inspect
import json
import logging
import os
import re
import runpy
import signal
import sys
import threading
import time
from contextlib import ExitStack, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urljoin, urlsplit

import azure.functions as func
import pytest
from azure.functions.timer import TimerRequest

from tests.support.queue_listener import QueueListener, QueueRules
from tests.support.servers import REPOSITORY

KEY = "test-key"

_log = logging.getLogger("host")


class Host:
    """A context manager. Entering imports the app afresh; queue triggers run only after `start`.

    `slots` replaces the number of messages that host.json lets one queue function run at once. `hidden` is
    how many seconds pass before a dead worker's message returns. `twice` delivers every message twice.
    `shuffle` is a seed, by which deliveries are delayed and so reordered. `queues` overrides keys of
    host.json's `extensions.queues`.
    """

    def __init__(
        self, app_path, connection_string, *, slots=None, hidden=600, twice=False, shuffle=None, queues=None
    ):
        self.triggers: dict[str, dict] = {}
        """Each function's trigger binding, by the function's name."""
        self.errors: list[Exception] = []
        """What the functions raised, which a real host would only log."""
        self._functions = {}
        self._listeners: list[QueueListener] = []
        self._app_path = Path(app_path).resolve()
        self._connection_string = connection_string
        self._base_url = "http://127.0.0.1"
        self._cleanup = ExitStack()

        extensions = json.loads((REPOSITORY / "host.json").read_text())["extensions"]
        self._prefix = extensions.get("http", {}).get("routePrefix", "api")
        settings = extensions["queues"] | (queues or {})
        if slots:
            settings |= {"batchSize": slots - slots // 2, "newBatchThreshold": slots // 2}
        self._rules = QueueRules(
            batch_size=settings["batchSize"],
            new_batch_threshold=settings["newBatchThreshold"],
            max_polling_interval=seconds(settings["maxPollingInterval"]),
            visibility_timeout=round(seconds(settings["visibilityTimeout"])),
            max_dequeue_count=settings["maxDequeueCount"],
            is_base64=settings["messageEncoding"] == "base64",
            hidden=hidden,
            twice=twice,
            shuffle=shuffle,
        )

    def __enter__(self):
        with ExitStack() as cleanup:
            patch = cleanup.enter_context(pytest.MonkeyPatch.context())
            patch.setenv("AzureWebJobsStorage", self._connection_string)
            patch.setattr(sys, "path", [*sys.path, str(self._app_path.parent)])
            names = runpy.run_path(str(self._app_path), run_name="function_app")
            (app,) = (each for each in names.values() if isinstance(each, func.FunctionApp))
            for function in app.get_functions():
                self._index(function)
            cleanup.callback(self.stop)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def http(self, method, url_or_path, body=None, key=True, headers=None) -> func.HttpResponse:
        """`body` is sent as JSON unless it is text or bytes. `key` is True, False or the key to send."""
        url = urljoin(f"{self._base_url}/{self._prefix}/", url_or_path)
        query = dict(parse_qsl(urlsplit(url).query, keep_blank_values=True))
        headers = _lowered(headers)
        if key:
            headers["x-functions-key"] = KEY if key is True else key
        if not isinstance(body, str | bytes | None):
            headers["content-type"] = "application/json"
            body = json.dumps(body)
        content = body.encode() if isinstance(body, str) else body or b""

        for name, trigger in self._triggers_of("httpTrigger"):
            route = _match(f"/{self._prefix}/{trigger.get('route', name)}", urlsplit(url).path)
            if route is None or method.upper() not in trigger.get("methods", [method.upper()]):
                continue
            has_key = KEY in (headers.get("x-functions-key"), query.get("code"))
            if trigger["authLevel"] != "ANONYMOUS" and not has_key:
                return func.HttpResponse(status_code=401)
            request = func.HttpRequest(
                method, url, headers=headers, params=query, route_params=route, body=content
            )
            try:
                return self._invoke(name, request)
            except Exception:
                return func.HttpResponse(status_code=500)
        return func.HttpResponse(status_code=404)

    def serve(self) -> str:
        """Answer HTTP on a loopback port until the host exits. Returns `http://127.0.0.1:PORT`."""
        server = self._cleanup.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Handler))
        server.host = self
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        self._cleanup.callback(server.shutdown)
        self._base_url = f"http://127.0.0.1:{server.server_port}"
        return self._base_url

    def tick(self, function_name, past_due=False) -> None:
        """Fire a timer function, and raise what it raises."""
        timers = [name for name, _ in self._triggers_of("timerTrigger")]
        if function_name not in timers:
            raise LookupError(f"The app has no timer function {function_name}, only {timers}.")
        self._invoke(function_name, TimerRequest(past_due=past_due))

    def start(self) -> None:
        self._listeners = self._listeners or [
            QueueListener(
                self._connection_string, trigger["queueName"], partial(self._invoke, name), self._rules
            )
            for name, trigger in self._triggers_of("queueTrigger")
        ]

    def stop(self) -> None:
        """Stop listening, once the messages in hand are done."""
        with ExitStack() as stopping:
            while self._listeners:
                stopping.callback(self._listeners.pop().stop)

    def drain(self, timeout=120) -> None:
        """Listen until the queues are empty, delayed messages included, and no function is running."""
        self.start()
        deadline = time.monotonic() + timeout
        # Twice over, since a message can move to a queue that was just seen to be empty.
        while not all(listener.is_idle() for listener in self._listeners * 2):
            if time.monotonic() > deadline:
                raise TimeoutError(f"Messages remain after {timeout} s. Functions raised: {self.errors}")
            time.sleep(0.05)

    def _index(self, function) -> None:
        """Refuse what the real host would refuse at start-up."""
        name = function.get_function_name()
        inputs = [each for each in map(json.loads, function.get_raw_bindings()) if each["name"] != "$return"]
        if len(inputs) != 1:
            raise NotImplementedError(f"{name} has bindings other than its trigger.")
        (trigger,) = inputs
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,127}", name) or name.lower() == "host":
            raise ValueError(f"Azure does not allow a function named {name}.")
        if list(inspect.signature(function.get_user_function()).parameters) != [trigger["name"]]:
            raise ValueError(f"The one parameter of {name} must be named {trigger['name']}.")
        self.triggers[name] = trigger
        self._functions[name] = function.get_user_function()

    def _triggers_of(self, kind):
        return [(name, trigger) for name, trigger in self.triggers.items() if trigger["type"] == kind]

    def _invoke(self, name, argument):
        try:
            return self._functions[name](**{self.triggers[name]["name"]: argument})
        except Exception as error:
            _log.exception("Function %s failed", name)
            self.errors.append(error)
            raise


class _Handler(BaseHTTPRequestHandler):
    def _answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.host.http(self.command, self.path, body, key=False, headers=dict(self.headers))
        self.send_response(reply.status_code)
        for name, value in {"content-type": reply.mimetype, **_lowered(reply.headers)}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(reply.get_body())))
        self.end_headers()
        self.wfile.write(reply.get_body())

    do_GET = do_POST = do_PUT = do_DELETE = _answer

    def log_message(self, *_):
        pass


def seconds(timespan: str) -> float:
    """The length of one of host.json's hh:mm:ss values."""
    hours, minutes, rest = map(float, timespan.split(":"))
    return hours * 3600 + minutes * 60 + rest


def _lowered(headers) -> dict[str, str]:
    return {name.lower(): value for name, value in dict(headers or {}).items()}


def _match(route: str, path: str) -> dict[str, str] | None:
    found = re.fullmatch(
        re.sub(r"\\{(\w+)\\}", r"(?P<\1>[^/]+)", re.escape(route)) + "/?", path, re.IGNORECASE
    )
    return found and {name: unquote(value) for name, value in found.groupdict().items()}


def main() -> None:
    parser = argparse.ArgumentParser(description="Run an app's queue functions until terminated.")
    parser.add_argument("app_path")
    parser.add_argument("--slots", type=int, help="messages at once, for each queue function")
    parser.add_argument(
        "--hidden", type=int, default=600, help="seconds before a dead worker's message returns"
    )
    parser.add_argument("--sweep", type=float, help="seconds between ticks of the timer function `sweep`")
    options = parser.parse_args()

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    storage = os.environ["AzureWebJobsStorage"]  # noqa: SIM112
    with Host(options.app_path, storage, slots=options.slots, hidden=options.hidden) as host:
        if options.sweep and "sweep" not in host.triggers:
            parser.error("the app has no function named sweep")
        host.start()
        print("ready", flush=True)
        while True:
            time.sleep(options.sweep or 3600)
            if options.sweep:
                with suppress(Exception):  # Already logged, and a real host goes on to the next tick.
                    host.tick("sweep")


if __name__ == "__main__":
    main()
