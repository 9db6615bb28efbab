"""IMAPClient on a socket whose every answer is bounded in time and size.

The library's own timeout starts again with each byte, and it believes any length that a server announces.
"""

import imaplib
import socket
import ssl
import time
from contextlib import suppress

from imapclient import IMAPClient

from spamd.config.imap import ImapUrl

MAX_ANSWER = 64 << 20
_SLOWEST_BYTES_A_SECOND = 32 << 10


class Transport(imaplib.IMAP4):
    def __init__(self, url: ImapUrl, tls: ssl.SSLContext | None, seconds: float) -> None:
        self._tls, self._seconds = tls, seconds
        self._received = bytearray()
        self._deadline, self._allowance = time.monotonic() + seconds, MAX_ANSWER
        try:
            super().__init__(url.host, url.port, seconds)
        except BaseException:
            self.shutdown()
            raise

    def open(self, host: str = "", port: int = 0, timeout: float | None = None) -> None:
        self.host, self.port = host, port
        self.sock = socket.create_connection((host, port), timeout)
        self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._tls:
            self.sock = self._tls.wrap_socket(self.sock, server_hostname=host)

    def start_tls(self, context: ssl.SSLContext) -> None:
        if self.xatom("STARTTLS")[0] != "OK":
            raise self.abort("STARTTLS was refused")
        # RFC 3501, 6.2.1: nothing that came before the handshake is to be believed.
        self._received.clear()
        self.untagged_responses.clear()
        self.sock = context.wrap_socket(self.sock, server_hostname=self.host)
        self.capabilities = tuple(b" ".join(self.capability()[1]).decode().upper().split())

    def forget_answers(self) -> None:
        """What a server says unasked would pile up for as long as the connection lasts."""
        self.untagged_responses.clear()

    def unparsed_answers(self, commands: list[str]) -> list[bytes]:
        """Send commands in one go (RFC 3501, 5.5), and return their untagged lines as they come."""
        prefix, lines, waiting = b"%sP" % self.tagpre, [], len(commands)  # type: ignore[str-format]
        self.send(b"".join(b"%s%d %s\r\n" % (prefix, n, each.encode()) for n, each in enumerate(commands)))
        while waiting:
            line = self.readline()
            is_tagged = line.startswith(prefix)
            if line.startswith(b"* BYE") or (is_tagged and line.upper().split()[1:2] != [b"OK"]):
                raise self.abort(line.decode(errors="replace").strip())
            if is_tagged:
                waiting -= 1
            else:
                lines.append(line)
        return lines

    def send(self, data: bytes) -> None:  # type: ignore[override]
        # A request for more, which a server could repeat forever, does not start the clock again.
        if data.startswith(self.tagpre):  # type: ignore[arg-type]
            self._deadline, self._allowance = time.monotonic() + self._seconds, MAX_ANSWER
        self.sock.settimeout(self._seconds)
        self.sock.sendall(data)

    def read(self, size: int) -> bytes:
        if size > MAX_ANSWER:
            raise self.abort(f"an answer is larger than {MAX_ANSWER >> 20} MiB")
        while len(self._received) < size:
            self._receive()
        return self._take(size)

    def readline(self) -> bytes:
        searched = 0
        while (end := self._received.find(b"\n", searched)) < 0:
            searched = len(self._received)
            self._receive()
        return self._take(end + 1)

    def shutdown(self) -> None:
        with suppress(AttributeError, OSError):
            self.sock.close()

    def _take(self, size: int) -> bytes:
        taken = bytes(self._received[:size])
        del self._received[:size]
        # A short line costs far more memory than its bytes once it is parsed.
        self._allowance -= 256
        return taken

    def _receive(self) -> None:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        if self._allowance < 0:
            raise self.abort(f"an answer is larger than {MAX_ANSWER >> 20} MiB")
        self.sock.settimeout(min(left, self._seconds))
        if not (data := self.sock.recv(1 << 16)):
            raise self.abort("the server closed the connection")
        self._received += data
        self._allowance -= len(data)
        self._deadline += len(data) / _SLOWEST_BYTES_A_SECOND


class BoundedClient(IMAPClient):  # type: ignore[misc]
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        super().__init__(transport.host, transport.port, ssl=False)
        self.normalise_times = False
        transport.debug = 0  # The library's trace would hand secrets to the logging module.

    def _create_IMAP4(self) -> Transport:
        return self._transport
