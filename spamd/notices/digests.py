"""Digests of what went to Junk or was refused.

Whoever sends one first claims it in the store, so only one worker or command does. If it is unknown whether
the mail server took it, it is not sent again, and the next digest lists its mail too.
"""

import math
import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import msgspec
from sqlalchemy import select

from spamd.access.choices import everyones_choices
from spamd.checks.exemptions import NamedRecipients
from spamd.config.page import Rhythm
from spamd.filter import Filter
from spamd.journal.journal import Journal
from spamd.journal.rows import DAY, Query
from spamd.journal.tables import copies
from spamd.notices.items import Item, items_of
from spamd.notices.links import new_link
from spamd.notices.post import NotSent, Undeliverable, address_of, compose, render, send
from spamd.store.interface import DIGESTS, Record, new_mark

_MOST_LISTED, _MOST_RANKED = 50, 5_000
_LOOKS_BACK, _LINK_SECONDS, _CLAIM_SECONDS = 14 * DAY, 7 * DAY, 600
_SETTLING = timedelta(minutes=1)
"""By then every worker has written the last rows of a period."""


class _Progress(msgspec.Struct, array_like=True, frozen=True):
    """Stores hold these fields in this order, so new ones go last."""

    listed_until: float
    day: str = ""
    """The date of the last scheduled digest. Unlike a time, it is the same in every machine's time zone."""
    claimed: float = 0.0
    mark: str = ""
    """Redis would take two equal claims for one that was repeated."""


@dataclass(frozen=True, slots=True)
class Digest:
    user: str
    items: list[Item]
    """The likeliest mistakes first."""
    before: _Progress
    stored: bytes
    """The progress as the store had it, which is empty before the first digest."""
    day: str

    @property
    def subject(self) -> str:
        count = len(self.items)
        return f"{count:,} {'message was' if count == 1 else 'messages were'} kept out of your inbox"


def end_of_period(rhythm: Rhythm, hour: int) -> datetime:
    """Of the latest one that is over. A week ends on Monday."""
    day = datetime.now() - _SETTLING - timedelta(hours=hour)
    day -= timedelta(days=day.weekday() if rhythm == "weekly" else 0)
    return day.replace(hour=hour, minute=0, second=0, microsecond=0)


@dataclass(frozen=True, slots=True)
class Digests:
    filter: Filter
    journal: Journal

    def wanted(self) -> dict[str, Rhythm]:
        """How often each user should get one. Some may have no address at the site."""
        usual = self.filter.settings.notices.digest
        rhythms = dict.fromkeys(self._had_spam() if usual != "off" else (), usual)
        rhythms |= {user: it.digest for user, it in everyones_choices(self.filter.store).items() if it.digest}
        return {user: rhythm for user, rhythm in sorted(rhythms.items()) if user and rhythm != "off"}

    def readers(self) -> dict[str, Rhythm]:
        """Those of them to whom it can be sent."""
        traps = NamedRecipients(self.filter.settings.senders.spam_traps, self.filter.users)
        return {
            user: rhythm
            for user, rhythm in self.wanted().items()
            if (address := address_of(user, self.filter)) and address not in traps
        }

    def prepare(self, user: str, rhythm: Rhythm, is_scheduled: bool) -> Digest | None:
        """Of the mail since their last one. None if there is none, or if it is not this caller's turn."""
        end = end_of_period(rhythm, self.filter.settings.notices.digest_hour)
        until, day = end.timestamp() if is_scheduled else time.time(), str(end.date())
        [record] = self.filter.store.fetch(DIGESTS, [user])
        first = _Progress(until - (DAY if rhythm == "daily" else 7 * DAY))
        before = msgspec.msgpack.decode(record.summary, type=_Progress) if record else first
        if (is_scheduled and before.day >= day) or before.claimed > time.time() - _CLAIM_SECONDS:
            return None
        since = math.nextafter(max(before.listed_until, until - _LOOKS_BACK), math.inf)
        query = Query(user=user, verdict="spam", since=since, until=until, with_outbound=False)
        found = items_of(self.filter, self.journal, [query], _MOST_RANKED)
        items = [each for each in found if each.mark is None and each.place != "Delivered"]
        items.sort(key=lambda each: each.order_in_digest)
        stored = record.summary if record else b""
        return Digest(user, items, before, stored, max(day, before.day)) if items else None

    def preview(self, digest: Digest) -> str:
        return render("digest.txt", self._facts(digest, ""))

    def send(self, digest: Digest) -> bool:
        """False if someone else was quicker."""
        filter, user, before = self.filter, digest.user, digest.before
        claim = _Progress(before.listed_until, digest.day, time.time(), new_mark())
        if not filter.store.put_if(DIGESTS, _record(user, claim), digest.stored):
            return False
        try:
            facts = self._facts(digest, self._link_for(user))
            send(filter, user, compose(filter, user, digest.subject, "digest", facts))
        except (NotSent, Undeliverable) as fault:
            day = before.day if isinstance(fault, NotSent) else digest.day
            filter.store.put(DIGESTS, [_record(user, _Progress(before.listed_until, day))])
            raise
        done = _Progress(max(each.row.time for each in digest.items), digest.day)
        filter.store.put(DIGESTS, [_record(user, done)], since=time.time() - 2 * _LOOKS_BACK)
        return True

    def _link_for(self, user: str) -> str:
        """Ready for one more parameter. Where the site has a sign-on, no mail carries a way around it."""
        page = self.filter.settings.page
        if page.user_header:
            return f"{page.home}sign-in?"
        return page.home and new_link(self.filter, user, _LINK_SECONDS) + "&"

    def _facts(self, digest: Digest, link: str) -> dict[str, Any]:
        items, more = digest.items[:_MOST_LISTED], len(digest.items[_MOST_LISTED:])
        return {"subject": digest.subject, "items": items, "more": more, "link": link}

    def _had_spam(self) -> list[str]:
        recent = copies.c.time >= time.time() - _LOOKS_BACK, copies.c.verdict == "spam"
        with self.journal.database.transaction() as db:
            return list(db.scalars(select(copies.c.user).where(*recent).distinct()))


def _record(user: str, progress: _Progress) -> Record:
    return Record(user, time.time(), msgspec.msgpack.encode(progress))
