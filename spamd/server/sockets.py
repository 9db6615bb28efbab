"""Binds the listening sockets. The main process holds them, so they outlive any one worker."""

import errno
import os
import socket
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from spamd.config.addresses import Address
from spamd.config.schema import Settings
from spamd.errors import SpamdError

_BACKLOG = 1_024


@contextmanager
def listening(settings: Settings) -> Iterator[dict[str, socket.socket]]:
    with ExitStack() as stack:
        sockets = {}
        for name, address in settings.listeners().items():
            if address.path:
                stack.callback(_remove_if_dead, address.path)  # By then the socket is closed.
            try:
                sockets[name] = stack.enter_context(_bind(address, int(settings.access.socket_mode, 8)))
            except OSError as error:
                reason = (
                    os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror or error
                )
                raise SpamdError(
                    f"cannot listen for {name} on {address}: {reason}; change [{name}] listen"
                    + (", or stop what listens there" if error.errno == errno.EADDRINUSE else "")
                ) from error
        yield sockets


def address_of(sock: socket.socket) -> Address:
    name = sock.getsockname()
    return Address(path=name) if isinstance(name, str) else Address(*name[:2])


def _bind(address: Address, mode: int) -> socket.socket:
    if not address.path:
        family, *_, endpoint = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)[0]
        both = address.host == "::" and socket.has_dualstack_ipv6()
        return socket.create_server(endpoint, family=family, backlog=_BACKLOG, dualstack_ipv6=both)
    _remove_if_dead(address.path)
    sock = socket.socket(socket.AF_UNIX)
    try:
        sock.bind(address.path)
        os.chmod(address.path, mode)
        sock.listen(_BACKLOG)
    except OSError:
        sock.close()
        raise
    return sock


def _remove_if_dead(path: str) -> None:
    """Remove a socket file that nothing listens on, and never any other file."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        if stat.S_ISSOCK(os.lstat(path).st_mode) and probe.connect_ex(path) == errno.ECONNREFUSED:
            os.unlink(path)
