"""Files that a double click would run are spam, however they are named or packed."""

import binascii
import gzip
import json
import lzma
from dataclasses import replace

import pytest

from spamd.config.attachments import AttachmentSettings
from spamd.config.loading import Source
from spamd.config.schema import Settings
from spamd.core import Arrival
from spamd.errors import SettingsError
from spamd.filter import Filter
from spamd.store.sqlite import ScratchStore
from tests.support.attached import (
    HEADER,
    PROGRAM,
    TEXT,
    by_bsdtar,
    carrying,
    docx,
    message,
    multipart,
    ole,
    part,
    pdf,
    rar,
    scanned,
    tarred,
    tnef,
    zipped,
)
from tests.support.corpora import corpus
from tests.support.daemon import spawn_spamd

SCRIPT = {"invoice.js": b"// inert"}
PROJECT = dict.fromkeys(
    ["p/README.md", "p/main.c", "p/build.sh", "p/tool.py", "p/app.js", "p/make.bat"], b"x"
)


def untrained(**attachments):
    filter = Filter(ScratchStore(), replace(Settings(), attachments=AttachmentSettings(**attachments)))
    filter.catch_up()
    return filter


@pytest.fixture(scope="module")
def site():
    return untrained()


def verdict_on(filter, raw):
    return filter.classify(scanned(raw), Arrival(), lambda: [raw]).verdict


def is_stopped(filter, raw):
    verdict = verdict_on(filter, raw)
    return (verdict.kind, verdict.reason) == ("spam", "attachment")


def nested(times):
    content = zipped({"notes.txt": b"inert"})
    for _ in range(times - 1):
        content = zipped({"more.zip": content})
    return content


@pytest.mark.parametrize(
    "name",
    [
        *("invoice.pdf.exe", "disc.iso", "Invoice.LNK", "a.js", "a.exe.", "a.exe . .", "a.exe::$DATA"),
        *(
            "a\u202efdp.exe",
            "a.e\u200bxe",
            "a.exe\u00a0",
            "a．ｅｘｅ",
            f"a.pdf{' ' * 500}.scr",
            "..\\\\a.bat",
        ),
    ],
)
def test_a_name_is_read_as_the_saved_file_would_have_it(site, name):
    assert is_stopped(site, carrying(name))


@pytest.mark.parametrize(
    "fields",
    [
        'Content-Type: application/pdf; name="a.exe"',
        'Content-Type: text/plain; name="a.vbs"\nContent-Disposition: attachment; filename="a.txt"',
        'Content-Type: text/plain; name="a.txt"\nContent-Disposition: inline; filename=a.vbs',
        "Content-Disposition: attachment; filename*0*=utf-8''a%2Ee; filename*1=xe",
        "Content-Disposition: attachment; filename*=utf-8''a.txt; filename=a.exe",
        "Content-Disposition: attachment; filename*=utf-8''a.exe%00.txt",
        "Content-Disposition: attachment; filename=a.txt; filename=a.exe",
        'Content-Disposition: attachment; filename="=?utf-8?b?YS5l?= =?utf-8?q?xe?="',
        "Content-Type: text/plain\nContent-Type: text/plain; name=a.exe",
        "Content-Type: application/x-msdownload",
        "Content-Type: text/plain;" + "\n " * 9000 + "name=a.exe",
    ],
    ids=lambda fields: fields[:90],
)
def test_any_name_that_a_mail_program_would_take_counts(site, fields):
    assert is_stopped(site, message(part("", fields=fields)))


