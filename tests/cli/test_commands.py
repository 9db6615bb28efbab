"""The commands, run as a user runs them."""

import errno
import gzip
import json
import mailbox
import os
import re
import signal
import socket
import subprocess
import sys
from functools import partial

import pytest

from spamd.cli.doctor.storage import examine_store
from spamd.config.schema import Settings, StoreSettings
from spamd.errors import SettingsError
from spamd.mailboxes.index import read_index
from spamd.store.opening import open_store
from tests.support.daemon import environment, run_spamd, spawn_spamd
from tests.support.ports import free_port, wait_until
from tests.support.samples import sample, write_training
from tests.support.stores import replicated


@pytest.fixture
def spamd(tmp_path):
    """Runs a command that must end with `status`, and returns its output, or else its error."""

    def run(*arguments, status=0, **options):
        # The daemon takes over its process's signals and log.
        done = (spawn_spamd if arguments[0] == "serve" else run_spamd)(tmp_path, *arguments, **options)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done.stdout if not status else done.stdout + done.stderr

    return run


def write_mbox(path, label, count):
    box = mailbox.mbox(path)
    for number in range(count):
        box.add(sample(label, number).replace(b"\r\n", b"\n"))
    box.close()


def test_learning_classifying_and_forgetting_on_the_default_store(spamd, tmp_path):
    assert json.loads(spamd("classify", "--json", "-", input=sample("ham")))["verdict"] == "unscored"
    assert spamd("learn", "--index", write_training(tmp_path)) == "200 learned\n"
    write_mbox(tmp_path / "new.mbox", "spam", 40)
    before = spamd("classify", "--json", "new.mbox")
    assert [json.loads(line)["verdict"] for line in before.splitlines()] == ["spam"] * 40
    alone = json.loads(spamd("classify", "--json", "--explain", "-", input=sample("spam")))
    assert alone.items() >= (json.loads(before.splitlines()[0]) | {"path": "-"}).items()
    assert sum(clue["weight"] for clue in alone["clues"]) + alone["remainder"] == pytest.approx(
        alone["score"]
    )
    assert "(everything else)" in spamd("classify", "--explain", "-", input=sample("spam"))

    assert spamd("learn", "--ham", "-", input=sample("spam")) == "1 learned\n"
    delivered = b"Return-Path: <a@b>\nX-Spam-Flag: YES\n" + sample("spam").replace(b"\r\n", b"\n")
    assert spamd("learn", "--spam", "-", input=delivered) == "1 relabelled\n"
    assert spamd("learn", "--ham", "--user", "Ann+x", "new.mbox") == "40 learned\n"
    assert json.loads(spamd("stats", "--json"))["lessons"] == {"ham": 140, "spam": 101}
    assert spamd("classify", "--user", "ann", "-", input=sample("spam")).startswith("ham")
    assert spamd("forget", "--user", "ann", "--all") == "40 forgotten\n"
    assert spamd("forget", "new.mbox") == "1 forgotten, 39 unchanged\n"
    assert spamd("classify", "--json", "new.mbox") == before
    assert spamd("verify").startswith("ok")


def test_bulk_learning_names_what_it_cannot_read_and_goes_on(spamd, tmp_path):
    maildir = mailbox.Maildir(tmp_path / "Maildir")
    for number in range(3):
        maildir.add(sample("ham", 100 + number))
    (tmp_path / "Maildir/cur/empty\x1b[2J").touch()
    write_mbox(tmp_path / "old", "ham", 5)
    (tmp_path / "old.gz").write_bytes(gzip.compress((tmp_path / "old").read_bytes()))
    said = spamd("learn", "--ham", "Maildir", "old.gz", status=1)
    assert said.startswith("8 learned, 1 unreadable") and r"skipped Maildir/cur/empty\x1b[2J" in said


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_import_is_finished_by_running_it_again(spamd, tmp_path, redis_server, how):
    write_mbox(tmp_path / "big", "spam", 600)
    command = [sys.executable, "-m", "spamd", "learn", "--spam", "-"]
    env = environment(tmp_path, SPAMD_STORE=redis_server.url)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    # A shell that starts the tests in the background has them ignore SIGINT.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, env=env, preexec_fn=heed, **pipes) as learning:
        learning.stdin.write((tmp_path / "big").read_bytes() * 8)
        wait_until(lambda: redis_server.client.hlen("{spamd}:ledger"))
        assert os.getpriority(os.PRIO_PROCESS, learning.pid) == min(os.nice(0) + 5, 19)
        learning.send_signal(how)
        assert b"Traceback" not in learning.stderr.read()
        assert how == signal.SIGKILL or b"run it again to finish" in learning.stdout.read()
    assert "unchanged" in spamd("learn", "--spam", "big", SPAMD_STORE=redis_server.url)
    assert "sum of 600 lessons" in spamd("verify", SPAMD_STORE=redis_server.url)


