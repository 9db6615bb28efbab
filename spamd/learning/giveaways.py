"""What tells ham from spam by how the mail was collected, and not by what its senders wrote.

A filter learns such a trait in place of the mail. It then looks perfect in `evaluate`, and fails on mail
that is arriving, which has the trait always or never.
"""

import re
import time
from collections import Counter
from dataclasses import dataclass, field

import msgspec

from spamd.core import Label
from spamd.mail.content import Mail
from spamd.store.interface import Record, Store

MIN_MESSAGES = 20
_COMMON, _RARE = 0.6, 0.02
"""A trait gives a class away if this share of it has the trait, and no more than that share of the other."""
_MAX_TRAITS = 20_000
_NAMED = 5
TRAITS = "import-traits"
_MAILBOX = "the mailbox "

# Senders and lists write these, so they are part of the mail. Wanted mail has many that spam lacks.
_WRITTEN_BY_SENDERS = re.compile(
    r"(?:subject|cc|sender|reply-to|in-reply-to|references|precedence|errors-to|user-agent|organization"
    r"|mime-version|importance|archived-at|mailing-list|feedback-id|dkim-signature|accept-language)$"
    r"|list-|content-|thread-|x-(?:mailer|priority|msmail|mimeole|google-|gm-)"
    r"|x-(?:beenthere|mailman|mailing-list|content-filtered-by)"
)
_SUBJECT_TAG = re.compile(r"\W{1,9}(?:\w+ )?(?:spam|junk|bulk)\b[^\w\s]*|(?:spam|junk|fwd?):", re.I)
_RECEIVING_HOST = re.compile(r"\bby\s+([\w.-]{1,80})")
_NUMBER = re.compile(r"[0-9]+")


@dataclass(slots=True)
class Traits:
    """Of one class's messages."""

    messages: int = 0
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, traits: set[str]) -> None:
        self.messages += 1
        self.counts.update(traits)
        if len(self.counts) > _MAX_TRAITS:
            self.counts = Counter(dict(self.counts.most_common(_MAX_TRAITS // 2)))

    def share(self, trait: str) -> float:
        return self.counts[trait] / self.messages


def traits_of(mail: Mail) -> set[str]:
    first = dict(reversed(mail.headers))
    traits = {f"the header {name[:80].title()}" for name in first if not _WRITTEN_BY_SENDERS.match(name)}
    if tag := _SUBJECT_TAG.match(mail.subject):
        traits.add(f"the subject tag {tag[0][:40]}")
    if host := _RECEIVING_HOST.search(first.get("received", "")):
        # Large sites number their servers.
        traits.add(f"the receiving server {_NUMBER.sub('N', host[1].lower())}")
    if mailbox := first.get("delivered-to"):
        traits.add(_MAILBOX + mailbox[:80].lower())
    if any(part.content_type == "message/rfc822" for part in mail.parts):
        traits.add("an attached message")
    return traits


def giveaways(ham: Traits, spam: Traits, by_mailbox: bool = True) -> list[str]:
    """A sentence for each class that has any."""
    if min(ham.messages, spam.messages) < MIN_MESSAGES:
        return []
    sentences = []
    for label, own, other in (Label.HAM, ham, spam), (Label.SPAM, spam, ham):
        found = [
            f"{trait} ({own.share(trait):.0%} against {other.share(trait):.0%})"
            for trait in sorted(own.counts, key=lambda trait: (-own.counts[trait], trait))
            if own.share(trait) >= _COMMON and other.share(trait) <= _RARE
            if by_mailbox or not trait.startswith(_MAILBOX)
        ]
        if found:
            more = f" and {len(found) - _NAMED} more" if len(found) > _NAMED else ""
            sentences.append(
                f"The {label} can be told from the {Label(1 - label)} by {', '.join(found[:_NAMED])}{more}. "
                "The filter learns that in place of the mail; take both classes from the same mailboxes."
            )
    return sentences


def giveaways_in_store(store: Store, user: str, ham: Traits, spam: Traits) -> list[str]:
    """Ham and spam are often taught by two commands, so a large import leaves its traits for the next."""
    traits = {Label.HAM: ham, Label.SPAM: spam}
    large = [label for label in Label if traits[label].messages >= MIN_MESSAGES]
    if not large:
        return []
    for label in large:
        own = traits[label]
        frequent = {trait: count for trait, count in own.counts.most_common(500) if own.share(trait) > _RARE}
        summary = msgspec.json.encode((own.messages, frequent))
        store.put(TRAITS, [Record(f"{label} {user}", time.time(), summary)], keep=100)
    for label in set(Label).difference(large):
        if record := store.fetch(TRAITS, [f"{label} {user}"])[0]:
            messages, counts = msgspec.json.decode(record.summary, type=tuple[int, dict[str, int]])
            # An import that was taken back no longer counts.
            if store.census().lessons[label] >= messages / 2:
                traits[label] = Traits(messages, Counter(counts))
    # A script that teaches one user after another would hear of each user's mailbox.
    return giveaways(traits[Label.HAM], traits[Label.SPAM], by_mailbox=len(large) == 2)
