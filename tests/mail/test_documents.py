"""The words and links of documents are read like the body's, and a bad document costs only itself."""

import base64
import io
import os
import signal
import sys

import pytest
from PIL import Image

from spamd.mail.files import helpers
from spamd.mail.files.helpers import POOL
from spamd.mail.reader import read_mail
from spamd.mail.saved.reader import read_lesson
from spamd.model.features import tokenise
from tests.support.attached import (
    HEADER,
    TEXT,
    carrying,
    code,
    docx,
    message,
    ole,
    part,
    pdf,
    picture,
    scanned,
    tnef,
    zipped,
)

PITCH, LINK = "Claim your free prize today", "https://prize.example/claim"
RTF = rb'{\rtf1 %s {\field{\*\fldinst HYPERLINK "%s"}{\fldrslt }}}' % (PITCH.encode(), LINK.encode())
SVG = f'<svg><style>a{{}}</style><a href="{LINK}"><text>{PITCH}</text></a></svg>'
LINKED = f'<R><Relationship Target="{LINK}" TargetMode="External"/></R>'

DOCUMENTS = {
    "pdf": lambda: pdf([PITCH], LINK),
    "svg": SVG.encode,
    "docx": lambda: docx(PITCH, LINK),
    "xlsx": lambda: zipped(
        {
            "[Content_Types].xml": "",
            "xl/sharedStrings.xml": f"<sst><si><t>{PITCH}</t></si></sst>",
            "xl/worksheets/_rels/sheet1.xml.rels": LINKED,
        }
    ),
    "pptx": lambda: zipped(
        {
            "[Content_Types].xml": "",
            "ppt/slides/slide1.xml": f"<p:sld><a:p><a:t>{PITCH}</a:t></a:p></p:sld>",
            "ppt/slides/_rels/slide1.xml.rels": LINKED,
        }
    ),
    "odt": lambda: zipped(
        {"mimetype": "", "content.xml": f'<text:p><text:a xlink:href="{LINK}">{PITCH}</text:a></text:p>'}
    ),
    "doc": lambda: ole({"WordDocument": bytes(99) + f"{PITCH} {LINK}".encode("utf-16-le")}),
    "rtf": lambda: RTF,
    "tnef with html": lambda: tnef(html=f'<p><a href="{LINK}">{PITCH}</a>'.encode()),
    "tnef with rtf": lambda: tnef(rtf=RTF),
    "a zipped pdf": lambda: zipped({"a.pdf": pdf([PITCH], LINK)}),
}


def read_from_documents(mail):
    documents = [each for each in mail.parts if not each.content_type]
    return " ".join(each.text for each in documents), [link for each in documents for link in each.links]


def remarks_on(mail):
    return [remark.detail for remark in mail.remarks]


@pytest.mark.parametrize("format", DOCUMENTS)
def test_text_and_links_are_read_whatever_the_file_is_called(format):
    mail = scanned(carrying("file", DOCUMENTS[format]()))
    text, links = read_from_documents(mail)
    assert (text.removesuffix(LINK).strip(), links, mail.remarks) == (PITCH, [LINK], ())


def transparent(image):
    return Image.merge("LA", [Image.new("L", image.size), image.point(lambda shade: 255 - shade)])


def as_a_scan(image):
    image.resize((300, 300), Image.Resampling.NEAREST).save(saved := io.BytesIO(), "PDF")
    return saved.getvalue()


CODES = {
    "png": picture,
    "jpeg": lambda image: picture(image, "JPEG"),
    "a large jpeg": lambda image: picture(image, "JPEG", 100),
    "one pixel a module": lambda image: picture(image, "GIF", 1),
    "transparent": lambda image: picture(transparent(image)),
    "light on dark": lambda image: picture(image.point(lambda shade: 255 - shade)),
    "drawn in a pdf": lambda image: pdf(["Scan this"], drawn_code=image),
    "a picture in a pdf": as_a_scan,
    "in a docx": lambda image: docx("Scan this", **{"word/media/image1.png": picture(image)}),
    "in an svg": lambda image: (
        b'<svg><image href="data:image/png;base64,%s"/></svg>' % base64.b64encode(picture(image))
    ),
}


@pytest.mark.parametrize("form", CODES)
def test_the_link_in_a_qr_code_is_read(form):
    assert read_from_documents(scanned(carrying("file", CODES[form](code(LINK)))))[1] == [LINK]


def test_a_lesson_has_the_features_of_the_scan_and_the_identity_stays():
    raw = message(part("a.pdf", pdf([PITCH])), part("a.png", picture(code(LINK))))
    scan, lesson, unopened = scanned(raw), read_lesson(raw.replace(b"\n", b"\r\n")), read_mail(raw)
    tokens = tokenise(scan)
    assert tokens.features.slots.tolist() == tokenise(lesson).features.slots.tolist()
    assert {"free prize", "url: prize example"} <= {tokens.name(n) for n in range(len(tokens.features.slots))}
    assert (scan.identity, scan.seal) == (lesson.identity, lesson.seal) == (unopened.identity, unopened.seal)


def test_mail_without_such_files_starts_no_helper():
    POOL.stop()
    assert not scanned(HEADER + TEXT).files
    assert [each.name for each in scanned(carrying("fix.patch")).files] == ["fix.patch"]
    with POOL.borrowed() as helper:
        assert helper.stop() is None


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (lambda: b"%PDF-1.4 and nothing more", "it is damaged"),
        (lambda: picture(Image.new("1", (6000, 6000)), scale=1), "it has more than 25,000,000 pixels"),
        (
            lambda: f'<!DOCTYPE svg [<!ENTITY e0 "{" " * 99}">{ENTITIES}]><svg>&e9;</svg>'.encode(),
            "it is damaged",
        ),
    ],
)
def test_a_bad_file_is_named_and_the_next_is_read(make, why):
    mail = scanned(message(part("bad", make()), part("good.pdf", pdf([PITCH]))))
    assert (remarks_on(mail), read_from_documents(mail)[0]) == ([f"bad was not read: {why}"], PITCH)


@pytest.mark.parametrize(
    ("fault", "why"),
    [
        ("os.abort()", "the parser crashed"),
        ("time.sleep(60)", "it took too long"),
        ("any(iter(int, 1))", "it took too long"),
        ("bytearray(1 << 30)", "it needs too much memory"),
    ],
)
def test_a_parser_that_fails_costs_one_attachment(monkeypatch, fault, why):
    faulty = (
        "import os, time; from spamd.mail.files import helper_main, office;"
        f"office.read_rtf = lambda *_: {fault}; helper_main.main()"
    )
    monkeypatch.setattr(helpers, "_COMMAND", (sys.executable, "-c", faulty))
    monkeypatch.setattr(helpers, "MAX_SECONDS", 5 if "sleep" in fault else 60)
    monkeypatch.setattr("spamd.mail.files.reading.MAX_MESSAGE_SECONDS", 600)
    POOL.stop()
    try:
        mail = scanned(message(part("bad.rtf", b"{\\rtf1}"), part("good.svg", SVG.encode())))
    finally:
        POOL.stop()
    assert (remarks_on(mail), read_from_documents(mail)[0]) == ([f"bad.rtf was not read: {why}"], PITCH)


def test_a_helper_that_died_between_messages_costs_nothing():
    raw = carrying("a.svg", SVG.encode())
    scanned(raw)
    with POOL.borrowed() as helper:
        os.kill(helper._process.pid, signal.SIGKILL)
        os.waitid(os.P_PID, helper._process.pid, os.WEXITED | os.WNOWAIT)
    assert read_from_documents(scanned(raw))[0] == PITCH
