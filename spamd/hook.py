"""spamd-report: hands a user's feedback to the daemon, or keeps it until the daemon can take it.

Every report is first written to a private queue, and one process at a time sends the queue oldest first.
So an old "spam" can never arrive after the "ham" that corrected it.

A user's IMAP command waits for this program. It therefore imports only modules that are built into
Python or that cost next to nothing, and nothing from spamd: the file also runs alone, copied anywhere.
"""

import _socket
import fcntl
import os
import sys
import time

USAGE = """\
usage: spamd-report [OPTIONS] spam|ham|forget [USER] < MESSAGE
       spamd-report [OPTIONS] begin-rescue|end-rescue [USER] < MESSAGE
       spamd-report [OPTIONS] flush

Teaches spamd one message. While spamd or its store is away, the report is kept.
Later calls hand it over, and so does `flush`.
`end-rescue` teaches ham only if `begin-rescue` had the message in the last ten minutes.

  --http ADDRESS     spamd's HTTP listener: HOST:PORT or unix:PATH (default 127.0.0.1:9783)
  --token-file FILE  default: $SPAMD_TOKEN, or else the file `token` in spamd's data folder
  --queue FOLDER     default: `reports` in spamd's data folder
"""

MAX_REPORTS = 10_000
MAX_QUEUE_BYTES = 512 << 20
REPORT_SECONDS = 2.0
FLUSH_SECONDS = 300.0
PAUSE_SECONDS = 10.0
"""After a timeout, reports are only queued for this long, so that moving many messages waits once."""
RESCUE_SECONDS = 600.0

_ACTIONS = ("spam", "ham", "forget", "begin-rescue", "end-rescue")
_NAMING_FIELDS = (b"message-id:", b"date:", b"from:", b"subject:")
_DAY = 86_400
_CHUNK = 1 << 16
_UNRESERVED = frozenset(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~")


class UsageError(Exception):
    pass


class ReportError(Exception):
    pass


class Queue:
    """A file per report, named SEQUENCE-PID-SIZE: the request's target on one line, then the message."""

    def __init__(self, folder: str) -> None:
        os.makedirs(folder, exist_ok=True)
        self.folder = folder
        status = os.stat(folder)
        if status.st_uid != os.geteuid():
            raise ReportError(f"{folder} belongs to uid {status.st_uid}; run as that user, or give --queue")
        if status.st_mode & 0o022:
            raise ReportError(f"others can write to {folder}; run chmod 700 on it")

    def path(self, name: str) -> str:
        return os.path.join(self.folder, name)

    def names(self) -> list[str]:
        """Oldest first."""
        names = os.listdir(self.folder)
        return sorted(name for name in names if name.count("-") == 2 and name.replace("-", "").isdecimal())

    def add(self, target: str, start: bytes, source: int) -> str:
        """The message is `start`, and then what is left to read from `source`."""
        draft = self.path(f"draft.{os.getpid()}")
        try:
            with open(draft, "wb") as file:
                file.write(f"{target}\n".encode())
                size = file.write(start)
                while chunk := os.read(source, _CHUNK):
                    size += file.write(chunk)
                    if size > MAX_QUEUE_BYTES:
                        raise ReportError(f"the message is larger than {MAX_QUEUE_BYTES} bytes")
            if not size:
                raise UsageError("there is no message on standard input")
            names = self.names()
            # The order holds even if the clock is set back.
            sequence = max(time.time_ns(), int(names[-1].split("-")[0]) + 1 if names else 0)
            name = f"{sequence:020}-{os.getpid()}-{size}"
            os.rename(draft, self.path(name))
        finally:
            _remove(draft)
        self._trim([*names, name])
        return name

    def _trim(self, names: list[str]) -> None:
        # Drop the oldest reports, not the newest, since a new one may correct an older one.
        sizes = [int(name.rpartition("-")[2]) for name in names]
        count, total = len(names), sum(sizes)
        for name, size in zip(names, sizes, strict=True):
            if count <= MAX_REPORTS and total <= MAX_QUEUE_BYTES:
                return
            _remove(self.path(name))
            _warn(f"{self.folder} is full; dropped its oldest report")
            count, total = count - 1, total - size

    def make_durable(self, name: str) -> None:
        for path in (self.path(name), self.folder):
            try:
                descriptor = os.open(path, os.O_RDONLY)
            except FileNotFoundError:
                return
            os.fsync(descriptor)
            os.close(descriptor)

    def hand_over(self, daemon: "Daemon", wait_for_turn: bool) -> None:
        """Send every report, or raise at the first that must be kept."""
        # Look again after unlocking: a call that found the lock taken has left its report for us to send.
        while self.names():
            lock = os.open(self.folder, os.O_RDONLY)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait_for_turn else fcntl.LOCK_NB))
            except BlockingIOError:
                return
            else:
                for name in self.names():
                    self._send(daemon, self.path(name))
            finally:
                os.close(lock)

    @staticmethod
    def _send(daemon: "Daemon", path: str) -> None:
        status = daemon.post(path)
        # A report that spamd will never accept must not hold up those behind it.
        if status in (400, 413, 414, 422) or (status == 500 and _age(path) > _DAY):
            _warn(f"spamd answered {status} to a report; dropped it")
        elif status not in (200, None):
            hint = {
                401: "; check the token",
                403: "; check [access] networks and the token's scope",
                503: "; its store is away",
            }
            raise ReportError(f"spamd answered {status}{hint.get(status or 0, '')}")
        _remove(path)


