"""A second process changes nothing but the speed, whatever becomes of it."""

import itertools
import os
import signal
import sys
import time

import pytest

from spamd.cli import helper
from spamd.cli.digests import digests
from spamd.cli.helper import with_help
from spamd.cli.progress import Progress
from spamd.core import Label
from spamd.mail.saved.reader import read_lesson
from spamd.mailboxes.folders import Skipped, stored_file
from spamd.model.features import tokenise
from tests.support.samples import sample


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(helper, "_cores", lambda: 2)


def slowly(tasks):
    """So that a core is idle."""
    for task in tasks:
        time.sleep(0.01)
        yield task


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc")
@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_work_goes_on_when_the_other_process_dies_or_stalls_and_none_is_left_behind(fate):
    results = with_help(os.readlink, slowly(itertools.repeat("/proc/self", 10_000)))
    other = next(int(pid) for pid in results if int(pid) != os.getpid())
    os.kill(other, fate)
    assert list(itertools.islice(results, 100))[-1] == str(os.getpid())
    results.close()
    with pytest.raises(ProcessLookupError):
        os.kill(other, 0)


@pytest.mark.parametrize("python", [sys.executable, "/no/such/python", "false"])
def test_results_come_in_order_and_a_fault_is_raised_here(python, monkeypatch):
    monkeypatch.setattr(sys, "executable", python)
    results = with_help(int, slowly([*map(str, range(100)), "x"]))
    assert list(itertools.islice(results, 100)) == list(range(100))
    with pytest.raises(ValueError, match="'x'"):
        next(results)


def test_an_import_reads_each_kind_of_item_as_one_at_a_time_does(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(helper, "_TASKS_BEFORE_STARTING", 0)
    raws = [sample("spam", number) for number in range(200)]
    raws[70] += b"a long tail of words\r\n" * 30_000
    for number, raw in enumerate([*raws, b"\0\1\2 binary"]):
        (tmp_path / str(number)).write_bytes(raw)
    items = [(Label.SPAM, stored_file(tmp_path / str(number))) for number in range(202)]
    progress = Progress(quiet=True)
    found = list(digests(slowly([*items, (Label.HAM, Skipped("old", "deleted"))]), progress))
    mails = [read_lesson(raw) for raw in raws]
    assert [(each.identity, each.seal, each.features.slots.tolist()) for each in found] == [
        (mail.identity, mail.seal, tokenise(mail).features.slots.tolist()) for mail in mails
    ]
    assert (progress.read, progress.unreadable, progress.left_out) == (200, 2, {"deleted": 1})
    binary, missing = capsys.readouterr().err.splitlines()
    assert "200: not a mail message" in binary and "201: No such file" in missing