def test_a_backup_moves_between_sqlite_and_redis_with_the_same_scores(spamd, tmp_path, redis_server):
    spamd("learn", "--index", write_training(tmp_path))
    spamd("learn", "--ham", "--user", "ann", "-", input=sample("spam", 1))
    write_mbox(tmp_path / "new.mbox", "spam", 3)
    probe = ("classify", "--json", "--user", "ann", "new.mbox")
    assert spamd("backup", "first") == "201 lessons saved\n"
    spamd("restore", "first", "--store", redis_server.url)
    spamd("backup", "second", "--store", redis_server.url)
    spamd("restore", "second", "--store", "sqlite:///copy.db")
    assert (
        spamd(*probe)
        == spamd(*probe, SPAMD_STORE=redis_server.url)
        == spamd(*probe, "--store", "sqlite:///copy.db")
    )
    assert "add --force" in spamd("restore", "second", status=1)


def test_verify_finds_a_wrong_count_and_its_advice_repairs_it(spamd, redis_server):
    store = ("--store", redis_server.url)
    spamd("learn", "--spam", "-", *store, input=sample("spam"))
    redis_server.client.setbit("{spamd}:counts", 47, 1)
    assert "1 slots" in spamd("verify", *store, status=1)
    spamd("backup", "saved", *store)
    spamd("restore", "--force", "saved", *store)
    assert spamd("verify", *store).startswith("ok")


def test_an_import_past_the_cap_expires_as_it_goes(spamd, tmp_path):
    (tmp_path / "spamd.toml").write_text("[expiry]\nmax_lessons = 60")
    said = spamd("learn", "--config", "spamd.toml", "--index", write_training(tmp_path))
    assert said == "200 learned, 80 expired\n"
    with open_store(StoreSettings(f"sqlite:///{tmp_path}/spamd/spamd.db")) as store:
        assert store.census().lessons == (60, 60)


@pytest.mark.parametrize(
    "command",
    ["stats", "expire", "classify -", "forget -", "forget --user ann --all"],
)
def test_a_mistyped_sqlite_file_is_pointed_out_and_not_made(tmp_path, command):
    done = run_spamd(tmp_path, *command.split(), "--store", "sqlite:///spmad.db", input=sample("ham"))
    assert done.returncode == 0 and "spmad.db does not exist yet" in done.stderr
    assert not list(tmp_path.glob("spmad*"))


def test_verify_fails_on_a_sqlite_file_that_does_not_exist(spamd):
    assert "spmad.db does not exist" in spamd("verify", "--store", "sqlite:///spmad.db", status=2)


def test_a_failed_backup_or_restore_leaves_no_file(spamd, tmp_path):
    (tmp_path / "mail").write_bytes(sample("ham"))
    (tmp_path / "link.db").symlink_to("unmounted/spamd.db")
    before = set(tmp_path.iterdir())
    assert "no such file" in spamd("restore", "absent", status=2)
    assert "not a spamd backup" in spamd("restore", "mail", status=1)
    assert "cannot open it" in spamd("verify", "--store", "sqlite:///link.db", status=2)
    assert set(tmp_path.iterdir()) == before
    spamd("learn", "--ham", "mail")
    assert "cannot write it" in spamd("backup", "no/such/folder", status=1)


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("learn --ham loop/file", 2),
        ("bayes fit loop/file --label a -o model", 2),
        ("restore loop/file", 2),
        ("stats --store sqlite:///loop/file", 2),
        ("doctor --store sqlite:///loop/file --config quiet.toml", 1),
    ],
)
def test_a_path_that_is_out_of_reach_is_not_called_missing(spamd, tmp_path, command, status):
    # A link to itself stops root too, as a lack of permission would not.
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "quiet.toml").write_text(f'[smtp]\nlisten = "off"\n[http]\nlisten = {free_port()}')
    assert "Too many levels of symbolic links" in spamd(*command.split(), status=status)