CARRIERS = {
    "a program named as a document": lambda: carrying("invoice.pdf", PROGRAM),
    "a program named as text": lambda: carrying("notes.txt", PROGRAM),
    "a shortcut": lambda: carrying("photo.jpg", b"L\0\0\0\x01\x14\x02\0"),
    "a renamed disc": lambda: carrying("a.dat", by_bsdtar({"a.txt": b"x"}, "--format=iso9660")),
    "the whole message": lambda: HEADER + part("a.exe"),
    "zip": lambda: carrying("a.zip", zipped(SCRIPT)),
    "a renamed zip": lambda: carrying("a.pdf", zipped({"a.txt": PROGRAM})),
    "a zip after junk": lambda: carrying("a.zip", b"junk" + zipped(SCRIPT)),
    "a zip after a picture": lambda: carrying("a.zip", b"GIF89a" + zipped(SCRIPT)),
    "gzip named as a zip": lambda: carrying("a.zip", gzip.compress(PROGRAM)),
    "a huge file first in a tarball": lambda: carrying("a.tgz", tarred({"a": bytes(70 << 20)} | SCRIPT)),
    "a shortcut to a share": lambda: carrying("a.url", b"[InternetShortcut]\nURL=file://host.example/a\n"),
    "a zip that is cut short": lambda: carrying("a.zip", zipped(SCRIPT)[:-30]),
    "a zip with a name that is no UTF-8": lambda: carrying(
        "a.zip", zipped({"éé.txt": b"x", "é.pdf": PROGRAM}).replace("éé".encode(), b"\xff" * 4)
    ),
    "a zip with padding": lambda: carrying(
        "a.zip", zipped({f"{n}.txt": b"" for n in range(30_000)} | SCRIPT)
    ),
    "an encrypted zip": lambda: carrying("a.zip", encrypted(SCRIPT)),
    "a disguise in a project": lambda: carrying("a.zip", zipped(PROJECT | {"invoice.pdf.js": b""})),
    "a program in a project": lambda: carrying("a.zip", zipped(PROJECT | {"setup.exe": b""})),
    "tar.gz": lambda: carrying("a.tgz", tarred(SCRIPT)),
    "tar.bz2": lambda: carrying("a.tar.bz2", tarred(SCRIPT, "bz2")),
    "gzip": lambda: carrying("a.js.gz", gzip.compress(b"inert")),
    "xz": lambda: carrying("a.xz", lzma.compress(PROGRAM)),
    "7z": lambda: carrying("a.7z", by_bsdtar({"a.txt": b"x", "счёт.js": b"x"}, "--format=7zip")),
    "rar": lambda: carrying("a.rar", rar("a.js", b"inert")),
    "archives in archives": lambda: carrying("a.zip", zipped({"b.tgz": tarred({"c.zip": zipped(SCRIPT)})})),
    "archives past the limit": lambda: carrying("a.zip", nested(10)),
    "an attached message": lambda: message(
        b"Content-Type: message/rfc822\n\n" + HEADER + multipart(part("a.exe"), boundary=b"inner")
    ),
    "a long message in base64": lambda: carrying("a.eml", message(TEXT + b"word\n" * 99_999, part("a.exe"))),
    "a message in a zip": lambda: carrying("a.zip", zipped({"a.eml": carrying("a.exe")})),
    "TNEF": lambda: carrying("winmail.dat", tnef(b"INVOIC~1.TXT", "invoice.js")),
    "a zip in TNEF": lambda: carrying("winmail.dat", tnef(b"a.zip", content=zipped(SCRIPT))),
    "an object in a document": lambda: carrying("a.doc", ole({"\1Ole10Native": b"\0\0\0\0\2\0a.vbs\0"})),
    "uuencode": lambda: message(
        b"Content-Type: image/png\nContent-Transfer-Encoding: x-uuencode\n\nbegin 644 a\n&35J0````\n`\nend\n"
    ),
    "uuencode in the text": lambda: HEADER + b"\nSee this.\n" + uuencoded("a.js", b"inert"),
    "uuencode after a long text": lambda: message(
        TEXT + b"word\n" * 99_999 + uuencoded("a.txt", b"x") + uuencoded("a.zip", zipped(SCRIPT))
    ),
    "many parts first": lambda: message(*[TEXT] * 1500, part("a.exe")),
    "parts past the limit": lambda: message(*[b"\n"] * 20_001, part("a.exe")),
    "a large part first": lambda: message(part("a.bin", bytes(3 << 20)), part("a.zip", zipped(SCRIPT))),
    "a bomb first": lambda: carrying("a.zip", zipped({"a.gz": bomb(), "b.zip": zipped(SCRIPT)})),
}


def encrypted(files):
    return by_bsdtar(files, "--format=zip", "--options=zip:encryption=zipcrypt", "--passphrase", "secret")


def uuencoded(name, content):
    lines = [binascii.b2a_uu(content[start : start + 45]) for start in range(0, len(content), 45)]
    return b"begin 644 %s\n%s`\nend\n" % (name.encode(), b"".join(lines))


def bomb():
    return gzip.compress(b"PK\3\4" + bytes(1 << 20)) * 1000


@pytest.mark.parametrize("carrier", CARRIERS)
def test_a_dangerous_file_is_found_wherever_it_is(site, carrier):
    assert is_stopped(site, CARRIERS[carrier]())


