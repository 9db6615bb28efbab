"""Recipients whose mail is never flagged, such as postmaster@."""

from collections.abc import Iterable

from spamd.checks.check import Case, Check, Findings, Site
from spamd.config.users import Users
from spamd.core import Finding
from spamd.senders.addresses import normal_address


class NamedRecipients:
    """By the address as it was written: other mail to the user behind postmaster@ is not meant."""

    def __init__(self, names: Iterable[str], users: Users) -> None:
        self._names, self._users = frozenset(map(_as_address, names)), users

    def __bool__(self) -> bool:
        return bool(self._names)

    def __contains__(self, recipient: str) -> bool:
        address = _as_address(recipient)
        plain = self._users.without_tag(address)
        return not self._names.isdisjoint((address, plain, plain.rpartition("@")[0] + "@"))


class Exemptions(Check):
    sees_outgoing_mail = True

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._exempt = NamedRecipients(site.settings.senders.exempt_recipients, site.users)

    @property
    def is_on(self) -> bool:
        return bool(self._exempt)

    def run(self, case: Case) -> Findings:
        for recipient in case.recipients:
            if recipient.address in self._exempt:
                yield Finding.settling("exempt", "ham", "this recipient is exempt", recipient)


def _as_address(text: str) -> str:
    text = text.strip().strip("<>")
    return normal_address(text if "@" in text else text + "@")
