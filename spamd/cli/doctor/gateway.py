"""Whether the clients that spamd checks are the senders' own, and not a gateway of the site."""

import ipaddress
from collections import Counter
from collections.abc import Iterable, Iterator

from spamd.cli.doctor.result import Result
from spamd.config.addresses import Networks
from spamd.senders.client import is_inside

_FEWEST_MESSAGES, _NEARLY_ALL = 10, 0.9


def examine_clients(clients: Iterable[str], relays: Networks) -> Iterator[Result]:
    """`clients` has an address for each recent message, or nothing where its front knew none."""
    addresses = [ipaddress.ip_address(each) for each in clients if each]
    unnamed = [each for each in addresses if each not in relays]
    if len(unnamed) < _FEWEST_MESSAGES:
        return
    # A gateway may have several addresses side by side.
    networks = [ipaddress.ip_network((each, 24 if each.version == 4 else 48), False) for each in unnamed]
    [(network, count)] = Counter(networks).most_common(1)
    if count < _NEARLY_ALL * len(addresses):
        return
    first, *others = {each for each in unnamed if each in network}
    fact = f"{count:,} of the last {len(addresses):,} messages came from {network if others else first}"
    if is_inside(first):
        fact += ", which is inside the site, so their senders were not checked"
    yield Result("warn", fact, "if that is your gateway or mail server, name it in [senders] relays")
