"""Free loopback ports, and waiting for things."""

import os
import random
import shutil
import socket
import time

import pytest

PATIENCE = 90
"""Seconds to wait for what must happen. It is meant to outlast several stalls of the disk or the CPU."""
STORE_SECONDS = 30
"""The store's timeout, wherever that is not what is tested."""

_given = set()


def free_port():
    """A port below the ephemeral range, in a band of this test worker's own, so no one takes it first."""
    band = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 8
    while True:
        port = 12_000 + band * 2_500 + random.SystemRandom().randrange(2_500)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port not in _given:
            _given.add(port)
            return port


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
