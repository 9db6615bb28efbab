"""Whether the names that the client goes by are real: its reverse DNS, its HELO and the sender's domain.

Small honest servers often fail several of these at once, so they are weak and form one family.
"""

import ipaddress
import socket

from spamd.checks.check import Case, Check, Findings, Site, Waiting
from spamd.core import Finding, Sign
from spamd.mail.domains import normal_domain
from spamd.senders.addresses import domain_of
from spamd.senders.client import Client

NO_REVERSE_DNS = Sign("no_reverse_dns", 1.5, "host names")
FALSE_REVERSE_DNS = Sign("false_reverse_dns", 1.0, "host names")
HELO_IS_OURS = Sign("helo_is_ours", 2.5, "host names")
NO_SENDER_DOMAIN = Sign("no_sender_domain", 2.5, "host names")

_MOST_NAMES = 3


class Hostnames(Check):
    signs = (NO_REVERSE_DNS, FALSE_REVERSE_DNS, HELO_IS_OURS, NO_SENDER_DOMAIN)

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        ours = (*site.settings.senders.own_domains, *site.settings.users.local_domains, socket.gethostname())
        self._ours = {normal_domain(name.strip("@.")) for name in ours if "." in name}

    @property
    def is_on(self) -> bool:
        """A site that leaves its senders to another checker gets no look-ups that it did not ask for."""
        return self.site.settings.senders.checks_here

    def run(self, case: Case) -> Findings | Waiting:
        return self._ask(case, case.client) if case.client else ()

    async def _ask(self, case: Case, client: Client) -> Findings:
        sender = case.arrival.sender or ""
        domain = normal_domain(domain_of(sender)) if "@" in sender and not sender.endswith("]") else ""
        if domain:
            case.dns.start(domain, "MX")
        found = [await _reverse_dns(case, client), self._helo(case, client)]
        if domain and not (answer := await case.dns.ask(domain, "MX")).failed:
            case.looked_for.add(NO_SENDER_DOMAIN)
            if not answer.exists:
                found.append(NO_SENDER_DOMAIN.found(f"the sender's domain {domain[:100]} does not exist"))
        return list(filter(None, found))

    def _helo(self, case: Case, client: Client) -> Finding | None:
        if not client.helo:
            return None
        case.looked_for.add(HELO_IS_OURS)
        is_ours = client.helo in self._ours
        return HELO_IS_OURS.found(f"the client greets with our own name {client.helo}") if is_ours else None


async def _reverse_dns(case: Case, client: Client) -> Finding | None:
    """The test that RFC 8601 calls iprev."""
    address = ipaddress.ip_address(client.address.packed)
    names = await case.dns.ask(address.reverse_pointer, "PTR")
    forward = await case.dns.ask_all(names.records[:_MOST_NAMES], "A" if address.version == 4 else "AAAA")
    if any(answer.failed for answer in (names, *forward)) or len(names.records) > _MOST_NAMES:
        return None
    case.looked_for.update((NO_REVERSE_DNS, FALSE_REVERSE_DNS))
    if not names.records:
        return NO_REVERSE_DNS.found(f"the client {address} has no name in the DNS")
    if not any(ipaddress.ip_address(record) == address for answer in forward for record in answer.records):
        return FALSE_REVERSE_DNS.found(f"the name of the client {address} does not lead back to it")
    return None
