"""Reading an older store leaves it alone. The first write migrates it, says so and keeps a way back."""

import base64
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.release.lessons import SETTINGS, USER
from tests.release.reading import output, rows, unpack
from tests.support.daemon import Daemon

pytestmark = [pytest.mark.parametrize("format", [1, 2]), pytest.mark.parametrize("kind", ["sqlite", "redis"])]


@pytest.fixture
def old(format, tmp_path):
    return unpack(Path(__file__).with_name({1: "one", 2: "two"}[format]) / "files.tar.xz", tmp_path / "old")


def dump(path):
    with closing(sqlite3.connect(path)) as db:
        return [*db.execute("PRAGMA user_version"), *db.iterdump()]


@pytest.fixture
def site(request, kind, old, tmp_path):
    """A daemon that is not started, whose `contents` tells all that its store holds."""
    url, contents = f"sqlite:///{old}/model.db", lambda: dump(old / "model.db")
    if kind == "redis":
        server = request.getfixturevalue("redis_server")
        url, contents = server.url, lambda: server.client.info("persistence")["rdb_changes_since_last_save"]
        for key, dumped in json.loads((old / "redis.json").read_text()).items():
            server.client.restore(key, 0, base64.b64decode(dumped))
    site = Daemon(tmp_path, store={"url": url}, **SETTINGS)
    site.contents = contents
    return site


def test_commands_that_only_read_change_nothing(site, old, format):
    before = site.contents()
    for command in (
        ["stats"],
        ["classify", "--user", USER, old / "mail/ham"],
        ["lessons"],
        ["lists"],
        ["checks"],
        ["accounts"],
        ["token", "list"],
        ["verify"],
        ["undo", "--dry-run"],
        ["backup", "saved"],
    ):
        done = site.run(*command)
        assert (done.returncode, "migrated" in done.stderr) == (0, False), done.stderr
    assert "spam are taught" in site.run("doctor").stdout
    assert site.contents() == before
    assert (site.folder / "saved").read_bytes().startswith(b"spamd backup, format %d\n" % format)


def test_the_first_write_says_where_the_old_store_is_kept(site, old, kind, format):
    before, lessons = site.contents(), rows(site, "lessons")
    said = site.run("forget", old / "mail/ham").stderr
    assert f"migrated from format {format} to 3" in said
    kept = Path(re.search(r"(?:move|restore) (\S+)", said)[1])
    assert kept.stat().st_mode & 0o777 == 0o600
    assert "migrated" not in site.run("forget", old / "mail/spam").stderr
    if kind == "sqlite":
        assert dump(kept) == before
    else:
        assert kept.read_bytes().startswith(b"spamd backup, format %d\n" % format)
        output(site.run("restore", "--force", kept))
        assert sorted(map(str, rows(site, "lessons"))) == sorted(map(str, lessons))


def test_without_a_way_back_nothing_is_migrated(site, old, format):
    (old / f"model.db.format-{format}").mkdir()
    site.variables = {"XDG_DATA_HOME": str(old / "model.db")}
    before, done = site.contents(), site.run("forget", old / "mail/ham")
    assert done.returncode == 1 and re.search("cannot keep a copy|cannot save the backup", done.stderr)
    assert site.contents() == before
