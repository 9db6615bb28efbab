"""Says in plain words what became of a copy and why, for `trace`, the API and the console alike."""

import time
from typing import Any

from spamd.core import Verdict
from spamd.journal.rows import Content, Gap, Row

_REASONS = {
    "virus": "the virus scanner found something in it",
    "test": "it holds the GTUBE test string",
    "exempt": "the recipient is exempt from filtering",
    "marked": "the recipient had marked this very message",
    "blocked": "the sender is on a block list",
    "attachment": "it carries a dangerous file",
    "allowed": "the sender is on an allow list",
    "rule": "it matches one of the site's rules",
    "impersonation": "it forges one of the site's domains or a protected name",
    "reply": "it answers mail that the site sent",
    "upstream": "another filter had flagged it",
    "correspondent": "the recipient has written to the sender",
    "checks": "of what the checks found",
    "notice": "it is a digest or a sign-in link that spamd itself sent",
}
_LIKENESS = {
    "spam": "it is like the spam that spamd was taught",
    "ham": "it is like the wanted mail that spamd was taught",
    "unsure": "it is not clearly like either the spam or the wanted mail that spamd was taught",
}


def story(row: Row) -> str:
    return f"{what_happened(row)} {_why(row)}"


def what_happened(row: Row) -> str:
    if row.outcome == "checked":
        return "Only checked over HTTP; this was no delivery."
    if row.outcome == "unknown":
        return "Scanned by an earlier version, which did not record what became of it."
    if row.outcome == "rejected":
        return "Rejected, so the sending server returns it to the sender."
    if row.outcome == "deferred":
        return "Deferred, so the sending server will try again."
    if row.direction == "outbound":
        return "Passed on as outgoing mail, with no verdict in its headers."
    if row.verdict == "spam" and row.is_shadow:
        return "Passed on for delivery, unflagged because spamd was in shadow mode."
    if row.verdict == "spam":
        return "Passed on for delivery, flagged as spam, so look in Junk."
    return "Passed on for delivery, not flagged."


def _why(row: Row) -> str:
    if row.verdict == "unscored":
        if not row.id.strip("0"):
            return "It was not scanned: it was too large, was cut short or met a fault."
        return "It was not scored, because spamd had too few lessons."
    cause = row.content.cause if row.content else ""
    judged = why_judged(Verdict(row.verdict, row.score, row.id, reason=row.reason, cause=cause))
    if row.outcome == "rejected" and row.verdict != "spam":
        return f"The refusal was the next server's. {judged}"
    return judged


def why_judged(verdict: Verdict) -> str:
    because = verdict.cause or _REASONS.get(verdict.reason) or _LIKENESS[verdict.kind]
    return f"spamd judged it {verdict.kind} (score {verdict.score:+.1f}) because {because}."


def facts_of(row: Row) -> dict[str, Any]:
    """The JSON of `trace`. What has passed [journal] content_days is null."""
    content = row.content
    details = (content or Content()).details
    return {
        "time": row.time,
        "id": row.id,
        "queue_id": row.queue_id or None,
        "message_id": row.message_id or None,
        "direction": row.direction,
        "client": row.client or None,
        "helo": row.helo or None,
        "login": row.login,
        "sender": row.sender,
        "from": row.author or None,
        "recipient": row.recipient,
        "user": row.user,
        "subject": content and content.subject,
        "verdict": row.verdict,
        "reason": row.reason,
        "score": row.score,
        "model_score": row.model_score,
        "findings": [
            {"name": name, "weight": weight, "detail": details[at] if details else None}
            for at, (name, weight) in enumerate(row.findings)
        ],
        "outcome": row.outcome,
        "story": story(row),
    }


def when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))


def gap_in_words(gap: Gap) -> str:
    rows = f"{gap.rows:,} {'row' if gap.rows == 1 else 'rows'}" if gap.rows else "some rows"
    return f"the journal could not be written from {when(gap.since)} to {when(gap.until)}, and lacks {rows}"
