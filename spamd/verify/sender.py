"""Runs SPF, DKIM, DMARC and ARC side by side, and puts their results together."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Sequence

from spamd.core import Verified
from spamd.dns.lookups import Lookups
from spamd.senders.client import Client
from spamd.senders.own_results import write_results
from spamd.senders.results import Result
from spamd.verify.arc import check_arc
from spamd.verify.canonical import SignedMessage
from spamd.verify.dkim import check_dkim, signatures_to_check
from spamd.verify.dmarc import POLICIES, find_policy
from spamd.verify.spf import check_spf, domain_checked

_BEST_FIRST = ("pass", "none", "temperror", "policy", "fail", "permerror")


async def verify(
    chunks: Callable[[], Iterable[bytes]],
    client: Client,
    sender: str | None,
    authors: Sequence[str],
    sealers: Collection[str],
    dns: Lookups,
) -> tuple[Verified, list[Result]]:
    """What was found, and the results to believe. `authors` are the domains in From.

    Without the envelope SPF cannot be checked. It might have passed, so then DMARC cannot fail. An envelope
    that names no domain is not unknown, as a forger can send a bounce without a HELO.
    """
    message = SignedMessage(chunks)
    signatures = signatures_to_check(message, authors)
    spf_domain = "" if sender is None else domain_checked(sender, client.helo)
    candidates = {("spf", spf_domain), *[("dkim", each.domain) for each in signatures]}
    async with asyncio.TaskGroup() as group:
        finding = [group.create_task(find_policy(author, candidates, dns)) for author in authors]
        signing = group.create_task(check_dkim(signatures, message, dns))
        sealing = group.create_task(check_arc(message, dns))
        spf = await check_spf(client, sender or "", dns) if spf_domain else "none"
    signed, chain = signing.result(), sealing.result()
    results = [Result("spf", spf, spf_domain or None), *signed]

    vouched_for, judged = chain.authors_vouched_for(sealers), []
    for policy in (each.result() for each in finding):
        outcome = policy.outcome(results)
        if outcome == "fail" and sender is None:
            outcome = "none"
        judged.append((Result("dmarc", outcome, policy.author), policy.request))
    # Of several authors a reader may see any, so the worst result stands for the message.
    dmarc, request = max(judged, key=_severity, default=(Result("dmarc", "permerror", None), ""))

    verified = Verified(
        spf,
        min([each.outcome for each in signed], key=_BEST_FIRST.index),
        dmarc.outcome,
        chain.outcome,
        write_results([*results, dmarc], chain.outcome, is_bounce=sender == ""),
        dmarc.domain or "",
        request,
    )
    for each, _ in judged:
        results.append(each._replace(outcome="pass") if each.domain in vouched_for else each)
    if sender is None:
        results = [each for each in results if each.outcome == "pass"]
    return verified, results


def _severity(judged: tuple[Result, str]) -> tuple[int, int]:
    result, request = judged
    return _BEST_FIRST.index(result.outcome), POLICIES.index(request or "none")
