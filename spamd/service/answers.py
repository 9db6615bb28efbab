"""What follows from a user's answer: whether its recipients earn trust, and whether it teaches.

Both depend on the answered message, which the journal must know. When in doubt, nothing follows.
"""

import asyncio
import itertools
from typing import Literal

from spamd.core import SITE, Label, Origin
from spamd.filter import Filter
from spamd.journal.recent import Entry, Recent
from spamd.learning.planning import Feedback
from spamd.mail.domains import organisation
from spamd.scan.policy import kind_of
from spamd.senders import marked
from spamd.senders.addresses import addresses_in, domain_of, without_tag
from spamd.senders.letters import Letter
from spamd.senders.sent import party_of
from spamd.service.lessons import LessonOperations

Parent = Literal["unwanted", "unknown", "wanted", "learned"]
"""What the answered message turned out to be. One that was `learned` is wanted too."""

_MOST_MARKERS = 1_000
"""Beside a message's recipients, this many other users' marks on it are looked for."""


class Answers:
    def __init__(self, filter: Filter, recent: Recent, lessons: LessonOperations) -> None:
        self._filter, self._recent, self._lessons = filter, recent, lessons

    async def consider(self, letter: Letter) -> Parent:
        """Look up the message that a letter answers or forwards, and learn it as ham if that is safe."""
        user, entries = await self._find(letter)
        # Anyone can copy a Message-ID, so the messages whose senders get the letter come first.
        recipients = set(map(without_tag, letter.recipients))
        entries = [each for each in entries if recipients & _answer_addresses(each)] or entries
        if not entries:
            return "unknown"
        marks = [await asyncio.to_thread(self._marks_on, each) for each in entries]
        if any(self._is_unwanted(*each, user) for each in zip(entries, marks, strict=True)):
            return "unwanted"
        if len(entries) > 1 or marks[0] or not self._teaches(letter, entries[0], user):
            return "wanted"
        if await asyncio.to_thread(self._was_flagged_for_anyone, entries[0]):
            return "wanted"
        return "learned" if await self._learn(entries[0], user) else "wanted"

    async def _find(self, letter: Letter) -> tuple[str, list[Entry]]:
        """With the user that they came for."""
        for user in reversed(letter.names):
            if entries := await self._recent.answered([letter.outgoing.parent], user):
                return user, entries
        return SITE, []

    def _marks_on(self, entry: Entry) -> dict[str, Label]:
        store = self._filter.store
        users = {SITE, *entry.users, *itertools.islice(store.users(), _MOST_MARKERS)}
        lessons = store.look([(user, entry.id) for user in users]).lessons
        return {lesson.user: lesson.label for lesson in lessons if lesson}

    def _was_flagged_for_anyone(self, entry: Entry) -> bool:
        deliveries = self._recent.deliveries({entry.id})
        return any(each.verdict == "spam" for delivery in deliveries for each in delivery.recipients)

    def _is_unwanted(self, entry: Entry, marks: dict[str, Label], user: str) -> bool:
        if (mark := marks.get(user, marks.get(SITE))) is not None:
            return mark is Label.SPAM
        if entry.reason == "exempt":  # Nothing is flagged for postmaster@, who gets spam all the same.
            return kind_of(entry.ruling.model_score, self._filter.settings.policy) == "spam"
        return "spam" in (entry.verdict, entry.other) or entry.reason == "impersonation"

    def _teaches(self, letter: Letter, entry: Entry, user: str) -> bool:
        author = entry.author.address
        return (
            self._filter.settings.senders.learn_from_replies
            and user in letter.users
            and letter.outgoing.shows_that_parent_is_wanted
            and self._goes_back_to_sender(letter, entry)
            and not (author and self._filter.copy.has_marked(user, marked.address_digest(author)))
        )

    def _goes_back_to_sender(self, letter: Letter, entry: Entry) -> bool:
        """Spam can name the site's help desk as its sender, so that a forward looks like an answer."""
        settings, author = self._filter.settings, without_tag(entry.author.address)
        domains = (*settings.senders.own_domains, *settings.users.local_domains)
        own = {organisation(domain_of(each).lstrip(".")) for each in (*domains, *letter.outgoing.sent_as)}
        for address in _answer_addresses(entry).intersection(map(without_tag, letter.recipients)):
            if organisation(domain_of(address)) in own:
                if address == author and entry.author.is_authenticated:
                    return True
            elif letter.outgoing.is_answer or party_of(address) == party_of(author):
                return True
        return False

    async def _learn(self, entry: Entry, user: str) -> bool:
        features, seal, _ = await self._recent.features(entry.id)
        if features is None:
            return False
        feedback = Feedback(entry.id, user, Label.HAM, features, Origin("reply"), seal=seal)
        return (await self._lessons.give(feedback, unless_marked=True)).outcome == "learned"


def _answer_addresses(entry: Entry) -> set[str]:
    """Its From, Reply-To and List-Post. Display names hold none."""
    found = addresses_in([entry.author.reply_to.encode(errors="replace")])
    return {without_tag(address) for address in (entry.author.address, *found) if address}
