import pytest

from spamd.errors import SettingsError
from spamd.textfile import read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("text", ["", "müller@example.org jürgen\n", "# coding: latin-1\nsales josé\n"])
def test_a_file_reads_the_same_in_each_usual_encoding(tmp_path, text, encoding):
    (tmp_path / "file").write_text(text, encoding, newline="\r\n")
    assert read_text(tmp_path / "file") == text


@pytest.mark.parametrize("text", ['[policy]\nsubject_prefix = "[垃圾邮件] "\n', "ann;£3;1.5\n", "½;no;1.5\n"])
def test_valid_utf8_is_never_taken_for_another_encoding(tmp_path, text):
    (tmp_path / "file").write_text(text, "utf-8")
    assert read_text(tmp_path / "file") == text


def test_bytes_that_fit_no_encoding_are_refused(tmp_path):
    (tmp_path / "file").write_bytes(b"\x81\x8d\x90")
    with pytest.raises(SettingsError, match="save it as UTF-8"):
        read_text(tmp_path / "file")


def test_windows_1252_is_read_and_named(tmp_path, caplog):
    (tmp_path / "file").write_bytes(b"m\xfcller.example\r\n")
    assert read_text(tmp_path / "file") == "müller.example\n"
    assert "was read as Windows-1252" in caplog.text


@pytest.mark.parametrize(
    "data",
    ["müller\n".encode() + b"j\xfcrgen\n", b"\xef\xbb\xbfj\xfcrgen", "pest.example".encode("utf-16-le")],
)
def test_a_file_that_would_give_wrong_letters_is_refused(tmp_path, data):
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(SettingsError, match=r"Windows-1252.*save it as UTF-8"):
        read_text(tmp_path / "file")
