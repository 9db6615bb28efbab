"""Messages as the page shows them. These functions wait for the store."""

from collections.abc import Sequence
from typing import Any

from spamd.core import Breakdown, Clue, Lesson, Verdict
from spamd.filter import Filter
from spamd.journal.recent import Recent, Ruling
from spamd.journal.searching import Copy, Found, copies, rulings_of

PAGE = 50
_USERS_NAMED = 20


def rows(filter: Filter, recent: Recent, found: Sequence[Found], user: str) -> list[dict[str, Any]]:
    """Each has the mark of `user`."""
    identities = [each.entry.id for each in found]
    marks, everyone = lessons_on(filter, identities, user), copies(recent, identities)
    rulings = rulings_of(recent, [each.copy for each in found if each.copy])
    listed = []
    for each in found:
        entry, theirs = each.entry, everyone[each.entry.id]
        users = dict.fromkeys([*(copy.recipient.user for copy in theirs), *entry.users])
        row = {
            "sender": entry.sender,
            "subject": entry.subject,
            "time": entry.time,
            "envelope_sender": entry.envelope_sender,
            "address": entry.author.address,
            "authenticated": entry.author.is_authenticated,
            "other": entry.other,
            "users": list(users)[:_USERS_NAMED],
            "recipients": len(theirs) or len(entry.users),
            "differs": len({copy.recipient.verdict for copy in theirs}) > 1,
        }
        if each.copy and each.copy in rulings:
            row |= copy_facts(entry.id, each.copy, rulings[each.copy])
        else:
            row |= _ruling_facts(entry.id, entry.ruling)
        listed.append(row | mark_facts(marks.get(entry.id)))
    return listed


def lessons_on(filter: Filter, identities: Sequence[str], user: str) -> dict[str, Lesson]:
    found = filter.store.look([(user, identity) for identity in identities]).lessons if identities else ()
    return {lesson.identity: lesson for lesson in found if lesson}


def mark_facts(lesson: Lesson | None) -> dict[str, Any]:
    return {"mark": str(lesson.label) if lesson else None, "personal": bool(lesson and lesson.is_personal)}


def copy_facts(identity: str, copy: Copy, ruling: Ruling) -> dict[str, Any]:
    envelope = {"recipient": copy.recipient.address, "envelope_sender": copy.envelope_sender}
    return _ruling_facts(identity, ruling) | envelope


def _ruling_facts(identity: str, ruling: Ruling) -> dict[str, Any]:
    explanation = Breakdown(tuple(Clue(*clue) for clue in ruling.clues), ruling.remainder)
    verdict = Verdict(ruling.verdict, ruling.score, identity, explanation, ruling.reason, ruling.model_score)
    return verdict.as_json() | {"cause": ruling.cause}
