"""What follows from a user's answer: whether its recipients earn trust, and whether it teaches.

Both depend on the answered message, which the journal must know. When in doubt, nothing follows.
"""

import asyncio
import itertools
from typing import Literal

from spamd.core import SITE, Label, Origin
from spamd.filter import Filter
from spamd.journal.rows import Row
from spamd.learning.planning import Feedback
from spamd.mail.domains import organisation
from spamd.scan.policy import kind_of
from spamd.senders import marked
from spamd.senders.addresses import addresses_in, domain_of, without_tag
from spamd.senders.letters import Letter
from spamd.senders.sent import party_of
from spamd.service.lessons import LessonOperations
from spamd.service.recorder import Recorder

Parent = Literal["unwanted", "unknown", "wanted", "learned"]
"""What the answered message turned out to be. One that was `learned` is wanted too."""

_MOST_MARKERS = 1_000
"""Beside a message's recipients, this many other users' marks on it are looked for."""


class Answers:
    def __init__(self, filter: Filter, recorder: Recorder, lessons: LessonOperations) -> None:
        self._filter, self._recorder, self._lessons = filter, recorder, lessons

    async def consider(self, letter: Letter) -> Parent:
        """Look up the message that a letter answers or forwards, and learn it as ham if that is safe."""
        user, messages = await self._find(letter)
        # Anyone can copy a Message-ID, so the messages whose senders get the letter come first.
        recipients = set(map(without_tag, letter.recipients))
        messages = [rows for rows in messages if recipients & _answer_addresses(rows[0])] or messages
        if not messages:
            return "unknown"
        marks = [await asyncio.to_thread(self._marks_on, rows) for rows in messages]
        if any(self._is_unwanted(*each, user) for each in zip(messages, marks, strict=True)):
            return "unwanted"
        if len(messages) > 1 or marks[0] or not self._teaches(letter, messages[0][0], user):
            return "wanted"
        if any(row.verdict == "spam" for row in messages[0]):
            return "wanted"
        return "learned" if await self._learn(messages[0][0], user) else "wanted"

    async def _find(self, letter: Letter) -> tuple[str, list[list[Row]]]:
        """The rows of each message, with the user that they came for."""
        for user in reversed(letter.names):
            if messages := await self._recorder.answered(letter.outgoing.parent, user):
                return user, messages
        return SITE, []

    def _marks_on(self, rows: list[Row]) -> dict[str, Label]:
        store = self._filter.store
        users = {SITE, *(row.user for row in rows), *itertools.islice(store.users(), _MOST_MARKERS)}
        lessons = store.look([(user, rows[0].id) for user in users]).lessons
        return {lesson.user: lesson.label for lesson in lessons if lesson}

    def _is_unwanted(self, rows: list[Row], marks: dict[str, Label], user: str) -> bool:
        if (mark := marks.get(user, marks.get(SITE))) is not None:
            return mark is Label.SPAM
        return any(self._was_flagged(row) for row in rows if row.user in (user, SITE))

    def _was_flagged(self, row: Row) -> bool:
        if row.reason == "exempt":  # Nothing is flagged for postmaster@, who gets spam all the same.
            return kind_of(row.model_score, self._filter.settings.policy) == "spam"
        return "spam" in (row.verdict, row.other) or row.reason == "impersonation"

    def _teaches(self, letter: Letter, row: Row, user: str) -> bool:
        author = row.author
        return (
            self._filter.settings.senders.learn_from_replies
            and user in letter.users
            and letter.outgoing.shows_that_parent_is_wanted
            and self._goes_back_to_sender(letter, row)
            and not (author and self._filter.copy.has_marked(user, marked.address_digest(author)))
        )

    def _goes_back_to_sender(self, letter: Letter, row: Row) -> bool:
        """Spam can name the site's help desk as its sender, so that a forward looks like an answer."""
        settings, author = self._filter.settings, without_tag(row.author)
        domains = (*settings.senders.own_domains, *settings.users.local_domains)
        own = {organisation(domain_of(each).lstrip(".")) for each in (*domains, *letter.outgoing.sent_as)}
        for address in _answer_addresses(row).intersection(map(without_tag, letter.recipients)):
            if organisation(domain_of(address)) in own:
                if address == author and row.authorship.is_authenticated:
                    return True
            elif letter.outgoing.is_answer or party_of(address) == party_of(author):
                return True
        return False

    async def _learn(self, row: Row, user: str) -> bool:
        if (known := await self._recorder.teachable(row.id)) is None:
            return False
        feedback = Feedback(row.id, user, Label.HAM, known.features, Origin("reply"), seal=known.seal)
        return (await self._lessons.give(feedback, unless_marked=True)).outcome == "learned"


def _answer_addresses(row: Row) -> set[str]:
    """Its From, Reply-To and List-Post. Display names hold none."""
    found = addresses_in([row.authorship.reply_to.encode(errors="replace")])
    return {without_tag(address) for address in (row.author, *found) if address}
