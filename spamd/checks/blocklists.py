"""DNS lists of client addresses and of domains (RFC 5782).

A list's test points are asked together with every message's own questions, nearly always from the cache. So
a list that has shut down, or that refuses us, is left out from the first message on, and is back by itself.
"""

import asyncio
import ipaddress
from collections.abc import Iterator, Sequence
from functools import lru_cache

from spamd.checks.check import Case, Check, Findings, Site, Waiting
from spamd.config.blocklists import BlocklistSettings
from spamd.config.schema import Settings
from spamd.core import Finding, Sign
from spamd.dns.answer import Answer
from spamd.dns.lookups import Lookups
from spamd.dns.resolver import Resolver
from spamd.mail.links import link_domains, registered_domain
from spamd.senders.addresses import domain_of
from spamd.wire.peers import IpAddress

MAX_NEW_DOMAINS = 30
"""For one message and list. Domains whose answers are in the cache cost nothing, and all count."""


class Blocklist:
    def __init__(self, settings: BlocklistSettings) -> None:
        self.settings, self.zone = settings, settings.zone.lower().rstrip(".")
        self.sign = Sign(settings.label, settings.weight, family=f"{settings.kind} lists")
        is_of_addresses = settings.kind == "address"
        points = ("2.0.0.127", "1.0.0.127") if is_of_addresses else (settings.test_domain, "invalid")
        self.test_points = [f"{point.rstrip('.')}.{self.zone}" for point in points]

    async def fault(self, dns: Lookups) -> str:
        """Why it cannot be believed now, as a clause. It is empty if it can (RFC 5782, 5)."""
        always, never = await dns.ask_all(self.test_points, "A")
        if always.failed or never.failed:
            return "does not answer"
        if any(map(_is_listing, never.records)):
            return "names what no list may name, so it may have shut down"
        if errors := [code for code in always.records + never.records if not _is_listing(code)]:
            return f"answers with the error code {errors[0]}"
        return "" if always.records else "does not name its own test entry"

    def code_in(self, answer: Answer) -> str:
        """The first of its codes that the settings count, if there is one."""
        if not all(map(_is_listing, answer.records)):
            return ""
        codes, bits = self.settings.codes, self.settings.bits
        for code in answer.records:
            is_chosen = not codes.members or codes.admit((code,))
            if is_chosen and (not bits or int(code.rpartition(".")[2]) & bits):
                return code
        return ""


async def blocklist_faults(settings: Settings) -> dict[str, str]:
    """The `fault` of each list, by its name."""
    dns = Lookups(Resolver(settings.dns))
    faults = await asyncio.gather(*[Blocklist(each).fault(dns) for each in settings.blocklist])
    return {each.label: fault for each, fault in zip(settings.blocklist, faults, strict=True)}


class Blocklists(Check):
    """All questions go out at once in the first stage, so none waits behind the sender's own zone."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._lists = [Blocklist(each) for each in site.settings.blocklist if self._takes(each)]
        self.signs = [each.sign for each in self._lists]

    @property
    def is_on(self) -> bool:
        return bool(self._lists)

    def run(self, case: Case) -> Findings | Waiting:
        return self._ask(case, case.client.address) if case.client else ()

    def _takes(self, settings: BlocklistSettings) -> bool:
        return settings.kind == "address" or settings.weight > 0

    def _domains(self, case: Case) -> list[str]:
        senders = [_domain(case.sender.address), _domain(case.arrival.sender or "")]
        return list(filter(None, dict.fromkeys(senders + link_domains(case.mail))))

    async def _ask(self, case: Case, client: IpAddress) -> Findings:
        domains = self._domains(case) if any(each.settings.kind == "domain" for each in self._lists) else []
        # Lists that differ only in their codes share their questions.
        questions: dict[tuple[str, str], dict[str, str]] = {}
        for each in self._lists:
            if (key := (each.zone, each.settings.kind)) not in questions:
                if each.settings.kind == "address":
                    questions[key] = {f"the client {client}": f"{_reversed(client)}.{each.zone}"}
                else:
                    questions[key] = dict(_within_limit(domains, each.zone, case.dns))
            for name in *each.test_points, *questions[key].values():
                case.dns.start(name, "A")
        found = [await _finding(each, questions[each.zone, each.settings.kind], case) for each in self._lists]
        return list(filter(None, found))


class GoodDomains(Blocklists):
    """Lists of good domains. Anyone can link to one or claim one, so only a proven author counts."""

    def _takes(self, settings: BlocklistSettings) -> bool:
        return not super()._takes(settings)

    def _domains(self, case: Case) -> list[str]:
        author = _domain(case.sender.address)
        return [author] if author and case.standing == "passed" else []


async def _finding(blocklist: Blocklist, questions: dict[str, str], case: Case) -> Finding | None:
    """`questions` has the name to ask for each thing that may be listed."""
    if await blocklist.fault(case.dns):
        return None
    answers = await case.dns.ask_all(questions.values(), "A")
    if not any(answer.failed or not all(map(_is_listing, answer.records)) for answer in answers):
        case.looked_for.add(blocklist.sign)
    for subject, answer in zip(questions, answers, strict=True):
        if answer.records and (code := blocklist.code_in(answer)):
            return blocklist.sign.found(f"{blocklist.sign.name} lists {subject} ({code})")
    return None


def _within_limit(domains: Sequence[str], zone: str, dns: Lookups) -> Iterator[tuple[str, str]]:
    room = MAX_NEW_DOMAINS
    for domain in domains:
        name = f"{domain}.{zone}"
        if dns.cached(name, "A") or (room := room - 1) >= 0:
            yield domain, name


@lru_cache(maxsize=256)
def _is_listing(code: str) -> bool:
    """Lists also answer errors with addresses, and a zone that has changed hands points at a web server."""
    return code.startswith("127.") and not (
        code == "127.0.0.1" or code.startswith("127.255.") or code.endswith(".255")
    )


def _reversed(address: IpAddress) -> str:
    suffix = ".in-addr.arpa" if isinstance(address, ipaddress.IPv4Address) else ".ip6.arpa"
    return ipaddress.ip_address(address.packed).reverse_pointer.removesuffix(suffix)


def _domain(address: str) -> str:
    return registered_domain(domain_of(address)) if "@" in address else ""
