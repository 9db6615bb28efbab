"""The checks beside the model. Each gives a `Finding`, and the policy ranks them."""

import re
import time
from collections.abc import Sequence
from typing import Protocol

from spamd.config.schema import Settings
from spamd.config.users import Users
from spamd.core import SITE, Arrival, Finding
from spamd.mail.content import Mail
from spamd.mail.domains import normal_domain
from spamd.senders import sent
from spamd.senders.addresses import From, domain_of, normal_address, read_from, without_tag
from spamd.senders.authentication import Authenticator, Believed, Standing
from spamd.senders.author import Author
from spamd.senders.entries import Rule, entries_for, entries_for_domain, key_of_entry
from spamd.senders.names import ProtectedNames

GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
_RETURN_SECONDS = 10 * 86_400
"""How long a message may take to come back as a bounce or through a list. Its id may be public afterwards."""
_LAST_ADDRESS = re.compile(r"""(?<![^\s<("])[^\s<>()"@]++@[^@\s(]*+(?=[^@]*+$)""")

_TEST = Finding("test", ("spam",), "the message holds the GTUBE test string")
_EXEMPT = Finding("exempt", ("ham",), "this recipient is exempt")
_REPLY = Finding("reply", ("ham",), "it answers a message that this user sent")
_BOUNCE = Finding("reply", ("ham",), "it is a bounce of a message that this user sent")
_CORRESPONDENT = Finding("correspondent", ("unsure", "ham"), "this user has written to its sender")


class Lookup(Protocol):
    """A number for each key, which is 0 if there is none. It is false if it is known to hold nothing."""

    def get_all(self, keys: Sequence[str]) -> list[float]: ...

    def __bool__(self) -> bool: ...


def find_test(mail: Mail) -> tuple[Finding, ...]:
    for part in mail.parts:
        # Looking for one character is many times quicker, and most text has no asterisk.
        if ("*" in part.text and GTUBE in part.text) or GTUBE in part.hidden:
            return (_TEST,)
    return ()


class Checks:
    def __init__(self, settings: Settings, users: Users) -> None:
        senders = settings.senders
        self._users, self._authenticator = users, Authenticator(senders)
        self._own = tuple(normal_domain(each.lstrip("@.")) for each in senders.own_domains)
        self._names = ProtectedNames(senders.protected_names)
        self._exempt = frozenset(map(_recipient, senders.exempt_recipients))
        self._exempt_starts = tuple(each.rpartition("@")[0] for each in self._exempt)
        self._remember_seconds = senders.remember_days * 86_400 if senders.max_remembered else 0

    def examine(
        self, mail: Mail, arrival: Arrival, users: Sequence[str], lists: Lookup, remembered: Lookup
    ) -> tuple[Author, list[tuple[Finding, ...]]]:
        """The author, and the findings for each user. `lists` gives a Rule, and `remembered` a time."""
        fields = dict(reversed(mail.fields))
        sender = read_from(mail, [value for name, value in mail.fields if name == b"from"])
        believed = self._authenticator.believe(mail.fields)
        standing = believed.standing_of(domain_of(sender.address), True) if sender.address else "unknown"
        reply_to = b"%s, %s" % (fields.get(b"reply-to", b"")[:200], fields.get(b"list-post", b"")[:200])
        author = Author(
            sender.address,
            standing == "passed",
            believed.server_ids,
            believed.other_server_id,
            reply_to.strip(b", ").decode(errors="replace"),
        )
        common = find_test(mail)
        history = None
        if remembered and self._remember_seconds:
            history = _History(mail, fields, arrival, sender, standing, remembered, self._remember_seconds)
        if not (history or lists or self._own or self._names or self._exempt):
            return author, [common] * len(users)
        impersonation = self._impersonation(mail, sender, believed, standing)
        if impersonation and history and history.has_come_back(self._users, believed):
            impersonation = None
        found: dict[str, tuple[Finding, ...]] = {}
        for user in users:
            if user not in found:
                listed = _listed(sender, standing, user, lists) if lists else None
                known = history.finding_for(user) if history else None
                # A mail server's own bounces are seldom signed.
                is_excused = impersonation and (
                    (known is _BOUNCE and sent.is_robot(sender.address))
                    or _is_forwarded(believed, sender, user, lists)
                )
                found[user] = (*common, *filter(None, (listed, known, None if is_excused else impersonation)))
        findings = [found[user] for user in users]
        for position, recipient in enumerate(arrival.recipients if self._exempt else ()):
            if self._is_exempt(recipient):
                findings[position] += (_EXEMPT,)
        return author, findings

    def _impersonation(
        self, mail: Mail, sender: From, believed: Believed, standing: Standing
    ) -> Finding | None:
        is_outside, claimed = not sender.claims, set[str]()
        for claim in sender.claims:
            may_be_own = claim.endswith(self._own)
            own = set(self._own).intersection(entries_for_domain(domain_of(claim))) if may_be_own else ()
            claimed.update(own)
            is_outside = is_outside or not own
        for domain in sorted(claimed):
            found = standing if sender.address else believed.standing_of(domain, False)
            if found in ("failed", "unvouched"):
                detail = f"it claims the own domain {domain} and fails authentication"
                return Finding("impersonation", ("spam",), detail)
        if is_outside and self._names:
            shown = (
                [mail.sender]
                if sender.address
                else _ends([value for field, value in mail.headers if field == "from"])
            )
            for value in shown:
                if name := self._names.find(_without_address(value)):
                    detail = f'an outside address uses the protected name "{name}"'
                    return Finding("impersonation", ("unsure", "spam"), detail)
        return None

    def _is_exempt(self, recipient: str) -> bool:
        """By the address as it was written: other mail to the user behind postmaster@ is not exempt."""
        if recipient.isascii() and not recipient.lstrip(" <").lower().startswith(self._exempt_starts):
            return False
        address = _recipient(recipient)
        plain = without_tag(address)
        return not self._exempt.isdisjoint((address, plain, plain.rpartition("@")[0] + "@"))


