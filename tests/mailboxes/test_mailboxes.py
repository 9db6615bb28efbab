import gzip
import io
import os
import random

import pytest

from spamd.core import Label
from spamd.errors import SettingsError, SpamdError
from spamd.mail.reader import read_mail
from spamd.mailboxes import files
from spamd.mailboxes.folders import Unreadable, messages, stored_file
from spamd.mailboxes.index import read_index

FROM_LINE = b"From ann@example.org Mon Jan  5 10:00:00 2026\n"


def letter(subject, body=b"hello\n"):
    return f"From: ann@example.org\nSubject: {subject}\n\n".encode() + body


def mbox(*letters):
    return b"".join(FROM_LINE + each.replace(b"\nFrom ", b"\n>From ") + b"\n" for each in letters)


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return str(path)


def found(*paths, **options):
    items = messages(map(str, paths), **options)
    return [each.reason if isinstance(each, Unreadable) else each.read(True).subject for each in items]


@pytest.mark.parametrize(
    "saved",
    [
        bytes,
        gzip.compress,
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: b"\n\n" + data,
        lambda data: data.decode().encode("utf-16"),
    ],
    ids=["plain", "gzip", "BOM and CRLF", "CR", "blank lines on top", "UTF-16"],
)
def test_an_mbox_gives_the_messages_that_went_into_it(tmp_path, saved):
    letters = [letter(1, b"a\n\nFrom here on\n"), letter(2, b"From long\n" * 50_000), letter("é")]
    path = put(tmp_path / "box", saved(mbox(*letters)))
    read = [(each.name, each.read(False)) for each in messages([path])]
    assert read == [(f"{path}:{number}", read_mail(each)) for number, each in enumerate(letters, 1)]


def test_messages_that_are_not_read_are_passed_over(tmp_path):
    path = put(tmp_path / "box", mbox(letter(1, b"long\n" * 200_000), letter(2)))
    items = messages([path])
    next(items)
    assert next(items).read(False).subject == "2"


def test_an_unquoted_from_in_the_body_starts_no_message(tmp_path):
    raw = FROM_LINE + letter(1, b"a\n\nFrom the desk of Ann\nNote: b\n\nFrom 10:00 until 2026\nwe are open\n")
    read = [(each.name, each.read(False)) for each in messages([put(tmp_path / "one", raw)])]
    assert read == [(str(tmp_path / "one"), read_mail(raw))]


def test_a_file_in_an_index_or_a_maildir_is_one_message_whatever_it_quotes(tmp_path):
    path = put(tmp_path / "cur/1", mbox(letter(1), letter(2)))
    assert stored_file(path).read(False) == read_mail(mbox(letter(1), letter(2)))
    assert found(tmp_path) == ["1"]


def test_a_maildir_gives_cur_and_new_and_never_its_junk(tmp_path):
    for name in (
        "new/10.b",
        "cur/9.a:2,S",
        "cur/11.c",
        "tmp/1",
        ".Junk/cur/2",
        "dovecot-uidlist",
        "cur/.hidden",
    ):
        put(tmp_path / name, letter(name))
    assert found(tmp_path) == ["cur/9.a:2,S", "new/10.b", "cur/11.c"]
    assert found(tmp_path / ".Junk") == [".Junk/cur/2"]


def test_a_folder_is_read_in_order_and_goes_on_past_what_is_not_mail(tmp_path):
    put(tmp_path / "1.eml", letter(1))
    put(tmp_path / "2.png", b"\x89PNG\r\n\x1a\n\0\0")
    put(tmp_path / "3.eml", b"\n")
    put(tmp_path / "4.yaml", b"key: value\n")
    os.mkfifo(tmp_path / "5")
    put(tmp_path / "10/box", mbox(letter(2), letter(3)))
    (tmp_path / "10/loop").symlink_to(tmp_path)
    not_mail = "not a mail message: it does not start with mail headers"
    not_a_file = "it is gone, is out of reach, or is not a regular file"
    image = "not a mail message: it is an image; save the message's source as an .eml file"
    assert found(tmp_path) == ["1", image, "the file is empty", not_mail, not_a_file, "2", "3"]


