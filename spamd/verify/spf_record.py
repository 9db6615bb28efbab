"""Reads an SPF record (RFC 7208, 12), and expands its macros (7.3)."""

import ipaddress
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

MAX_RECORD, MAX_TERMS = 8_000, 400

_OUTCOMES = {"": "pass", "+": "pass", "-": "fail", "~": "softfail", "?": "neutral"}
_MACRO = re.compile(r"%\{([slodiphv])([1-9]\d{0,3})?(r?)([-.+,/_=]*)\}|%([%_-])", re.I)
_MACRO_STRING = re.compile(rf"(?:[!-$&-~]|{_MACRO.pattern})*+", re.I)
_TOP_LABEL = re.compile(r"(?!\d+\Z)[a-z\d](?:[a-z\d-]*[a-z\d])?", re.I)
_MODIFIER = re.compile(r"([a-z][\w.-]*+)=(.*)", re.I)
_DIRECTIVE = re.compile(r"([-+~?]?)(all|include|a|mx|ptr|ip4|ip6|exists)(?![a-z\d])(.*)", re.I)
_LENGTH = r"(0|[1-9]\d{0,2})"
_HOSTS = re.compile(rf"(?::(.+?))??(?:/{_LENGTH})?(?://{_LENGTH})?")
_NETWORK = re.compile(rf":([\da-fA-F:.]+)(?:/{_LENGTH})?")


class BadRecord(ValueError):
    pass


class Directive(NamedTuple):
    outcome: str
    mechanism: str
    target: str = ""
    """A domain, perhaps with macros. Empty stands for the record's own."""
    network: ipaddress.IPv4Network | ipaddress.IPv6Network | None = None
    prefix_lengths: tuple[int, int] = (32, 128)


class SpfRecord(NamedTuple):
    directives: tuple[Directive, ...]
    redirect: str


def is_spf(text: str) -> bool:
    return text[:7].lower() in ("v=spf1", "v=spf1 ")


@lru_cache(maxsize=512)
def read_record(text: str) -> SpfRecord:
    """A fault anywhere spoils the whole record (4.6)."""
    terms = [term for term in text.split(" ")[1:] if term]
    if len(text) > MAX_RECORD or len(terms) > MAX_TERMS or not (text.isascii() and text.isprintable()):
        raise BadRecord
    directives, modifiers = [], dict[str, str]()
    for term in terms:
        if not (modifier := _MODIFIER.fullmatch(term)):
            directives.append(_directive(term))
        elif (name := modifier[1].lower()) in modifiers or not _MACRO_STRING.fullmatch(modifier[2]):
            raise BadRecord
        elif name in ("redirect", "exp"):
            modifiers[name] = _target(modifier[2])
    return SpfRecord(tuple(directives), modifiers.get("redirect", ""))


def expand(target: str, values: Mapping[str, str]) -> str:
    """`values` has the text for each macro letter."""

    def replace(macro: re.Match[str]) -> str:
        letter, count, is_reversed, delimiters, escape = macro.groups()
        if escape:
            return {"%": "%", "_": " ", "-": "%20"}[escape]
        parts = re.split(f"[{re.escape(delimiters or '.')}]", values[letter.lower()])
        text = ".".join((parts[::-1] if is_reversed else parts)[-int(count or 0) :])
        return quote(text, safe="", errors="replace") if letter.isupper() else text

    name = _MACRO.sub(replace, target).removesuffix(".")
    return name if len(name) <= 253 else name[-254:].partition(".")[2]


def _directive(term: str) -> Directive:
    if not (found := _DIRECTIVE.fullmatch(term)):
        raise BadRecord
    outcome, mechanism, rest = _OUTCOMES[found[1]], found[2].lower(), found[3]
    if mechanism in ("all", "ptr") and not rest:
        return Directive(outcome, mechanism)
    if mechanism in ("include", "exists", "ptr") and rest.startswith(":"):
        return Directive(outcome, mechanism, _target(rest[1:]))
    if mechanism in ("a", "mx") and (hosts := _HOSTS.fullmatch(rest)):
        lengths = int(hosts[2] or 32), int(hosts[3] or 128)
        if lengths[0] <= 32 and lengths[1] <= 128:
            return Directive(outcome, mechanism, _target(hosts[1]) if hosts[1] else "", None, lengths)
    if mechanism in ("ip4", "ip6") and _NETWORK.fullmatch(rest):
        kind = ipaddress.IPv4Network if mechanism == "ip4" else ipaddress.IPv6Network
        try:
            return Directive(outcome, "ip", network=kind(rest[1:], strict=False))
        except ValueError:
            pass
    raise BadRecord


def _target(text: str) -> str:
    """It must end in a macro, or in what can be a top-level domain."""
    plain = _MACRO.sub("\0", text)
    _, dot, top = plain.removesuffix(".").rpartition(".")
    if _MACRO_STRING.fullmatch(text) and (plain.endswith("\0") or (dot and _TOP_LABEL.fullmatch(top))):
        return text
    raise BadRecord
