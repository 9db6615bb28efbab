"""Decides which changes to an account's folders were its user's moves. It does no I/O.

IMAP does not say who put a message into a folder, so a lesson needs evidence that it lay on the other side:

1. It was seen there. This is certain, and it is the usual case.
2. It came and went between two looks, or was too old to be remembered. Then the other side has lost
   messages that nobody saw. If there are enough of those to account for all the strangers that have
   turned up, the strangers are moves. If not, none is, since one cannot tell which.

When in doubt, nothing is taught.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from spamd.core import Label
from spamd.imap.watch.bookmark import Bookmark, Due, Fingerprint
from spamd.imap.watch.roles import WANTED, FolderRole
from spamd.imap.watch.survey import REMEMBERED, FolderChange, FolderItem

COPY_SECONDS = 600
"""How long a client may take between copying a message and deleting the original."""
_VANISHED_SECONDS = 60
"""How long it may take between deleting a message and uploading it again."""
_GAP_SECONDS = 600
"""After a longer time without a look, counts that fit may well be chance."""
_CLOCK_SKEW = 600
_DELIVERY_SECONDS = 2
_MOST_SEARCHES = 20
_SMALL_UID = 100


class Moves:
    def __init__(
        self,
        old: Bookmark,
        changes: dict[str, FolderChange],
        now: float,
        has_original: Callable[[FolderItem], bool],
    ) -> None:
        self._old, self._changes, self._now, self._has_original = old, changes, now, has_original
        self._was_junk, self._is_junk = self._before("junk"), self._present("junk")
        self._was_wanted, self._is_wanted = self._before(*WANTED), self._present(*WANTED)
        self._was_trash, self._is_trash = self._before("trash"), self._present("trash")
        self._vanished = {
            key: each for key, each in old.vanished.items() if now - each[0] < _VANISHED_SECONDS
        }
        self._copied = dict(old.copied)
        # A folder that was renamed looks like a new one that was filled.
        self._may_be_renamed = bool(old.folders.keys() - changes.keys()) or any(
            each.is_renumbered for each in changes.values()
        )

    def next_bookmark(self, looked_at: float) -> Bookmark:
        """With the moves added to its due lessons."""
        lessons = dict(chain(self._seen_going_into_junk(), self._seen_rescued(), self._counted()))
        due = [*self._old.due, *self._located(lessons), *self._handed_in()]
        anywhere = self._is_junk | self._is_wanted | self._is_trash
        self._vanished |= dict.fromkeys(self._was_wanted - anywhere, (self._now, Label.SPAM))
        self._vanished |= dict.fromkeys(self._was_junk - anywhere, (self._now, Label.HAM))
        vanished = {key: each for key, each in self._vanished.items() if key not in anywhere}
        folders = {name: change.now for name, change in self._changes.items()}
        for each in folders.values():
            each.keep_newest(REMEMBERED[each.role])
        return Bookmark(folders, looked_at, self._copied, vanished, due)

    def _seen_going_into_junk(self) -> Iterator[tuple[Fingerprint, Label]]:
        for each in self._arrivals("junk"):
            key = each.fingerprint
            if key in self._was_junk:
                continue
            is_out_of_trash = key in self._was_trash and not each.is_called_spam
            if key in self._was_wanted or self._awaits(key, Label.SPAM) or is_out_of_trash:
                yield key, Label.SPAM
            elif key in self._is_wanted:
                # It is new on both sides, so it was copied at once or delivered to both.
                self._copied[key] = (self._now, Label.HAM if each.is_called_spam else Label.SPAM)

    def _seen_rescued(self) -> Iterator[tuple[Fingerprint, Label]]:
        """A rescue is complete once the message has left Junk. So is any move of a message on both sides."""
        for change in self._of(*WANTED):
            for key in (each.fingerprint for each in change.arrivals if not self._is_doubtful(change)):
                if key not in self._was_wanted and (key in self._was_junk or self._awaits(key, Label.HAM)):
                    self._copied[key] = (self._now, Label.HAM)
        for key, (since, label) in list(self._copied.items()):
            is_junk, is_wanted = key in self._is_junk, key in self._is_wanted
            is_deleted = key in self._is_trash and key not in self._was_trash
            if is_junk and is_wanted and self._now - since < COPY_SECONDS:
                continue
            del self._copied[key]
            if is_junk != is_wanted and is_junk == (label == Label.SPAM) and not is_deleted:
                yield key, label

    def _counted(self) -> Iterator[tuple[Fingerprint, Label]]:
        left_junk, left_wanted = self._passed("junk"), self._passed("inbox", "ordinary")
        lost = sum(each.lost for each in self._of(*WANTED))
        deleted = self._strangers(self._of("trash"))

        deleted_spam = max(sum(each.is_called_spam for each in deleted), len(deleted) - left_wanted - lost)
        left_for_elsewhere = left_junk + sum(each.lost for each in self._of("junk")) - deleted_spam
        refiled_spam = [each for each in self._strangers(self._of("junk")) if self._is_old(each)]
        rescued = [
            each
            for each in self._strangers(self._of(*WANTED))
            if (each.is_called_spam and (self._is_old(each) or not self._is_long_gap))
            or (self._is_old(each) and not left_wanted + lost)
        ]
        if len(rescued) <= left_for_elsewhere - max(0, len(refiled_spam) - left_wanted - lost):
            yield from ((each.fingerprint, Label.HAM) for each in rescued)

        filed = self._strangers(each for each in self._of("ordinary", "all_mail") if not each.passed)
        in_inbox = self._present("inbox")
        elsewhere = deleted[left_junk:] + [each for each in filed if each.fingerprint not in in_inbox]
        came_back = sum(each.fingerprint in self._was_junk for each in self._arrivals("junk"))
        junked = [each for each in self._strangers(self._of("junk")) if not each.is_called_spam]
        old = [each for each in junked if self._is_old(each)]
        fresh = [each for each in junked if not self._is_old(each)]
        if len(old) > left_wanted + lost - len(elsewhere) - came_back:
            old = [each for each in old[:_MOST_SEARCHES] if self._has_original(each)]
        # What was lost is old, so it accounts for no message that has just been received.
        old_in_all = len(old) + sum(map(self._is_old, elsewhere))
        if len(fresh) > left_wanted + min(lost, old_in_all) - len(elsewhere) - came_back - len(old):
            fresh = []
        if self._is_long_gap:
            fresh = [each for each in fresh if each.is_seen and not each.saved]
        yield from ((each.fingerprint, Label.SPAM) for each in old + fresh)

    def _located(self, lessons: dict[Fingerprint, Label]) -> Iterator[Due]:
        for name, change in self._changes.items():
            role, validity = change.now.role, change.now.status.validity
            label = Label.SPAM if role == "junk" else Label.HAM if role in WANTED else None
            for uid, key in change.now.messages.items() if label is not None else ():
                if lessons.get(key) == label:
                    yield Due(name, validity, uid, lessons.pop(key))

    def _handed_in(self) -> Iterator[Due]:
        for name, change in self._changes.items():
            if change.now.role in ("teach_spam", "teach_ham"):
                label = Label(change.now.role == "teach_spam")
                yield from (
                    Due(name, change.now.status.validity, each.uid, label) for each in change.arrivals
                )

    @property
    def _is_long_gap(self) -> bool:
        return self._now - self._old.looked_at > _GAP_SECONDS

    def _is_old(self, message: FolderItem) -> bool:
        """Whether it was received well before it came into its folder, which no delivery is."""
        if message.saved - message.received >= _DELIVERY_SECONDS:
            return True
        return 0 < message.received < self._old.looked_at - _CLOCK_SKEW

    def _is_doubtful(self, change: FolderChange) -> bool:
        """Whether this may be Junk itself under another name."""
        return change.is_new and any(each.is_renumbered for each in self._of("junk"))

    def _awaits(self, key: Fingerprint, label: Label) -> bool:
        return key in self._vanished and self._vanished[key][1] == label

    def _strangers(self, changes: Iterable[FolderChange]) -> list[FolderItem]:
        """Arrivals that were never seen before, and lie on one side only."""
        known = self._was_junk | self._was_wanted | self._was_trash | self._vanished.keys()
        known |= self._is_junk & self._is_wanted
        arrivals = (each for change in changes if self._can_count(change) for each in change.arrivals)
        return list({each.fingerprint: each for each in arrivals if each.fingerprint not in known}.values())

    def _passed(self, *roles: FolderRole) -> int:
        """A server that draws all folders' UIDs from one series leaves gaps that mean nothing.

        Any other server has a folder with small UIDs.
        """
        firsts = (min(each.now.messages, default=each.now.next_uid - 1) for each in self._changes.values())
        if not any(0 < uid <= _SMALL_UID for uid in firsts):
            return 0
        return sum(each.passed for each in self._of(*roles) if self._can_count(each))

    def _can_count(self, change: FolderChange) -> bool:
        return not (change.is_renumbered or (change.is_new and self._may_be_renamed))

    def _of(self, *roles: FolderRole) -> list[FolderChange]:
        return [change for change in self._changes.values() if change.now.role in roles]

    def _arrivals(self, *roles: FolderRole) -> list[FolderItem]:
        return [each for change in self._of(*roles) for each in change.arrivals]

    def _before(self, *roles: FolderRole) -> set[Fingerprint]:
        return {key for change in self._of(*roles) for key in change.before}

    def _present(self, *roles: FolderRole) -> set[Fingerprint]:
        return {key for change in self._of(*roles) for key in change.now.messages.values()}
