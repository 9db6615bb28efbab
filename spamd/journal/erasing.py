"""Removes one person from the journal. The daily totals name nobody, and stay."""

import re
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, false, func, or_, select

from spamd.config.person import Person
from spamd.journal.journal import Journal
from spamd.journal.tables import copies, messages

_AT_ONCE = 2_000
_ADDRESS = re.compile(r"(?<![\w.+='-])[\w.+='-]+@[\w.-]+")
_PARTIES = copies.c.user, copies.c.recipient, copies.c.login, copies.c.sender, copies.c.author
_TEXTS = copies.c.content_json, copies.c.author_json


def erase_from_journal(journal: Journal, person: Person) -> int:
    """Delete the rows of mail to or from them, and say how many.

    Others' rows that quote their address, as a clue may, lose their content.
    """
    search = select(copies.c.number, copies.c.time, *_PARTIES, *_TEXTS).where(_may_name(person))
    search, deleted, last = search.order_by(copies.c.number).limit(_AT_ONCE), 0, 0
    while True:
        with journal.database.transaction() as db:
            found = db.execute(search.where(copies.c.number > last)).all()
        if not found:
            journal.database.wipe()
            return deleted
        theirs = [row.number for row in found if _is_party(row, person)]
        quoting = [row.number for row in found if _quotes(row, person)]
        _remove(journal, theirs, quoting, [row.time for row in found])
        deleted, last = deleted + len(theirs), found[-1].number


def _may_name(person: Person) -> ColumnElement[bool]:
    """A rough search that the database can do, whatever the tag, the case or the domain's spelling."""
    parts = {name.partition("@")[0] or name for name in person.names}
    # SQLite knows the lower case of ASCII letters only.
    patterns = {"".join(char if char.isascii() and char.isalnum() else "%" for char in it) for it in parts}
    columns = *_PARTIES, *_TEXTS
    return or_(false(), *(func.lower(each).like(f"%{it}%") for each in columns for it in patterns))


def _is_party(row: Any, person: Person) -> bool:
    addresses = row.user, row.recipient, row.sender or "", row.author
    return any(map(person.is_called, addresses)) or person.owns(row.login or "")


def _quotes(row: Any, person: Person) -> bool:
    """An apostrophe may be part of an address, as in o'brien@, or a quotation mark before it."""
    found = _ADDRESS.findall(f"{row.content_json} {row.author_json}")
    return any(person.is_called(each.lstrip("'")) for each in found)


def _remove(journal: Journal, theirs: Sequence[int], quoting: Sequence[int], times: Sequence[float]) -> None:
    blank = {"content_json": None, "words": None, "author_json": "{}"}
    is_its_row = copies.c.time == messages.c.time, copies.c.id == messages.c.id
    still_shown = select(copies.c.id).where(*is_its_row, copies.c.content_json.is_not(None))
    with journal.database.transaction(write=True) as db:
        db.execute(copies.delete().where(copies.c.number.in_(theirs)))
        db.execute(copies.update().where(copies.c.number.in_(quoting)).values(blank))
        db.execute(messages.delete().where(messages.c.time.in_(times), ~still_shown.exists()))
