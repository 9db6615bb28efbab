"""Reads store URLs. No message from here quotes one, since it may hold a password."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import parse_qsl, unquote

from spamd.config.addresses import Address
from spamd.config.schema import data_folder
from spamd.errors import SettingsError

Topology = Literal["single", "sentinel", "cluster"]

_SCHEMES: dict[str, Topology] = {
    "redis": "single",
    "rediss": "single",
    "unix": "single",
    "redis+sentinel": "sentinel",
    "rediss+sentinel": "sentinel",
    "redis+cluster": "cluster",
    "rediss+cluster": "cluster",
}
_OPTIONS = ("db", "username", "password", "sentinel_password", "ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_ESCAPING = "percent-encode any / ? # or @ in the password"


@dataclass(frozen=True, slots=True)
class RedisUrl:
    name: str
    topology: Topology
    addresses: tuple[Address, ...]
    service: str
    database: int
    tls: bool
    ca_file: str | None
    cert_file: str | None
    key_file: str | None
    username: str | None
    password: str | None = field(repr=False)
    sentinel_password: str | None = field(repr=False)

    def hide_passwords(self, text: str) -> str:
        for secret in filter(None, (self.password, self.sentinel_password)):
            text = text.replace(secret, "***")
        return text


def parse_url(url: str) -> Path | RedisUrl:
    """A path means SQLite."""
    if not url.strip():
        return data_folder() / "spamd.db"
    scheme, separator, rest = url.strip().partition("://")
    scheme = scheme.lower()
    if scheme == "sqlite":
        if not rest.startswith("/") or rest in ("/", "/:memory:"):
            raise _wrong("write sqlite:///relative.db or sqlite:////absolute.db")
        return Path(rest[1:])
    if not separator or scheme not in _SCHEMES:
        raise _wrong(
            f"it must start with one of {', '.join(f'{known}://' for known in (*_SCHEMES, 'sqlite'))}"
        )
    return _redis_url(scheme, rest)


def _redis_url(scheme: str, rest: str) -> RedisUrl:
    rest, _, query = rest.partition("?")
    options = dict(parse_qsl(query.replace("+", "%2B"), keep_blank_values=True))
    if not options.keys() <= set(_OPTIONS):
        raise _wrong(f"the options after ? are {', '.join(_OPTIONS)}; {_ESCAPING}")
    credentials, _, place = rest.rpartition("@")
    username, _, password = credentials.partition(":")
    topology, service = _SCHEMES[scheme], ""
    addresses: tuple[Address, ...]
    if scheme == "unix":
        if not place.startswith("/"):
            raise _wrong("write unix:///path/to/redis.sock")
        addresses, database = (Address(path=unquote(place)),), ""
    else:
        hosts, _, database = place.partition("/")
        addresses = tuple(
            _address(host, 26379 if topology == "sentinel" else 6379) for host in hosts.split(",")
        )
    if topology == "sentinel":
        service, _, database = database.partition("/")
        if not service:
            raise _wrong("name the primary, as in redis+sentinel://host:26379,host:26379/name")
    if topology == "single" and len(addresses) > 1:
        raise _wrong("several hosts need redis+sentinel:// or redis+cluster://")
    database = options.get("db") or database.strip("/") or "0"
    if not re.fullmatch("[0-9]{1,9}", database) or (topology == "cluster" and int(database)):
        raise _wrong("the database after the host must be a number, and 0 in a Cluster")
    return RedisUrl(
        name=f"{scheme}://{place}",
        topology=topology,
        addresses=addresses,
        service=unquote(service),
        database=int(database),
        tls=scheme.startswith("rediss"),
        ca_file=options.get("ssl_ca_certs"),
        cert_file=options.get("ssl_certfile"),
        key_file=options.get("ssl_keyfile"),
        username=unquote(username) or options.get("username"),
        password=unquote(password) or options.get("password"),
        sentinel_password=options.get("sentinel_password"),
    )


def _address(host: str, default_port: int) -> Address:
    if not host:
        raise _wrong("it names no host")
    try:
        return Address.parse(host if ":" in host.rpartition("]")[2] else f"{host}:{default_port}")
    except ValueError:
        raise _wrong(f"expected HOST:PORT with a port up to 65535; {_ESCAPING}") from None


def _wrong(advice: str) -> SettingsError:
    return SettingsError(f"the store URL is not valid: {advice}")
