"""Recipients whose mail is never flagged, such as postmaster@."""

from spamd.checks.check import Case, Check, Findings, Site
from spamd.core import Finding
from spamd.senders.addresses import normal_address


class Exemptions(Check):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._exempt = frozenset(map(_as_address, site.settings.senders.exempt_recipients))

    @property
    def is_on(self) -> bool:
        return bool(self._exempt)

    def run(self, case: Case) -> Findings:
        """By the address as it was written: other mail to the user behind postmaster@ is not exempt."""
        for recipient in case.recipients:
            address = _as_address(recipient.address)
            plain = self.site.users.without_tag(address)
            if not self._exempt.isdisjoint((address, plain, plain.rpartition("@")[0] + "@")):
                yield Finding.settling("exempt", "ham", "this recipient is exempt", recipient)


def _as_address(text: str) -> str:
    text = text.strip().strip("<>")
    return normal_address(text if "@" in text else text + "@")
