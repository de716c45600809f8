"""HTTP/1.1 for clients that offer to upgrade the connection, as Java's does with `Upgrade: h2c`.

A server may ignore the offer (RFC 9110, section 7.8), but uvicorn's fast parser then drops the request's body. Its
other parser does not, but would slow every prediction. So such a request is parsed again, without the offer.
That parser also takes an address and headers of any length, which this one does not.
"""

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from fairshift_service.web.problems import Refusal, problem_response

# Twice the longest address that the parser takes.
_MAX_HEAD_BYTES = 2**17


class HttpProtocol(HttpToolsProtocol):
    _head_bytes: int | None = 0
    """What has come of a request whose headers have not ended."""

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        while data:
            try:
                self.parser.feed_data(data)
                if (self._head_bytes or 0) > _MAX_HEAD_BYTES:
                    self._refuse()
                return
            except httptools.HttpParserError:
                self._refuse()
                return
            except httptools.HttpParserUpgrade as offer:
                if self.parser.get_method() == b"CONNECT":  # an upgrade by its nature, and no route's method
                    self._refuse()
                    return
                data = self._head_without_offer() + data[offer.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn sets its own

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def _refuse(self) -> None:
        """As a problem document, like every other error. uvicorn's own reply is plain text."""
        reply = problem_response(Refusal("invalid_http", status=400, headers={"Connection": "close"}))
        fields = [b"%b: %b" % field for field in reply.raw_headers]
        self.transport.write(b"\r\n".join([b"HTTP/1.1 400 Bad Request", *fields, b"", reply.body]))
        self.transport.close()

    def _head_without_offer(self) -> bytes:
        start = b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        fields = [b"%b: %b" % field for field in self.headers if field[0] != b"upgrade"]
        return b"\r\n".join([start, *fields, b"", b""])
