"""A client's IP address in one spelling, whichever protocol reported it."""

import ipaddress
from functools import lru_cache

IpAddress = ipaddress.IPv4Address | ipaddress.IPv6Address


@lru_cache(maxsize=1024)
def parse_ip(text: str) -> IpAddress | None:
    """Mail servers may put "IPv6:" in front (RFC 5321, 4.1.3)."""
    try:
        address = ipaddress.ip_address(text.lower().removeprefix("ipv6:").partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


@lru_cache(maxsize=256)
def ip_address(text: str) -> str:
    """Empty if the text is not an address."""
    return str(parse_ip(text) or "")
