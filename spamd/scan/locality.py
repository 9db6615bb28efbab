"""Which recipients of a user's own mail are at the site. Only their copies are tagged."""

from collections.abc import Sequence

from spamd.config.schema import Settings
from spamd.config.users import Users
from spamd.core import Arrival, Recipient
from spamd.mail.domains import normal_domain
from spamd.senders.authentication import Standing
from spamd.senders.providers import is_public_provider


class Locality:
    def __init__(self, settings: Settings, users: Users) -> None:
        self._users, self._are_separate = users, settings.users.separate_domains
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

    def other_customers(self, login: str, recipients: list[Recipient]) -> list[Recipient]:
        """Anyone can claim a sender, so without a login the writer is nobody's colleague."""
        if not self._are_separate:
            return []
        home = self._users.domain_of(login)
        return [each for each in recipients if not home or self._users.domain_of(each.address) != home]

    def are_different_customers(self, recipients: Sequence[Recipient]) -> bool:
        return self._are_separate and len({self._users.domain_of(each.address) for each in recipients}) > 1

    def standing_of(self, login: str, address: str) -> Standing:
        """What signing in proves of a From address, as DKIM would for mail from outside."""
        if login and address and self._users.resolve(login) == self._users.resolve(address):
            return "passed"
        home = self._users.domain_of(login) if self._are_separate else ""
        return "unvouched" if home and self._users.domain_of(address) != home else "unknown"


def _domains_of_writer(arrival: Arrival) -> frozenset[str]:
    """Where the settings name no domain. People also send as their address at a public provider."""
    domains = [_domain(each) for each in (arrival.login, arrival.sender or "") if "@" in each]
    return frozenset(each for each in domains if not is_public_provider(each))


def _domain(address: str) -> str:
    return normal_domain(address.rpartition("@")[2])
