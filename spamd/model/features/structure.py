"""Puts into words what a message is made of: its parts, attachments and links. Nothing is fetched."""

import re
from urllib.parse import unquote

from spamd.mail.content import Mail
from spamd.mail.saved.signatures import attachment_kind

_MAX_PARTS = 12
_MAX_LINKS = 20
_MAX_SEARCHED = 16_000
_LITTLE_TEXT = 40
_URL = re.compile(r"://([^\s/?#<>\"')]{1,100})(/[^\s?#<>\"')]{0,30})?")
_NUMERIC_HOST = re.compile(r"(?:[\d.]+|0x[\da-f.x]+|\[.*\])(?::\d+)?", re.I)


def describe_structure(mail: Mail) -> str:
    words = [*mail.defects]
    for part in mail.parts[:_MAX_PARTS]:
        words += [part.content_type, part.charset, part.encoding]
        if part.hidden:
            words.append(f"hidden-text-{_size(len(part.hidden))}")
        if part.opening:
            words += [f"content-is-{attachment_kind(part.opening)}", f"file-{_size(part.size)}"]
    if sum([len(part.text) for part in mail.parts]) < _LITTLE_TEXT:
        words.append("little-text")
        words += [f"only-{part.content_type}" for part in mail.parts[:_MAX_PARTS] if part.opening]
    return " ".join(words)


def describe_attachments(mail: Mail) -> str:
    """The file names. The end of a long one is kept, since the extension is there."""
    return " ".join([part.filename[-60:] for part in mail.parts if part.filename])


def describe_links(mail: Mail) -> str:
    """The hosts that a message links to, then the starts of the paths."""
    places = [link[:200] for part in mail.parts for link in part.links[: 5 * _MAX_LINKS]]
    places += [part.text for part in mail.parts]
    paths = dict(_URL.findall(" ".join(places), 0, _MAX_SEARCHED))
    hosts = list(paths)[:_MAX_LINKS]
    words = [_host(host) for host in hosts] + [paths[host] for host in hosts]
    return " ".join(words)


def _host(host: str) -> str:
    user, _, host = unquote(host).rpartition("@")
    return f"{'userinfo ' if user else ''}{'numeric ' if _NUMERIC_HOST.fullmatch(host) else ''}{host}"


def _size(size: int) -> str:
    return f"under-{4 ** ((size.bit_length() + 1) // 2)}"
