"""Answers to mail that the site sent, its bounces, and mail from people to whom a user has written."""

import time

from spamd.checks.check import Case, Check, Findings, Site
from spamd.core import Finding
from spamd.senders import sent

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
        self._is_bounce = sent.is_bounce(case.fields, case.arrival, self._address)
        self._ids = sent.thread_ids(case.fields)
        if self._is_bounce:
            self._ids += [each.strip("<>") for each in case.mail.quoted_ids]

    def is_bounce_for(self, user: str) -> bool:
        return self._is_bounce and self._knows(
            [sent.message_key(user, each) for each in self._ids], _RETURN_DAYS
        )

    def is_reply_to(self, user: str) -> bool:
        if self._is_bounce or not (self._ids and self._address) or self._case.standing == "failed":
            return False
        party = sent.party_of(self._address)
        return self._knows([sent.reply_key(user, each, party) for each in self._ids], self._days)

    def is_from_correspondent_of(self, user: str) -> bool:
        if self._is_bounce or self._case.standing != "passed":
            return False
        return self._knows([sent.correspondent_key(user, self._address)], self._days)

    def has_come_back(self) -> bool:
        """Whether its author did send it, to a list or forwarder that vouches for this copy."""
        if not (self._address and (message_id := sent.own_id(self._case.fields))):
            return False
        user = self._site.users.resolve(self._address)
        parties = [sent.party_of(f"@{domain}") for domain in self._case.believed.vouched_domains()]
        return self._knows([sent.reply_key(user, message_id, party) for party in parties], _RETURN_DAYS)

    def _knows(self, keys: list[str], within_days: float) -> bool:
        since = time.time() - min(within_days, self._days) * 86_400
        return bool(keys and self._days) and max(self._site.sent.get_all(keys)) > since
