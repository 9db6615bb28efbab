"""What version 1.1 stored opens whole in every later release. Scores may change, so none is compared."""

import base64
import json
import shutil
import time
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.release.lessons import CONTRARIAN, IMAP_USER, SETTINGS, USER
from tests.release.reading import imap_server, only, output, rows, scanned, taught, unpack
from tests.support.daemon import Daemon, run_spamd
from tests.support.imap_script import TOKEN
from tests.support.ports import wait_until

FOLDER = Path(__file__).with_name("two")
EVERY_KIND = pytest.mark.parametrize("kind", ["sqlite", "redis", "backup"])
STORES = pytest.mark.parametrize("kind", ["sqlite", "redis"])


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return unpack(FOLDER / "files.tar.xz", tmp_path_factory.mktemp("two"))


@pytest.fixture
def mail(old):
    return old / "mail"


@pytest.fixture
def facts(old, kind):
    """What version 1.1 said of its store. The backup was made from the SQLite file."""
    return json.loads((old / "facts.json").read_text())["redis" if kind == "redis" else "sqlite"]


@pytest.fixture
def daemon(request, kind, old, facts, tmp_path, monkeypatch):
    """Not yet started, on the old store. To it and its commands, the store was written an hour ago."""
    url = f"sqlite:///{tmp_path}/model.db"
    if kind == "sqlite":
        shutil.copy(old / "model.db", tmp_path)
    elif kind == "redis":
        server = request.getfixturevalue("redis_server")
        url = server.url
        for key, dumped in json.loads((old / "redis.json").read_text()).items():
            server.client.restore(key, 0, base64.b64decode(dumped))
    daemon = Daemon(tmp_path, store={"url": url}, policy={"shadow": True}, **SETTINGS)
    behind, now, now_ns = int(time.time() - facts["time"]) - 3_600, time.time, time.time_ns
    monkeypatch.setattr(time, "time", lambda: now() - behind)
    monkeypatch.setattr(time, "time_ns", lambda: now_ns() - behind * 10**9)
    daemon.variables = {
        "PYTHONPATH": str(Path(__file__).with_name("clock")),
        "CLOCK_BEHIND_SECONDS": str(behind),
    }
    if kind == "backup":
        output(daemon.run("restore", old / "backup"))
    return daemon


@EVERY_KIND
def test_lessons_lists_and_outgoing_mail_are_all_there_and_still_decide(daemon, kind, facts, mail):
    def judged(name, user):
        answer = daemon.post(f"/v1/classify?user={user}", (mail / name).read_bytes())
        return answer["verdict"], answer["reason"]

    zoe = quote(USER)
    with daemon:
        assert taught(daemon) == facts["taught"]
        if kind != "backup":
            [counts] = facts["scanned"]["activity"].values()
            compared = sum(counts.pop(name) for name in list(counts) if name.startswith("compared_"))
            assert scanned(daemon) == facts["scanned"]
            assert daemon.request("GET", "/console/disagreements")[1]["counts"]["all"] == compared
        assert judged("personal/00", zoe) == ("ham", "marked")
        assert judged("personal/00", "bob") == ("spam", "model")
        assert judged("contrarian/59", CONTRARIAN) == ("spam", "marked")
        assert judged("blocked/00", "bob") == ("spam", "blocked")
        assert judged("allowed/00", zoe) == ("ham", "allowed")
        assert judged("allowed/00", "bob") == ("spam", "model")
        assert judged("reply/00", "alice@example.org") == ("ham", "reply")
        assert judged("reply/00", "bob") == ("spam", "model")
        if kind != "backup":
            recent_spam = next(each for each in facts["scanned"]["recent"] if each["verdict"] == "spam")
            assert daemon.post(f"/v1/messages/{recent_spam['id']}/spam")["result"] == "learned"
    output(daemon.run("verify"))


@EVERY_KIND
def test_the_history_undoes_a_relabelling_an_undo_and_at_last_everything(daemon, facts):
    before = only("id user label", facts["taught"]["lessons"])
    for batch in facts["batches"].values():
        output(daemon.run("undo", "--batch", batch))
    returned = [each for each in only("id user label", rows(daemon, "lessons")) if each not in before]
    assert [(each["user"], each["label"]) for each in returned] == [("", "spam"), ("bob", "spam")]

    output(daemon.run("undo", "--since", "1d"))
    assert rows(daemon, "stats")[0]["lessons"] == {"ham": 0, "spam": 0}
    output(daemon.run("verify"))


@STORES
def test_a_person_is_erased_before_any_daemon_has_opened_the_store(daemon, facts):
    assert "which an upgrade saved" in output(daemon.run("erase", "--user", USER))
    assert "3  recent messages" in output(daemon.run("erase", "--user", "alice@example.org"))
    output(daemon.run("verify"))
    with daemon:
        for part in ("lessons", "lists"):
            others = [each for each in facts["taught"][part] if each["user"] != USER]
            assert taught(daemon)[part] == others != facts["taught"][part]
        assert scanned(daemon)["recent"] == []
    left = b"".join(each.read_bytes() for each in daemon.folder.rglob("*.db"))
    assert left and USER.encode() not in left and b"alice" not in left


@pytest.mark.parametrize("kind", ["sqlite"])
def test_trace_and_report_leave_an_old_store_as_it_is(daemon, old):
    for command in ("trace", "report"):
        assert "there is no journal" in daemon.run(command).stderr
    assert [each.name for each in daemon.folder.glob("model*")] == ["model.db"]
    assert (daemon.folder / "model.db").read_bytes() == (old / "model.db").read_bytes()


@STORES
def test_an_import_and_a_watch_over_imap_go_on_where_they_stopped(daemon, mail):
    (daemon.folder / "imap-token").write_text(TOKEN)
    with imap_server(mail) as imap:
        importing = ["--user", IMAP_USER, "--imap-token-file", "imap-token", f"{imap.url}/Archiv"]
        # The tokeniser reads more than it did, so the first import renews these lessons.
        assert "2 renewed" in output(daemon.run("learn", "--ham", *importing))
        imap.commands.clear()
        assert "2 unchanged" in output(daemon.run("learn", "--ham", *importing))
        assert not [command for command in imap.commands if "PEEK[]" in command]

        # A watch that had lost its bookmark would take this for how things always were.
        imap.move("INBOX", imap.junk, (mail / "imap-inbox/00").read_bytes())
        daemon.configure(imap=[{"url": imap.url, "token_file": "imap-token", "poll_seconds": 0.2}])
        with daemon:
            wait_until(lambda: daemon.metric("spamd_imap_moves_total"), "the move to be taught")
    assert only("label source", rows(daemon, "lessons", "--user", IMAP_USER))[2:] == [
        {"label": "spam", "source": "imap"}
    ]


def test_a_file_with_every_setting_of_version_1_1_is_accepted(tmp_path):
    checked = run_spamd(tmp_path, "config", "check", "--config", FOLDER / "settings.toml")
    assert output(checked).startswith("ok")