def test_an_mbox_in_a_folder_that_happens_to_be_called_new(tmp_path):
    put(tmp_path / "new/box", mbox(letter(1), letter(2)))
    assert found(tmp_path) == found(tmp_path / "new/box") == ["1", "2"]


def test_a_file_of_apple_mail(tmp_path):
    [only] = messages([put(tmp_path / "1.emlx", b"%d  \n%s<plist/>" % (len(letter(1)), letter(1)))])
    assert only.read(False) == read_mail(letter(1))


def test_junk_inside_a_folder_is_not_taken_for_ham(tmp_path):
    put(tmp_path / "Inbox", mbox(letter("wanted")))
    put(tmp_path / "Junk", mbox(letter("junk")))
    wanted, refusal = found(tmp_path, as_ham=True)
    assert wanted == "wanted" and "not ham" in refusal
    assert found(tmp_path) == ["wanted", "junk"]
    assert found(tmp_path / "Junk", as_ham=True) == ["junk"]


@pytest.mark.parametrize("saved", [bytes, gzip.compress])
def test_standard_input(monkeypatch, saved):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(saved(mbox(letter(1), letter(2))))))
    assert found("-") == ["1", "2"]


def test_a_missing_path_fails_before_anything_is_read(tmp_path):
    with pytest.raises(SettingsError, match="absent: no such file"):
        messages([put(tmp_path / "a", letter(1)), str(tmp_path / "absent")])


def test_a_truncated_gzip_gives_its_whole_messages_and_one_error(tmp_path):
    noise = random.Random(1).randbytes(20_000).hex().encode()
    packed = gzip.compress(mbox(letter(1), letter(2), letter(3, noise)))
    items = messages([put(tmp_path / "box.gz", packed[:-5000])])
    assert [next(items).read(True).subject for _ in range(2)] == ["1", "2"]
    [damaged] = items
    assert damaged.name.endswith("box.gz:3") and damaged.reason.startswith("the gzip data is damaged")


def test_decompression_is_bounded_for_each_message(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_INFLATION", 1 << 20)
    large, too_large = letter("large", b"x" * 700_000), letter("too large", b"x" * 2_000_000)
    assert found(put(tmp_path / "a.gz", gzip.compress(mbox(large, large, large)))) == ["large"] * 3
    with pytest.raises(SpamdError, match="unpacks to more than 1 MiB"):
        found(put(tmp_path / "b.gz", gzip.compress(too_large)))


@pytest.mark.parametrize(
    "index",
    [
        b"spam data/a b\nham data/c\n",
        b"\xef\xbb\xbfSPAM\tdata/a b \r\n\r\n# note\r\n  Ham   data\\c",
        b'label,path\r"spam","data/a b"\rham;data/c;\r,\r',
        "spam data/a b\r\nham data/c\r\n".encode("utf-16"),
    ],
)
def test_an_index_as_people_save_it(tmp_path, index):
    put(tmp_path / "data/a b", b"")
    put(tmp_path / "data/c", b"")
    expected = [(Label.SPAM, tmp_path / "data/a b"), (Label.HAM, tmp_path / "data/c")]
    assert read_index(put(tmp_path / "index", index)) == expected


@pytest.mark.parametrize(
    ("index", "error"),
    [
        (b"ham index\n\nspma index\n", "line 3: expected"),
        (b"ham\n", "line 1: expected"),
        (b"ham index\nspam absent\n", "line 2: there is no file 'absent'"),
        (b"ham " + b"x" * 5000, "line 1: there is no file"),
        (b"\n", "is empty"),
    ],
    ids=range(5),
)
def test_a_bad_index_names_the_line(tmp_path, index, error):
    with pytest.raises(SettingsError, match=error):
        read_index(put(tmp_path / "index", index))
