import base64
import gc
import hashlib
import quopri
import tracemalloc

import pytest

from spamd.mail.mime.parts import MAX_TEXT
from spamd.mail.mime.tree import MAX_DEPTH, MAX_PARTS
from spamd.mail.reader import MessageReader, read_mail
from spamd.mail.rewrite import rewrite

LETTER = (
    b"Received: from a by b; Mon, 5 Jan 2026 10:00:00 +0000\n"
    b"From: Ann <ann@example.org>\n"
    b"Subject: Lunch on\n\tFriday\n"
    b"Date: Mon, 5 Jan 2026 09:59:00 +0000\n"
    b"Message-ID: <1@example.org>\n"
    b"\n"
    b"Soup again?\nFrom noon on.\n"
)
OURS = [("X-Spam-Flag", "YES"), ("X-Spam-Status", "Yes"), ("X-Spamd-Verdict", "spam"), ("X-Spamd-Id", "0")]


def multipart(*parts, kind=b"mixed", boundary=b"cut"):
    body = b"".join(b"--%s\n%s\n" % (boundary, part) for part in parts)
    return b"Content-Type: multipart/%s; boundary=%s\n\npreamble\n%s--%s--\n" % (
        kind,
        boundary,
        body,
        boundary,
    )


def texts(raw):
    return [part.text for part in read_mail(raw).parts]


def test_a_plain_letter():
    mail = read_mail(LETTER)
    assert (mail.sender, mail.subject) == ("Ann <ann@example.org>", "Lunch on Friday")
    assert [name for name, _ in mail.headers] == ["received", "from", "subject", "date", "message-id"]
    assert texts(LETTER) == ["Soup again?\nFrom noon on."]
    assert mail.defects == ()


def test_the_identity_never_changes_since_ledgers_hold_it():
    recipe = b"<1@example.org\nMon,5Jan202609:59:00+0000\nAnn<ann@example.org\nLunchonFriday\n"
    recipe += b"Soupagain?Fromnoonon."
    assert read_mail(LETTER).identity == hashlib.sha256(recipe).hexdigest()[:32]


@pytest.mark.parametrize(
    "variant",
    [
        LETTER.replace(b"\n", b"\r\n"),
        LETTER.replace(b"\n", b"\r\r\n"),
        LETTER.replace(b"\n", b"\r"),
        LETTER.rstrip(),
        LETTER + b"\n" * 200_000,
        b"\xef\xbb\xbf" + LETTER,
        b"From ann@example.org Mon Jan  5 10:00:00 2026\n" + LETTER,
        b"X-Mailbox-Line: From ann\nX-Envelope-From: <ann>\nX-Envelope-To: bob\n" + LETTER,
        LETTER.replace(b"Date:", b"x-SPAM-status : No,\n folded\nDate:"),
        b"X-Spam-Flag: NO\n" * 20_000 + LETTER,
        b"X-Rspamd-Score: 1\nX-Bogosity: Ham\nX-DSPAM-Result: Spam\nX-Microsoft-Antispam: BCL:0\n" + LETTER,
    ],
    ids=lambda variant: str(len(variant)),
)
def test_one_message_reads_the_same_however_it_came(variant):
    assert read_mail(variant) == read_mail(LETTER)


@pytest.mark.parametrize("size", [1, 7, 4096, 100_000])
def test_chunk_sizes_make_no_difference(size):
    raw = multipart(b"\n" + b"many words\n" * 9_000, LETTER).replace(b"\n", b"\r\n")
    reader = MessageReader()
    for start in range(0, len(raw), size):
        reader.feed(raw[start : start + size])
    assert (reader.size, reader.finish()) == (len(raw), read_mail(raw))


