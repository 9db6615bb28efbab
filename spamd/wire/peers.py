"""A client's IP address in one spelling, whichever protocol reported it."""

import ipaddress
from functools import lru_cache


@lru_cache(maxsize=256)
def ip_address(text: str) -> str:
    """Empty if the text is not an address. Mail servers may put "IPv6:" in front (RFC 5321, 4.1.3)."""
    try:
        address = ipaddress.ip_address(text.lower().removeprefix("ipv6:").partition("%")[0])
    except ValueError:
        return ""
    return str(getattr(address, "ipv4_mapped", None) or address)
