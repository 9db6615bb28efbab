"""The [dns] section."""

import ipaddress
from dataclasses import dataclass
from typing import Annotated, Self

from msgspec import Meta

from spamd.config.addresses import Address


class NameServer(Address):
    @classmethod
    def parse(cls, text: str) -> Self:
        """An IP address, with or without a port. A host name would itself need a name server."""
        try:
            return cls(str(ipaddress.ip_address(text.strip().strip("[]"))), 53)
        except ValueError:
            pass
        try:
            address = Address.parse(text if ":" in text else "")
            host = "127.0.0.1" if address.host.lower() == "localhost" else address.host
            return cls(str(ipaddress.ip_address(host)), address.port or 53)
        except ValueError:
            raise ValueError("expected an IP address such as 127.0.0.1, 127.0.0.1:53 or [::1]:53") from None


@dataclass(frozen=True, slots=True)
class DnsSettings:
    servers: tuple[NameServer, ...] = ()
    timeout_seconds: Annotated[float, Meta(ge=0.01, le=15, description="a number from 0.01 to 15")] = 3.0
