"""Which recipients of a user's own mail are at the site. Only their copies are tagged."""

from spamd.config.schema import Settings
from spamd.config.users import Users
from spamd.core import Arrival
from spamd.mail.domains import normal_domain
from spamd.senders.providers import is_public_provider


class Locality:
    def __init__(self, settings: Settings, users: Users) -> None:
        self._users = users
        named = (*settings.senders.own_domains, *settings.users.local_domains)
        self._domains = frozenset(normal_domain(each.strip("@.")) for each in named)

    def local_recipients(self, arrival: Arrival) -> list[str]:
        """Those that the mail server calls local, and those in the site's domains."""
        domains = self._domains or _domains_of_writer(arrival)
        return [
            address
            for address in arrival.recipients
            if address in arrival.known_local or "@" not in address or _domain(address) in domains
        ]

    def is_own_address(self, login: str, address: str) -> bool:
        """Whether signing in proves this From address, as DKIM would for mail from outside."""
        return bool(login and address) and self._users.resolve(login) == self._users.resolve(address)


def _domains_of_writer(arrival: Arrival) -> frozenset[str]:
    """Where the settings name no domain. People also send as their address at a public provider."""
    domains = [_domain(each) for each in (arrival.login, arrival.sender or "") if "@" in each]
    return frozenset(each for each in domains if not is_public_provider(each))


def _domain(address: str) -> str:
    return normal_domain(address.rpartition("@")[2])