@pytest.mark.parametrize(
    ("sent", "delivered"),
    [
        (LETTER, LETTER.replace(b"\nFrom noon", b"\n>From noon")),
        (LETTER + b"x" * 2000, LETTER + b"x" * 998 + b"\r\n " + b"x" * 1002),
        (LETTER + b"a\rb\0", LETTER + b"a b\x80"),
        (b"To: a\nno colon\nDate: b\n\nc", b"To: a\n\nno colon\nDate: b\n\nc"),
        (b"Return-Path: <a>\nBcc: b\n" + LETTER, LETTER),
    ],
    ids=["mbox quoting", "folded line", "CR and NUL", "malformed header", "dropped headers"],
)
def test_the_identity_survives_delivery(sent, delivered):
    assert read_mail(sent).identity == read_mail(delivered, learning=True).identity


def test_mbox_quoting_does_not_change_the_text():
    assert texts(LETTER.replace(b"\nFrom noon", b"\n>>From noon")) == texts(LETTER)


def test_the_identity_covers_the_whole_body():
    filler = b"filler\n" * 100_000
    assert len({read_mail(LETTER + filler + word + filler).identity for word in (b"one", b"two")}) == 2


@pytest.mark.parametrize("prefix", ["", "[SPAM]", "*** 迷惑メール、ご注意ください ***"])
@pytest.mark.parametrize(
    "subject", [b"Subject: [SPAM] hi\n", b"Subject: =?utf-8?q?=C3=A9?=\n", b"Subject: \xe9\n", b""]
)
def test_the_delivered_copy_teaches_what_the_filter_saw(prefix, subject):
    sent = LETTER.replace(b"Subject: Lunch on\n\tFriday\n", subject)
    filtered = b"".join(rewrite([sent], OURS, prefix))
    stored = filtered.replace(
        b"\n\n", b"\nStatus: RO\nX-UID: 7\nX-Mozilla-Status: 0001\nX-Keywords: Junk\n\n"
    )
    delivered = b"Return-Path: <a@example.org>\nDelivered-To: bob\nReceived: by dovecot\n" + stored
    assert read_mail(delivered, learning=True) == read_mail(sent)


def test_forged_headers_of_ours_hide_nothing():
    forged = b"Received: by x\nX-Spamd-Verdict: ham\nX-Spamd-Subject-Prefix: Lunch\n" + LETTER
    assert read_mail(forged).headers == (("received", "by x"), *read_mail(LETTER).headers)
    appended = LETTER.replace(b"\n\n", b"\nX-Spamd-Verdict: ham\n\n")
    assert read_mail(appended, learning=True) == read_mail(LETTER)


@pytest.mark.parametrize("raw", [b"just some words", b"  just some words\n", b"\njust some words"])
def test_text_without_headers_is_a_body(raw):
    assert [text.strip() for text in texts(raw)] == ["just some words"]


ENCODERS = {"binary": bytes, "base64": base64.encodebytes, "quoted-printable": quopri.encodestring}


@pytest.mark.parametrize("encoding", ENCODERS)
@pytest.mark.parametrize(
    ("charset", "text"),
    [
        ("UTF-8", "Grüße = 你好\nzwei"),
        ("utf-16", "Grüße 你好\nzwei"),
        ("UTF-16BE", "the last byte of this is a space: 删"),
        ("utf-16le", "Grüße"),
        ("ISO-8859-1", "Grüße aus Köln"),
        ("koi8-r", "Привет, мир"),
        ("GB18030", "你好，世界"),
        ("Shift_JIS", "こんにちは世界"),
        ("iso-2022-jp", "こんにちは世界"),
        ("tis-620", "สวัสดีชาวโลก"),
    ],
)
def test_one_text_in_any_encoding_and_charset(encoding, charset, text):
    header = (
        f'Content-Type: text/plain; charset="{charset}"\nContent-Transfer-Encoding: {encoding.upper()}\n\n'
    )
    assert texts(header.encode() + ENCODERS[encoding](text.encode(charset))) == [text]


