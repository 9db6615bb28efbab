"""Where to listen or connect, and who may connect."""

import ipaddress
from dataclasses import dataclass
from typing import Self

from spamd.wire.peers import IpAddress, parse_ip


@dataclass(frozen=True, slots=True)
class Address:
    """A TCP endpoint, or a Unix socket if `path` is set."""

    host: str = ""
    port: int = 0
    path: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read HOST:PORT, [IPv6]:PORT, a bare port or unix:PATH, also with Postfix's inet: in front."""
        text = text.strip()
        if text.lower().startswith("unix:") and text[5:]:
            return cls(path=text[5:])
        if text.startswith("/"):
            return cls(path=text)
        host, _, port = text.removeprefix("inet:").rpartition(":")
        if not (port.isascii() and port.isdigit() and int(port) < 65536) or "/" in host or " " in host:
            raise ValueError("expected HOST:PORT with a port up to 65535, or unix:/path")
        try:
            host.encode("idna")
        except UnicodeError:
            raise ValueError("that is not a host name") from None
        return cls(host.strip("[]") or "127.0.0.1", int(port))

    def reaches(self, listener: "Address") -> bool:
        """Whether this address is that listener, as far as can be told without DNS."""
        host, own = (each.host.lower().replace("localhost", "127.0.0.1") for each in (self, listener))
        is_here = host == own or (own in ("0.0.0.0", "::") and host in ("127.0.0.1", "::1"))
        return is_here and (self.port, self.path) == (listener.port, listener.path)

    def __str__(self) -> str:
        if self.path:
            return f"unix:{self.path}"
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True, slots=True)
class Networks:
    members: tuple[ipaddress.IPv4Network | ipaddress.IPv6Network, ...]

    @classmethod
    def parse(cls, *texts: str) -> Self:
        bare = (text.strip().replace("[", "").replace("]", "") for text in texts)
        return cls(tuple(ipaddress.ip_network(text, strict=False) for text in bare))

    def __contains__(self, address: IpAddress | None) -> bool:
        return address is not None and any(address in network for network in self.members)

    def admit(self, peer: object) -> bool:
        """Whether a peer is in these networks. Unix sockets always pass: file permissions guard them."""
        return parse_ip(peer[0]) in self if isinstance(peer, tuple) else isinstance(peer, str | bytes)


LOOPBACK = Networks.parse("127.0.0.0/8", "::1")
