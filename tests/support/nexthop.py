"""A scriptable SMTP or LMTP server that records what it is given. It runs in threads of its own."""

import contextlib
import re
import socket
import threading
from collections import deque
from dataclasses import dataclass, field

from tests.support.ports import PATIENCE, free_port, wait_until

HANG, DROP = "hang", "drop"
EXTENSIONS = (
    "PIPELINING",
    "SIZE",
    "8BITMIME",
    "SMTPUTF8",
    "DSN",
    "XFORWARD NAME ADDR PROTO HELO SOURCE PORT IDENT",
)


@dataclass
class Delivery:
    mail: str = ""
    """The MAIL command as it came. `rcpts` and `xforward` hold whole commands too."""
    rcpts: list = field(default_factory=list)
    xforward: list = field(default_factory=list)
    data: bytes = b""
    wire: bytes = b""
    """The data before its dots were unstuffed."""
    tls: bool = False

    @property
    def recipients(self):
        return [re.search("<(.*)>", rcpt)[1] for rcpt in self.rcpts]

    def header(self, name):
        """The values of a header, top first."""
        head = re.split(rb"\r?\n\r?\n", self.data, maxsplit=1)[0].decode(errors="replace")
        return re.findall(rf"(?im)^{name}:[ \t]*([^\r\n]*)", head)


class NextHop:
    """A context manager. `delivered` holds what it answered 250 to, unless `keep` takes each Delivery."""

    def __init__(self, *, lmtp=False, extensions=EXTENSIONS, tls=None, path=None, keep=None):
        self.lmtp, self.extensions, self.tls, self.path = lmtp, extensions, tls, path
        self.port = None if path else free_port()
        self.address = f"unix:{path}" if path else f"127.0.0.1:{self.port}"
        self.delivered, self.connections = [], 0
        self.commands = deque(maxlen=1_000) if keep else []
        self._keep = keep or self.delivered.append
        self._script, self._open, self._lock = {}, set(), threading.Lock()

    def answer(self, stage, reply, *, times=None, when=""):
        """Script a stage: "CONNECT", a verb, "BODY" (before it reads the data), "END" (after the dot) or
        "STORED" (when the message is delivered, but not yet acknowledged).

        The reply is a line, HANG, DROP, None for the usual one, or a function that returns one of those.
        `when` must occur in the command; at the END of LMTP, that is each recipient's RCPT command.
        """
        with self._lock:
            self._script[stage, when] = [reply, times]

    def behave(self):
        with self._lock:
            self._script.clear()

    def wait_for(self, count=1, seconds=PATIENCE):
        wait_until(lambda: len(self.delivered) >= count, f"{count} deliveries", seconds)
        return self.delivered

    @property
    def open_connections(self):
        return len(self._open)

    def hang_up(self, farewell=b""):
        """Close every connection, as a server does with idle clients."""
        for connection in list(self._open):
            with contextlib.suppress(OSError):
                connection.send(farewell)
                connection.shutdown(socket.SHUT_RDWR)

    def start(self):
        if self.path:
            self._listener = socket.create_server(str(self.path), family=socket.AF_UNIX)
        else:
            self._listener = socket.create_server(("127.0.0.1", self.port), backlog=512)
        threading.Thread(target=self._accept, args=[self._listener], daemon=True).start()
        return self

    def stop(self):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.hang_up()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def _accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                connection, _ = listener.accept()
                if not self.path:
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.connections += 1
                threading.Thread(target=_Dialogue(self, connection).run, daemon=True).start()

    def _scripted(self, stage, command):
        with self._lock:
            for (its_stage, when), entry in self._script.items():
                if its_stage == stage and when in command and entry[1] != 0:
                    entry[1] = entry[1] and entry[1] - 1
                    break
            else:
                return None
        return entry[0]() if callable(entry[0]) else entry[0]


class _Dialogue:
    def __init__(self, hop, connection):
        self.hop, self.secure, self.delivery = hop, False, Delivery()
        self._use(connection)

    def _use(self, connection):
        self.connection, self.lines = connection, connection.makefile("rb")
        self.hop._open.add(connection)

    def run(self):
        with contextlib.suppress(OSError, EOFError):
            self._say(self._decide("CONNECT", "", "220 next.example ready"))
            while line := self.lines.readline():
                self._obey(line.removesuffix(b"\r\n").decode(errors="surrogateescape"))
        self.lines.close()
        self.connection.close()
        self.hop._open.discard(self.connection)

    def _decide(self, stage, command, usual):
        reply = self.hop._scripted(stage, command) or usual
        if reply == HANG:
            while self.lines.read1():
                pass
        if reply in (HANG, DROP):
            raise EOFError
        return reply

    def _say(self, reply):
        self.connection.sendall(reply.encode(errors="surrogateescape") + b"\r\n")
        if reply.startswith(("421", "221")):
            raise EOFError

    def _usual(self, verb):
        if verb == ("LHLO" if self.hop.lmtp else "EHLO"):
            offers = ["next.example", *self.hop.extensions, *["STARTTLS"] * bool(self.hop.tls)]
            return "".join(f"250-{offer}\r\n" for offer in offers) + "250 HELP"
        if verb in ("EHLO", "LHLO") or (verb == "STARTTLS" and not self.hop.tls):
            return "500 5.5.1 Unknown command"
        needs = {"MAIL": not self.delivery.mail, "RCPT": self.delivery.mail, "DATA": self.delivery.rcpts}
        if not needs.get(verb, True):
            return "503 5.5.1 Out of order"
        return {"DATA": "354 Go on", "QUIT": "221 Bye", "STARTTLS": "220 Go on"}.get(verb, "250 2.0.0 Ok")

    def _obey(self, command):
        self.hop.commands.append(command)
        verb = command.partition(" ")[0].upper()
        reply = self._decide(verb, command, self._usual(verb))
        self._say(reply)
        if reply[0] not in "23":
            return
        if verb == "MAIL":
            self.delivery.mail = command
        elif verb == "RCPT":
            self.delivery.rcpts.append(command)
        elif verb == "XFORWARD":
            self.delivery.xforward.append(command)
        elif verb == "RSET":
            self.delivery = Delivery()
        elif verb == "DATA":
            self._take_message()
        elif verb == "STARTTLS":
            self.hop._open.discard(self.connection)
            self._use(self.hop.tls.wrap_socket(self.connection, server_side=True))
            self.secure = True

    def _take_message(self):
        if early := self._decide("BODY", "", None):
            self._say(early)
            raise EOFError
        lines = [b"\r\n"]
        while (line := self.lines.readline()) != b".\r\n" or not lines[-1].endswith(b"\r\n"):
            if not line:
                raise EOFError
            lines.append(line)
        wire = b"".join(lines)
        data = wire.replace(b"\r\n.", b"\r\n")[2:]
        envelope, self.delivery = self.delivery, Delivery()
        for rcpts in [[rcpt] for rcpt in envelope.rcpts] if self.hop.lmtp else [envelope.rcpts]:
            reply = self._decide("END", " ".join(rcpts), "250 2.0.0 Ok: queued as 4NEXT1")
            if reply.startswith("2"):
                self.hop._keep(Delivery(envelope.mail, rcpts, envelope.xforward, data, wire[2:], self.secure))
                reply = self._decide("STORED", " ".join(rcpts), reply)
            self._say(reply)
