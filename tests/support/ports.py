"""Free loopback ports, and waiting for things."""

import atexit
import itertools
import os
import shutil
import socket
import time
from functools import cache

import pytest

PATIENCE = 90
"""Seconds to wait for what must happen. It is meant to outlast several stalls of the disk or the CPU."""
STORE_SECONDS = 30
"""The store's timeout, wherever that is not what is tested."""

_BAND = 1_000
_BANDS = range(12_000, 32_000, _BAND)
"""They lie below the ephemeral range."""


def _try_to_bind(sock, port):
    try:
        sock.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True


@cache
def _own_band():
    """A process owns a band by holding its first port, so that test runs side by side share no port."""
    holder = socket.socket()
    atexit.register(holder.close)
    first = next(port for port in _BANDS if _try_to_bind(holder, port))
    return itertools.cycle(range(first + 1, first + _BAND))


def free_port():
    """A port that no other test takes before its server has started."""
    with socket.socket() as probe:
        return next(port for port in _own_band() if _try_to_bind(probe, port))


def wait_until(condition, what="the condition", seconds=PATIENCE):
    """Poll until `condition` returns something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.03)
    return result


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def need(program):
    """The path of a program. Without it the test skips."""
    path = shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin")
    return path or pytest.skip(f"{program} is not installed")
