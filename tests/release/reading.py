"""How the tests, and the script that wrote two/, look at a store from outside."""

import json
import tarfile

from tests.release.lessons import IMAP_PORT
from tests.support.imap_script import Exchange
from tests.support.ports import wait_until


def unpack(archive_path, folder):
    with tarfile.open(archive_path) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)
    return folder


def output(done):
    assert done.returncode == 0, done.stderr
    return done.stdout


def rows(daemon, command, *arguments):
    return [json.loads(line) for line in output(daemon.run(command, "--json", *arguments)).splitlines()]


def get(daemon, path):
    status, answer = daemon.request("GET", path)
    assert status == 200, answer
    return answer


def only(keys, found):
    return [{key: each[key] for key in keys.split()} for each in found]


def taught(daemon):
    """What a backup holds too."""
    return {
        "stats": only("lessons shared_lessons users trained", rows(daemon, "stats")),
        "lessons": only("id user label time source batch shared weight tokeniser", rows(daemon, "lessons")),
        "lists": only("entry action user unauthenticated time", get(daemon, "/v1/lists")["entries"]),
    }


def recent(daemon):
    """The console's rows, by message as the releases showed them."""
    messages = {}
    for row in get(daemon, "/console/recent?for_recipients=1")["messages"]:
        messages.setdefault(row["id"], []).insert(0, row)
    return [
        rows[0] | {"users": [row["user"] for row in rows if row["user"]], "rows": rows}
        for rows in messages.values()
    ]


def scanned(daemon):
    """What the console shows of the mail that has passed."""
    messages, compared = recent(daemon), get(daemon, "/console/disagreements")
    return {
        "recent": only("id time verdict sender subject users", messages),
        "deliveries": {
            each["id"]: only("recipient envelope_sender verdict", each["rows"]) for each in messages
        },
        "activity": get(daemon, "/console/overview")["activity"],
        "disagreements": only("id verdict right", compared["messages"]),
    }


def imap_server(mail):
    """Ann's account, as it was when the release last looked. Tests take turns at its port."""

    def listening():
        try:
            return Exchange(IMAP_PORT)
        except OSError:
            return None

    server = wait_until(listening, f"port {IMAP_PORT} to be free")
    for folder, name in (("INBOX", "imap-inbox"), ("Archiv", "imap-archive")):
        server.add(folder, *(each.read_bytes() for each in sorted((mail / name).iterdir())), received=1.6e9)
    return server
