"""Reads from the server how an account's folders differ from its bookmark."""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from spamd.imap.client.connection import Folder, ImapConnection, MessageFacts, Status
from spamd.imap.client.faults import ImapFault
from spamd.imap.watch.bookmark import Bookmark, Fingerprint, Tracked
from spamd.imap.watch.roles import WANTED, FolderRole, Layout

MAX_ARRIVALS = 10_000
REMEMBERED: dict[FolderRole, int] = {
    "junk": MAX_ARRIVALS,
    "teach_spam": MAX_ARRIVALS,
    "teach_ham": MAX_ARRIVALS,
    "inbox": 1_000,
    "ordinary": 200,
    "all_mail": 200,
    "trash": 200,
}
POLLED: tuple[FolderRole, ...] = ("junk", "inbox", "teach_spam", "teach_ham")

# The topmost Received field tells two deliveries of one message apart.
_NAMING_FIELDS = (b"message-id", b"date", b"from", b"subject", b"received")
_SPAM_VERDICTS = {
    b"x-spamd-verdict": re.compile(rb"^spam"),
    b"x-spam-flag": re.compile(rb"^yes", re.I),
    b"x-spam": re.compile(rb"^yes", re.I),
    b"x-microsoft-antispam-mailbox-delivery": re.compile(rb"dest:J"),
}
_FIELDS = b" ".join([*_NAMING_FIELDS, *_SPAM_VERDICTS]).decode()
_FIELD = re.compile(rb"^([\w-]+)[ \t]*:(.*(?:\n[ \t].*)*)", re.M)
_SEARCHABLE_ID = re.compile(rb"<[\w.@$%+=/#-]{1,250}>")


@dataclass(frozen=True, slots=True)
class FolderItem:
    """A message in a folder."""

    uid: int
    fingerprint: Fingerprint
    is_called_spam: bool = False
    """Whether a filter's header says so."""
    is_seen: bool = False
    received: float = 0.0
    saved: float = 0.0
    message_id: bytes = b""


@dataclass(frozen=True, slots=True)
class FolderChange:
    now: Tracked
    before: Collection[Fingerprint]
    arrivals: list[FolderItem] = field(default_factory=list)
    passed: int = 0
    """Messages that came and went between the two looks, known only by the UIDs that they used up."""
    lost: int = 0
    """Messages that left and were too old to be remembered."""
    is_new: bool = False
    is_renumbered: bool = False


def sighting_of(listed: MessageFacts) -> FolderItem:
    fields = {
        name.lower(): b"".join(value.split()) for name, value in reversed(_FIELD.findall(listed.header))
    }
    naming = [fields.get(name, b"") for name in _NAMING_FIELDS]
    size = b"" if fields.get(b"message-id") or fields.get(b"received") else b"%d" % listed.size
    fingerprint = int.from_bytes(hashlib.sha256(b"\n".join([*naming, size])).digest()[:8])
    is_called_spam = any(verdict.search(fields.get(name, b"")) for name, verdict in _SPAM_VERDICTS.items())
    message_id = naming[0] if _SEARCHABLE_ID.fullmatch(naming[0]) else b""
    is_seen = "\\seen" in listed.flags
    return FolderItem(
        listed.uid, fingerprint, is_called_spam, is_seen, listed.received, listed.saved, message_id
    )


