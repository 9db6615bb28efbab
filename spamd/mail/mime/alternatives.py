"""Which of a multipart/alternative's parts people see (RFC 2046, 5.1.4)."""

from msgspec.structs import replace

from spamd.mail.content import Part

Branches = tuple[tuple[int, int], ...]
"""For each multipart/alternative around a part: a number for that multipart, and one for the alternative."""


def mark_fallbacks(placed: list[tuple[Branches, Part]]) -> list[Part]:
    """The last HTML alternative is shown, or else the last plain one, and those before it are fallbacks.

    Mail programs differ on what comes after it, such as plain text below the HTML, so that counts as shown.
    """
    shown: dict[int, int] = {}
    for kind in ("text/plain", "text/html"):
        for branches, part in placed:
            if branches and part.content_type == kind and (part.text or part.links):
                shown.update(branches)
    if not shown:
        return [part for _, part in placed]
    return [
        replace(part, is_fallback=True)
        if any(branch < shown.get(multipart, branch) for multipart, branch in branches)
        else part
        for branches, part in placed
    ]
