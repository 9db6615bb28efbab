"""The addresses in header fields, and the one address that a message is from."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from spamd.mail.content import Mail
from spamd.mail.domains import normal_domain
from spamd.mail.header.scanner import MAX_FIELD
from spamd.mail.header.values import decode_value
from spamd.senders.structured import masked, unmasked

LONGEST_ADDRESS = 320
_USUAL = re.compile(rb'(?:"[^"\\]*+"|[^"\\()<>@,:;]*+) *+<([\w.+=-]++@[\w.-]++)>|([\w.+=-]++@[\w.-]++)')
_ADDRESS = re.compile(r"(?<![^\s<>,:;@])[^\s<>,:;@]++(?:@[^\s<>,:;@]++)++")
_BRACKETED = re.compile(r"<([^<>]*+)>")
_SPACED_AT = re.compile(r" ?@ ?")
_ENCODED_WORD = re.compile(r"=\?[^?\s]*+\?[bBqQ]\?[^?\s]*+\?=(?![^\s<>,:;@]*+@)")
HIDES_FIELDS = frozenset({"header-too-large", "malformed-header"})


class From(NamedTuple):
    address: str
    """Empty unless every reader would see this address and no other. Only this one can earn trust."""
    claims: tuple[str, ...]
    """Every address that a reader might take for the author's. Each can count against the message."""


def normal_address(text: str) -> str:
    local, _, domain = text.rpartition("@")
    if not local.isascii():
        local = unicodedata.normalize("NFC", unmasked(local))
    return f"{local.lower()}@{normal_domain(unmasked(domain))}"


def domain_of(address: str) -> str:
    return address.rpartition("@")[2]


def without_tag(address: str) -> str:
    if "+" not in address:
        return address
    local, at, domain = address.rpartition("@")
    return (local.partition("+")[0] or local) + at + domain


def addresses_in(values: Iterable[bytes]) -> list[str]:
    """The distinct addresses in fields such as To. Display names and comments hold none."""
    return _addresses(" ".join([_ENCODED_WORD.sub(" ", masked(value)) for value in values]))


def read_from(mail: Mail, values: list[bytes]) -> From:
    """`values` are those of all its From fields."""
    is_alone = len(values) == 1 and len(values[0]) < MAX_FIELD - 80 and HIDES_FIELDS.isdisjoint(mail.defects)
    if is_alone and (usual := _USUAL.fullmatch(values[0])):
        address = (usual[1] or usual[2]).decode().lower().removesuffix(".")
        return From(address if len(address) <= LONGEST_ADDRESS else "", (address,))
    claims = []
    for value in values:
        # Where there is no proper address, mail programs show whatever looks like one.
        claims += addresses_in([value]) or _addresses(re.sub(r'["()]', " ", decode_value(value)))
    claims = list(dict.fromkeys(claims))
    is_plain = is_alone and len(claims) == 1 and _stands_as_address(claims[0], values[0])
    return From(claims[0] if is_plain else "", tuple(claims))


def shown_of(authors: Sequence[str]) -> Sequence[str]:
    """Of many authors, those that a mail program might show."""
    return authors if len(authors) <= 4 else [*authors[:2], *authors[-2:]]


def _stands_as_address(address: str, value: bytes) -> bool:
    text = _ENCODED_WORD.sub(" ", masked(value))
    brackets = _BRACKETED.findall(text)
    if len(brackets) > 1 or len(address) > LONGEST_ADDRESS:
        return False
    written = (brackets[0] if brackets else text).strip()
    return written.count("@") == 1 and normal_address(written) == address


def _addresses(text: str) -> list[str]:
    # RFC 5322, 4.4 allows white space around the @.
    text = _SPACED_AT.sub("@", " ".join(text.split()))
    return list(dict.fromkeys(map(normal_address, _ADDRESS.findall(text))))
