"""A user's doubtful mail, in words for someone who knows nothing of filters."""

import re
import time
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from spamd.core import Label
from spamd.filter import Filter
from spamd.journal.journal import Journal
from spamd.journal.rows import Query, Row

_REASONS = {
    "virus": "It holds a virus. Do not open it.",
    "attachment": "It carries a kind of file that can harm your computer.",
    "impersonation": "It may only pretend to come from someone you know. Take care.",
    "test": "It is a test of the spam filter.",
    "marked": "You had said that this same message is spam.",
    "blocked": "The sender is blocked, by you or by your mail administrator.",
    "rule": "It matches a rule that your mail administrator set.",
    "upstream": "Another spam filter had already called it spam.",
    "reply": "It seems to answer mail from you, but also looks like spam.",
    "correspondent": "You have written to this sender, but the message looks like spam.",
}
_SIGNS = {
    "dmarc|spf|dkim": "It may not really come from the address that it shows.",
    "no_reverse|false_reverse|helo_|no_sender": "It came from a computer that does not say truly who it is.",
    "macros|encrypted_|unread_|too_large": "It carries a file that could not be checked or may be unsafe.",
}
_SELDOM_MISTAKES = ("blocked", "marked", "test", "virus")
_LONGEST_TEXT = 160
_MAKES_A_LINK = re.compile(r"(?<=\S)[.。](?=[^\s.])|(?<=[^\W\d]):(?=\S)|@|\\(?=\\)")


@dataclass(frozen=True, slots=True)
class Item:
    row: Row
    mark: Label | None
    """What the user has said of it."""

    @property
    def subject(self) -> str:
        content = self.row.content
        return _tidy(content.subject) or "(no subject)" if content else "(the subject is no longer kept)"

    @property
    def address(self) -> str:
        return _tidy(self.row.author or self.row.sender or "") or "an unknown sender"

    @property
    def name(self) -> str:
        """Anyone can choose any name, so it is only shown beside the address."""
        written = self.row.content.sender if self.row.content else ""
        return _tidy(written.rpartition("<")[0]).strip('" ')

    @property
    def when(self) -> str:
        return plain_time(self.row.time)

    @property
    def place(self) -> str:
        if self.row.outcome == "rejected":
            return "Refused"
        return "In Junk" if self.row.verdict == "spam" and not self.row.is_shadow else "Delivered"

    @property
    def why(self) -> str:
        """Only our own words, since a finding's detail quotes the message."""
        row = self.row
        if row.reason in _REASONS:
            return _REASONS[row.reason]
        if row.reason == "checks" and (against := [each for each in row.findings if each[1] > 0]):
            strongest, _ = max(against, key=lambda each: each[1])
            known = (words for names, words in _SIGNS.items() if re.match(names, strongest))
            return next(known, "Its sender, a link or its wording is known from spam.")
        if row.verdict == "spam":
            return "It looks like spam that has come before."
        return "The filter could not tell whether it is spam."

    @property
    def order_in_digest(self) -> tuple[bool, float]:
        """The likeliest mistakes come first."""
        return self.row.reason in _SELDOM_MISTAKES, self.row.score


def items_of(filter: Filter, journal: Journal, queries: Iterable[Query], most: int) -> list[Item]:
    """Newest first, and each message once. The queries name one user."""
    rows = sorted((row for each in queries for row in journal.newest(each, most)), key=lambda row: -row.time)
    newest: dict[str, Row] = {}
    for row in rows[:most]:
        # Deferred mail will come again, and a refusal of mail that is no spam was the next server's.
        if row.outcome != "deferred" and (row.outcome != "rejected" or row.verdict == "spam"):
            newest.setdefault(row.id, row)
    lessons = filter.store.lessons_at([(row.user, row.id) for row in newest.values()])
    return [Item(row, it.label if it else None) for row, it in zip(newest.values(), lessons, strict=True)]


def plain_time(moment: float) -> str:
    return time.strftime("%a %-d %b, %H:%M", time.localtime(moment))


def without_links(text: str) -> str:
    """Mail programs make a link of whatever looks like an address, even in plain text."""
    text = unicodedata.normalize("NFKC", text)
    return _MAKES_A_LINK.sub(lambda found: " (at) " if found[0] == "@" else f"[{found[0]}]", text)


def _tidy(text: str) -> str:
    """One short line, with nothing invisible and nothing that turns the text around."""
    line = "".join(filter(str.isprintable, " ".join(text.split())))
    return line if len(line) <= _LONGEST_TEXT else line[:_LONGEST_TEXT] + "…"