class Daemon:
    """Just enough of HTTP: importing http.client would take longer than all the rest of a call."""

    def __init__(self, address: str, token_file: str, token: str, seconds: float) -> None:
        self._token_file, self._token = token_file, token
        self._seconds, self._deadline = seconds, 0.0
        self._path = address.removeprefix("unix:") if address.startswith(("unix:", "/")) else ""
        host, _, self._port = address.removeprefix("http://").rstrip("/").rpartition(":")
        self._host = os.fsencode(host.strip("[]") or "127.0.0.1")
        has_port = self._port.isdecimal() and int(self._port) < 65536
        if not (self._path or (has_port and b"/" not in self._host)):
            raise UsageError("--http needs HOST:PORT or unix:PATH")

    def post(self, path: str) -> int | None:
        """The answer's status. None if the report was dropped from a full queue meanwhile."""
        self._token = self._token or _read_token(self._token_file)
        if not os.path.exists(path):
            return None
        with open(path, "rb") as file:
            target = file.readline(_CHUNK)
            if not target.startswith(b"/v1/feedback/"):
                return 400
            head = (
                b"POST %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nConnection: close\r\n"
                b"User-Agent: spamd-report\r\nContent-Type: message/rfc822\r\nContent-Length: %d\r\n\r\n"
            ) % (target.strip(), os.fsencode(self._token), os.fstat(file.fileno()).st_size - len(target))
            connection = self._connect()
            try:
                chunk = head + file.read(_CHUNK)
                while chunk:
                    try:
                        self._with_deadline(connection).sendall(chunk)
                    except ConnectionError:
                        break  # A refusal may come before the end of the message.
                    chunk = file.read(_CHUNK)
                return self._status(connection)
            finally:
                connection.close()

    def _connect(self) -> _socket.socket:
        places: list[tuple[int, str | tuple[object, ...]]] = [(_socket.AF_UNIX, self._path)]
        if not self._path:
            found = _socket.getaddrinfo(self._host, int(self._port), 0, _socket.SOCK_STREAM)
            places = [(entry[0], entry[4]) for entry in found]
        while True:
            family, place = places.pop(0)
            connection = _socket.socket(family, _socket.SOCK_STREAM)
            try:
                self._with_deadline(connection).connect(place)
                return connection
            except OSError:
                connection.close()
                if not places:
                    raise

    def _status(self, connection: _socket.socket) -> int:
        answer = b""
        while len(answer) < 12 and (more := self._with_deadline(connection).recv(_CHUNK)):
            answer += more
        if not (answer.startswith(b"HTTP/1.") and answer[9:12].isdigit()):
            raise ReportError("no HTTP answer came; check --http")
        return int(answer[9:12])

    def _with_deadline(self, connection: _socket.socket) -> _socket.socket:
        self._deadline = self._deadline or time.monotonic() + self._seconds
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        connection.settimeout(left)
        return connection


def _read_token(path: str) -> str:
    with open(path, "rb") as file:
        data = file.read(4096)
    is_utf16 = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    token = data.decode("utf-16" if is_utf16 else "utf-8", "replace").lstrip("\ufeff").strip()
    if not (token and token.isprintable()):
        raise ReportError(f"{path} must hold the token alone, on one line")
    return token


def _target(action: str, user: str) -> str:
    quoted = "".join(chr(byte) if byte in _UNRESERVED else f"%{byte:02X}" for byte in os.fsencode(user))
    return f"/v1/feedback/{action}?user={quoted}" if user else f"/v1/feedback/{action}"


def _age(path: str) -> float:
    try:
        return abs(time.time() - os.stat(path).st_mtime)
    except FileNotFoundError:
        return float("inf")


def _remove(path: str) -> None:
    try:  # noqa: SIM105 (contextlib is slow to import)
        os.unlink(path)
    except FileNotFoundError:
        pass


def _warn(text: str) -> None:
    print(f"spamd-report: {text}", file=sys.stderr)


def _describe(error: Exception, subject: str) -> str:
    if isinstance(error, TimeoutError):
        return "spamd took too long"
    if isinstance(error, OSError):
        return f"{error.filename or subject}: {error.strerror}"
    return str(error)


