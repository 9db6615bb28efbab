"""Stops a stolen account, by counting the recipients of each user's mail in the last hour.

A user has one record in the store. It is replaced only if it is unchanged, so workers and machines that count
at the same moment lose nothing.
"""

import time
from collections.abc import Callable
from typing import Any, Literal

import msgspec

from spamd.config.schema import OutgoingSettings
from spamd.errors import StoreUnavailable
from spamd.store.interface import ACCOUNTS, Record, Store, new_mark

HOUR = 3_600
MOST_ACCOUNTS = 100_000
_FOR_GOOD = 1e11
"""A time that never comes."""
_TRIES = 100

State = Literal["sending", "limited", "lifted", "exempt"]
Decision = Literal["lift", "exempt", "reset"]
"""The postmaster lets all of a user's mail pass for an hour, or for good, or ends either."""


class Account(msgspec.Struct, array_like=True, frozen=True):
    user: str
    minutes: dict[int, tuple[int, int]] = {}
    """By the time at which a minute starts: the recipients of spam-like mail, and those of all mail."""
    free_until: float = 0.0
    """Until then nothing is counted or deferred."""
    mark: str = ""
    """New with each write. Redis would take two workers' equal counts for one write that was repeated."""
    is_kept: bool = False
    """The postmaster has changed it. It then never expires, so no restore puts an older decision back."""

    @property
    def counts(self) -> tuple[int, int]:
        recent = self._last_hour().values()
        return sum(spam for spam, _ in recent), sum(every for _, every in recent)

    def is_stopped(self, limits: OutgoingSettings, is_spam: bool = True) -> bool:
        spam, every = self.counts
        return (is_spam and 0 < limits.max_spam_recipients <= spam) or 0 < limits.max_recipients <= every

    def state(self, limits: OutgoingSettings) -> State:
        if self.free_until > time.time():
            return "exempt" if self.free_until == _FOR_GOOD else "lifted"
        return "limited" if self.is_stopped(limits) else "sending"

    def plus(self, recipients: int, is_spam: bool, at: float) -> "Account":
        """A negative number takes back what was counted at that time."""
        if self.free_until > time.time():
            return self
        minutes, minute = self._last_hour(), int(at) // 60 * 60
        spam, every = minutes.get(minute, (0, 0))
        minutes[minute] = max(0, spam + recipients * is_spam), max(0, every + recipients)
        return msgspec.structs.replace(self, minutes=minutes)

    def as_json(self, limits: OutgoingSettings) -> dict[str, Any]:
        spam, every = self.counts
        # Without that limit, ordinary mail is not counted.
        counts = {"spam_recipients": spam, "recipients": every if limits.max_recipients else None}
        return {"user": self.user, "state": self.state(limits), **counts}

    def _last_hour(self) -> dict[int, tuple[int, int]]:
        since = time.time() - HOUR
        return {minute: counts for minute, counts in self.minutes.items() if minute > since}


_decode = msgspec.msgpack.Decoder(Account).decode


class Accounts:
    """Any method may raise StoreUnavailable."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def listed(self) -> list[Account]:
        """Those who were counted in the last hour, or are not limited. The most spam comes first."""
        now = time.time()
        found = {record.key: _decode(record.summary) for record in self._store.records(ACCOUNTS, now - HOUR)}
        accounts = [each for each in found.values() if any(each.counts) or each.free_until > now]
        return sorted(accounts, key=lambda each: each.counts, reverse=True)

    def decide(self, user: str, decision: Decision) -> None:
        """Counting starts from nothing."""

        def decided(old: Account) -> Account:
            free_until = {"lift": max(old.free_until, time.time() + HOUR), "exempt": _FOR_GOOD, "reset": 0.0}
            return Account(user, {}, free_until[decision], is_kept=True)

        self.change(user, decided)

    def change(self, user: str, changed: Callable[[Account], Account]) -> tuple[Account, Account]:
        """The account before and after."""
        for _ in range(_TRIES):
            [record], now = self._store.fetch(ACCOUNTS, [user]), time.time()
            old = _decode(record.summary) if record else Account(user)
            if (new := changed(old)) == old:
                return old, new
            summary = msgspec.msgpack.encode(msgspec.structs.replace(new, mark=new_mark()))
            replacement = Record(user, now + _FOR_GOOD * new.is_kept, summary)
            if self._store.put_if(ACCOUNTS, replacement, record.summary if record else b""):
                if not record:
                    self._store.put(ACCOUNTS, [], MOST_ACCOUNTS, since=now - HOUR)
                return old, new
        raise StoreUnavailable("too many workers are counting this user's mail at once")
