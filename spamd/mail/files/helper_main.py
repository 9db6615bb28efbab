"""A helper process. Its standard input is a socket, which `helpers` holds the other end of."""

import resource
import signal
import socket
import sys

import msgspec

from spamd.mail.content import File, Part
from spamd.mail.files.helpers import LENGTH, MAX_CPU_SECONDS, MAX_MEMORY, Answer, Found, Request, framed
from spamd.mail.files.opening import Opener

_FILES_IN_A_LIFE = 1000
"""Then a new process takes over, so that no small leak in a library adds up to MAX_MEMORY."""


def main() -> None:
    for limit, most in (
        (resource.RLIMIT_AS, MAX_MEMORY),
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_FSIZE, 0),
    ):
        resource.setrlimit(limit, (most, most))
    connection = socket.socket(fileno=0)
    requests = connection.makefile("rb")
    served = 0
    while length := requests.read(LENGTH.size):
        request = msgspec.msgpack.decode(requests.read(*LENGTH.unpack(length)), type=Request)
        # The signal has no handler, so it ends the process even in the middle of native code.
        signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)
        for found in Opener().open(request.file, requests.read(request.size)):
            connection.sendall(framed(_answer(found)))
        served += 1
        # archi never frees an archive, and one of those can hold many megabytes.
        connection.sendall(framed(Answer(is_worn_out=served >= _FILES_IN_A_LIFE or "archi" in sys.modules)))


def _answer(found: Found) -> Answer:
    if isinstance(found, File):
        return Answer(file=found)
    return Answer(part=found) if isinstance(found, Part) else Answer(remark=found)


if __name__ == "__main__":
    main()