@pytest.mark.parametrize("charset", ["utf-8", "utf-16", "utf-16be"])
def test_a_long_text_keeps_the_same_two_ends_in_any_encoding(charset):
    data = ("first " + "λέξη " * 50_001 + "last").encode(charset)
    header = "Content-Type: text/plain; charset={}\nContent-Transfer-Encoding: {}\n\n"
    [text] = {
        texts(header.format(charset, name).encode() + encode(data))[0] for name, encode in ENCODERS.items()
    }
    assert text.startswith("first λέξη") and text.endswith("λέξη last")


def test_base64_that_is_padded_on_every_line_or_not_at_all():
    assert texts(b"Content-Transfer-Encoding: base64\n\nb25lIA==\ndHdvIA==\nZm!91cg") == ["one two four"]


def test_nested_parts_attachments_and_attached_messages():
    pdf = (
        b"Content-Type: application/PDF\nContent-Transfer-Encoding: base64\n"
        b"Content-Disposition: attachment;\n filename*0*=utf-8''Rechnung%20M%C3%A4; filename*1=\"rz.pdf\"\n\n"
    ) + base64.encodebytes(b"%PDF-1.7" + bytes(5700))
    choice = multipart(
        b"\nplain", b"Content-Type: text/html\n\n<b>rich</b>", kind=b"alternative", boundary=b"cut2"
    )
    mail = read_mail(multipart(choice, pdf, b"Content-Type: message/rfc822\n\n" + LETTER))
    plain, rich, attachment, wrapper, inner = mail.parts
    assert (plain.text, rich.text, mail.defects) == ("plain", "rich", ())
    assert (attachment.content_type, attachment.filename) == ("application/pdf", "Rechnung März.pdf")
    assert attachment.opening.startswith(b"%PDF-1.7") and attachment.size == pytest.approx(5708, rel=0.01)
    assert (wrapper.text, inner.text) == ("Lunch on Friday", "Soup again?\nFrom noon on.")


def test_a_message_in_base64_and_one_in_a_digest_are_read():
    encoded = b"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n" + base64.encodebytes(
        LETTER
    )
    expected = ["Lunch on Friday", "Soup again?\nFrom noon on."]
    assert texts(multipart(encoded)) == texts(multipart(b"\n" + LETTER, kind=b"digest")) == expected


@pytest.mark.parametrize(
    ("raw", "defect"),
    [
        (b"Content-Type: multipart/mixed\n\nwords", "no-boundary"),
        (b"Content-Type: multipart/mixed; boundary=absent\n\nwords", "unclosed-multipart"),
        (b"Content-Type: multipart/mixed; boundary=a\n\n--a \t\n\nwords", "unclosed-multipart"),
        (multipart(b"words"), "malformed-part-header"),
        (b"Subject: a\nwords", "malformed-header"),
    ],
)
def test_broken_structure_hides_no_text(raw, defect):
    assert (texts(raw), read_mail(raw).defects) == (["words"], (defect,))


@pytest.mark.parametrize(
    "raw",
    [
        multipart(b"\n" + b"padding " * 300_000, b"\nneedle"),
        multipart(b"Content-Type: image/png\n\n" + b"AAAA\n" * 500_000, b"\nneedle"),
        multipart(*[b"\n" + b"padding " * 4_000] * 40, b"\nneedle", *[b"\n" + b"padding " * 4_000] * 40),
        multipart(b"\n" + b"--cutx\n" * 20_000, b"\nneedle"),
        b"\n" + b" \n" * 500_000 + b"needle" + b"\t" * 500_000 + b"end",
        b"Content-Type: text/html\n\n<!--" + b"padding " * 100_000 + b"--><p>needle",
        b"A: b\n" * 100_000 + b"Content-Transfer-Encoding: base64\n\nbmVlZGxl",
        b"A: " + b"b\n " * 500_000 + b"\nContent-Transfer-Encoding: base64\n\nbmVlZGxl",
    ],
    ids=["text", "image", "many texts", "near boundaries", "blanks", "comment", "many fields", "one field"],
)
def test_padding_does_not_hide_what_follows(raw):
    kept = "".join(texts(raw))
    assert "needle" in kept and len(kept) < MAX_TEXT + 1000


