"""What an author's domain asks for mail that it did not vouch for (RFC 9989, 4.10)."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from spamd.dns.lookups import Lookups
from spamd.mail.domains import is_within
from spamd.senders.results import Result

POLICIES = ("none", "quarantine", "reject")
_MOST_LABELS = 7
_VERSION = re.compile(r"[vV][ \t]*=[ \t]*DMARC1[ \t]*(?:;|\Z)")
_HAS_URI = re.compile(r"(?:^|,)\s*[a-z][a-z\d+.-]*:\S")

DmarcRecord = dict[str, str]


class _NoAnswer(Exception):
    pass


class Policy(NamedTuple):
    """All that DNS has to say. It is fetched while SPF and DKIM are still at work, so that a sender who
    makes those slow cannot leave it without time."""

    author: str
    request: str = ""
    """One of POLICIES, or empty if the domain has no record."""
    aligned: frozenset[tuple[str, str]] = frozenset()
    """Each method and domain whose pass counts for the author."""
    perhaps_aligned: frozenset[tuple[str, str]] = frozenset()
    is_unknown: bool = False

    def outcome(self, results: Sequence[Result]) -> str:
        if not self.request:
            return "temperror" if self.is_unknown else "none"
        sure = {each.outcome for each in results if (each.method, each.domain) in self.aligned}
        unsure = {each.outcome for each in results if (each.method, each.domain) in self.perhaps_aligned}
        if "pass" in sure:
            return "pass"
        return "temperror" if "temperror" in sure | unsure or "pass" in unsure else "fail"


async def find_policy(author: str, candidates: Collection[tuple[str, str]], dns: Lookups) -> Policy:
    """`candidates` are the methods and domains that may come to pass."""
    try:
        record, request = await _discover(author, dns)
    except _NoAnswer:
        return Policy(author, is_unknown=True)
    aligned, perhaps = set(), set()
    # No top-level domain is one organisation, so other domains need no look-up.
    registered = ".".join(author.split(".")[-2:])
    relatives = []
    for method, domain in candidates if request else ():
        if domain == author:
            aligned.add((method, domain))
        elif is_within(domain, registered) and record.get(f"a{method}") != "s":
            relatives.append((method, domain))
    for method, domain in relatives:
        try:
            own = _organisation(author, await _walk(author, dns))
            if is_within(domain, own) and _organisation(domain, await _walk(domain, dns)) == own:
                aligned.add((method, domain))
        except _NoAnswer:
            perhaps.add((method, domain))
    return Policy(author, request, frozenset(aligned), frozenset(perhaps))


async def _discover(author: str, dns: Lookups) -> tuple[DmarcRecord, str]:
    """The record that applies, and what it asks for."""
    if (record := await _record_at(author, dns)) is not None:
        return record, _request(record, "p")
    records = await _walk(author, dns)
    if not records:
        return {}, ""
    record = records.get(_organisation(author, records)) or records[min(records, key=len)]
    if "np" in record:
        if (answer := await dns.ask(author, "A")).failed:
            raise _NoAnswer
        if not answer.exists:
            return record, _request(record, "np", "sp", "p")
    return record, _request(record, "sp", "p")


def _request(record: DmarcRecord, *tags: str) -> str:
    """By the first of these tags that it has."""
    if "p" not in record or any(record[tag] not in POLICIES for tag in ("p", "sp", "np") if tag in record):
        return "none" if _HAS_URI.search(record.get("rua", "")) else ""
    level = POLICIES.index(next(record[tag] for tag in tags if tag in record))
    # A domain that is testing asks for one level less (4.7).
    return POLICIES[max(0, level - (record.get("t") == "y"))]


async def _walk(domain: str, dns: Lookups) -> dict[str, DmarcRecord]:
    """The records from the domain upward, as far as one that says where organisations begin."""
    labels = domain.split(".")
    names = [domain] + [".".join(labels[-n:]) for n in range(min(len(labels) - 1, _MOST_LABELS), 0, -1)]
    for name in names:
        dns.start(f"_dmarc.{name}", "TXT")
    records = {}
    for name in names:
        if (record := await _record_at(name, dns)) is not None:
            records[name] = record
            if record.get("psd") in ("y", "n"):
                break
    return records


def _organisation(domain: str, records: dict[str, DmarcRecord]) -> str:
    highest = min(records, key=len, default=domain)
    if highest != domain and (records[highest].get("psd") == "y" or "." not in highest):
        return ".".join(domain.split(".")[-highest.count(".") - 2 :])
    return highest


async def _record_at(domain: str, dns: Lookups) -> DmarcRecord | None:
    if (answer := await dns.ask(f"_dmarc.{domain}", "TXT")).failed:
        raise _NoAnswer
    texts = [text for text in answer.records if _VERSION.match(text)]
    if len(texts) != 1:
        return None
    # Unlike a signature, a record is used for whatever in it can be read (4.8).
    tags = [part.partition("=") for part in texts[0].lower().split(";", 50)]
    return {name.strip(): value.strip() for name, _, value in reversed(tags)}
