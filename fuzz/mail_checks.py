"""What must hold of the mail parsers for any bytes. The fuzzer and the property tests share these."""

import contextlib
import re
import tempfile
from pathlib import Path

from spamd.errors import SettingsError
from spamd.mail.bidi import REVERSE, as_shown
from spamd.mail.budget import MAX_WORK, Budget
from spamd.mail.header.syntax import BLOCK, BOM, MBOX_LINE
from spamd.mail.header.values import decode_value, encode_value, parameters
from spamd.mail.html.reader import render
from spamd.mail.mime.transfer import DECODERS, decode_whole
from spamd.mail.reader import read_mail
from spamd.mail.redirects import redirect_targets
from spamd.mail.rewrite import rewrite
from spamd.mail.saved.attached import attached_messages
from spamd.mailboxes.files import Mbox
from spamd.mailboxes.index import read_index
from spamd.model.features import tokenise

OURS = [("X-Spam-Flag", "NO"), ("X-Spamd-Verdict", "ham")]
_TOP = b"To: ann@example.org\n"
_OUR_LINES = re.compile(rb"X-Spam-Flag: NO\r?\nX-Spamd-Verdict: ham\r?\n")


def pieces(data: bytes) -> list[bytes]:
    size = 1 + sum(data) % 13
    return [data[start : start + size] for start in range(0, len(data), size)]


def cut_at(message: bytes, position: int) -> bytes:
    """The message below a verdict header of just the size that ends the reader's first block there."""
    return b"X-Spam-Padding: ".ljust(BLOCK - position - 1, b"x") + b"\n" + message


def reader(data: bytes) -> None:
    read_mail(data, learning=True)
    message = _TOP + data
    mail = read_mail(message)
    for text in (mail.subject, *(part.text + part.hidden + part.filename for part in mail.parts)):
        text.encode()
    tokenise(mail)
    assert read_mail(message.replace(b"\n", b"\r\n")) == mail
    assert read_mail(message + b"\n\n") == mail
    assert read_mail(BOM + b"From ann Mon Jan  5 10:00:00 2026\n" + message) == mail
    assert read_mail(cut_at(message, sum(data) % min(len(message), BLOCK // 2))) == mail


def rewriter(data: bytes) -> None:
    for prefix in ("", "[СПАМ]"):
        assert b"".join(rewrite(pieces(data), OURS, prefix)) == b"".join(rewrite([data], OURS, prefix))
        padded = cut_at(data, BLOCK - 2100)
        assert b"".join(rewrite(pieces(padded), OURS, prefix)) == b"".join(rewrite([padded], OURS, prefix))
    if not (data.startswith((BOM, b" ", b"\t")) or MBOX_LINE.match(data)):
        assert _OUR_LINES.sub(b"", b"".join(rewrite([data], OURS)), count=1) == _without_verdicts(data)
    # Mail programs differ on whether a line of CRs is blank, so the rewriter strips on past one.
    if b"x-spamd-subject-prefix" not in data.lower() and b"\n\r\r" not in (message := _TOP + data):
        identity = read_mail(message).identity
        delivered = b"".join(rewrite([message], [*OURS, ("X-Spamd-Id", identity)], "[СПАМ]"))
        assert read_mail(delivered).identity == identity


def _without_verdicts(data: bytes) -> bytes:
    """The slow, obvious way."""
    kept, dropping, in_body = [], False, False
    for line in re.findall(rb"[^\n]*\n|[^\n]+", data):
        in_body = in_body or line in (b"\n", b"\r\n")
        if not line.startswith((b" ", b"\t")):
            dropping = not in_body and bool(re.match(rb"(?i)x-spam([^:\n]{0,900}:|[^:\r\n]{901})", line))
        if not dropping:
            kept.append(line)
    return b"".join(kept)


def values(data: bytes) -> None:
    text = decode_value(data)
    assert "\n" not in text and "\r" not in text
    assert encode_value(text).decode("ascii").isprintable()
    parameters(data, Budget())
    for encoding, start in DECODERS.items():
        decoder = start()
        assert b"".join(map(decoder.decode, pieces(data))) + decoder.flush() == decode_whole(data, encoding)


def html(data: bytes) -> None:
    """Whole and cut in two, with styles followed, and with budgets that run out on the way."""
    text = data.decode(errors="replace")
    for units in (MAX_WORK, sum(data) % 400, 0):
        for parts in ([text], ["<i hidden></i>" + text], [text[::2], text[1::2]]):
            page = render(parts, first := Budget(units))
            "".join([page.text, page.hidden, *page.links, *map("".join, page.anchors)]).encode()
            assert (render(parts, second := Budget(units)), second.left) == (page, first.left), (
                "a cache shows"
            )


def reversals_and_redirects(data: bytes) -> None:
    """Reversing loses no character but the controls, and a link's target is always text."""
    text = data.decode(errors="replace")
    shown = as_shown(REVERSE + text)
    assert sorted(filter(str.isprintable, shown)) == sorted(filter(str.isprintable, text))
    "".join(redirect_targets(f"?a=https%3a{text}&b=aHR0c{text}")).encode()


def styles(data: bytes) -> None:
    """No style loses a word: it is either seen or hidden."""
    css = data.decode(errors="replace").replace("<", " ")
    inline = css.replace('"', "'")
    html = f'<style>{css}</style><div class=a style="{inline}"><p id=b style="font:{inline}">needle</div>'
    page = render([html], Budget())
    assert "needle" in page.text + page.hidden


def encodings(data: bytes) -> None:
    for encoding in (b"base64", b"quoted-printable", b"x-uuencode"):
        for kind in (b"text/plain; format=flowed; delsp=yes", b"a/b; name=a.eml", b"application/ics"):
            message = b"Content-Type: %s\nContent-Transfer-Encoding: %s\n\n%s" % (kind, encoding, data)
            mail = read_mail(message)
            "".join([*mail.quoted_ids, *[part.text for part in mail.parts]]).encode()
            assert read_mail(cut_at(message, sum(data) % min(len(message), BLOCK // 2))) == mail


def attachments(data: bytes) -> None:
    assert list(attached_messages(pieces(data))) == list(attached_messages([data]))


def mbox(data: bytes) -> None:
    def split(blocks: list[bytes]) -> list[bytes]:
        box, found = Mbox(iter(blocks)), []
        while not box.ended:
            found.append(b"".join(box.message()))
        return found

    whole = data + b"x" * 2048 + data
    assert split(pieces(whole)) == split([whole])
    assert b"".join(split([data])).replace(b">", b"") == data.replace(b">", b"")


def index(data: bytes) -> None:
    if b"/" in data.replace(b"\\", b"/"):  # No path may lead out of the scratch folder.
        return
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(SettingsError):
        (Path(folder) / "index").write_bytes(data)
        assert all(path.is_file() for _, path in read_index(Path(folder) / "index"))


CHECKS = (
    reader,
    rewriter,
    values,
    html,
    reversals_and_redirects,
    styles,
    encodings,
    attachments,
    mbox,
    index,
)
