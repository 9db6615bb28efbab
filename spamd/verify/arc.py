"""The chain of seals that lists and forwarders put on a message (RFC 8617, 5.2), and what it vouches for."""

import re
from collections.abc import Collection
from typing import NamedTuple

from spamd.dns.lookups import Lookups
from spamd.senders.results import Result, read_report
from spamd.verify.canonical import SignedMessage
from spamd.verify.signature import NotValid, Signature, check_fields, check_message, read_signature

MOST_SETS = 12
"""The RFC allows 50. Each costs a look-up, and real mail has a handful."""

_NAMES = (b"arc-authentication-results", b"arc-message-signature", b"arc-seal")
_NUMBERED_RESULTS = re.compile(rb"[^:]*+:\s*+i\s*+=\s*+([1-9]\d?)\s*+;(.*)", re.S)


class _Set(NamedTuple):
    """What one sealer added."""

    results: bytes
    signature: Signature
    seal: Signature


class Chain(NamedTuple):
    outcome: str
    sets: tuple[_Set, ...] = ()
    """Oldest first. Empty unless it passed."""

    def authors_vouched_for(self, sealers: Collection[str]) -> set[str]:
        """The domains that passed DMARC at one of these sealers, if only they had the message afterwards."""
        found: list[Result] = []
        for each in reversed(self.sets):
            if each.seal.domain not in sealers or b"from" not in each.signature.signed_names:
                break
            found += read_report(each.results.partition(b";")[2].replace(b"\n", b"")).results
        return {each.domain for each in found if each[:2] == ("dmarc", "pass") and each.domain}


async def check_arc(message: SignedMessage, dns: Lookups) -> Chain:
    if not any(name in message.fields for name in _NAMES):
        return Chain("none")
    try:
        sets = _read_sets(message)
        for signature in (sets[-1].signature, *[each.seal for each in sets]):
            dns.start(signature.key_name, "TXT")
        await check_message(sets[-1].signature, message, dns, default_forms="relaxed/relaxed")
        sealed: list[bytes] = []
        for each in sets:
            sealed += [each.results, each.signature.field]
            await check_fields(each.seal, sealed, True, dns)
            sealed.append(each.seal.field)
    except NotValid as fault:
        return Chain("temperror" if fault.outcome == "temperror" else "fail")
    return Chain("pass", sets)


def _read_sets(message: SignedMessage) -> tuple[_Set, ...]:
    reports, signatures, seals = (message.fields.get(name, []) for name in _NAMES)
    if not len(reports) == len(signatures) == len(seals) <= MOST_SETS:
        raise NotValid("fail")
    report_of = {found[1].decode(): field for field in reports if (found := _NUMBERED_RESULTS.match(field))}
    signature_of = {each.tags.get("i"): each for each in map(read_signature, signatures)}
    seal_of = {each.tags.get("i"): each for each in map(read_signature, seals)}
    numbers = [str(number + 1) for number in range(len(seals))]
    if not report_of.keys() == signature_of.keys() == seal_of.keys() == set(numbers):
        raise NotValid("fail")
    sets = tuple(_Set(report_of[number], signature_of[number], seal_of[number]) for number in numbers)
    for position, (_, signature, seal) in enumerate(sets):
        found_before = seal.tags.get("cv", "").lower()
        if found_before != ("pass" if position else "none") or "h" in seal.tags:
            raise NotValid("fail")
        if b"arc-seal" in signature.signed_names:
            raise NotValid("fail")
    return sets
