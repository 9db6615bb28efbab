"""Lets an import from IMAP pass over what it has taught, without downloading it.

A receipt says only which message lies at a place on a server. Whether that message is taught is asked of
the ledger each time, so no undo, forget, expiry or other label can make a receipt wrong.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from spamd.core import Label, Lesson
from spamd.filter import Filter
from spamd.mail.content import Mail
from spamd.model.features import VERSION
from spamd.store.interface import IMAP_RECEIPTS, Record

_KEPT, _KEPT_SECONDS = 200_000, 30 * 86_400


@dataclass(frozen=True, slots=True)
class Resuming:
    filter: Filter
    label: Label
    user: str
    is_personal: bool = False
    _unwritten: list[Record] = field(default_factory=list)

    def taught(self, places: Sequence[str]) -> set[str]:
        """The places whose message it would change nothing to teach again. Each names one stored copy."""
        store, user = self.filter.store, self.filter.users.resolve(self.user)
        receipts = [each for each in store.fetch(IMAP_RECEIPTS, places) if each] if places else []
        lessons = store.lessons_at([(user, receipt.summary.decode()) for receipt in receipts])
        return {each.key for each, lesson in zip(receipts, lessons, strict=True) if self._stands(lesson)}

    def note(self, place: str, mail: Mail) -> None:
        self._unwritten.append(Record(place, time.time(), mail.identity.encode()))

    def flush(self) -> None:
        if self._unwritten:
            self.filter.store.put(IMAP_RECEIPTS, self._unwritten, _KEPT, time.time() - _KEPT_SECONDS)
            self._unwritten.clear()

    def _stands(self, lesson: Lesson | None) -> bool:
        if lesson is None or lesson.version < VERSION:
            return False
        return (lesson.label, lesson.is_personal) == (self.label, self.is_personal)