ORDINARY = {
    "a patch": lambda: carrying("0001-fix-a.exe.patch", b"--- a/x\n+++ b/x\n"),
    "a bookmark": lambda: carrying("a.url", b"[InternetShortcut]\r\nURL=https://example.org/\r\n"),
    "a shell script": lambda: carrying("reproduce.sh", b"#!/bin/sh\n"),
    "text that starts like a program": lambda: carrying("a.txt", b"MZ is a make of motorcycle.\n" * 9),
    "a source tarball": lambda: carrying("p-1.0.tar.gz", tarred(PROJECT)),
    "a source zip": lambda: carrying("p.zip", zipped(PROJECT)),
    "a small package": lambda: carrying("p.tgz", tarred({"p/index.js": b"x", "p/package.json": b"{}"})),
    "a few modules": lambda: carrying("p.zip", zipped(dict.fromkeys(["a.js", "b.js", "README.md"], b"x"))),
    "talk of uuencode": lambda: HEADER + b"\nIt starts with\nbegin 644 setup.exe\nand so on.\n",
    "a DMARC report": lambda: carrying("a.com!b.com!1!2.xml.gz", gzip.compress(b"<feedback/>")),
    "documents": lambda: message(part("a.pdf", pdf(["Hello"])), part("a.docx", docx("Hello"))),
    "a message about a site": lambda: message(
        part("", HEADER, 'Content-Type: message/rfc822; name="shop.com"')
    ),
    "archives within the limit": lambda: carrying("a.zip", nested(8)),
    "many parts": lambda: message(*[TEXT] * 1500),
}


@pytest.mark.parametrize("what", ORDINARY)
def test_ordinary_files_pass(site, what):
    verdict = verdict_on(site, ORDINARY[what]())
    assert (verdict.kind, verdict.findings) == ("unscored", ())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["nvdimm", "erofs", "spamassassin"])
def test_no_wanted_mail_of_the_corpora_is_stopped(site, name):
    assert not [
        path for label, path in corpus(name) if label == "ham" and is_stopped(site, path.read_bytes())
    ]


@pytest.mark.parametrize(
    ("name", "make", "sign"),
    [
        ("a.docx", lambda: docx("Hello", **{"word/vbaProject.bin": b"inert"}), "macros"),
        ("a.xls", lambda: ole({"_VBA_PROJECT": b"inert"}), "macros"),
        ("a.zip", lambda: encrypted({"a.pdf": b"inert"}), "encrypted_archive"),
        ("a.docx", lambda: ole({"EncryptedPackage": b"inert"}), "encrypted_archive"),
        ("a.gz", bomb, "unread_archive"),
    ],
)
def test_macros_and_closed_archives_are_evidence_but_settle_nothing(site, name, make, sign):
    verdict = verdict_on(site, carrying(name, make()))
    assert [(each.name, each.weight > 0) for each in verdict.findings] == [(sign, True)]
    assert verdict.kind == "unscored"


def test_the_memory_that_one_archive_took_is_free_for_the_next(site):
    raw = carrying(
        "a.7z", by_bsdtar({"a.txt": PROGRAM}, "--format=7zip", "--options=7zip:compression-level=9")
    )
    assert [verdict_on(site, raw).reason for _ in range(15)] == ["attachment"] * 15


def test_the_explanation_names_the_file_and_where_it_is(site):
    verdict = verdict_on(site, carrying("a.zip", zipped({"b\u202efdp.exe": b""})))
    assert verdict.cause == "b?fdp.exe in a.zip is a dangerous file (exe)"


def test_the_site_changes_the_list_and_what_happens():
    own = untrained(also_dangerous=(".DOCM",), not_dangerous=("iso",))
    assert is_stopped(own, carrying("a.docm"))
    assert not is_stopped(own, carrying("a.iso", by_bsdtar({"a.txt": b"x"}, "--format=iso9660")))
    assert is_stopped(own, carrying("a.iso", by_bsdtar(SCRIPT, "--format=iso9660")))
    verdicts = [
        verdict_on(untrained(dangerous=each), carrying("a.exe")) for each in ("spam", "reject", "off")
    ]
    assert [(each.kind, each.action) for each in verdicts] == [
        ("spam", "deliver"),
        ("spam", "reject"),
        ("unscored", "deliver"),
    ]


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ('not_dangerous = ["pdf"]', "not on the list"),
        ('also_dangerous = ["tar.gz"]', "one file name extension"),
        ('dangerous = "off"\nalso_dangerous = "docm, xlsm"', "does nothing"),
    ],
)
def test_a_list_that_can_do_nothing_is_refused(tmp_path, keys, error):
    (file := tmp_path / "spamd.toml").write_text(f"[attachments]\n{keys}")
    with pytest.raises(SettingsError, match=error):
        Source(file).load()


def test_the_command_finds_them_in_a_long_mbox_on_standard_input(tmp_path):
    messages = [message(part("a.bin", bytes(1 << 20)), part("a.zip", zipped(SCRIPT))), carrying("a.txt")]
    mbox = b"".join(b"From kim Mon Jan  5 10:00:00 2026\n%s\n" % each for each in messages)
    done = spawn_spamd(tmp_path, "classify", "--json", "-", input=mbox)
    assert [json.loads(line)["reason"] for line in done.stdout.splitlines()] == ["attachment", "model"]
