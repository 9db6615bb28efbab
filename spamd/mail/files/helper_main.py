"""A helper process. Its standard input is a socket, which `helpers` holds the other end of."""

import resource
import signal
import socket

import msgspec

from spamd.mail.content import File, Part
from spamd.mail.files.helpers import LENGTH, MAX_CPU_SECONDS, MAX_MEMORY, Answer, Found, Request, framed
from spamd.mail.files.opening import Opener


def main() -> None:
    for limit, most in (
        (resource.RLIMIT_AS, MAX_MEMORY),
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_FSIZE, 0),
    ):
        resource.setrlimit(limit, (most, most))
    connection = socket.socket(fileno=0)
    requests = connection.makefile("rb")
    while length := requests.read(LENGTH.size):
        request = msgspec.msgpack.decode(requests.read(*LENGTH.unpack(length)), type=Request)
        # The signal has no handler, so it ends the process even in the middle of native code.
        signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)
        for found in Opener().open(request.file, requests.read(request.size)):
            connection.sendall(framed(_answer(found)))
        connection.sendall(framed(Answer()))


def _answer(found: Found) -> Answer:
    if isinstance(found, File):
        return Answer(file=found)
    return Answer(part=found) if isinstance(found, Part) else Answer(remark=found)


if __name__ == "__main__":
    main()
