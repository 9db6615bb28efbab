"""Finds messages in recent mail, and for each the recipient whose verdict the searcher is after."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from spamd.journal.recent import Delivery, Entry, Recent, Recipient, Ruling

_ID_DIGITS = 8


@dataclass(frozen=True, slots=True)
class Query:
    words: Sequence[str] = ()
    """Case-folded. A message must hold them all."""
    verdict: str = ""
    user: str = ""
    """Whose verdict to show, where they are a recipient. It leaves out no mail."""


@dataclass(frozen=True, slots=True)
class Copy:
    """What one recipient got."""

    recipient: Recipient
    delivery: str
    time: float
    envelope_sender: str | None


@dataclass(slots=True)
class Found:
    entry: Entry
    copy: Copy | None = None
    """The one to show. Mail that was scanned for nobody, or by version 1.0, has only its entry."""
    unmatched: set[str] = field(default_factory=set)
    rank: tuple[bool, ...] = ()

    @property
    def verdict(self) -> str:
        return self.copy.recipient.verdict if self.copy else self.entry.verdict


def search(recent: Recent, entries: Sequence[Entry], query: Query) -> list[Found]:
    """The entries that match, in their order. It holds one delivery in memory at a time."""
    found = {entry.id: Found(entry, unmatched=_missing_from(entry, query.words)) for entry in entries}
    for delivery in recent.deliveries(found):
        _take(found[delivery.identity], delivery, query)
    return [each for each in found.values() if not each.unmatched and query.verdict in ("", each.verdict)]


def copies(recent: Recent, identities: Collection[str]) -> dict[str, list[Copy]]:
    """For each of these messages, what every address got last."""
    latest: dict[str, dict[str, Copy]] = {identity: {} for identity in identities}
    for delivery in recent.deliveries(latest):
        for recipient in delivery.recipients:
            latest[delivery.identity][recipient.address.casefold()] = _copy(delivery, recipient)
    return {identity: list(by_address.values()) for identity, by_address in latest.items()}


def rulings_of(recent: Recent, wanted: Sequence[Copy]) -> dict[Copy, Ruling]:
    """A copy that has left the record meanwhile is left out."""
    kept = recent.rulings(copy.delivery for copy in wanted)
    return {
        copy: rulings[copy.recipient.ruling]
        for copy in wanted
        if copy.recipient.ruling < len(rulings := kept.get(copy.delivery, ()))
    }


def _missing_from(entry: Entry, words: Sequence[str]) -> set[str]:
    if not words:
        return set()
    parts = entry.subject, entry.sender, entry.envelope_sender or "", f"<{entry.message_id}>", *entry.users
    text = " ".join(parts).casefold()
    return {w for w in words if w not in text and not (len(w) >= _ID_DIGITS and entry.id.startswith(w))}


def _take(found: Found, delivery: Delivery, query: Query) -> None:
    for recipient in delivery.recipients:
        named: list[str] = []
        is_exact = is_found = False
        if query.words:
            names = recipient.address.casefold(), recipient.user
            text = f"<{names[0]}> {names[1]} <{delivery.envelope_sender or ''}>".casefold()
            found.unmatched.difference_update(word for word in query.words if word in text)
            named = [word for word in query.words if word in names[0] or word in names[1]]
            is_exact = any(name.startswith(word) for word in named for name in names)
            is_found = any(word in text for word in query.words)
        verdict = recipient.verdict
        is_chosen = recipient.user == query.user
        rank = is_chosen, is_exact, bool(named), is_found, verdict == query.verdict, verdict == "unsure"
        # Among equals the later delivery wins, and within a delivery the verdict that was common to all.
        is_later = found.copy is None or found.copy.delivery != delivery.key
        is_common = found.copy is not None and recipient.ruling < found.copy.recipient.ruling
        if rank > found.rank or (rank == found.rank and (is_later or is_common)):
            found.copy, found.rank = _copy(delivery, recipient), rank


def _copy(delivery: Delivery, recipient: Recipient) -> Copy:
    return Copy(recipient, delivery.key, delivery.time, delivery.envelope_sender)
