"""What version 1.0 stored opens whole in every later release. Scores may change, so none is compared."""

import base64
import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import pytest

from spamd import bayes
from tests.release.lessons import CONTRARIAN, SETTINGS, USER
from tests.release.reading import output, recent, unpack
from tests.support.daemon import Daemon, environment, run_spamd

FOLDER = Path(__file__).with_name("one")
FACTS = json.loads((FOLDER / "facts.json").read_text())


@pytest.fixture
def old(tmp_path):
    """A folder with version 1.0's files, and the mail that it was taught."""
    return unpack(FOLDER / "files.tar.xz", tmp_path / "old")


@pytest.fixture
def daemon(request, old, tmp_path):
    """Not yet started, on an old store. Activity is kept for two weeks, so it is moved to this hour."""
    url, hour = f"sqlite:///{old}/model.db", str(int(time.time()) // 3600 * 3600)
    if request.param == "sqlite":
        with closing(sqlite3.connect(old / "model.db")) as db, db:
            db.execute("UPDATE activity SET name = ? || substr(name, 11)", [hour])
    elif request.param == "redis":
        server = request.getfixturevalue("redis_server")
        url, client = server.url, server.client
        for key, dumped in json.loads((old / "redis.json").read_text()).items():
            client.restore(key, 0, base64.b64decode(dumped))
        [key] = client.keys("*activity")
        counts = {hour.encode() + name[10:]: count for name, count in client.hgetall(key).items()}
        client.delete(key)
        client.hset(key, mapping=counts)
    else:
        url = f"sqlite:///{tmp_path}/restored.db"
    daemon = Daemon(tmp_path, store={"url": url}, journal={"days": 3650, "content_days": 3650}, **SETTINGS)
    if request.param == "backup":
        output(daemon.run("restore", old / "backup"))
    return daemon


def stats(daemon):
    return json.loads(output(daemon.run("stats", "--json")))


def verdicts(daemon, *arguments):
    lines = output(daemon.run("classify", "--json", *arguments)).splitlines()
    return [json.loads(line)["verdict"] for line in lines]


@pytest.mark.parametrize("daemon", ["sqlite", "redis", "backup"], indirect=True)
def test_every_lesson_is_there_and_can_be_undone(daemon, old):
    mail = old / "mail"
    assert FACTS["stats"].items() <= stats(daemon).items()
    output(daemon.run("verify"))
    assert verdicts(daemon, "--user", USER, mail / "user-ham", mail / "user-spam") == ["ham", "spam", "spam"]
    assert set(verdicts(daemon, "--user", CONTRARIAN, mail / "contrarian")) == {"spam"}

    assert "60 forgotten" in output(daemon.run("forget", "--user", CONTRARIAN, "--all"))
    assert verdicts(daemon, mail / "recent") == ["ham", "spam"]
    assert "3 forgotten" in output(
        daemon.run("forget", "--user", USER, mail / "user-ham", mail / "user-spam")
    )
    assert "76 forgotten" in output(daemon.run("forget", mail / "ham", mail / "spam", mail / "prefixed"))

    left = stats(daemon)
    assert (left["lessons"], left["users"], left["trained"]) == ({"ham": 0, "spam": 0}, 0, False)
    output(daemon.run("verify"))


@pytest.mark.parametrize("daemon", ["sqlite", "redis"], indirect=True)
def test_a_daemon_lists_the_recent_mail_and_learns_on_top_of_the_old_lessons(daemon, old):
    with daemon:
        listed = recent(daemon)
        assert [{key: each[key] for key in FACTS["recent"][0]} for each in listed] == FACTS["recent"]
        assert list(daemon.request("GET", "/console/overview")[1]["activity"].values()) == FACTS["activity"]

        assert daemon.post(f"/v1/messages/{FACTS['recent_ids'][0]}/ham")["result"] == "learned"
        for action, name, result in [
            ("forget", "recent/00", "forgotten"),
            ("forget", "unprefixed", "forgotten"),
            ("spam", "ham/00", "relabelled"),
            (f"spam?user={quote(USER)}", "user-ham/00", "relabelled"),
        ]:
            assert (
                daemon.post(f"/v1/feedback/{action}", (old / "mail" / name).read_bytes())["result"] == result
            )
    output(daemon.run("verify"))


def test_a_hook_queue_is_handed_over_in_order(old, tmp_path):
    with Daemon(tmp_path) as daemon:
        options = [f"--http=127.0.0.1:{daemon.ports['http']}", f"--queue={old}/queue"]
        (old / "queue").chmod(0o700)
        hook = [sys.executable, "-m", "spamd.hook", *options, "flush"]
        subprocess.run(hook, env=environment(tmp_path), check=True)
        assert list((old / "queue").iterdir()) == []
        assert stats(daemon)["lessons"] == {"ham": 1, "spam": 1}
        for query, name in [(f"?user={quote(USER)}", "ham/00"), ("", "spam/00")]:
            answer = daemon.post(f"/v1/feedback/forget{query}", (old / "mail" / name).read_bytes())
            assert answer["result"] == "forgotten"


@pytest.mark.parametrize(
    ("model", "data", "labels"),
    [
        ("table", "table.csv", ["no"] * 3 + ["yes"] * 3),
        ("multinomial", "mail/recent", ["ham", "spam"]),
        ("bernoulli", "mail/recent", ["ham", "spam"]),
    ],
)
def test_a_saved_model_still_predicts(old, model, data, labels):
    printed = output(run_spamd(old, "bayes", "predict", "--json", f"{model}.model", data))
    rows = [json.loads(line) for line in printed.splitlines()]
    assert [row["label"] for row in rows] == labels
    assert all(row["probabilities"][row["label"]] > 0.5 for row in rows)
    assert list(bayes.load(old / f"{model}.model").classes_) == sorted(set(labels))


def test_a_file_with_every_setting_of_version_1_0_is_accepted(tmp_path):
    checked = run_spamd(tmp_path, "config", "check", "--config", FOLDER / "settings.toml")
    assert output(checked).startswith("ok")
