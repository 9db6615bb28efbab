"""Wrote two/, through the commands and the daemon of version 1.1. To repeat it, from the checkout's top:

    git worktree add ../spamd-1.1 3cd93ed
    python3 -m venv ../spamd-1.1/.venv
    ../spamd-1.1/.venv/bin/pip install --editable '../spamd-1.1[dev]'
    ../spamd-1.1/.venv/bin/python tests/release/write_format_two.py

The files are a record of that release, so a test that fails is never mended by writing them again.
Commit 3cd93ed has the script that wrote one/.
"""

import base64
import json
import lzma
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

import spamd

# Only now, so that `spamd` is the installed release and `tests` is this checkout's.
sys.path.insert(0, str(Path(__file__).parents[2]))

from tests.release.lessons import CONTRARIAN, IMAP_USER, SETTINGS, USER
from tests.release.reading import get, imap_server, only, output, rows, taught
from tests.support.daemon import Daemon
from tests.support.imap_script import TOKEN
from tests.support.nexthop import NextHop
from tests.support.ports import wait_until
from tests.support.redis import RedisServer
from tests.support.samples import sample
from tests.support.smtpclient import Client

FOLDER = Path(__file__).with_name("two")
RELEASE = Path(spamd.__file__).parents[1]
SENT = b"From: alice@example.org\r\nTo: pat@partner.example\r\nMessage-ID: <sent@example.org>\r\n\r\n"
REPLY = b"From: pat@partner.example\r\nIn-Reply-To: <sent@example.org>\r\nSubject: Re\r\n\r\n"


def scanned(daemon):
    """What version 1.1's console shows of the mail that has passed."""
    recent, compared = get(daemon, "/console/recent")["messages"], get(daemon, "/console/disagreements")
    return {
        "recent": only("id time verdict sender subject users", recent),
        "deliveries": {
            each["id"]: only(
                "recipient envelope_sender verdict",
                get(daemon, f"/console/recipients?id={each['id']}")["recipients"],
            )
            for each in recent
        },
        "activity": get(daemon, "/console/overview")["activity"],
        "disagreements": only("id verdict right", compared["messages"]),
    }


def body(message):
    return message.partition(b"\r\n\r\n")[2]


def write_mail(folder):
    """The tests get these bytes from the archive, so the samples are free to change."""
    for name, messages in {
        "ham": [sample("ham", number) for number in range(25)],
        "spam": [sample("spam", number) for number in range(50)],
        "shared": [sample("spam", 100)],
        "personal": [sample("spam", 101)],
        "contrarian": [sample("ham", number) for number in range(200, 260)],
        "undone": [sample("spam", 102)],
        "imap-archive": [sample("ham", 400), sample("ham", 401)],
        "imap-inbox": [sample("spam", 400), sample("spam", 401)],
        "recent": [sample("ham", 300), sample("spam", 300), b"X-Spam-Flag: YES\r\n" + sample("ham", 301)],
        "sent": [SENT + body(sample("ham", 500))],
        "reply": [REPLY + body(sample("spam", 500))],
        "allowed": [b"From: friend@allowed.example\r\n\r\n" + body(sample("spam", 501))],
        "blocked": [b"From: pest@blocked.example\r\n\r\n" + body(sample("ham", 501))],
    }.items():
        (folder / name).mkdir(parents=True)
        for number, message in enumerate(messages):
            (folder / name / f"{number:02}").write_bytes(message)


def teach(daemon, mail):
    """Returns the batches that the tests undo."""

    def batch(*arguments):
        done = daemon.run(*arguments)
        return re.search(r"\d{8}-\d{6}-[0-9a-f]{4}", output(done) + done.stderr)[0]

    for label in ("ham", "spam"):
        batch("learn", f"--{label}", mail / label)
    batch("learn", "--spam", "--user", USER, mail / "shared")
    batch("learn", "--ham", "--user", USER, "--personal", mail / "personal")
    batch("learn", "--spam", "--user", CONTRARIAN, mail / "contrarian")
    batches = {
        "relabelling": batch("learn", "--ham", mail / "spam/00"),
        "undo": batch("undo", "--batch", batch("learn", "--spam", "--user", "bob", mail / "undone")),
    }
    output(daemon.run("block", "blocked.example"))
    output(daemon.run("allow", "--user", USER, "--unauthenticated", "friend@allowed.example"))
    return batches


def write_store(folder, url, mail):
    """Returns what the release itself says is in the store."""
    with imap_server(mail) as imap, NextHop() as hop:
        watch = {"url": imap.url, "token_file": "imap-token", "poll_seconds": 0.2}
        sections = {"store": {"url": url}, "smtp": {"relay": hop.address}, "policy": {"shadow": True}}
        daemon = Daemon(folder, imap=[watch], **sections, **SETTINGS)
        (folder / "imap-token").write_text(TOKEN)
        batches = teach(daemon, mail)
        importing = ["--user", IMAP_USER, "--imap-token-file", "imap-token", f"{imap.url}/Archiv"]
        output(daemon.run("learn", "--ham", *importing))
        with daemon, Client(daemon.ports["smtp"]) as client:
            wait_until(lambda: daemon.metric("spamd_imap_accounts", state="watching"), "the watch")
            for path in sorted(mail.glob("recent/*")):
                reply = client.send(path.read_bytes(), ["alice+news@example.org", "bob@example.org"])
                assert reply.startswith("250"), reply
            daemon.post("/v1/outgoing?user=alice@example.org", (mail / "sent/00").read_bytes())
            daemon.post("/v1/feedback/ham", (mail / "recent/02").read_bytes())
            facts = {"batches": batches, "taught": taught(daemon), "scanned": scanned(daemon)}
    contrarian = rows(daemon, "lessons", "--user", CONTRARIAN)
    assert {each["shared"] for each in contrarian} == {True, False}, "the allowance was not spent"
    return daemon, facts | {"time": time.time()}


def main(work):
    assert spamd.__version__ == "1.1.0" and (RELEASE / "spamd/filter/reach.py").exists(), "not 3cd93ed"
    kept, facts = work / "kept", {}
    write_mail(kept / "mail")
    daemon, facts["sqlite"] = write_store(work / "sqlite", f"sqlite:///{work}/model.db", kept / "mail")
    output(daemon.run("backup", kept / "backup"))
    assert not (work / "model.db-wal").exists()
    shutil.copy(work / "model.db", kept)
    with RedisServer(work / "redis") as server:
        _, facts["redis"] = write_store(work / "redis", server.url, kept / "mail")
        client = server.client
        dumps = {key.decode(): base64.b64encode(client.dump(key)).decode() for key in client.scan_iter()}
    (kept / "redis.json").write_text(json.dumps(dumps))
    (kept / "facts.json").write_text(json.dumps(facts, indent=1))
    archive = shutil.make_archive(work / "files", "tar", kept)
    (FOLDER / "files.tar.xz").write_bytes(lzma.compress(Path(archive).read_bytes()))
    example = (RELEASE / "config.example.toml").read_text().partition("# An account whose")[0]
    (FOLDER / "settings.toml").write_text("".join(re.findall(r"(?m)^#?(\[.*\n|\w+ = .*\n)", example)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
