"""Junk that uses up the budget for reading hides nothing that follows it."""

import base64

import pytest

from spamd.mail.reader import MessageReader, read_mail

OFFER = "Lowest mortgage rates für Sie"
SUBJECT = b"Subject: =?utf-8?q?Gr=C3=BC=C3=9Fe?=\n"
MULTIPART = b"Content-Type: multipart/mixed; boundary=b\n\n"
LAST_PART = (
    b'--b\nContent-Type: multipart/alternative; boundary="in"\n\n--in\n'
    b"Content-Type: text/html; charset=utf-16le\nContent-Transfer-Encoding: base64\n\n"
    + base64.encodebytes("<p>Lowest <b>mort</b>g&#97;ge rates f&uuml;r Sie".encode("utf-16le"))
)


def numbered(piece, times):
    return b"".join(piece.replace(b"#", b"%d" % number) for number in range(times))


JUNK_PARTS = {
    "sections": (b"--b\nContent-Type: a/b" + numbered(b";n*#*=%41", 800) + b"\n\n") * 50,
    "file names": (b'--b\nContent-Type: a/b; name="' + b"=?a?q?=FF?=x" * 600 + b'"\n\n') * 50,
    "charsets": numbered(b"--b\n\n#" + "Уважаемый клиент ".encode("koi8-r") * 9 + b"\n", 990),
    "pages": numbered(b"--b\nContent-Type: text/html\n\n<p style=color:white>#\n", 990),
}
JUNK_MARKUP = {
    "tags": b"<b></b>" * 20_000,
    "classes": b"<style>.a{color:red}</style><i class='" + b"a " * 60_000 + b"'></i>",
    "rules": b"<style>" + numbered(b".a#{display:none}", 8_000) + b"</style>",
    "entities": numbered(b"&a#; ", 20_000),
    "reopened elements": b"<p>" + numbered(b"<b id=#>", 100) + b"<p><img>" * 3_000,
    "stray end tags": b"<i hidden></i>" + b"<span>" * 150 + b"</u>" * 5_000,
}


@pytest.mark.parametrize("junk", JUNK_PARTS)
def test_a_part_after_costly_parts_is_read_the_same_however_it_came(junk):
    raw = SUBJECT + MULTIPART + JUNK_PARTS[junk] + LAST_PART
    mail = read_mail(raw)
    assert (mail.subject, mail.parts[-1].text) == ("Grüße", OFFER) and "too-costly" in mail.defects
    reader, sent = MessageReader(), raw.replace(b"\n", b"\r\n")
    for start in range(0, len(sent), 777):
        reader.feed(sent[start : start + 777])
    assert reader.finish() == mail


@pytest.mark.parametrize("junk", JUNK_MARKUP)
def test_text_and_links_after_costly_markup_are_read(junk):
    offer = b'<p>Lowest mortg&#97;ge rates f&uuml;r Sie<a href="http://a.example/"></a>'
    mail = read_mail(b"Content-Type: text/html\n\n" + JUNK_MARKUP[junk] + offer)
    assert mail.parts[0].text.endswith(OFFER) and mail.parts[0].links == ("http://a.example/",)
    assert mail.defects == (("too-costly",) if junk in ("tags", "rules", "reopened elements") else ())


def test_the_subject_is_decoded_after_any_number_of_encoded_words():
    mail = read_mail((b"A: " + b"=?a?q?=FF?=x" * 20 + b"\n") * 200 + SUBJECT + b"\nhello")
    assert (mail.subject, mail.defects) == ("Grüße", ("too-costly",))