class _History:
    """Relates one inbound message to the mail that the site sent."""

    def __init__(
        self,
        mail: Mail,
        fields: sent.Fields,
        arrival: Arrival,
        sender: From,
        standing: Standing,
        remembered: Lookup,
        remember_seconds: float,
    ) -> None:
        self._fields, self._address, self._standing = fields, sender.address, standing
        self._remembered = remembered
        now = time.time()
        self._since, self._returned_since = (
            now - remember_seconds,
            now - min(remember_seconds, _RETURN_SECONDS),
        )
        self._is_bounce = sent.is_bounce(fields, arrival, sender.address)
        self._ids = sent.thread_ids(fields) if b"in-reply-to" in fields or b"references" in fields else []
        self._quoted = [each.strip("<>") for each in mail.quoted_ids] if self._is_bounce else []

    def finding_for(self, user: str) -> Finding | None:
        if self._is_bounce:
            keys = [sent.message_key(user, each) for each in self._quoted + self._ids]
            return _BOUNCE if self._has_any(keys, self._returned_since) else None
        if self._ids and self._address and self._standing != "failed":
            party = sent.party_of(self._address)
            if self._has_any([sent.reply_key(user, each, party) for each in self._ids], self._since):
                return _REPLY
        if self._standing == "passed" and self._has_any(
            [sent.correspondent_key(user, self._address)], self._since
        ):
            return _CORRESPONDENT
        return None

    def has_come_back(self, users: Users, believed: Believed) -> bool:
        """Whether its author did send it, to a list or forwarder that vouches for this copy."""
        if not (self._address and (message_id := sent.own_id(self._fields))):
            return False
        user = users.resolve(self._address)
        keys = [
            sent.reply_key(user, message_id, sent.party_of(f"@{each}")) for each in believed.vouched_domains()
        ]
        return self._has_any(keys, self._returned_since)

    def _has_any(self, keys: list[str], since: float) -> bool:
        return bool(keys) and max(self._remembered.get_all(keys)) > since


def _listed(sender: From, standing: Standing, user: str, lists: Lookup) -> Finding | None:
    """The most specific entry that applies. Of two that are alike, the user's comes before the site's."""
    owners = (user, SITE) if user else (SITE,)
    for claim in _ends(sender.claims):
        keys = [key_of_entry(entry, owner) for entry in entries_for(claim) for owner in owners]
        rules = lists.get_all(keys)
        for key, rule in zip(keys, rules, strict=True) if any(rules) else ():
            if rule:
                entry, _, owner = key.partition(" ")
                whose = "this user's" if owner else "the site's"
                if rule == Rule.BLOCK:
                    return Finding("blocked", ("spam",), f"{entry} is on {whose} block list")
                if sender.address and (standing == "passed" or rule == Rule.ALLOW_UNAUTHENTICATED):
                    return Finding("allowed", ("ham",), f"{entry} is on {whose} allow list")
    return None


def _is_forwarded(believed: Believed, sender: From, user: str, lists: Lookup) -> bool:
    """Whether an allowed domain signed it or sent it on. List-Id and ARC fields prove nothing."""
    for domain in believed.vouched_domains() if lists and sender.address else ():
        keys = [key_of_entry(entry, owner) for entry in entries_for_domain(domain) for owner in (user, SITE)]
        if next(filter(None, lists.get_all(keys)), Rule.BLOCK) != Rule.BLOCK:
            return True
    return False


def _without_address(sender: str) -> str:
    return sender.rpartition("<")[0] if sender.endswith(">") else _LAST_ADDRESS.sub("", sender)


def _ends(authors: Sequence[str]) -> Sequence[str]:
    """Of many authors, those that a mail program might show."""
    return authors if len(authors) <= 4 else [*authors[:2], *authors[-2:]]


def _recipient(text: str) -> str:
    text = text.strip().strip("<>")
    return normal_address(text if "@" in text else text + "@")
