"""The machine outside the site that handed a message in."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from spamd.config.addresses import Networks
from spamd.core import Arrival
from spamd.mail.domains import normal_domain
from spamd.wire.peers import IpAddress, parse_ip

_INSIDE = Networks.parse(
    *("127.0.0.0/8", "169.254.0.0/16", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "0.0.0.0"),
    *("::1", "fe80::/10", "fc00::/7", "::"),
)
_MOST_HOPS = 16
_IP = r"(?:ipv6:)?+(?P<ip>[\da-f:.]++)"
# The client chooses its HELO, which may look like an address. So each form is matched from the field's start.
_HOPS = [
    re.compile(rf"from\s++{form}", re.I | re.A)
    for form in (
        rf"\S++\s++\(helo (?P<helo>[^\s()]*+)\)\s++\({_IP}\)\s++by\s",  # qmail
        rf"[^\s\[]++\s++\(\[{_IP}\](?::\d++)?\s++helo=(?P<helo>[^\s()]*+)",  # Exim
        rf"(?P<helo>\S++)\s++\((?:(?!helo\s)[^\s()\[\]]++\s++)?\[{_IP}\]",  # Postfix, Sendmail and Exim
        rf"(?P<helo>\S++)\s++\({_IP}\)\s++by\s",  # Exchange
        rf"\[{_IP}\](?::\d++)?\s++\((?:port=\d++\s++)?helo=(?P<helo>[^\s()]*+)",  # Exim, with no name
    )
]
# Postfix takes a HELO of any length, and then breaks the line wherever 998 bytes end: even in the address.
_OVERLONG_HELO = re.compile(r"from\s++\S{256}", re.I | re.A)
_WITHOUT_SPACES = re.compile(rf"from(?P<helo>[^()]{{255}})[^()]*+\([^()\[]*+\[{_IP}\]", re.I | re.A)


class Client(NamedTuple):
    address: IpAddress
    helo: str
    """In lower case and without a final dot. It is empty if the front does not know it."""


def outside_client(
    arrival: Arrival, fields: Sequence[tuple[bytes, bytes]], relays: Networks
) -> Client | None:
    """None for the site's own mail, and wherever it is not certain who handed the message in."""
    address = parse_ip(arrival.peer)
    if address is None or arrival.direction == "outbound":
        return None
    client: Client | None = Client(address, normal_domain(arrival.helo))
    if address in relays:
        client = _client_of_relays(fields, relays)
    return None if client is None or is_inside(client.address) else client


def inside_client(arrival: Arrival, relays: Networks) -> IpAddress | None:
    """A machine of the site, such as a printer, that handed the message in and is none of its relays."""
    address = parse_ip(arrival.peer)
    return address if address and is_inside(address) and address not in relays else None


@lru_cache(maxsize=1024)
def is_inside(address: IpAddress) -> bool:
    return address in _INSIDE


def read_hop(received: bytes) -> Client | None:
    """From whom the server that wrote this Received field got the message."""
    text, forms = received.decode("latin-1").lstrip(), _HOPS
    if _OVERLONG_HELO.match(text):
        text, forms = re.sub(r"[ \t\r\n]", "", text), [_WITHOUT_SPACES]
    for form in forms:
        if found := form.match(text):
            address = parse_ip(found["ip"])
            return Client(address, normal_domain(found["helo"])) if address else None
    return None


def _client_of_relays(fields: Sequence[tuple[bytes, bytes]], relays: Networks) -> Client | None:
    """A field is believed only while each one above it names a relay, or a filter on a relay's own host."""
    for received in [value for name, value in fields if name == b"received"][:_MOST_HOPS]:
        hop = read_hop(received)
        if hop is None or not (hop.address.is_loopback or hop.address in relays):
            return hop
    return None
