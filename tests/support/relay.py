"""A relay on loopback that can stop passing bytes, as a network does, without closing anything."""

import re
import socket
import threading
from contextlib import suppress


class Relay:
    """Once a client sends the `trigger`, that connection stays open and silent."""

    def __init__(self, url):
        before, host, self._port, after = re.fullmatch(r"(.*@)([\d.]+):(\d+)(.*)", url).groups()
        assert host == "127.0.0.1"
        self._listener, self._open = socket.create_server(("127.0.0.1", 0)), []
        self.url = f"{before}127.0.0.1:{self._listener.getsockname()[1]}{after}"
        self.trigger, self.silenced = None, 0
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                server = socket.create_connection(("127.0.0.1", int(self._port)))
                self._open += [client, server]
                for pair in ((client, server, True), (server, client, False)):
                    threading.Thread(target=self._pass, args=pair, daemon=True).start()

    def _pass(self, source, sink, is_request):
        with suppress(OSError):
            while data := source.recv(65536):
                if is_request and self.trigger and self.trigger.encode() in data.replace(b"\0", b""):
                    self.trigger, self.silenced = None, self.silenced + 1
                    return
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in (self._listener, *self._open):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()
