"""One folder's messages for a command, a few megabytes at a time, over a connection that may drop."""

import functools
import hashlib
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from spamd.config.imap import ImapAccount
from spamd.errors import SettingsError, SpamdError
from spamd.imap.client.connection import (
    PAGE,
    PIECE,
    Folder,
    ImapConnection,
    MessageFacts,
    all_pieces,
    find_folder,
)
from spamd.imap.client.faults import ImapFault
from spamd.imap.receipts import Resuming
from spamd.mail.content import Mail
from spamd.mail.header.syntax import BLOCK
from spamd.mailboxes.folders import Found, Skipped, Stored, Unreadable
from spamd.mailboxes.marks import mark_of_unread

T = TypeVar("T")

_BATCH_BYTES, _BATCH_MESSAGES = 4 << 20, 50
_WINDOW = 50_000
"""Messages per search."""
_PAUSES = (0, 1, 4)
_LONGEST_PAUSE = 600
_JUNK_KEYWORDS = {"$junk", "junk", "$phishing"}
_NOT_JUNK_KEYWORDS = {"$notjunk", "notjunk", "nonjunk"}


@dataclass(frozen=True, slots=True)
class Choice:
    """Which of a folder's messages are wanted."""

    as_ham: bool = False
    since: float = -math.inf
    newest: int | None = None


@dataclass(frozen=True, slots=True)
class _Downloaded(Stored):
    on_read: Callable[[Mail], None] | None = None

    def read(self, learning: bool = False) -> Mail:
        mail = Stored.read(self, learning)
        if self.on_read:
            self.on_read(mail)
        return mail


