"""Mail from outside that claims one of the site's own domains, or borrows a name that its people trust."""

import re
from dataclasses import replace

from spamd.checks.check import Case, Check, Findings, Site
from spamd.checks.lists import is_excused
from spamd.checks.replies import Exchange
from spamd.config.owners import domain_owner
from spamd.core import Finding, Recipient
from spamd.mail.domains import normal_domain
from spamd.senders.addresses import domain_of, shown_of
from spamd.senders.bounces import is_robot
from spamd.senders.client import is_inside, read_hop
from spamd.senders.entries import entries_for_domain
from spamd.senders.names import OwnDomains, ProtectedNames

_LAST_ADDRESS = re.compile(r"""(?<![^\s<("])[^\s<>()"@]++@[^@\s(]*+(?=[^@]*+$)""")


class Impersonation(Check):
    sees_outgoing_mail = True

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._own = {normal_domain(each.lstrip("@.")) for each in site.settings.senders.own_domains}
        self._domains = OwnDomains(self._own)
        self._names = ProtectedNames(site.settings.senders.protected_names)
        by_domain: dict[str, list[str]] = {}
        for domain, names in site.settings.senders.protected_names_by_domain.items():
            by_domain.setdefault(domain_owner(domain), []).extend(names)
        self._names_of = {owner: ProtectedNames(names) for owner, names in by_domain.items() if names}
        self._are_separate = site.settings.users.separate_domains

    @property
    def is_on(self) -> bool:
        return bool(self._own or self._names or self._names_of)

    def run(self, case: Case) -> Findings:
        if not case.inbound_for:
            return
        claimed = [self._own.intersection(entries_for_domain(domain_of(each))) for each in case.sender.claims]
        forgery = _forged_domain(case, set[str]().union(*claimed))
        is_own = claimed and all(claimed)
        for_all = forgery or (
            None if is_own else _borrowing(self._borrowed_name(case) or self._lookalike(case))
        )
        may_be_colleague = bool(is_own) and not self._are_separate
        found = [
            (recipient, finding)
            for recipient in case.inbound_for
            if (
                finding := for_all
                or (None if may_be_colleague else self._borrowed_from_domain(case, recipient))
            )
        ]
        if not found or (exchange := Exchange(case, self.site)).has_come_back():
            return
        for recipient, finding in found:
            if forgery:
                is_genuine = exchange.is_bounce_for(recipient.user) and self._may_be_own_server(case)
            else:
                is_genuine = exchange.is_from_correspondent_of(
                    recipient.user, or_of_anyone=not self._are_separate
                )
            if not (is_genuine or is_excused(case, self.site, recipient)):
                yield replace(finding, recipient=recipient)

    def _borrowed_from_domain(self, case: Case, recipient: Recipient) -> Finding | None:
        """One of the names that the recipient's domain protects, unless it comes from that domain."""
        homes = entries_for_domain(domain_of(case.sender.address)) if case.sender.address else []
        # A claim of an own domain that fails is a forgery, and has been caught by now.
        is_believed = case.standing == "passed" or not self._own.isdisjoint(homes)
        for owner in self.site.users.owners(recipient.address) if self._names_of else ():
            if (names := self._names_of.get(owner)) and not (is_believed and owner[1:] in homes):
                for name in filter(None, map(names.find, _display_names(case))):
                    return _borrowing(f'an address outside {owner[1:]} uses its protected name "{name}"')
        return None

    def _borrowed_name(self, case: Case) -> str:
        for display in _display_names(case):
            if self._names and (name := self._names.find(display)):
                return f'an outside address uses the protected name "{name}"'
            if domain := self._domains.find(display):
                return f"an outside address shows the own domain {domain} as its name"
        return ""

    def _lookalike(self, case: Case) -> str:
        for domain in map(domain_of, shown_of(case.sender.claims)):
            if (own := self._domains.resembled_by(domain)) and self._own.isdisjoint(
                entries_for_domain(domain)
            ):
                return f"its sender's domain looks like the own domain {own}"
        return ""

    def _may_be_own_server(self, case: Case) -> bool:
        """A mail server's own bounces are seldom signed. A relay outside writes them under its host name."""
        if not is_robot(case.sender.address) or self._borrowed_name(case):
            return False
        is_host = domain_of(case.sender.address) not in self._own
        return (is_host and case.standing != "failed") or not _has_been_outside(case)


def _borrowing(detail: str) -> Finding | None:
    """A stranger may have such a name by chance, so this alone gets no message refused."""
    return replace(Finding.settling("impersonation", "spam", detail), can_refuse=False) if detail else None


def _display_names(case: Case) -> list[str]:
    return [
        _without_address(each)
        for each in shown_of([value for name, value in case.mail.headers if name == "from"])
    ]


def _has_been_outside(case: Case) -> bool:
    """A sender can add Received fields, but cannot remove the one that names its own address."""
    hops = [read_hop(value) for name, value in case.mail.fields if name == b"received"]
    return bool(case.client) or any(hop and not is_inside(hop.address) for hop in hops)


def _forged_domain(case: Case, claimed: set[str]) -> Finding | None:
    for domain in sorted(claimed):
        is_settled = case.sender.address or case.arrival.direction == "outbound"
        standing = case.standing if is_settled else case.believed.standing_of(domain, False)
        if standing in ("failed", "unvouched"):
            detail = f"it claims the own domain {domain} and fails authentication"
            return Finding.settling("impersonation", "spam", detail)
    return None


def _without_address(sender: str) -> str:
    return sender.rpartition("<")[0] if sender.endswith(">") else _LAST_ADDRESS.sub("", sender)
