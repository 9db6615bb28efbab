"""An outgoing message that has been scanned, and the records that are kept of it."""

from collections.abc import Sequence
from typing import NamedTuple

from spamd.config.users import Users
from spamd.core import SITE, Arrival
from spamd.senders import sent
from spamd.senders.outgoing import Outgoing

_MOST_RECIPIENTS_OF_SPAM = 10


class Letter(NamedTuple):
    outgoing: Outgoing
    users: Sequence[str]
    """Whose mail it is."""
    names: Sequence[str]
    """Those, and the users whose addresses it was sent as. Anyone can claim these, so they get no lessons."""
    recipients: Sequence[str]
    is_spam: bool
    holder: bytes
    """Whose share of the memory it takes."""

    @classmethod
    def of(
        cls, outgoing: Outgoing, arrival: Arrival, recipients: Sequence[str], is_spam: bool, users: Users
    ) -> "Letter":
        """Replies come to an address, so the login ann also stands for ann@anywhere."""
        login, sender = users.resolve(arrival.login), users.resolve(arrival.sender or "")
        is_own = not login or sender.rpartition("@")[0] == login
        writers = [user for user in ((login, sender) if is_own else (login,)) if user]
        names = dict.fromkeys([*map(users.resolve, outgoing.sent_as), *writers] if writers else ())
        # Not the envelope sender, which a mailing may change for each recipient.
        holder = sent.holder_of(login or users.resolve("".join(outgoing.sent_as[:1])))
        return cls(outgoing, writers, list(names), recipients, is_spam, holder)

    def within_its_domain(self, users: Users) -> "Letter":
        """So that writing under another customer's address earns nobody that customer's trust."""
        homes = set(map(users.domain_of, self.users))
        return self._replace(names=[name for name in self.names if users.domain_of(name) in homes])

    @property
    def makes_correspondents(self) -> bool:
        """A robot writes to spammers too, and a stolen account writes to strangers."""
        return not (self.outgoing.is_automatic or self.is_spam)

    def own_keys(self) -> list[str]:
        """By these its bounces are known, and the message itself if it comes back."""
        if self.outgoing.is_auto_reply or not (self.outgoing.message_id and self.users):
            return []
        keys = [sent.message_key(name, self.outgoing.message_id) for name in (*self.names, SITE)]
        return keys if self.is_spam else [*keys, self.outgoing.copy_key]

    def trust_keys(self, trusted: Sequence[str]) -> list[str]:
        """For those of its recipients who earn trust by it."""
        outgoing, keys = self.outgoing, []
        if outgoing.is_auto_reply or outgoing.is_opt_out or not self.users:
            return []
        if self.makes_correspondents:
            keys += [sent.correspondent_key(user, each) for user in (*self.users, SITE) for each in trusted]
        if outgoing.message_id and not (self.is_spam and len(self.recipients) > _MOST_RECIPIENTS_OF_SPAM):
            parties = dict.fromkeys(map(sent.party_of, trusted))
            keys += [
                sent.reply_key(name, outgoing.message_id, each) for name in self.names for each in parties
            ]
        return keys
