"""Keeps the journal within its ages and its size. Each step is short, so that writers get their turn."""

import time
from collections.abc import Iterator
from typing import Any

from sqlalchemy import ColumnElement, Table, func, select

from spamd.config.schema import Settings
from spamd.journal.journal import Journal
from spamd.journal.rows import DAY, day_of, hour_of
from spamd.journal.tables import copies, gaps, hours, messages, totals, writers

HOURS_KEPT = 14 * 24
_AT_ONCE = 2_000
_FILLED = 0.9
"""A journal that has passed its cap is cut back to this share of it."""


def tidy(journal: Journal, settings: Settings) -> Iterator[None]:
    """It yields between the steps."""
    now, limits = time.time(), settings.journal
    with journal.database.transaction(write=True) as db:
        db.execute(totals.delete().where(totals.c.day < day_of(now - limits.total_days * DAY)))
        db.execute(gaps.delete().where(gaps.c.until < now - limits.total_days * DAY))
        db.execute(hours.delete().where(hours.c.hour < hour_of(now) - HOURS_KEPT * 3_600))
        db.execute(writers.delete().where(writers.c.time < now - 30 * DAY))
    yield from _delete(journal, copies, now - limits.days * DAY)
    until = now - min(limits.content_days, limits.days) * DAY if settings.recent.max_messages else now
    yield from _drop_content(journal, max(until, _time_past(journal, messages, settings.recent.max_messages)))
    if (size := journal.database.size()) > (cap := limits.max_megabytes * 1_000_000):
        share = _FILLED * cap / size
        rows, features = (_time_past(journal, t, int(share * _count(journal, t))) for t in (copies, messages))
        yield from _delete(journal, copies, rows)
        yield from _drop_content(journal, features)


def _count(journal: Journal, table: Table) -> int:
    with journal.database.transaction() as db:
        return db.execute(select(func.count()).select_from(table)).scalar_one()


def _time_past(journal: Journal, table: Table, kept: int) -> float:
    """The time of the newest row beyond that many."""
    with journal.database.transaction() as db:
        return db.scalar(select(table.c.time).order_by(table.c.time.desc()).offset(kept).limit(1)) or 0.0


def _delete(journal: Journal, table: Table, until: float) -> Iterator[None]:
    return _repeat(journal, table.delete().where(_some(table, table.c.time <= until)))


def _drop_content(journal: Journal, until: float) -> Iterator[None]:
    yield from _delete(journal, messages, until)
    old = _some(copies, copies.c.words.is_not(None) & (copies.c.time <= until))
    yield from _repeat(journal, copies.update().where(old).values(content_json=None, words=None))


def _some(table: Table, which: ColumnElement[bool]) -> ColumnElement[bool]:
    [key] = table.primary_key
    return key.in_(select(key).where(which).order_by(table.c.time).limit(_AT_ONCE).correlate(None))


def _repeat(journal: Journal, statement: Any) -> Iterator[None]:
    while True:
        with journal.database.transaction(write=True) as db:
            changed = db.execute(statement).rowcount
        if changed < _AT_ONCE:
            return
        yield
