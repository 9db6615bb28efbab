"""Stores of every kind, and groups of Redis servers."""

import itertools
from contextlib import ExitStack, contextmanager

import fakeredis

from spamd.config.schema import StoreSettings
from spamd.store.opening import open_store
from spamd.store.redis import RedisStore
from spamd.store.sqlite import ScratchStore
from tests.support.ports import STORE_SECONDS, free_port, wait_until
from tests.support.redis import RedisServer

KINDS = ("sqlite", "redis", "valkey", "fakeredis", "memory")
_numbers = itertools.count()


class _Fake:
    def __init__(self):
        self.client = fakeredis.FakeRedis(server=fakeredis.FakeServer(), protocol=2)
        # The fake makes its database at the first connection, without a lock. Threads could each get one.
        self.client.ping()

    def run(self, work):
        return work(self.client)

    def close(self):
        pass


@contextmanager
def store_maker(kind, folder):
    """A function that opens a new, empty store at each call."""
    with ExitStack() as stack:
        if kind in ("redis", "valkey"):
            server = stack.enter_context(RedisServer(folder, "--appendonly", "no", program=f"{kind}-server"))

        def make():
            name = f"model{next(_numbers)}"
            if kind == "memory":
                return ScratchStore()
            if kind == "fakeredis":
                return RedisStore(kind, _Fake(), StoreSettings())
            url = f"sqlite:///{folder}/{name}.db" if kind == "sqlite" else server.url
            return open_store(StoreSettings(url, prefix=name, timeout_seconds=STORE_SECONDS))

        yield make


class Sentinel(RedisServer):
    def __init__(self, folder, primary):
        super().__init__(folder)
        # A stall of two seconds makes Sentinel sit out thirty, and it never promotes a replica that was
        # cut off for ten times down-after-milliseconds before it noticed.
        (self.folder / "sentinel.conf").write_text(
            f"bind 127.0.0.1\nport {self.port}\nsentinel monitor mail 127.0.0.1 {primary.port} 1\n"
            "sentinel down-after-milliseconds mail 5000\nsentinel failover-timeout mail 10000\n"
        )
        self.url = f"redis+sentinel://127.0.0.1:{free_port()},127.0.0.1:{self.port}/mail"

    def command(self):
        return [self.program, "sentinel.conf", "--sentinel"]


@contextmanager
def replicated(folder):
    with (
        RedisServer(folder / "primary") as primary,
        RedisServer(folder / "replica", "--replicaof", "127.0.0.1", primary.port) as replica,
    ):
        wait_until(lambda: replica.client.info()["master_link_status"] == "up", "the replica to link up")
        wait_until(lambda: primary.client.info().get("slave0", {}).get("state") == "online", "its first ack")
        yield primary, replica


@contextmanager
def cluster(folder, size=3):
    with ExitStack() as stack:
        nodes, buses = [], [free_port() for _ in range(size)]
        for number, bus in enumerate(buses):
            options = ("--cluster-enabled", "yes", "--cluster-port", bus)
            node = stack.enter_context(RedisServer(folder / f"node{number}", *options))
            first, last = 16_384 * number // size, 16_384 * (number + 1) // size - 1
            node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", first, last)
            node.client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
            nodes.append(node)
            node.client.execute_command("CLUSTER", "MEET", "127.0.0.1", nodes[0].port, buses[0])
        for node in nodes:
            wait_until(lambda node=node: b"state:ok" in node.client.execute_command("CLUSTER", "INFO"))
        yield nodes