@dataclass(frozen=True, slots=True)
class Survey:
    connection: ImapConnection
    layout: Layout
    bookmark: Bookmark

    def changes(self, is_complete: bool) -> dict[str, FolderChange]:
        """By wire name. Unless it is complete, only the polled folders are asked about."""
        changes = {}
        for folder, role in self.layout.roles.items():
            old = self.bookmark.folders.get(folder.wire_name)
            try:
                if is_complete or role in POLLED:
                    changes[folder.wire_name] = self._change(folder, role, old, is_complete)
            except ImapFault as fault:
                # A folder may be listed and yet be closed to this user.
                if fault.cause != "refused" or role in POLLED:
                    raise
            if old and folder.wire_name not in changes:
                changes[folder.wire_name] = _unchanged(old)
        return changes

    def has_junk_changed_since(self, changes: dict[str, FolderChange]) -> bool:
        junk = [folder for folder, role in self.layout.roles.items() if role == "junk"]
        return any(
            self.connection.status(each)[:3] != changes[each.wire_name].now.status[:3] for each in junk
        )

    def has_original(self, copy: FolderItem) -> bool:
        """Whether the same message lies among the wanted mail that is too old to be remembered."""
        if not (copy.message_id and 2 * 86_400 < copy.received < 1 << 33):
            return False
        day = datetime.fromtimestamp(copy.received, UTC)
        around = ("SINCE", day - timedelta(days=1), "BEFORE", day + timedelta(days=2))
        for folder, role in self.layout.roles.items():
            if role in WANTED and (old := self.bookmark.folders.get(folder.wire_name)) and old.older:
                self.connection.examine(folder)
                try:
                    uids = self.connection.search(*around, "HEADER", "Message-ID", copy.message_id)
                except ImapFault as fault:
                    # One message that the server cannot read fails the search.
                    if fault.cause != "refused":
                        raise
                    continue
                if any(each.fingerprint == copy.fingerprint for each in self._sightings(uids[:10])):
                    return True
        return False

    def _change(
        self, folder: Folder, role: FolderRole, old: Tracked | None, is_complete: bool
    ) -> FolderChange:
        status = self.connection.status(folder, with_flags=role == "junk")
        if old and old.role == role and old.status == status:
            # Without CONDSTORE, flagging a message as deleted changes no status.
            holds_a_copy = not self.bookmark.copied.keys().isdisjoint(old.messages.values())
            if not (holds_a_copy or (role == "junk" and is_complete and not status.modseq)):
                return _unchanged(old)
        opened = self.connection.examine(folder)
        opened = opened._replace(next_uid=opened.next_uid or status.next_uid)
        status = status._replace(validity=opened.validity)
        if old and old.role == role and old.status.validity == opened.validity:
            return self._follow(old, status, opened)
        is_new = not old and bool(self.bookmark.looked_at)
        now, sightings = self._begin(role, status, opened, MAX_ARRIVALS if is_new else REMEMBERED[role])
        if old and old.role == role:
            before = set(old.messages.values())
            arrivals = [each for each in sightings if each.fingerprint not in before]
            return FolderChange(now, before, arrivals, is_renumbered=True)
        if is_new or role in ("teach_spam", "teach_ham"):
            return FolderChange(
                now, (), sightings, opened.next_uid - 1 - now.older - len(sightings), is_new=True
            )
        return _unchanged(now)

    def _begin(
        self, role: FolderRole, status: Status, opened: Status, most: int
    ) -> tuple[Tracked, list[FolderItem]]:
        older = max(0, opened.count - most)
        uids = self.connection.search(f"{older + 1}:*") if opened.count else []
        uids = [uid for uid in uids if uid < opened.next_uid][-most:]
        sightings = self._sightings(uids, deleted_too=False)
        messages = {each.uid: each.fingerprint for each in sightings}
        return Tracked(
            role, status, opened.next_uid, messages, uids[0] if older and uids else 1, older
        ), sightings

    def _follow(self, old: Tracked, status: Status, opened: Status) -> FolderChange:
        # RFC 3501, 6.4.8: a range that ends in * always takes in the last message.
        span = range(old.first_uid, opened.next_uid)
        found = self.connection.search("UID", f"{old.first_uid}:*") if opened.count else []
        uids = [uid for uid in found if uid in span]
        deleted = set(self.connection.search("UID", f"{old.first_uid}:*", "DELETED") if uids else ())
        present = [uid for uid in uids if uid not in deleted]
        unknown = [uid for uid in present if uid not in old.messages]
        sightings, unread = (
            self._sightings(unknown[-MAX_ARRIVALS:], deleted_too=False),
            unknown[:-MAX_ARRIVALS],
        )
        messages = {uid: old.messages[uid] for uid in present if uid in old.messages}
        messages |= {each.uid: each.fingerprint for each in sightings}
        older = min(old.older, max(0, opened.count - len(uids)))
        now = Tracked(old.role, status, opened.next_uid, messages, old.first_uid, older)
        arrivals = [each for each in sightings if each.uid >= old.next_uid]
        passed = opened.next_uid - old.next_uid - len(arrivals) - len(unread)
        return FolderChange(now, old.messages.values(), arrivals, max(0, passed), old.older - older)

    def _sightings(self, uids: list[int], deleted_too: bool = True) -> list[FolderItem]:
        described = self.connection.describe(uids, _FIELDS)
        return [sighting_of(each) for each in described if deleted_too or "\\deleted" not in each.flags]


def _unchanged(tracked: Tracked) -> FolderChange:
    return FolderChange(tracked, tracked.messages.values())
