"""Answers to mail that the site sent, its bounces, and mail from people to whom a user has written."""

import time

from spamd.checks.check import Case, Check, Findings, Site
from spamd.core import SITE, Finding
from spamd.senders import marked, sent
from spamd.senders.addresses import addresses_in, shown_of
from spamd.senders.bounces import is_delivery_report
from spamd.senders.copies import digests_without_footer
from spamd.senders.outgoing import reply_addresses

_RETURN_DAYS = 10
"""How long a message may take to come back as a bounce or through a list. Its id may be public afterwards."""


class Replies(Check):
    def run(self, case: Case) -> Findings:
        if not self.site.sent:
            return
        exchange = Exchange(case, self.site)
        for recipient in case.recipients:
            if exchange.is_bounce_for(recipient.user):
                detail = "it is a bounce of a message that this user sent"
                yield Finding.settling("reply", "ham", detail, recipient)
            elif exchange.is_backscatter_for(recipient.user):
                detail = "it is a bounce of a message that this user is not known to have sent"
                yield Finding("backscatter", detail, allows=("unsure", "spam"), recipient=recipient)
            elif exchange.is_reply_to(recipient.user):
                yield Finding.settling("reply", "ham", "it answers a message that this user sent", recipient)
            elif exchange.is_from_correspondent_of(recipient.user):
                yield Finding(
                    "correspondent",
                    "this user has written to its sender",
                    reason="correspondent",
                    allows=("unsure", "ham"),
                    recipient=recipient,
                )


class Exchange:
    """Relates one inbound message to the mail that the site sent."""

    def __init__(self, case: Case, site: Site) -> None:
        self._case, self._site, self._address = case, site, case.sender.address
        settings = site.settings.senders
        self._days = settings.remember_days if settings.max_remembered else 0
        self._is_bounce = is_delivery_report(case.mail, case.fields, case.arrival, self._address)
        self._ids = sent.thread_ids(case.fields)
        if self._is_bounce:
            self._ids += [each.strip("<>") for each in case.mail.quoted_ids]

    def is_bounce_for(self, user: str) -> bool:
        return self._is_bounce and self._names_mail_of(user, _RETURN_DAYS)

    def is_backscatter_for(self, user: str) -> bool:
        """Whether it bounces a message that someone else sent in the user's name."""
        if not (self._is_bounce and self._ids and self._days and user):
            return False
        return not self._names_mail_of(user, self._days)

    def is_reply_to(self, user: str) -> bool:
        if self._is_bounce or not (self._ids and self._address) or self._case.standing == "failed":
            return False
        party = sent.party_of(self._address)
        if not self._knows([sent.reply_key(user, each, party) for each in self._ids], self._days):
            return False
        if self._has_written(user):
            return not self._is_marked_by(user)
        # A spammer's domain has any number of addresses, so a mark on one holds for its unknown colleagues.
        return not self._site.has_marked(user, marked.party_digest(self._address))

    def is_from_correspondent_of(self, user: str, or_of_anyone: bool = False) -> bool:
        if self._is_bounce or self._case.standing != "passed":
            return False
        is_known = (user != SITE and self._has_written(user)) or (or_of_anyone and self._has_written(SITE))
        return is_known and not self._is_marked_by(user)

    def has_come_back(self) -> bool:
        """Whether a user did send this message, and a forwarder or a list has returned it."""
        fields = self._case.fields
        if not (self._site.sent and self._address and (message_id := sent.own_id(fields))):
            return False
        if self._is_vouched_for(self._address, message_id):
            return True
        if self._is_copy(self._address, message_id, reply_addresses(fields)):
            return True
        # A list that puts its own address in From names the author in one of these fields.
        named = addresses_in(fields.get(name, b"") for name in (b"x-original-from", b"reply-to", b"cc"))
        return any(
            self._is_vouched_for(author, message_id) and self._is_copy(author, message_id, [])
            for author in shown_of(named)
        )

    def _is_vouched_for(self, author: str, message_id: str) -> bool:
        """Whether the author sent it to a domain that has signed or sent this copy."""
        user = self._site.users.resolve(author)
        parties = [sent.party_of(f"@{domain}") for domain in self._case.believed.vouched_domains()]
        return self._knows([sent.reply_key(user, message_id, party) for party in parties], _RETURN_DAYS)

    def _is_copy(self, author: str, message_id: str, reply_to: list[str]) -> bool:
        """Anyone can copy a Message-ID, so it must also say what the author wrote."""
        if not self._knows([sent.message_key(self._site.users.resolve(author), message_id)], _RETURN_DAYS):
            return False
        contents = digests_without_footer(self._case.mail)
        return self._knows(
            [sent.copy_key(message_id, author, reply_to, each) for each in contents], _RETURN_DAYS
        )

    def _names_mail_of(self, user: str, within_days: float) -> bool:
        return self._knows([sent.message_key(user, each) for each in self._ids], within_days)

    def _has_written(self, user: str) -> bool:
        return self._knows([sent.correspondent_key(user, self._address)], self._days)

    def _is_marked_by(self, user: str) -> bool:
        return self._site.has_marked(user, marked.address_digest(self._address))

    def _knows(self, keys: list[str], within_days: float) -> bool:
        since = time.time() - min(within_days, self._days) * 86_400
        return bool(keys and self._days) and max(self._site.sent.get_all(keys)) > since
