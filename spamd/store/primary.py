"""Finds and keeps a connection to the one Redis server that holds our keys.

All keys share a hash tag, so a single server, a Sentinel group and a Cluster differ only in how the
primary is found.
"""

import ssl
import time
from collections.abc import Callable
from typing import Any, TypeVar

import redis
from redis.backoff import NoBackoff
from redis.crc import key_slot
from redis.retry import Retry

from spamd.config.addresses import Address
from spamd.config.schema import StoreSettings
from spamd.errors import StoreUnavailable
from spamd.store.urls import RedisUrl

T = TypeVar("T")

_RECHECK_SECONDS = 1.0
"""A deposed primary takes writes for some seconds more and then loses them, so Sentinel is asked often."""


class Primary:
    def __init__(self, url: RedisUrl, settings: StoreSettings) -> None:
        self._url, self._settings = url, settings
        self._guides = list(url.addresses)
        self._clients: dict[Address, redis.Redis] = {}
        self._address: Address | None = None
        self._found_at = 0.0

    def run(self, work: Callable[[Any], T]) -> T:
        """Call `work` with a client of the primary. It may be called twice, so it must be repeatable."""
        try:
            try:
                return work(self._client(self._locate()))
            except redis.RedisError as error:
                self._address = None
                if isinstance(error, redis.TimeoutError):
                    raise
                client = self._client(self._locate())
                # A demoted primary keeps its clients. The same address may lead to the new one.
                client.connection_pool.disconnect(inuse_connections=False)
                if not self._url.password:
                    # A server that wants one may hang up on a long command. A short one is told why.
                    client.ping()
                return work(client)
        except (redis.RedisError, OSError) as error:
            self._address = None
            raise StoreUnavailable(f"{self._url.name}: {self._url.hide_passwords(_cause(error))}") from None

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    def _locate(self) -> Address:
        if self._url.topology == "single":
            return self._url.addresses[0]
        known = self._address
        if known and (
            self._url.topology == "cluster" or time.monotonic() < self._found_at + _RECHECK_SECONDS
        ):
            return known
        failure: Exception = redis.ConnectionError("no server knows the primary")
        for guide in list(self._guides):
            try:
                found = (
                    self._ask_sentinel(guide) if self._url.topology == "sentinel" else self._ask_node(guide)
                )
            except redis.RedisError as error:
                failure = error
                self._guides = [*(other for other in self._guides if other != guide), guide]
            else:
                self._address, self._found_at = found, time.monotonic()
                return found
        if known:
            self._found_at = time.monotonic() + 10 * _RECHECK_SECONDS
            return known
        raise failure

    def _ask_sentinel(self, sentinel: Address) -> Address:
        client: Any = self._client(sentinel, is_sentinel=True)
        answer = client.execute_command("SENTINEL", "get-master-addr-by-name", self._url.service)
        if not answer:
            raise redis.ResponseError(f'Sentinel {sentinel} watches no primary named "{self._url.service}"')
        return Address(answer[0].decode(), int(answer[1]))

    def _ask_node(self, node: Address) -> Address:
        client: Any = self._client(node)
        slot = key_slot(f"{{{self._settings.prefix}}}".encode())
        for first, last, *servers in client.execute_command("CLUSTER", "SLOTS"):
            if first <= slot <= last:
                owners = [Address((host or b"").decode() or node.host, port) for host, port, *_ in servers]
                self._guides += [owner for owner in owners if owner not in self._guides]
                return owners[0]
        raise redis.ResponseError(f"no Cluster node serves slot {slot}")

    def _client(self, address: Address, is_sentinel: bool = False) -> redis.Redis:
        if address not in self._clients:
            url, settings = self._url, self._settings
            timeout = min(settings.timeout_seconds, 1.0) if is_sentinel else settings.timeout_seconds
            place: dict[str, Any] = {"host": address.host, "port": address.port}
            if address.path:
                place = {"connection_class": redis.UnixDomainSocketConnection, "path": address.path}
            elif url.tls:
                place |= {"connection_class": _TlsConnection, "context": _tls_context(url, settings)}
            pool = redis.ConnectionPool(
                db=0 if is_sentinel else url.database,
                username=None if is_sentinel else url.username,
                password=url.sentinel_password if is_sentinel else url.password,
                socket_timeout=timeout,
                socket_connect_timeout=timeout,
                retry=Retry(NoBackoff(), 0),
                protocol=2,
                **place,
            )
            self._clients[address] = redis.Redis.from_pool(pool)
        return self._clients[address]


class _TlsConnection(redis.Connection):
    """The client's own class always trusts the system's authorities too, whatever file it is given."""

    def __init__(self, context: ssl.SSLContext, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self._context = context

    def _connect(self) -> ssl.SSLSocket:
        with super()._connect() as plain:  # type: ignore[no-untyped-call]
            return self._context.wrap_socket(plain, server_hostname=self.host)


def _tls_context(url: RedisUrl, settings: StoreSettings) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=url.ca_file or settings.ca_file)
    if url.cert_file:
        context.load_cert_chain(url.cert_file, url.key_file, password="")
    return context


def _cause(error: Exception) -> str:
    # A pipeline's error quotes the command, with whole lessons in it.
    text = str(error).rpartition("caused error: ")[2].partition(" script: ")[0].strip("(',) ")
    if isinstance(error, redis.exceptions.OutOfMemoryError) or "maxmemory" in text:
        return "Redis is full; raise its maxmemory or lower [expiry] max_lessons"
    # Before a client has signed in, Redis refuses a long command as a protocol error.
    if isinstance(error, redis.AuthenticationError) or "unauthenticated" in text:
        return "Redis refused the user name or password; give them as redis://USER:PASSWORD@HOST"
    if isinstance(error, redis.ReadOnlyError):
        return "this Redis is a replica; name the primary, or use a redis+sentinel:// URL"
    if isinstance(error, redis.exceptions.AskError):
        return (
            "another Cluster node holds the keys; use a redis+cluster:// URL, or wait for resharding to end"
        )
    return text.removeprefix("FORMAT ")[:300]
