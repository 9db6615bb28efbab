"""Turns what a front has finished with into rows and totals."""

from collections.abc import Sequence
from typing import NamedTuple

from spamd.config.users import Users
from spamd.core import Arrival, Recipient, Verdict
from spamd.journal.rows import (
    Content,
    CopyOutcome,
    PendingRows,
    Row,
    as_json_text,
    bare_message_id,
    day_of,
    hour_of,
    storable,
    words_of,
)
from spamd.mail.content import Mail
from spamd.mail.domains import normal_domain
from spamd.scan.judging import Judgement
from spamd.senders.author import Author
from spamd.store import codec

_CLUES, _FINDINGS = 4, 20


class Delivery(NamedTuple):
    """The sequences have an entry for each recipient."""

    time: float
    arrival: Arrival
    recipients: Sequence[Recipient]
    verdicts: Sequence[Verdict]
    outcomes: Sequence[CopyOutcome]
    queue_ids: Sequence[str]
    leaving: frozenset[str]
    mail: Mail | None
    author: Author
    judgements: Sequence[Judgement]
    """Those behind the verdicts, in any order. Mail that was not judged has none."""
    other: str
    is_shadow: bool
    inbound_for: Sequence[Recipient] = ()
    """Of outgoing mail, the recipients who are other customers."""


def describe(delivery: Delivery, users: Users, keeps_content: bool, batch: PendingRows) -> None:
    """Add a delivery to a batch. Of a copy that leaves the site, no content is kept."""
    arrival, mail, author = delivery.arrival, delivery.mail, delivery.author
    is_inbound = arrival.direction == "inbound"
    login = None if is_inbound else users.resolve(arrival.login or arrival.sender or "")
    message_id = next((value for name, value in mail.fields if name == b"message-id"), b"") if mail else b""
    common = {
        "time": delivery.time,
        "message_id": bare_message_id(message_id.decode(errors="replace")),
        "client": storable(arrival.peer),
        "helo": storable(arrival.helo),
        "sender": arrival.sender and storable(arrival.sender),
        "author": storable(author.address),
        "other": delivery.other,
        "is_shadow": delivery.is_shadow,
    }
    judgements = {id(each.verdict): each for each in delivery.judgements} if keeps_content else {}
    contents: dict[int, tuple[Content, str]] = {}
    author_json, other_customers = as_json_text(author), set(() if is_inbound else delivery.inbound_for)
    # Anyone can claim an envelope sender, and must not put mail before that domain's administrator by it.
    writer = login if login and "@" in login else arrival.sender or login or ""
    for (address, user), verdict, outcome, queue_id in zip(
        delivery.recipients, delivery.verdicts, delivery.outcomes, delivery.queue_ids, strict=True
    ):
        is_leaving = address in delivery.leaving
        arrives = is_inbound or (not is_leaving and (address, user) in other_customers)
        findings = [(storable(each.name), each.weight) for each in verdict.findings[:_FINDINGS]]
        row = Row(
            id=verdict.identity,
            queue_id=storable(queue_id),
            direction="inbound" if arrives else "outbound" if is_leaving else "internal",
            login=None if arrives else login and storable(login),
            recipient=storable(address),
            user=storable(user),
            domain=domain_of(writer if is_leaving else address, users),
            verdict=verdict.kind,
            reason=verdict.reason,
            score=verdict.score,
            model_score=verdict.model_score,
            outcome=outcome,
            findings_json=as_json_text(findings),
            author_json=author_json,
            **common,  # type: ignore[arg-type]
        )
        row.disagrees = disagrees(row)
        if mail and not is_leaving and (judgement := judgements.get(id(verdict))):
            if not contents:
                features = codec.encode_features(judgement.tokens.features)
                batch.messages[row.id] = row.time, mail.seal, row.author, features
            if id(verdict) not in contents:
                contents[id(verdict)] = (content := _content(mail, judgement)), as_json_text(content)
            content, row.content_json = contents[id(verdict)]
            row.words = words_of(row, content)
        batch.rows.append(row)
        _count(row, {name for name, _ in findings}, batch)


def domain_of(address: str, users: Users) -> str:
    """A bare name belongs to the first local domain."""
    if "@" in address:
        return storable(normal_domain(address.rpartition("@")[2].rstrip(".>")))
    return users.local_domains[0] if address and users.local_domains else ""


def disagrees(row: Row) -> bool:
    is_compared = row.is_shadow and row.direction == "inbound" and row.outcome != "checked"
    return is_compared and row.verdict != "unscored" and (row.verdict == "spam") != (row.other == "spam")


def _content(mail: Mail, judgement: Judgement) -> Content:
    verdict, (clues, remainder) = judgement.verdict, judgement.clues(_CLUES)
    return Content(
        storable(mail.subject),
        storable(mail.sender),
        storable(verdict.cause),
        [storable(each.detail) for each in verdict.findings[:_FINDINGS]],
        [(storable(clue.token), float(clue.weight)) for clue in clues],
        float(remainder),
    )


def _count(row: Row, findings: set[str], batch: PendingRows) -> None:
    day, domain, totals = day_of(row.time), row.domain, batch.totals
    if row.outcome == "checked" or row.direction == "outbound":
        totals[day, domain, "other", "checked" if row.outcome == "checked" else "outgoing"] += 1
        return
    totals[day, domain, "outcome", row.outcome] += 1
    if row.outcome == "deferred":  # It will come again, and count then.
        return
    batch.hours[hour_of(row.time), row.verdict] += 1
    totals[day, domain, "verdict", row.verdict] += 1
    if row.verdict != "unscored":
        totals[day, domain, "reason", row.reason] += 1
    if row.outcome == "rejected":
        totals[day, domain, "refusal", row.reason if row.verdict == "spam" else "other"] += 1
    for name in findings:
        totals[day, domain, "found", name] += 1
        if row.verdict == "spam":
            totals[day, domain, "caught", name] += 1
