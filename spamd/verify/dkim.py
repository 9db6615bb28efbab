"""Which domains have signed a message (RFC 6376, 6)."""

from collections.abc import Collection
from contextlib import suppress

from spamd.dns.lookups import Lookups
from spamd.mail.domains import is_within, normal_domain, organisation
from spamd.senders.results import Result
from spamd.verify.canonical import SignedMessage
from spamd.verify.signature import NotValid, Signature, check_message, read_signature

MOST_READ, MOST_CHECKED = 32, 6


def signatures_to_check(message: SignedMessage, authors: Collection[str]) -> list[Signature]:
    """If there are too many, those of the authors' domains come first."""
    signatures = []
    for field in message.fields.get(b"dkim-signature", ())[-MOST_READ:]:
        with suppress(NotValid):
            signatures.append(read_signature(field))
    if len(signatures) > MOST_CHECKED:
        wanted = set(map(organisation, authors))
        signatures.sort(key=lambda each: organisation(each.domain) not in wanted)
    return signatures[:MOST_CHECKED]


async def check_dkim(signatures: list[Signature], message: SignedMessage, dns: Lookups) -> list[Result]:
    """A result for each signature. If there is none, one result says why."""
    if not signatures:
        is_unreadable = message.is_header_too_large or b"dkim-signature" in message.fields
        return [Result("dkim", "permerror" if is_unreadable else "none", None)]
    for signature in signatures:
        dns.start(signature.key_name, "TXT")
    return [Result("dkim", await _outcome(each, message, dns), each.domain) for each in signatures]


async def _outcome(signature: Signature, message: SignedMessage, dns: Lookups) -> str:
    tags, domain = signature.tags, signature.domain
    signer = normal_domain("".join(tags.get("i", domain).split()).rpartition("@")[2])
    if tags.get("v") != "1" or b"from" not in signature.signed_names or not is_within(signer, domain):
        return "permerror"
    try:
        await check_message(signature, message, dns, signer="" if signer == domain else signer)
    except NotValid as fault:
        return fault.outcome
    return "pass"
