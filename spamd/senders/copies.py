"""Knowing a message again by what it says, after a forwarder or a list has put a footer below it."""

import hashlib

from spamd.mail.content import Mail

_FOOTER_WORDS = 60
_MOST_WORDS = 20_000


def content_digest(mail: Mail) -> str:
    return hashlib.blake2s(b"".join(_words(mail))).hexdigest()


def digests_without_footer(mail: Mail) -> list[str]:
    """What `content_digest` gave before the footer was added, for each length that the footer may have."""
    words = _words(mail)
    running = hashlib.blake2s(b"".join(words[:-_FOOTER_WORDS]))
    digests = [running.hexdigest()]
    for word in words[-_FOOTER_WORDS:]:
        running.update(word)
        digests.append(running.hexdigest())
    return digests


def _words(mail: Mail) -> list[bytes]:
    """With the links and the attached files, since a forger would change those."""
    shown = [
        " ".join((*part.links, part.filename, part.opening.hex(), part.text))
        for part in mail.parts
        if not part.is_fallback
    ]
    return " ".join(shown).encode(errors="replace").split(maxsplit=_MOST_WORDS)[:_MOST_WORDS]
