"""Entries of the lists: how they are typed, and which of them apply to an address."""

import re
from contextlib import suppress
from enum import IntEnum
from typing import Any, Literal, NamedTuple

from spamd.errors import SettingsError
from spamd.logs import printable
from spamd.mail.domains import LONGEST_DOMAIN, is_public_suffix, normal_domain
from spamd.senders.addresses import LONGEST_ADDRESS, domain_of, normal_address, without_tag
from spamd.senders.networks import LOOKS_LIKE_IP, read_network

ListName = Literal["allow", "block", "excuse"]
"""An excuse is for a forwarder or a service. Its mail is no impersonation, and is judged like any other."""
_EXCUSE_MARK = ">"
_MOST_LABELS = 10
_LABEL = r"(?!-)[a-z0-9_-]{1,63}(?<!-)"
_DOMAIN = re.compile(rf"(?:{_LABEL}\.){{0,{_MOST_LABELS - 1}}}(?!\d+$){_LABEL}")
_LOCAL_PART = re.compile(r'[^\s"(),:;<>@\[\]\\*“”‘’]+')
_PASTED = re.compile(r'(?:"[^"]*"\s*|[^<>@"]*)<([^<>]*)>|"([^"]*)"|“(.*)”|[\'‘](.*)[\'’]')
_WHOLE_DOMAIN = re.compile(r"^(?:\*?@)?(?:\*?\.)?")
_UNDECODED = re.compile("[\ud800-\udfff\ufffd]")
_PATTERN = re.compile(r"[*?|]|^[!^]|^/.*/[a-z]*$|%@|^%|^\+@")
_FILE_NAME = re.compile(r"[^@]*\.(?:txt|[ct]sv|lst|list|conf|cfg|dat|db|eml|json|xlsx?)|\.*/[^@]*", re.I)
_TOO_LONG = "is too long for an address or a domain"


class Rule(IntEnum):
    """Its number is what the store keeps."""

    BLOCK = 1
    ALLOW = 2
    ALLOW_UNAUTHENTICATED = 3
    EXCUSE = 4

    @property
    def action(self) -> ListName:
        return "block" if self == Rule.BLOCK else "excuse" if self == Rule.EXCUSE else "allow"


class ListEntry(NamedTuple):
    entry: str
    action: ListName
    user: str
    unauthenticated: bool
    time: float

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"user": self.user or None}


def read_entry(typed: str, *, may_be_old: bool = False) -> str:
    """An address, a domain or a network in normal form. It takes what people paste or bring from other lists.

    With `may_be_old` it takes all that can be on a list, also what only an earlier version accepted.
    """
    try:
        return _normal_entry(typed, may_be_old)
    except ValueError as advice:
        raise SettingsError(f'"{printable(typed[:80])}" {advice}') from None


def _normal_entry(typed: str, may_be_old: bool) -> str:
    if len(typed) > 4 * LONGEST_ADDRESS:
        raise ValueError(_TOO_LONG)
    if _UNDECODED.search(typed) and not may_be_old:
        raise ValueError("has a letter that is not in UTF-8; if it comes from a file, read that with --from")
    # Text that was copied from a web page brings invisible characters.
    text = "".join(char for char in typed if char.isprintable() or char.isspace()).strip()
    if pasted := _PASTED.fullmatch(text):
        text = pasted[pasted.lastindex or 0].strip()
    if network := LOOKS_LIKE_IP.fullmatch(text):
        return read_network(network["ip"] + (network["prefix"] or ""))
    text = re.sub("(?i)^mailto:", "", text)
    name = _WHOLE_DOMAIN.sub("", text)
    local, at, domain = name.rpartition("@")
    domain = normal_domain(domain)
    if len(name) > LONGEST_ADDRESS or len(domain) > LONGEST_DOMAIN:
        raise ValueError(_TOO_LONG)
    if not may_be_old:
        _refuse_what_is_no_sender(name)
    if re.search(r"[\s,;]", name):
        raise ValueError("is not one address or domain; give each by itself")
    if not _DOMAIN.fullmatch(domain) or (at and not (_LOCAL_PART.fullmatch(local) and name == text)):
        raise ValueError("is neither an address such as ann@example.org nor a domain such as example.org")
    if at:
        return normal_address(name)
    if is_public_suffix(domain) and not (may_be_old or text.endswith("." + name)):
        raise ValueError(f"is no one's own domain; to list every domain that ends in it, write .{domain}")
    return domain


def _refuse_what_is_no_sender(name: str) -> None:
    """Some of these are valid in an address. But whoever types them means something else."""
    if name.startswith("#"):
        raise ValueError("is a comment; to read a file that has comments, use --from")
    if _PATTERN.search(name):
        raise ValueError(
            "has a wildcard or is a pattern; a domain such as example.org covers its addresses and subdomains"
        )
    if _FILE_NAME.fullmatch(name):
        raise ValueError("looks like a file; to read the entries in it, use --from")


def as_stored(typed: str) -> str:
    """An entry or a part of one, as the lists would hold it. What can be no entry stays as it is."""
    with suppress(ValueError):
        return _normal_entry(typed, may_be_old=True)
    return typed


def is_network(entry: str) -> bool:
    return bool(LOOKS_LIKE_IP.fullmatch(entry))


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
