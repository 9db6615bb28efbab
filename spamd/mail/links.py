"""Where a message's links lead."""

import random
import re
from collections.abc import Iterable
from itertools import chain, islice, zip_longest
from urllib.parse import unquote

from spamd.mail.content import Mail
from spamd.mail.domains import is_public_suffix, organisation

MAX_LINKS = 1_000
"""Of each kind, from the start of a message and as many from its end."""

# Each begins with fixed text, which is many times quicker to search for.
_IN_TEXT = re.compile(r"""://[^\s<>"]++"""), re.compile(r"""www\.(?<![/\w]www\.)[^\s<>"]++""")
_AUTHORITY = re.compile(r"\s*+(?:(?:https?|ftp):[/\\]*+|:?[/\\]{2,}+|(?=www\.))([^/\\?#]++)", re.I)
_HOST = re.compile(r"[\w.\xad\u200b\u3002\uff0e-]++")
_ENDS = 5


def links_in_text(mail: Mail) -> list[str]:
    """Without their schemes."""
    return _ends([link for part in mail.parts for form in _IN_TEXT for link in form.findall(part.text)])


def link_targets(mail: Mail) -> list[str]:
    """Of the links and images in HTML and in documents."""
    return _ends([link for part in mail.parts for link in part.links])


def link_domains(mail: Mail) -> list[str]:
    """The registered domains, those first that are most worth a look-up.

    A sender can bury one link among hundreds. So links that a reader sees go first, both ends of the message
    get a turn, and the rest come in an order that the sender cannot foresee.
    """
    shown = _domains([target for part in mail.parts for target, _ in part.anchors] + links_in_text(mail))
    targets = _domains(link_targets(mail))
    shuffled = zip_longest(random.sample(shown, len(shown)), random.sample(targets, len(targets)))
    ranked = chain(shown[:_ENDS], shown[-_ENDS:], targets[-_ENDS:], *shuffled)
    return list(filter(None, dict.fromkeys(ranked)))


def registered_domain(host: str) -> str:
    """Empty for an IP address, and for whatever else nobody can register."""
    host = host.strip(".")
    if len(host) > 253:  # Browsers follow longer names than the DNS holds.
        host = host[-253:].partition(".")[2]
    return "" if not host or host[-1].isdigit() or is_public_suffix(host) else organisation(host)


def _domains(links: Iterable[str]) -> list[str]:
    found = islice(filter(None, map(_AUTHORITY.match, links)), 4 * MAX_LINKS)
    domains = [_domain_of(authority) for authority in dict.fromkeys([each[1] for each in found])]
    return list(filter(None, dict.fromkeys(domains)))


def _domain_of(authority: str) -> str:
    """As a browser reads it: bank.example@evil.example leads to evil.example."""
    host = _HOST.match(unquote(re.sub(r"[\t\r\n]", "", authority.rpartition("@")[2])))
    return registered_domain(host[0]) if host else ""


def _ends(links: list[str]) -> list[str]:
    links = list(dict.fromkeys(links))
    return links if len(links) <= 2 * MAX_LINKS else links[:MAX_LINKS] + links[-MAX_LINKS:]
