"""Answers to mail that the site sent, its bounces, and mail from people to whom a user has written."""

import time

from spamd.checks.check import Case, Check, Findings, Site
from spamd.core import SITE, Finding
from spamd.senders import marked, sent
from spamd.senders.bounces import is_delivery_report
from spamd.senders.copies import digests_without_footer
from spamd.senders.outgoing import reply_addresses

_RETURN_DAYS = 10
"""How long a message may take to come back as a bounce or through a list. Its id may be public afterwards."""


class Replies(Check):
    sees_outgoing_mail = True

    def run(self, case: Case) -> Findings:
        if not self.site.sent:
            return
        exchange = Exchange(case, self.site)
        for recipient in case.recipients:
            if exchange.is_bounce_for(recipient.user):
                detail = "it is a bounce of a message that this user sent"
                yield Finding.settling("reply", "ham", detail, recipient)
            elif exchange.is_backscatter_for(recipient.user):
                detail = "it is a bounce of a message that the site is not known to have sent"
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
        return self._is_bounce and user != SITE and self._names_mail_of(user, _RETURN_DAYS)

    def is_backscatter_for(self, user: str) -> bool:
        """Whether it bounces a message that someone else sent in the user's name."""
        if not (self._is_bounce and self._ids and self._days):
            return False
        return not any(self._names_mail_of(each, self._days) for each in (user, SITE))

    def is_reply_to(self, user: str) -> bool:
        if self._is_bounce or not (self._ids and self._address) or self._case.standing == "failed":
            return False
        party = sent.party_of(self._address)
        if not self._knows([sent.reply_key(user, each, party) for each in self._ids], self._days):
            return False
        if self._is_marked_by(user):
            return False
        # A spammer's domain has any number of addresses, so a mark on one holds for its unknown colleagues.
        return self._has_written(user) or not self._site.has_marked(user, marked.party_digest(self._address))

    def is_from_correspondent_of(self, user: str, or_of_anyone: bool = False) -> bool:
        if self._is_bounce or self._case.standing != "passed":
            return False
        is_known = (user != SITE and self._has_written(user)) or (or_of_anyone and self._has_written(SITE))
        return is_known and not self._is_marked_by(user)

    def has_come_back(self) -> bool:
        """Whether a user did send this message, and a forwarder or a list has returned it."""
        case = self._case
        if not (self._site.sent and self._address and (message_id := sent.own_id(case.fields))):
            return False
        user = self._site.users.resolve(self._address)
        parties = [sent.party_of(f"@{domain}") for domain in case.believed.vouched_domains()]
        if self._knows([sent.reply_key(user, message_id, party) for party in parties], _RETURN_DAYS):
            return True
        if not self._knows([sent.message_key(user, message_id)], _RETURN_DAYS):
            return False
        # Anyone can copy a Message-ID. So if none of its recipients vouches for it, it must read the same.
        reply_to, contents = reply_addresses(case.fields), digests_without_footer(case.mail)
        keys = [sent.copy_key(message_id, self._address, reply_to, each) for each in contents]
        return self._knows(keys, _RETURN_DAYS)

    def _names_mail_of(self, user: str, within_days: float) -> bool:
        return self._knows([sent.message_key(user, each) for each in self._ids], within_days)

    def _has_written(self, user: str) -> bool:
        return self._knows([sent.correspondent_key(user, self._address)], self._days)

    def _is_marked_by(self, user: str) -> bool:
        return self._site.has_marked(user, marked.address_digest(self._address))

    def _knows(self, keys: list[str], within_days: float) -> bool:
        since = time.time() - min(within_days, self._days) * 86_400
        return bool(keys and self._days) and max(self._site.sent.get_all(keys)) > since
