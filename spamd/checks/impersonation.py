"""Mail from outside that claims one of the site's own domains, or the name of one of its people."""

import re
from dataclasses import replace

from spamd.checks.check import Case, Check, Findings, Site
from spamd.checks.replies import Exchange
from spamd.core import SITE, Finding
from spamd.mail.domains import normal_domain
from spamd.senders.addresses import domain_of, shown_of
from spamd.senders.entries import Rule, entries_for_domain, key_of_entry
from spamd.senders.names import ProtectedNames
from spamd.senders.sent import is_robot

_LAST_ADDRESS = re.compile(r"""(?<![^\s<("])[^\s<>()"@]++@[^@\s(]*+(?=[^@]*+$)""")


class Impersonation(Check):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._own = {normal_domain(each.lstrip("@.")) for each in site.settings.senders.own_domains}
        self._names = ProtectedNames(site.settings.senders.protected_names)

    @property
    def is_on(self) -> bool:
        return bool(self._own or self._names)

    def run(self, case: Case) -> Findings:
        claimed = [self._own.intersection(entries_for_domain(domain_of(each))) for each in case.sender.claims]
        finding = _forged_domain(case, set[str]().union(*claimed))
        if not finding and not (claimed and all(claimed)):
            finding = self._borrowed_name(case)
        if not finding or (exchange := Exchange(case, self.site)).has_come_back():
            return
        for recipient in case.recipients:
            # A mail server's own bounces are seldom signed.
            is_bounce = is_robot(case.sender.address) and exchange.is_bounce_for(recipient.user)
            if not (is_bounce or self._is_forwarded(case, recipient.user)):
                yield replace(finding, recipient=recipient)

    def _borrowed_name(self, case: Case) -> Finding | None:
        for value in shown_of([value for name, value in case.mail.headers if name == "from"]):
            if self._names and (name := self._names.find(_without_address(value))):
                detail = f'an outside address uses the protected name "{name}"'
                return Finding("impersonation", detail, reason="impersonation", allows=("unsure", "spam"))
        return None

    def _is_forwarded(self, case: Case, user: str) -> bool:
        """Whether an allowed domain signed it or sent it on. List-Id and ARC fields prove nothing."""
        for domain in case.believed.vouched_domains() if case.sender.address else ():
            keys = [
                key_of_entry(entry, owner) for entry in entries_for_domain(domain) for owner in (user, SITE)
            ]
            if next(filter(None, self.site.lists.get_all(keys)), Rule.BLOCK) != Rule.BLOCK:
                return True
        return False


def _forged_domain(case: Case, claimed: set[str]) -> Finding | None:
    for domain in sorted(claimed):
        standing = case.standing if case.sender.address else case.believed.standing_of(domain, False)
        if standing in ("failed", "unvouched"):
            detail = f"it claims the own domain {domain} and fails authentication"
            return Finding.settling("impersonation", "spam", detail)
    return None


def _without_address(sender: str) -> str:
    return sender.rpartition("<")[0] if sender.endswith(">") else _LAST_ADDRESS.sub("", sender)
