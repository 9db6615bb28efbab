"""Reading the messages that a command was given."""

from spamd.cli.progress import Progress, read_lessons
from spamd.mail.saved.reader import read_lesson
from spamd.mailboxes.folders import Skipped, stored_file
from tests.support.samples import sample


def test_reading_goes_on_past_what_cannot_be_read_and_counts_each_kind(tmp_path, capsys):
    (tmp_path / "binary").write_bytes(b"\0\1\2 binary")
    (tmp_path / "good").write_bytes(sample("spam"))
    items = [
        Skipped("old", "deleted"),
        *(stored_file(tmp_path / name) for name in ("binary", "gone", "good")),
    ]
    progress = Progress(quiet=True)
    [(place, _, mail)] = read_lessons(enumerate(items), progress)
    assert (place, mail) == (3, read_lesson(sample("spam")))
    assert (progress.read, progress.unreadable, progress.left_out) == (1, 2, {"deleted": 1})
    binary, missing = capsys.readouterr().err.splitlines()
    assert "binary: not a mail message" in binary and "gone: No such file" in missing