def test_an_index_names_the_file_that_it_may_not_reach(tmp_path, monkeypatch):
    def refuse(_):
        raise PermissionError(errno.EACCES, "Permission denied")

    (tmp_path / "index").write_text("ham private/file")
    with (
        monkeypatch.context() as patch,
        pytest.raises(SettingsError, match="file: cannot reach it: Permission"),
    ):
        patch.setattr("pathlib.Path.is_file", refuse)
        read_index(tmp_path / "index")


def test_the_doctor_does_not_count_writes_that_wait_toward_the_memory_limit(tmp_path):
    with replicated(tmp_path) as (primary, replica):
        primary.client.config_set("appendonly", "no", "maxmemory", "110mb")
        replica.freeze()
        for _ in range(130):
            primary.client.set("filler", bytes(1 << 20))
        assert primary.client.info()["used_memory"] > 110 << 20
        findings = [finding.fact for finding in examine_store(Settings(store=StoreSettings(primary.url)))]
    assert "Redis never evicts the model (noeviction)" in findings
    assert not [fact for fact in findings if "MiB" in fact]


def test_a_flag_beats_the_environment_which_beats_the_file(spamd, tmp_path):
    (tmp_path / "spamd.toml").write_text('[store]\nurl = "sqlite:///file.db"')
    variables = {"SPAMD_CONFIG": "spamd.toml", "SPAMD_STORE": "sqlite:///variable.db"}
    assert "file.db" in spamd("stats", SPAMD_CONFIG="spamd.toml")
    assert "variable.db" in spamd("stats", **variables)
    assert "flag.db" in spamd("stats", "--store", "sqlite:///flag.db", **variables)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("config check --config missing.toml", 2, "missing.toml: cannot read it"),
        ("config check --config bad.toml", 2, 'did you mean "threshold"'),
        ("config check --store mysql://u:secret@host", 2, "must start with one of"),
        ("serve --store sqlite:///no/such/folder.db", 2, "No such file or directory"),
        ("serve --smtp 25x", 2, "--smtp: bad value"),
        ("serve --workers 0", 2, "--workers: bad value"),
        ("serve --smtp 127.0.0.1:{busy} --http off", 1, "Address already in use"),
        ("stats --store redis://u:secret@127.0.0.1:{closed}", 1, "Connection refused"),
        ("stats redis://:secret@host", 2, "unexpected extra argument"),
        ("stats --config redis://u:secret@host", 2, "cannot read it"),
        ("stats --store redis://a..b", 2, "not valid"),
        ("config check --store sqlite:///no/such/folder.db", 2, "does not exist"),
        ("learn --spam missing.eml", 2, "missing.eml: no such file"),
        ("learn --spam --ham bad.toml", 2, "exactly one of"),
        ("forget --all", 2, "--all needs --user"),
        ("restore bad.toml", 1, "is not a spamd backup"),
        ("backup saved", 2, "does not exist yet"),
        ("clasify x", 2, "classify"),
    ],
)
def test_bad_input_gets_one_clear_line(spamd, tmp_path, arguments, status, cause):
    (tmp_path / "bad.toml").write_text("[policy]\ntreshold = 0.9")
    with socket.create_server(("127.0.0.1", 0)) as busy:
        said = spamd(*arguments.format(busy=busy.getsockname()[1], closed=free_port()).split(), status=status)
    assert re.fullmatch(r"spamd: .*\n", said) and cause in said and "secret" not in said


def test_bash_completes_commands_and_flags(spamd, tmp_path):
    (tmp_path / "spamd").write_text(f'#!/bin/sh\nexec {sys.executable} -m spamd "$@"\n')
    (tmp_path / "spamd").chmod(0o755)
    script = spamd("completion", "bash")
    for words, expected in (("spamd cla", "classify"), ("spamd learn --sp", "--spam")):
        typing = (
            f"COMP_WORDS=({words}); COMP_CWORD={words.count(' ')}; _spamd_completion ./spamd; echo $COMPREPLY"
        )
        assert (
            subprocess.check_output(["bash", "-c", script + typing], cwd=tmp_path, text=True).strip()
            == expected
        )


def test_a_backup_to_a_dash_is_refused_and_not_left_in_a_file_of_that_name(spamd, tmp_path):
    assert "give a file name" in spamd("backup", "-", status=2)
    assert not (tmp_path / "-").exists()
