"""One account's connection, polled from a thread. Between polls only its folders' statuses stay in memory.

A look saves its due lessons with the bookmark before it teaches them. Teaching one twice changes nothing,
so a worker may die at any point.
"""

import functools
import itertools
import logging
import random
import time
from typing import Protocol

from spamd.config.imap import ImapAccount
from spamd.core import Label
from spamd.errors import SpamdError
from spamd.imap.client.connection import Folder, ImapConnection, Status, all_pieces
from spamd.imap.client.faults import ImapFault
from spamd.imap.watch.bookmark import Bookmark, Due
from spamd.imap.watch.moves import Moves
from spamd.imap.watch.roles import Layout, read_layout
from spamd.imap.watch.survey import POLLED, Survey
from spamd.logs import event
from spamd.mail.content import Mail
from spamd.mail.saved.reader import LessonReader

_COMPLETE_LOOK_SECONDS = 240
_POLLS_A_LISTING = 3
"""A new folder may be Junk or lie below it, and be filled from one that is not polled."""
_ATTEMPTS = 3
_LESSONS_A_TURN = 200


class Keeper(Protocol):
    """The way to the filter and the store. Each method may raise StoreUnavailable."""

    def load(self, account: ImapAccount) -> Bookmark: ...

    def save(self, account: ImapAccount, bookmark: Bookmark) -> None: ...

    def teach(self, account: ImapAccount, mail: Mail, label: Label) -> None: ...

    def skip(self, account: ImapAccount, reason: str) -> None: ...


class Poller:
    def __init__(self, account: ImapAccount, keeper: Keeper) -> None:
        self.account, self._keeper = account, keeper
        self.problem = ""
        """Which folder is missing, if any."""
        self.has_lessons_due = False
        self._connection: ImapConnection | None = None
        self._polled: dict[Folder, Status] = {}
        self._complete_look_at = 0.0
        self._looked_at = 0.0
        self._polls = self._listing = 0
        self._quiet_glances: dict[bool, int] = {}
        """The glances, without and with a listing, that were found to mean no change."""

    @property
    def is_connected(self) -> bool:
        return self._connection is not None

    def poll(self) -> None:
        """Servers end old sessions as a matter of course, so one that has dropped is opened again at once."""
        was_connected = self.is_connected
        try:
            self._poll()
        except ImapFault as fault:
            if not was_connected or fault.cause == "throttled":
                raise
            self._poll()

    def disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection, self._complete_look_at = None, 0.0

    def _poll(self) -> None:
        try:
            connection = self._connection = self._connection or ImapConnection(self.account)
            named = set(connection.unreadable)
            if time.monotonic() >= self._complete_look_at:
                self._look(connection, is_complete=True)
            else:
                self._look_if_changed(connection)
            for folder, _, uid in sorted(connection.unreadable - named):
                place = {"account": self.account.url, "folder": folder, "uid": uid}
                event("the IMAP server cannot read a message, so it is skipped", logging.WARNING, **place)
        except BaseException:
            self.disconnect()
            raise

    def _look_if_changed(self, connection: ImapConnection) -> None:
        self._polls += 1
        with_listing = not self._polls % _POLLS_A_LISTING
        asked = {folder: bool(old.modseq) for folder, old in self._polled.items()}
        glance = connection.glance(asked, with_listing)
        if glance == self._quiet_glances.get(with_listing):
            return
        statuses = {folder: connection.status(folder, with_flags) for folder, with_flags in asked.items()}
        if with_listing and _hash_of(connection.folders()) != self._listing:
            self._look(connection, is_complete=True)
        elif changed := [each for each, old in self._polled.items() if statuses[each] != old]:
            is_delivery = all(_is_delivery(each, self._polled[each], statuses[each]) for each in changed)
            self._look(connection, is_complete=not is_delivery)
        else:
            self._quiet_glances[with_listing] = glance

    def _look(self, connection: ImapConnection, is_complete: bool) -> None:
        stored, started = self._keeper.load(self.account), time.time()
        if stored.looked_at:
            stored.looked_at = max(stored.looked_at, self._looked_at)
        # Folders are read one after another. A move in between would show on one side only.
        for attempt in range(_ATTEMPTS):
            listed = connection.folders()
            layout = read_layout(connection, listed, self.account.settings)
            survey, is_complete = Survey(connection, layout, stored), is_complete or attempt > 0
            changes = survey.changes(is_complete)
            if not (stored.looked_at and survey.has_junk_changed_since(changes)):
                break
        looked_at = started if is_complete or not stored.looked_at else stored.looked_at
        bookmark = Moves(stored, changes, started, survey.has_original).next_bookmark(looked_at)
        if (bookmark.folders, bookmark.copied, bookmark.due) != (stored.folders, stored.copied, stored.due):
            self._keeper.save(self.account, bookmark)
        self._looked_at, self.problem = looked_at, layout.problem
        self._teach_due(connection, layout, bookmark)
        polled = [folder for folder, role in layout.roles.items() if role in POLLED]
        statuses = {folder: changes[folder.wire_name].now.status for folder in polled}
        if statuses != self._polled or _hash_of(listed) != self._listing:
            self._quiet_glances.clear()
        self._polled = statuses
        self.has_lessons_due = bool(bookmark.due)
        if bookmark.due or bookmark.copied:
            self._complete_look_at = 0.0
        elif is_complete:
            self._listing = _hash_of(listed)
            self._complete_look_at = time.monotonic() + _COMPLETE_LOOK_SECONDS * random.uniform(0.75, 1.25)

    def _teach_due(self, connection: ImapConnection, layout: Layout, bookmark: Bookmark) -> None:
        """A part at a time, so that one user's great clean-up leaves threads for the others."""
        folders = {folder.wire_name: folder for folder in layout.roles}
        turn, done = bookmark.due[:_LESSONS_A_TURN], 0
        try:
            for (name, validity), lessons in itertools.groupby(turn, lambda due: (due.folder, due.validity)):
                is_there = name in folders and connection.examine(folders[name]).validity == validity
                for due in lessons:
                    if is_there:
                        self._teach(connection, due)
                    else:
                        self._keeper.skip(self.account, "its folder has gone or was renumbered")
                    done += 1
        finally:
            if done:
                del bookmark.due[:done]
                self._keeper.save(self.account, bookmark)

    def _teach(self, connection: ImapConnection, due: Due) -> None:
        reader = LessonReader()
        try:
            if not (first := connection.first_pieces([due.uid]).get(due.uid)):
                raise SpamdError("it has gone, or the server cannot give it")
            for piece in all_pieces(first, functools.partial(connection.piece, due.uid)):
                reader.feed(piece)
            mail = reader.finish()
        except ImapFault:
            raise
        except SpamdError as error:
            self._keeper.skip(self.account, str(error))
        else:
            self._keeper.teach(self.account, mail, due.label)


def _hash_of(folders: list[Folder]) -> int:
    return hash(frozenset(folder.wire_name for folder in folders))


def _is_delivery(folder: Folder, old: Status, new: Status) -> bool:
    """Whether the inbox has only gained mail, which is no reason to ask about every other folder."""
    has_only_gained = new.validity == old.validity and new.next_uid - old.next_uid == new.count - old.count
    return folder.name == "INBOX" and has_only_gained
