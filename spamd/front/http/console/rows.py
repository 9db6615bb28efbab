"""Messages as the page shows them."""

from typing import Any

from spamd.core import Breakdown, Clue, Lesson, Verdict
from spamd.journal.recent import Ruling
from spamd.journal.searching import Copy
from spamd.service.journal import Row

_USERS_NAMED = 20


def row_facts(row: Row) -> dict[str, Any]:
    entry, copies = row.entry, row.copies
    users = dict.fromkeys([*(copy.recipient.user for copy in copies), *entry.users])
    facts = {
        "sender": entry.sender,
        "subject": entry.subject,
        "time": entry.time,
        "envelope_sender": entry.envelope_sender,
        "address": entry.author.address,
        "authenticated": entry.author.is_authenticated,
        "other": entry.other,
        "users": list(users)[:_USERS_NAMED],
        "recipients": len(copies) or len(entry.users),
        "differs": len({copy.recipient.verdict for copy in copies}) > 1,
    }
    return facts | ruling_facts(entry.id, row.copy, row.ruling) | mark_facts(row.lesson)


def mark_facts(lesson: Lesson | None) -> dict[str, Any]:
    return {"mark": str(lesson.label) if lesson else None, "personal": bool(lesson and lesson.is_personal)}


def ruling_facts(identity: str, copy: Copy | None, ruling: Ruling) -> dict[str, Any]:
    explanation = Breakdown(tuple(Clue(*clue) for clue in ruling.clues), ruling.remainder)
    verdict = Verdict(ruling.verdict, ruling.score, identity, explanation, ruling.reason, ruling.model_score)
    envelope = {"recipient": copy.recipient.address, "envelope_sender": copy.envelope_sender} if copy else {}
    return verdict.as_json() | {"cause": ruling.cause} | envelope
