import bz2
import gzip
import lzma
import random
import tracemalloc

import pytest

from spamd.mail.reader import read_mail
from spamd.mail.saved.compression import zstd
from spamd.mail.saved.reader import LessonReader, NotMail, UnpacksTooLarge, read_lesson
from spamd.mail.saved.wrappers import MAX_WRAPPERS
from tests.support.wrappers import wrapped

ORIGINAL = b"From: a@example.org\nSubject: Prize\nMessage-ID: <1@example.org>\n\nClaim your prize.\n"
LONG = ORIGINAL + b"More words to read.\n" * 9000
PACKERS = [gzip.compress, bz2.compress, lzma.compress, zstd.compress]
SCANNED = b"X-Spamd-Verdict: ham\n"


def whole(raw):
    return read_mail(raw, learning=True)


@pytest.mark.parametrize("original", [ORIGINAL, LONG], ids=["short", "long"])
@pytest.mark.parametrize("report_safe", [1, 2])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_wrapper_teaches_its_original_however_it_is_cut(original, report_safe, line_end):
    raw, reader = wrapped(original, report_safe).replace(b"\n", line_end), LessonReader()
    for start in range(0, len(raw), 777):
        reader.feed(raw[start : start + 777])
    assert reader.finish() == read_lesson(raw) == whole(original)
    assert reader.finish().former_identity == whole(raw).identity


def test_wrappers_come_off_up_to_the_limit():
    raw = ORIGINAL
    for _ in range(MAX_WRAPPERS):
        raw = wrapped(raw)
    assert read_lesson(raw) == whole(ORIGINAL)
    assert read_lesson(wrapped(raw)) == whole(wrapped(ORIGINAL))


@pytest.mark.parametrize("hop", [b"[127.0.0.1]", b"[10.1.2.3]", b"[IPv6:::1]"])
def test_a_wrapper_made_on_the_site_comes_off_after_spamd_scanned_it(hop):
    raw = SCANNED + b"Received: from filter (filter %s) by mx\n" % hop + wrapped(ORIGINAL)
    assert read_lesson(raw) == whole(ORIGINAL)


@pytest.mark.parametrize(
    "fake",
    [
        SCANNED + b"Received: from [10.0.0.1] (x [203.0.113.9]) by mx\n" + wrapped(ORIGINAL),
        SCANNED + b"Received: from x (x [IPv6:2001:db8::1]) by mx\n" + wrapped(ORIGINAL),
        SCANNED + wrapped(ORIGINAL).replace(b"with SpamAssassin", b"with ESMTP"),
        wrapped(ORIGINAL).replace(b"text/plain; charset=UTF-8", b"text/html"),
        wrapped(ORIGINAL).removesuffix(b"--\n\n") + b"\n\nCheap pills\n",
        wrapped(ORIGINAL).replace(b"; x-spam-type=original", b"\nX-Note: x-spam-type=original"),
        wrapped(b"no header here\n"),
    ],
    ids=["outside", "outside-v6", "unstamped", "html", "third-part", "unmarked", "no-original"],
)
def test_a_faked_wrapper_is_taught_whole(fake):
    assert read_lesson(fake) == whole(fake)


@pytest.mark.parametrize("pack", PACKERS)
def test_compressed_mail_teaches_the_message_inside(pack):
    assert read_lesson(pack(ORIGINAL)) == read_lesson(pack(wrapped(ORIGINAL))) == whole(ORIGINAL)
    assert read_lesson(pack(LONG[:999]) + pack(LONG[999:]), limit=len(LONG)) == whole(LONG)


@pytest.mark.parametrize("pack", PACKERS)
def test_compressed_mail_is_refused_if_cut_too_large_or_not_mail(pack):
    with pytest.raises(NotMail, match="damaged or cut short"):
        read_lesson(pack(ORIGINAL)[:-9])
    with pytest.raises(UnpacksTooLarge):
        read_lesson(pack(LONG), limit=len(LONG) - 1)
    with pytest.raises(NotMail, match="a PDF file"):
        read_lesson(pack(b"%PDF-1.7\n"))
    with pytest.raises(NotMail, match="gzipped"):
        read_lesson(pack(gzip.compress(ORIGINAL)))


def test_unpacking_takes_bounded_memory():
    packed = zstd.compress(ORIGINAL + b"spam and eggs\n" * 2_000_000)
    tracemalloc.start()
    read_lesson(packed)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 << 20


@pytest.mark.parametrize(
    ("start", "name"),
    [
        (b"2 M1e C6b2ec1a6\n\x01\x02N  00000000000001D1\n", "dbox.*IMAP"),
        (b"Dovecot-LZ4\x0d\x2a\x9b\xc5", "lz4.*IMAP"),
        (b"\x04\x22\x4d\x18", "lz4.*IMAP"),
        (b"CRYPTED\x03\x07\x02", "encrypted.*IMAP"),
        (b"-----BEGIN PGP MESSAGE-----\n", "encrypted"),
        (b"1.eml".ljust(257, b"\0") + b"ustar\0", "tar archive"),
        (random.Random(1).randbytes(600), "binary"),
    ],
    ids=["dbox", "dovecot-lz4", "lz4", "mail-crypt", "pgp", "tar", "noise"],
)
def test_other_bytes_are_refused_by_name(start, name):
    with pytest.raises(NotMail, match=name):
        read_lesson(start + ORIGINAL)


def test_a_nul_does_not_keep_spam_from_being_taught():
    raw = ORIGINAL.replace(b"Prize", b"Pr\0ize")
    assert read_lesson(raw) == whole(raw)
