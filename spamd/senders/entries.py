"""Entries of the lists: how they are typed, and which of them apply to an address."""

import re
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal

from spamd.errors import SettingsError
from spamd.logs import printable
from spamd.mail.domains import LONGEST_DOMAIN, is_public_suffix, normal_domain
from spamd.senders.addresses import LONGEST_ADDRESS, domain_of, normal_address, without_tag

Action = Literal["allow", "block", "excuse"]
"""An excuse is for a forwarder or a service. Its mail is no impersonation, and is judged like any other."""
_EXCUSE_MARK = ">"
_MOST_LABELS = 10
_LABEL = r"(?!-)[a-z0-9_-]{1,63}(?<!-)"
_DOMAIN = re.compile(rf"(?:{_LABEL}\.){{0,{_MOST_LABELS - 1}}}(?!\d+$){_LABEL}")
_LOCAL_PART = re.compile(r'[^\s"(),:;<>@\[\]\\*“”‘’]+')
_PASTED = re.compile(r'(?:"[^"]*"\s*|[^<>@"]*)<([^<>]*)>|"([^"]*)"|“(.*)”|[\'‘](.*)[\'’]')
_WHOLE_DOMAIN = re.compile(r"^(?:\*?@)?(?:\*?\.)?")


class Rule(IntEnum):
    """Its number is what the store keeps."""

    BLOCK = 1
    ALLOW = 2
    ALLOW_UNAUTHENTICATED = 3
    EXCUSE = 4

    @property
    def action(self) -> Action:
        return "block" if self == Rule.BLOCK else "excuse" if self == Rule.EXCUSE else "allow"


@dataclass(frozen=True, slots=True)
class ListEntry:
    entry: str
    action: Action
    user: str
    unauthenticated: bool
    time: float

    def as_json(self) -> dict[str, Any]:
        return {
            "entry": self.entry,
            "action": self.action,
            "user": self.user or None,
            "unauthenticated": self.unauthenticated,
            "time": self.time,
        }


def read_entry(typed: str, *, may_be_suffix: bool = False) -> str:
    """An address or a domain in normal form. It takes what people paste or bring from other lists."""
    # Text that was copied from a web page brings invisible characters.
    text = "".join(
        char for char in typed[: 4 * LONGEST_ADDRESS] if char.isprintable() or char.isspace()
    ).strip()
    if pasted := _PASTED.fullmatch(text):
        text = pasted[pasted.lastindex or 0].strip()
    text = re.sub("(?i)^mailto:", "", text)
    name = _WHOLE_DOMAIN.sub("", text)
    local, at, domain = name.rpartition("@")
    domain = normal_domain(domain)
    if len(typed) > 4 * LONGEST_ADDRESS or len(name) > LONGEST_ADDRESS or len(domain) > LONGEST_DOMAIN:
        advice = "is too long for an address or a domain"
    elif "*" in name:
        advice = "has a wildcard; a domain such as example.org covers its addresses and subdomains"
    elif re.fullmatch(r"\[?(?:[\d.]+|[\da-f]*:[\da-f:.]+)\]?(?:/\d+)?", name, re.I):
        advice = "is an IP address, but the lists hold senders' addresses and domains"
    elif re.search(r"[\s,;]", name):
        advice = "is not one address or domain; give each by itself"
    elif not _DOMAIN.fullmatch(domain) or (at and not (_LOCAL_PART.fullmatch(local) and name == text)):
        advice = "is neither an address such as ann@example.org nor a domain such as example.org"
    elif at:
        return normal_address(name)
    elif is_public_suffix(domain) and not (may_be_suffix or text.endswith("." + name)):
        advice = f"is no one's own domain; to list every domain that ends in it, write .{domain}"
    else:
        return domain
    raise SettingsError(f'"{printable(typed[:80])}" {advice}')


def entries_for(address: str) -> list[str]:
    """Every entry that covers a normal address, the most specific first."""
    addresses = [address, without_tag(address)] if "+" in address else [address]
    return addresses + entries_for_domain(domain_of(address))


def entries_for_domain(domain: str) -> list[str]:
    found = [domain := domain[-LONGEST_DOMAIN - 1 :]]
    while domain := domain.partition(".")[2]:
        found.append(domain)
    return found[-_MOST_LABELS:]


def key_of_entry(entry: str, user: str, is_excuse: bool = False) -> str:
    """The site's entries have the empty user. An entry holds no space, though a user's name may.

    An allow and a block replace each other, so they share a key. An excuse can stand beside either.
    """
    return f"{_EXCUSE_MARK}{entry} {user}" if is_excuse else f"{entry} {user}"


def entry_and_user(key: str) -> tuple[str, str]:
    entry, _, user = key.removeprefix(_EXCUSE_MARK).partition(" ")
    return entry, user
