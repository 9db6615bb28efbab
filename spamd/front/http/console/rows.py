"""The journal's rows as the page shows them."""

from typing import Any

from spamd.core import Breakdown, Clue, Lesson, Verdict
from spamd.journal.rows import Content
from spamd.journal.wording import facts_of
from spamd.service.journal import Marked


def row_facts(marked: Marked) -> dict[str, Any]:
    row, content = marked.row, marked.row.content or Content()
    explanation = Breakdown(tuple(Clue(*clue) for clue in content.clues), content.remainder)
    verdict = Verdict(row.verdict, row.score, row.id, explanation, row.reason, row.model_score)
    shown = {
        "number": row.number,
        "sender": content.sender or row.author or row.sender,
        "envelope_sender": row.sender,
        "authenticated": row.authorship.is_authenticated,
        "other": row.other if row.is_shadow else "",
        "has_content": row.words is not None,
        "user": marked.user,
    }
    return verdict.as_json() | facts_of(row) | shown | mark_facts(marked.lesson)


def mark_facts(lesson: Lesson | None) -> dict[str, Any]:
    return {"mark": str(lesson.label) if lesson else None, "personal": bool(lesson and lesson.is_personal)}
