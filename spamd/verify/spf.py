"""Whether a domain lets a client send its mail (RFC 7208). The text that `exp` names is never fetched."""

import asyncio
import ipaddress
from contextlib import suppress

from spamd.dns.answer import Answer, RecordType
from spamd.dns.lookups import Lookups
from spamd.mail.domains import is_within, normal_domain
from spamd.senders.client import Client
from spamd.verify.spf_record import BadRecord, Directive, expand, is_spf, read_record

# 4.6.4
_MOST_TERMS_THAT_ASK = _MOST_HOSTS = 10
_MOST_EMPTY_ANSWERS = 2


class _NoAnswer(Exception):
    pass


def domain_checked(sender: str, helo: str) -> str:
    """A bounce has no sender, and is checked by its HELO (2.4)."""
    return normal_domain(sender.rpartition("@")[2]) if sender else helo


async def check_spf(client: Client, sender: str, dns: Lookups) -> str:
    """A result word of 2.6."""
    domain = domain_checked(sender, client.helo)
    if "." not in domain or domain.startswith("["):
        return "none"
    local_part = sender.rpartition("@")[0][:320] or "postmaster"
    try:
        return await _Evaluation(client, local_part, domain, dns).check_host(domain)
    except BadRecord:
        return "permerror"
    except _NoAnswer:
        return "temperror"


class _Evaluation:
    def __init__(self, client: Client, local_part: str, sender_domain: str, dns: Lookups) -> None:
        self._address, self._helo, self._dns = client.address, client.helo[:255], dns
        self._local_part, self._sender_domain = local_part, sender_domain
        self._address_type: RecordType = "A" if client.address.version == 4 else "AAAA"
        self._terms_that_asked = self._empty_answers = 0
        self._names: list[str] | None = None

    async def check_host(self, domain: str) -> str:
        records = [text for text in _records(await self._dns.ask(domain, "TXT")) if is_spf(text)]
        if not records:
            return "none"
        if len(records) > 1:
            raise BadRecord
        record = read_record(records[0])
        for directive in record.directives:
            if directive.network is not None:
                if self._address in directive.network:
                    return directive.outcome
            elif directive.mechanism == "all" or await self._matches(directive, domain):
                return directive.outcome
        if record.redirect:
            return await self._follow(await self._name_to_ask(record.redirect, domain))
        return "neutral"

    async def _follow(self, domain: str) -> str:
        if (outcome := await self.check_host(domain)) == "none":
            raise BadRecord
        return outcome

    async def _matches(self, directive: Directive, domain: str) -> bool:
        name = await self._name_to_ask(directive.target, domain)
        match directive.mechanism:
            case "include":
                return await self._follow(name) == "pass"
            case "exists":
                return bool(await self._ask(name, "A"))
            case "ptr":
                return any(is_within(host, name.lower()) for host in await self._confirmed_names())
            case "a":
                return self._is_among(await self._ask(name, self._address_type), directive.prefix_lengths)
        hosts = await self._ask(name, "MX")
        if len(hosts) > _MOST_HOSTS:
            raise BadRecord
        answers = await self._dns.ask_all(hosts, self._address_type)
        answers.sort(key=lambda answer: answer.failed)  # A match stands, though another host is slow.
        return any(self._is_among(_records(answer), directive.prefix_lengths) for answer in answers)

    async def _name_to_ask(self, target: str, domain: str) -> str:
        self._terms_that_asked += 1
        if self._terms_that_asked > _MOST_TERMS_THAT_ASK:
            raise BadRecord
        if "%" not in target:
            return target.removesuffix(".") or domain
        address, is_v4 = self._address, self._address.version == 4
        values = {
            "s": f"{self._local_part}@{self._sender_domain}",
            "l": self._local_part,
            "o": self._sender_domain,
            "d": domain,
            "i": str(address) if is_v4 else ".".join(address.packed.hex()),
            "v": "in-addr" if is_v4 else "ip6",
            "h": self._helo,
        }
        if "%{p" in target.lower():
            names, own = await self._confirmed_names(), domain.lower()
            values["p"] = max(names, key=lambda name: (name == own, is_within(name, own)), default="unknown")
        return expand(target, values)

    async def _ask(self, name: str, kind: RecordType) -> tuple[str, ...]:
        if not (records := _records(await self._dns.ask(name, kind))):
            self._empty_answers += 1
            if self._empty_answers > _MOST_EMPTY_ANSWERS:
                raise BadRecord
        return records

    async def _confirmed_names(self) -> list[str]:
        """The client's names that lead back to its address. A DNS fault here is no error (5.5).

        A forger controls these zones, and must not use up the time that the rest of the record needs.
        """
        if self._names is None:
            self._names = []
            with suppress(TimeoutError):
                async with asyncio.timeout(self._dns.seconds_left() / 2):
                    names = (await self._dns.ask(self._address.reverse_pointer, "PTR")).records[:_MOST_HOSTS]
                    answers = zip(names, await self._dns.ask_all(names, self._address_type), strict=True)
                    self._names = [name for name, answer in answers if self._is_among(answer.records)]
        return self._names

    def _is_among(self, addresses: tuple[str, ...], prefix_lengths: tuple[int, int] = (32, 128)) -> bool:
        own = self._address
        ignored_bits = own.max_prefixlen - prefix_lengths[own.version == 6]
        return any((int(ipaddress.ip_address(each)) ^ int(own)) >> ignored_bits == 0 for each in addresses)


def _records(answer: Answer) -> tuple[str, ...]:
    if answer.failed:
        raise _NoAnswer
    return answer.records
