"""List entries that are an IP address or a network. They match the client that handed the message in."""

import ipaddress
import re
from collections.abc import Collection

from spamd.wire.peers import IpAddress

LOOKS_LIKE_IP = re.compile(r"\[?(?:ipv6:)?(?P<ip>[\d.]+|[\da-f]*:[\da-f:.]+)\]?(?P<prefix>/[\d.]+)?\]?", re.I)
_SHORTEST_PREFIX = {4: 8, 6: 7}
"""By IP version. Nobody holds a wider IPv4 network, and fc00::/7 is a site's own."""
_MAPPED_BITS = 96


def read_network(text: str) -> str:
    """In normal form, which has no prefix length for a single address. A ValueError's text is advice."""
    try:
        written = ipaddress.ip_interface(text)
    except ValueError:
        raise ValueError(
            "is neither an IP address such as 192.0.2.7 nor a network such as 192.0.2.0/24"
        ) from None
    if mapped := getattr(written.ip, "ipv4_mapped", None):
        return read_network(f"{mapped}/{written.network.prefixlen - _MAPPED_BITS}")
    network = written.network
    if network.prefixlen < _SHORTEST_PREFIX[network.version]:
        raise ValueError(f"is too wide; the widest network is a /{_SHORTEST_PREFIX[network.version]}")
    if written.ip != network.network_address:
        raise ValueError(f"is not the start of a network; write {network}, or {written.ip} alone")
    return str(written.ip if network.num_addresses == 1 else network)


def prefix_length_in(key: str) -> str:
    """Of the entry that this key is for. It is empty unless that is a network or an IP address."""
    # An excuse's key starts with a mark.
    entry = key.partition(" ")[0].lstrip(">")
    if "@" in entry or not (written := LOOKS_LIKE_IP.fullmatch(entry)):
        return ""
    return written["prefix"][1:] if written["prefix"] else "128" if ":" in entry else "32"


def entries_for_client(address: IpAddress, lengths_in_use: Collection[str] | None) -> list[str]:
    """The entries that could cover it, narrowest first: one for each prefix length."""
    bits, entries = address.max_prefixlen, []
    lengths = range(bits + 1) if lengths_in_use is None else [int(each) for each in lengths_in_use if each]
    for length in sorted(lengths, reverse=True):
        if (host_bits := bits - length) >= 0:
            start = type(address)(int(address) >> host_bits << host_bits)
            entries.append(f"{start}/{length}" if host_bits else str(start))
    return entries
