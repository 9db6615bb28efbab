"""Tells systemd the daemon's state, as sd_notify(3) describes."""

import os
import socket
from contextlib import suppress


def notify(state: str) -> None:
    if target := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
            sock.sendto(state.encode(), "\0" + target[1:] if target.startswith("@") else target)