class Download:
    def __init__(
        self,
        account: ImapAccount,
        folder: str,
        choice: Choice,
        resuming: Resuming | None,
        warn: Callable[[str], None],
    ) -> None:
        self._account, self._typed_folder, self._choice = account, folder, choice
        self._resuming, self._warn = resuming, warn
        self._name = f"{account.url}/{folder}"
        self._connection: ImapConnection | None = None
        self._validity: int | None = None
        self._count = 0
        self._failure: SpamdError | None = None

    def messages(self) -> Iterator[Found]:
        """Oldest first."""
        try:
            uids = self._ask(self._chosen)
            for start in range(0, len(uids), PAGE):
                yield from self._page(uids[start : start + PAGE])
        except ImapFault as fault:
            raise SpamdError(f"{self._name}: {fault}") from None
        finally:
            self._disconnect()

    def _chosen(self, connection: ImapConnection) -> list[int]:
        recent: list[str | datetime] = []
        if self._choice.since > 2 * 86_400:
            # A server compares whole days, in a zone of its own.
            recent = ["SINCE", datetime.fromtimestamp(self._choice.since, UTC) - timedelta(days=1)]
        uids: set[int] = set()
        for first in range(1, self._count + 1, _WINDOW):
            last = first + _WINDOW - 1
            window = f"{first}:{last if last < self._count else '*'}"
            try:
                uids.update(connection.search(window, *recent))
            except ImapFault as fault:
                # The date only saves work, as it is compared again below.
                if fault.cause != "refused" or not recent:
                    raise
                uids.update(connection.search(window))
        if not recent and self._choice.newest is None:
            return sorted(uids)
        # By date and not by UID, since old mail that was moved here lately has the highest.
        dated = sorted((each.received, each.uid) for each in connection.describe(sorted(uids)))
        kept = [uid for received, uid in dated if received >= self._choice.since]
        # Those that the server cannot describe are kept too, so that they come to be named.
        undated = sorted(uids.difference(uid for _, uid in dated))
        return undated + (kept[-self._choice.newest :] if self._choice.newest else kept)

    def _page(self, uids: list[int]) -> Iterator[Found]:
        page = self._ask(lambda connection: list(connection.describe(uids)))
        for uid in sorted(set(uids) - {each.uid for each in page}):
            yield self._missing(uid)
        taught = self._resuming.taught([*map(self._place, page)]) if self._resuming else set()
        wanted = []
        for listed in page:
            reason = _why_not_ham(listed.flags) if self._choice.as_ham else ""
            if reason or self._place(listed) in taught:
                yield Skipped(self._url(listed.uid), reason or "unchanged")
            else:
                wanted.append(listed)
        for batch in _batches(wanted):
            yield from self._batch(batch)
            if self._resuming:
                self._resuming.flush()

    def _batch(self, batch: list[MessageFacts]) -> Iterator[Found]:
        starts = self._ask(lambda connection: connection.first_pieces([each.uid for each in batch]))
        for listed in batch:
            if listed.uid not in starts:
                yield self._missing(listed.uid)
                continue
            first = starts.pop(listed.uid)
            is_unread_in_inbox = self._typed_folder.upper() == "INBOX" and "\\seen" not in listed.flags
            if self._choice.as_ham and is_unread_in_inbox and (mark := mark_of_unread(first[:BLOCK])):
                yield Skipped(self._url(listed.uid), mark)
                continue
            chunks = functools.partial(all_pieces, first, functools.partial(self._piece, listed.uid))
            on_read = functools.partial(self._resuming.note, self._place(listed)) if self._resuming else None
            yield _Downloaded(self._url(listed.uid), chunks, on_read=on_read)
            # A reader takes any error for a fault of that one message, and goes on.
            if self._failure:
                raise self._failure

    def _piece(self, uid: int, offset: int) -> bytes | None:
        try:
            return self._ask(lambda connection: connection.piece(uid, offset))
        except SpamdError as error:
            self._failure = error
            raise

    def _missing(self, uid: int) -> Skipped | Unreadable:
        if uid in self._ask(lambda connection: connection.search("UID", str(uid))):
            return Unreadable(self._url(uid), "the server cannot give this message")
        return Skipped(self._url(uid), "deleted")

    def _url(self, uid: int) -> str:
        return f"{self._name}/;UID={uid}"

    def _place(self, listed: MessageFacts) -> str:
        """Size and date guard against a server that was rebuilt and gave out a UIDVALIDITY twice."""
        folder = self._account.key, self._typed_folder, self._validity
        facts = *folder, listed.uid, listed.size, listed.received
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]

    def _ask(self, question: Callable[[ImapConnection], T]) -> T:
        pauses = iter(_PAUSES)
        while True:
            try:
                return question(self._connection or self._connect())
            except ImapFault as fault:
                self._disconnect()
                has_dropped = fault.cause == "unreachable" and self._validity is not None
                may_pass = (has_dropped or fault.cause == "throttled") and fault.wait <= _LONGEST_PAUSE
                if not may_pass or (pause := next(pauses, None)) is None:
                    raise
                if seconds := max(pause, fault.wait):
                    self._warn(f"{self._name}: {fault}; trying again in {seconds:.0f} s")
                    time.sleep(seconds)

    def _connect(self) -> ImapConnection:
        self._connection = connection = ImapConnection(self._account)
        validity, _, self._count, _ = connection.examine(self._folder_among(connection.folders()))
        if self._validity not in (None, validity):
            raise SpamdError(f"{self._name}: the server has renumbered the folder; run this again")
        self._validity = validity
        return connection

    def _folder_among(self, folders: list[Folder]) -> Folder:
        if folder := find_folder(folders, self._typed_folder):
            return folder
        names = [each.name for each in folders if each.holds_mail]
        shown = ", ".join(names[:40]) + (", …" if len(names) > 40 else "")
        problem = "no such folder" if self._typed_folder else "add a folder to the URL"
        raise SettingsError(f"{self._name}: {problem}; the account has {shown}")

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None


def _why_not_ham(flags: frozenset[str]) -> str:
    if "\\deleted" in flags:
        return "deleted"
    return "marked as spam" if flags & _JUNK_KEYWORDS and not flags & _NOT_JUNK_KEYWORDS else ""


def _batches(messages: list[MessageFacts]) -> Iterator[list[MessageFacts]]:
    batch: list[MessageFacts] = []
    size = 0
    for each in messages:
        batch.append(each)
        size += min(each.size, PIECE)
        if size >= _BATCH_BYTES or len(batch) == _BATCH_MESSAGES or each is messages[-1]:
            yield batch
            batch, size = [], 0
