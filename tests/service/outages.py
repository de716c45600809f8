"""Ways to take the database or the disk away from a test's own server."""

import errno
import select
import socket
import threading
from contextlib import suppress

import pytest
from prometheus_client.parser import text_string_to_metric_families


def assert_unavailable(reply, code=None):
    assert reply.status_code == 503, reply.text
    assert int(reply.headers["Retry-After"]) > 0
    assert code in (None, reply.json()["code"]), reply.text


def failing_checks(client):
    """The checks that the metrics report as failed. Readiness must agree with them."""
    families = text_string_to_metric_families(client.get("/metrics").text)
    [samples] = [family.samples for family in families if family.name == "fairshift_ready"]
    failing = {sample.labels["check"] for sample in samples if not sample.value}
    assert client.get("/readyz").status_code == (503 if failing else 200)
    assert client.get("/healthz").status_code == 200
    return failing


def fill(path):
    with path.open("wb", buffering=0) as file, pytest.raises(OSError, check=lambda e: e.errno == errno.ENOSPC):
        file.writelines(bytes(4096) for _ in range(2**14))


class Relay:
    """Stands before a port on this machine. While `silent`, it drops every byte and closes no socket."""

    def __init__(self, port):
        self.silent = False
        self._target = ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._peers = {}
        self._closed = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self):
        self._closed = True
        self._thread.join()
        for each in (self._listener, *self._peers):
            each.close()

    def _run(self):
        while not self._closed:
            for ready in select.select([self._listener, *self._peers], [], [], 0.1)[0]:
                if ready is self._listener:
                    near, far = ready.accept()[0], socket.create_connection(self._target)
                    self._peers |= {near: far, far: near}
                elif ready in self._peers:
                    self._pass_on(ready)

    def _pass_on(self, source):
        with suppress(OSError):
            if data := source.recv(2**16):
                if not self.silent:
                    self._peers[source].sendall(data)
                return
        source.close()
        other = self._peers.pop(source)
        if not self.silent and self._peers.pop(other, None):
            other.close()
