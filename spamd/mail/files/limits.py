"""How much of a message's files is read. `helpers` has the limits of the processes that do it."""

from spamd.mail.content import File, Remark
from spamd.mail.files.kinds import ARCHIVES

MAX_FILE = 64 << 20
MAX_UNPACKED = 256 << 20
"""From one attachment."""
MAX_NESTING = 8
MAX_FILES = 50_000
MAX_INNER_DOCUMENTS = 10
"""Documents inside one attachment whose text is read, and as many pictures."""
MAX_TEXT = 32_000
"""Characters of one document. The model reads half as many of the whole message."""
MAX_LINKS = 100
MAX_PAGES = 10
MAX_DRAWN_PAGES = 3
"""The pages of a PDF that are searched for QR codes."""
MAX_PIXELS = 25_000_000
MAX_MESSAGE_TEXT = 256_000
MAX_MESSAGE_SECONDS = 15.0
"""After this no further attachment is opened."""


def path_of(file: File) -> str:
    """Such as `run.js in invoice.zip`."""
    return " in ".join([name or "a file without a name" for name in (file.name, *reversed(file.within))])


def not_read(file: File, why: str) -> Remark:
    may_hide_files = file.kind in ARCHIVES or file.kind in ("tnef", "eml")
    return Remark(
        "unread archive" if may_hide_files else "unread document", f"{path_of(file)} was not read: {why}"
    )
