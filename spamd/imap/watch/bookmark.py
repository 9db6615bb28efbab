"""All that is remembered of an account between two looks. It lives in the store, so any worker can go on."""

import msgspec

from spamd.core import Label
from spamd.imap.client.connection import Status
from spamd.imap.watch.roles import FolderRole

Fingerprint = int
"""A hash of a few header fields, which stays the same when a message moves."""


class Tracked(msgspec.Struct):
    """One folder. A message that is flagged as deleted counts as gone."""

    role: FolderRole
    status: Status
    next_uid: int
    messages: dict[int, Fingerprint]
    """The newest, by UID."""
    first_uid: int
    older: int
    """How many messages lie below `first_uid`."""

    def keep_newest(self, count: int) -> None:
        if dropped := sorted(self.messages)[:-count]:
            self.first_uid, self.older = dropped[-1] + 1, self.older + len(dropped)
            self.messages = {uid: each for uid, each in self.messages.items() if uid >= self.first_uid}


class Due(msgspec.Struct, frozen=True):
    """A lesson whose message is yet to be downloaded."""

    folder: str
    validity: int
    uid: int
    label: Label


class Bookmark(msgspec.Struct):
    folders: dict[str, Tracked] = {}
    """By wire name."""
    looked_at: float = 0.0
    """When all folders were last compared. 0 before watching begins."""
    copied: dict[Fingerprint, tuple[float, Label]] = {}
    """Messages that lie both in and out of Junk: since when, and the lesson once the move is complete."""
    vanished: dict[Fingerprint, tuple[float, Label]] = {}
    """Messages that left and turned up nowhere: when, and the lesson if they appear on the other side."""
    due: list[Due] = []

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @classmethod
    def decode(cls, saved: bytes) -> "Bookmark":
        """One that is missing or cannot be read starts the watch afresh, which teaches nothing."""
        try:
            return msgspec.msgpack.decode(saved, type=cls)
        except msgspec.DecodeError:
            return cls()