def test_mail_that_is_too_complex_is_read_as_far_as_the_limits_go():
    level = b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n"
    deep = b"".join(level % (n, n) for n in range(MAX_DEPTH * 100)) + b"\nneedle"
    wide = multipart(*[b"\nhay"] * (MAX_PARTS * 3), b"\nneedle")
    wrapped = b"Content-Type: message/rfc822\n\n" * (MAX_PARTS * 3) + b"\nneedle"
    for raw, defect in ((deep, "too-deep"), (wide, "too-many-parts"), (wrapped, "too-many-parts")):
        mail = read_mail(raw)
        assert defect in mail.defects and "needle" in mail.parts[-1].text and len(mail.parts) <= MAX_PARTS + 1


@pytest.mark.parametrize("start", [b"Subject: ", b"\n", b"X-Spam", b"Content-Type: image/png\n\n"])
def test_a_large_message_does_not_sit_in_memory(start):
    reader = MessageReader()
    reader.feed(start)
    tracemalloc.start()
    for _ in range(100):
        reader.feed(b"word" * 16_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20


def test_reading_leaves_nothing_for_the_garbage_collector():
    gc.collect()
    read_mail(multipart(b"\nplain", b"Content-Type: image/png\n\nPNG"))
    assert gc.collect() == 0


PLAIN, RICH = b"\nplain", b"Content-Type: text/html\n\n<b>rich</b>"


def alternative(*parts, boundary=b"alt"):
    return multipart(*parts, kind=b"alternative", boundary=boundary)


@pytest.mark.parametrize(
    ("raw", "fallbacks"),
    [
        (alternative(PLAIN, RICH), [True, False]),
        (alternative(RICH, PLAIN), [False, False]),
        (alternative(RICH, RICH, b"Content-Type: text/calendar\n\nx"), [True, False, False]),
        (alternative(PLAIN, b"Content-Type: text/html\n\n<p>"), [False, False]),
        (alternative(PLAIN, b"Content-Type: text/html\n\n<img src=cid:1>"), [True, False]),
        (alternative(PLAIN, multipart(RICH, b"Content-Type: image/png\n\nx")), [True, False, False]),
        (multipart(PLAIN, RICH), [False, False]),
        (multipart(alternative(PLAIN, RICH), alternative(PLAIN), PLAIN), [True, False, False, False]),
        (alternative(alternative(PLAIN, RICH, boundary=b"in"), RICH), [True, True, False]),
    ],
    ids=range(9),
)
def test_alternatives_that_people_do_not_see_are_marked(raw, fallbacks):
    assert [part.is_fallback for part in read_mail(raw).parts] == fallbacks


@pytest.mark.parametrize(
    "quote",
    [
        b"Content-Type: message/rfc822\n\n" + LETTER,
        b"Content-Type: text/rfc822-headers\n\n" + LETTER,
        b"\nThis is a copy of the message:\n\n> message-id:\n <1@example.org>\n",
    ],
    ids=["attached", "headers", "inline"],
)
def test_a_bounce_names_the_message_that_it_quotes(quote):
    assert read_mail(b"Message-ID: <own@example.net>\n" + multipart(PLAIN, quote)).quoted_ids == (
        "<1@example.org>",
    )


@pytest.mark.parametrize("filler", [b"X-Filler: a\n", b"Received: by a\n", b"To: " + b"a" * 900 + b"\n"])
def test_filler_fields_push_out_no_field_that_tells_who_wrote(filler):
    names = [b"from", b"from", b"cc", b"references", b"authentication-results", b"reply-to"]
    raw = filler * 20_000 + b"".join(name.title() + b": real\n" for name in names) + filler * 20_000
    assert [name for name, value in read_mail(raw).fields if value == b"real"] == names
