"""The lists. The most specific entry wins, and of two alike the user's beats the domain's and the site's."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain
from typing import NamedTuple

from spamd.checks.check import Case, Check, Findings, Site
from spamd.core import SITE, Finding, Recipient
from spamd.senders.addresses import addresses_in, normal_address, shown_of
from spamd.senders.client import inside_client
from spamd.senders.entries import Rule, entries_for, entries_for_domain, key_of_entry
from spamd.senders.networks import entries_for_client

_RECIPIENTS_KEPT = 1_024


class _Match(NamedTuple):
    entry: str
    owner: str
    rule: Rule


class _Entries(NamedTuple):
    """The entries that could cover a message. Each list starts with the most specific."""

    authors: list[list[str]]
    client: list[str]
    carriers: list[list[str]]
    """For the envelope sender, and for each domain that signed or sent it."""


class ListCheck(Check):
    sees_outgoing_mail = True

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._owners = lru_cache(_RECIPIENTS_KEPT)(partial(_owners, site))

    def run(self, case: Case) -> Findings:
        if not self.site.lists:
            return
        authors = [entries_for(claim) for claim in shown_of(case.sender.claims)]
        carriers = [entries_for(sender) for sender in _envelope_sender(case)] + _vouching_entries(case)
        entries = _Entries(authors, _client_entries(case, self.site), carriers)
        distinct = list({*chain(*authors, *carriers, entries.client)})
        for recipient in case.recipients:
            owners = self._owners(recipient)
            # Most mail is on no list, which one look-up shows.
            if any(self._matches(distinct, owners)) and (match := self._deciding(case, entries, owners)):
                yield _finding(match, recipient)

    def _deciding(self, case: Case, entries: _Entries, owners: Sequence[str]) -> _Match | None:
        """The author's entry comes first. But anyone can claim to be an author who needs no proof."""
        is_proven = case.standing == "passed"
        author = None
        for match in (each for claim in entries.authors for each in self._matches(claim, owners)):
            is_trusted = is_proven or match.rule == Rule.ALLOW_UNAUTHENTICATED
            if match.rule == Rule.BLOCK or (case.sender.address and is_trusted):
                author = match
                break
        if author and (is_proven or author.rule == Rule.BLOCK):
            return author
        client = next(self._matches(entries.client, owners), None)
        if client and client.rule == Rule.BLOCK:
            return client
        return author or self._blocked_carrier(entries, owners) or client

    def _blocked_carrier(self, entries: _Entries, owners: Sequence[str]) -> _Match | None:
        """An allow earns a carrier nothing, as it carries everyone's mail. It only lifts a wider block."""
        for carrier in entries.carriers:
            match = next(self._matches(carrier, owners), None)
            if match and match.rule == Rule.BLOCK:
                return match
        return None

    def _matches(self, entries: Sequence[str], owners: Sequence[str]) -> Iterator[_Match]:
        rules = self.site.lists.get_all([key_of_entry(entry, owner) for entry in entries for owner in owners])
        for place, rule in enumerate(rules) if any(rules) else ():
            if rule:
                yield _Match(entries[place // len(owners)], owners[place % len(owners)], Rule(int(rule)))


def is_excused(case: Case, site: Site, recipient: Recipient) -> bool:
    """Whether a forwarder or service on the excuse list provably wrote, signed or sent the message."""
    if not (site.lists and case.sender.address):
        return False
    entries = entries_for(case.sender.address) if case.standing == "passed" else []
    entries += _client_entries(case, site) + [each for signer in _vouching_entries(case) for each in signer]
    owners = _owners(site, recipient)
    return any(site.lists.get_all([key_of_entry(each, owner, True) for each in entries for owner in owners]))


def _owners(site: Site, recipient: Recipient) -> list[str]:
    user, *wider = site.users.owners(recipient.address)
    return [user, *site.users.former_names(recipient.address), *wider]


def _envelope_sender(case: Case) -> list[str]:
    """Where a front has no envelope, Return-Path may hold it. Forging it can only earn a block."""
    if case.arrival.sender is None:
        return addresses_in([case.fields.get(b"return-path", b"")])[:1]
    return [normal_address(case.arrival.sender.replace('"', ""))] if "@" in case.arrival.sender else []


def _vouching_entries(case: Case) -> list[list[str]]:
    return [entries_for_domain(domain) for domain in dict.fromkeys(case.believed.vouched_domains())]


def _client_entries(case: Case, site: Site) -> list[str]:
    address = (
        case.client.address if case.client else inside_client(case.arrival, site.settings.senders.relays)
    )
    return entries_for_client(address, site.lists.shapes) if address else []


def _finding(match: _Match, recipient: Recipient) -> Finding:
    whose = (
        "the site's" if match.owner == SITE else "this domain's" if match.owner[0] == "@" else "this user's"
    )
    detail = f"{match.entry} is on {whose} {match.rule.action} list"
    if match.rule == Rule.BLOCK:
        blocked = Finding.settling("blocked", "spam", detail, recipient)
        return replace(blocked, is_the_sites=match.owner == SITE)
    return Finding.settling("allowed", "ham", detail, recipient)
