"""Knows the bodies that get sent by mistake in place of a raw message."""

import re

_NOT_MAIL = {
    "gzipped": rb"\x1f\x8b\x08",
    "a zip archive": rb"PK\x03\x04",
    "an Outlook .msg or Office file": rb"\xd0\xcf\x11\xe0",
    "a PDF file": rb"%PDF-",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "UTF-16 text": rb"\xff\xfe[ -~]\0|\xfe\xff\0[ -~]",
    "JSON": rb'\s*\{\s*"',
}


class Shape:
    """What a body looks like, from the pieces in which it arrives."""

    def __init__(self) -> None:
        self._start, self._has_lines = b"", False

    def feed(self, piece: bytes) -> None:
        self._start += piece[: 16 - len(self._start)]
        self._has_lines = self._has_lines or b"\n" in piece or b"\r" in piece

    def mistake(self, content_type: str, learning: bool) -> str | None:
        """Only a form is refused for scoring: a message's own bytes must not let it escape a verdict."""
        if self._start.startswith(b"--") and content_type.lower().startswith("multipart/form-data"):
            return "is a form"
        if not learning:
            return None
        for kind, signature in _NOT_MAIL.items():
            if re.match(signature, self._start):
                return f"is {kind}"
        return None if self._has_lines else "has no line ends"
