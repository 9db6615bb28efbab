"""The address that a redirector's link leads on to, where its query names it. Nothing is fetched."""

import re
from base64 import urlsafe_b64decode
from itertools import islice
from urllib.parse import unquote

MAX_REDIRECTS = 50

_MAX_LAYERS = 3
# A value that is a URL: as it is, escaped once or more, or in base64 after up to two letters.
_TARGET = re.compile(
    r"=(?:((?i:https?(?::|%(?:25){0,2}3a))[^\s&<>\"']{1,600})|\w{0,2}(aHR0c[\w-]{7,600}))", re.A
)


def redirect_targets(text: str, layers: int = _MAX_LAYERS) -> list[str]:
    """For the links in any text. A target that is itself a redirector is followed too."""
    if "?" not in text or not layers:
        return []
    targets = [_decoded(*found.groups("")) for found in islice(_TARGET.finditer(text), MAX_REDIRECTS)]
    return (targets + redirect_targets(" ".join(targets), layers - 1))[:MAX_REDIRECTS]


def _decoded(escaped: str, in_base64: str) -> str:
    if in_base64:
        whole_bytes = in_base64[:-1] if len(in_base64) % 4 == 1 else in_base64
        return urlsafe_b64decode(whole_bytes + "==").decode(errors="replace")
    target = unquote(escaped)
    while target[4:6].lstrip("sS").startswith("%"):
        target = unquote(target)
    return target