def _parse(arguments: list[str]) -> tuple[dict[str, str], str, str]:
    """Options end at the action, so a user's name is never taken for one."""
    options, words = {}, list(arguments)
    while words and words[0].startswith("-"):
        name, equals, value = words.pop(0).partition("=")
        if name not in ("--http", "--token-file", "--queue") or not (equals or words):
            raise UsageError(f"{name!r} is not an option, or lacks its value")
        options[name] = value if equals else words.pop(0)
    action = words[0].lower() if words else ""
    if len(words) > (2 if action in _ACTIONS else 1 if action == "flush" else -1):
        raise UsageError("expected an action such as spam, ham or forget with at most one user, or flush")
    return options, action, "".join(words[1:])


def _read_start(source: int) -> bytes:
    start = b""
    while len(start) < _CHUNK and (more := os.read(source, _CHUNK - len(start))):
        start += more
    return start


def _lesson(action: str, rescues: str, user: str, start: bytes) -> str:
    """What to report, if anything.

    A rescue may take two IMAP commands, such as an upload to INBOX and then a deletion in Junk. Either alone
    teaches nothing, and between them an empty file waits. Any report ends a rescue, so deleting spam later
    teaches nothing.
    """
    if action == "begin-rescue":
        os.makedirs(rescues, exist_ok=True)
        open(os.path.join(rescues, _rescue_name(user, start)), "w").close()
        return ""
    had_begun = False
    if os.path.isdir(rescues):
        waiting = os.path.join(rescues, _rescue_name(user, start))
        had_begun = _age(waiting) < RESCUE_SECONDS
        _remove(waiting)
    if action == "end-rescue":
        return "ham" if had_begun else ""
    return action


def _rescue_name(user: str, start: bytes) -> str:
    """From the fields that name a message, since a client may add others when it uploads one."""
    from _blake2 import blake2b  # hashlib would load OpenSSL.

    header = start.replace(b"\r", b"").partition(b"\n\n")[0].lower()
    fields = header.replace(b"\n ", b"").replace(b"\n\t", b"").split(b"\n")
    naming = sorted(b"".join(field.split()) for field in fields if field.startswith(_NAMING_FIELDS))
    return blake2b(b"\n".join([os.fsencode(user), *naming]), digest_size=16).hexdigest()


def _sweep(folder: str, prefix: str, seconds: float) -> None:
    for name in os.listdir(folder) if os.path.isdir(folder) else ():
        if name.startswith(prefix) and _age(path := os.path.join(folder, name)) > seconds:
            _remove(path)


def _run(options: dict[str, str], action: str, user: str) -> int:
    data = os.path.join(os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share"), "spamd")
    daemon = Daemon(
        options.get("--http", "127.0.0.1:9783"),
        options.get("--token-file", os.path.join(data, "token")),
        "" if "--token-file" in options else os.environ.get("SPAMD_TOKEN", "").strip(),
        FLUSH_SECONDS if action == "flush" else REPORT_SECONDS,
    )
    queue = Queue(options.get("--queue", os.path.join(data, "reports")))
    pause, rescues, name = queue.path("pause"), queue.path("rescues"), ""
    if action == "flush":
        _sweep(queue.folder, "draft.", _DAY)  # Those of calls that were killed.
        _sweep(rescues, "", RESCUE_SECONDS)
    else:
        source = sys.stdin.fileno()
        start = _read_start(source)
        if not (lesson := _lesson(action, rescues, user, start)):
            # Dovecot logs an error if the rest of the message is left unread.
            while os.read(source, _CHUNK):
                pass
            return 0
        name = queue.add(_target(lesson, user), start, source)
    try:
        if not name or _age(pause) > PAUSE_SECONDS:
            queue.hand_over(daemon, wait_for_turn=not name)
            _remove(pause)
    except (OSError, ReportError) as error:
        if isinstance(error, TimeoutError):
            open(pause, "w").close()
        _warn(f"{_describe(error, 'cannot reach spamd')}; reports kept for later: {len(queue.names())}")
        if not name:
            return 1
    if name:
        queue.make_durable(name)
    return 0


def main() -> int:
    """0: the report was handed over or kept. 1: it was not, or `flush` left some. 2: wrong usage."""
    if sys.argv[1:2] in (["-h"], ["--help"]):
        print(USAGE, end="")
        return 0
    os.umask(0o077)
    try:
        return _run(*_parse(sys.argv[1:]))
    except UsageError as error:
        _warn(f"{error}; see spamd-report --help")
        return 2
    except (OSError, ReportError) as error:
        _warn(_describe(error, "cannot keep the report"))
        return 1
    except KeyboardInterrupt:
        return 1


if __name__ == "__main__":
    sys.exit(main())
