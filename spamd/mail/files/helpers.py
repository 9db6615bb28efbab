"""The processes in which files are parsed, so that a crash, a hang or a bomb costs one attachment.

A helper starts when it is first needed, and serves one file at a time until its socket closes. It is sent a
`File` and its bytes. It sends each thing as soon as it finds it, so that its death loses only the rest.
"""

import atexit
import os
import signal
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from queue import LifoQueue

import msgspec

from spamd.mail.content import File, Part, Remark

MAX_HELPERS = 4
MAX_MEMORY = 768 << 20
MAX_CPU_SECONDS = 2.0
"""For one attachment. Unlike time by the clock, it is much the same under any load."""
MAX_SECONDS = 10.0
"""By the clock, for a helper that hangs without working."""

Found = File | Part | Remark
LENGTH = struct.Struct("!I")

_COMMAND = (sys.executable, "-B", "-P", "-m", "spamd.mail.files.helper_main")
_MAX_ANSWER = 4 << 20


class Request(msgspec.Struct):
    file: File
    size: int


class Answer(msgspec.Struct, omit_defaults=True):
    """One that holds nothing found is the last."""

    file: File | None = None
    part: Part | None = None
    remark: Remark | None = None
    is_worn_out: bool = False
    """The helper asks to be replaced."""


class NotRead(Exception):
    """Its text is the reason."""


def framed(value: Request | Answer) -> bytes:
    data = msgspec.msgpack.encode(value)
    return LENGTH.pack(len(data)) + data


class Helper:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._socket: socket.socket
        self._received = bytearray()

    def open(self, file: File, size: int, chunks: Iterable[bytes]) -> Iterator[Found]:
        """Raises NotRead after giving what was found until then."""
        deadline, is_fit = time.monotonic() + MAX_SECONDS, False
        try:
            if not self._process or self._process.poll() is not None:
                self._start()
            self._socket.settimeout(MAX_SECONDS)
            self._socket.sendall(framed(Request(file, size)))
            for chunk in chunks:
                self._socket.sendall(chunk)
            while found := (answer := self._answer(deadline)).file or answer.part or answer.remark:
                yield found
            is_fit = not answer.is_worn_out
        except TimeoutError:
            raise NotRead("it took too long") from None
        except (OSError, EOFError, msgspec.DecodeError) as error:
            if not self._process:
                raise NotRead(f"no helper process could be started: {error}") from error
            is_out_of_time = self.stop() == -signal.SIGPROF
            raise NotRead("it took too long" if is_out_of_time else "the parser crashed") from error
        finally:
            if not is_fit:
                self.stop()

    def stop(self) -> int | None:
        """Gives the exit status, if there was a process."""
        if not (process := self._process):
            return None
        self._process = None
        self._socket.close()
        self._received.clear()
        process.kill()
        return process.wait()

    def _start(self) -> None:
        self.stop()
        # It is given none of the environment's passwords.
        environment = {
            name: os.environ[name] for name in ("LD_LIBRARY_PATH", "PYTHONHOME") if name in os.environ
        }
        environment |= {"PYTHONPATH": os.pathsep.join(sys.path), "LC_ALL": "C.UTF-8", "OMP_NUM_THREADS": "1"}
        self._socket, theirs = socket.socketpair()
        with theirs:
            quiet = subprocess.DEVNULL
            self._process = subprocess.Popen(
                _COMMAND, stdin=theirs.fileno(), stdout=quiet, stderr=quiet, env=environment, process_group=0
            )

    def _answer(self, deadline: float) -> Answer:
        (length,) = LENGTH.unpack(self._receive(LENGTH.size, deadline))
        if length > _MAX_ANSWER:
            raise EOFError
        return msgspec.msgpack.decode(self._receive(length, deadline), type=Answer)

    def _receive(self, size: int, deadline: float) -> bytearray:
        while len(self._received) < size:
            if (seconds := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            self._socket.settimeout(seconds)
            if not (piece := self._socket.recv(1 << 16)):
                raise EOFError
            self._received += piece
        data = self._received[:size]
        del self._received[:size]
        return data


class Pool:
    """The helper that was used last is used next, so a second one starts only when two are needed at once."""

    def __init__(self) -> None:
        self._fill()
        os.register_at_fork(after_in_child=self._fill)
        atexit.register(self.stop)

    @contextmanager
    def borrowed(self) -> Iterator[Helper]:
        helper = self._idle.get()
        try:
            yield helper
        finally:
            self._idle.put(helper)

    def stop(self) -> None:
        for helper in list(self._idle.queue):
            helper.stop()

    def _fill(self) -> None:
        self._idle: LifoQueue[Helper] = LifoQueue()
        for _ in range(MAX_HELPERS):
            self._idle.put(Helper())


POOL = Pool()
