"""What it costs to watch many accounts on Dovecot over TLS, beside the same daemon watching none.

Run as root: python -m benchmarks.imap [ACCOUNTS [SECONDS]]
"""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks.bounds import Bounds
from benchmarks.load import cpu_seconds, megabytes
from tests.support.daemon import Daemon
from tests.support.imap_servers import MASTER, MASTER_PASSWORD, MailUser, PlainDovecot
from tests.support.ports import wait_until
from tests.support.samples import sample

MESSAGES, MOVERS = 20, 10
MOST_CPU, MOST_MEGABYTES, MOST_SECONDS = 0.05, 50, 30


def idle(daemons, seconds):
    """Each daemon's share of a core."""
    before = [cpu_seconds([each.process.pid]) for each in daemons]
    time.sleep(seconds)
    return [
        (cpu_seconds([each.process.pid]) - was) / seconds for each, was in zip(daemons, before, strict=True)
    ]


def seconds_to_teach(server, daemon, names):
    started = time.monotonic()
    for name in names:
        user = MailUser(server, name)
        user.move("INBOX", "Junk", sample("ham", 0))
        user.imap.logout()
    wait_until(
        lambda: time.sleep(0.2) or daemon.metric("spamd_imap_moves_total") == len(names), "the lessons"
    )
    return time.monotonic() - started


def main(accounts=500, seconds=300):
    """The default time takes in one comparison of all folders for each account."""
    with tempfile.TemporaryDirectory() as scratch, PlainDovecot() as server:
        folder, names = Path(scratch), [f"user{number}@example.org" for number in range(accounts)]
        for name in names:
            with server.client(name) as client:
                for other in ("Archive", "Sent", "Work"):
                    client.create_folder(other)
                client.multiappend("INBOX", [sample("ham", number) for number in range(MESSAGES)])
        (folder / "secret").write_text(MASTER_PASSWORD)
        entry = {"url": server.url(MASTER, tls=True), "ca_file": server.ca_file, "users": names}
        entry["password_file"] = folder / "secret"
        with Daemon(folder / "bare") as bare, Daemon(folder / "watching", imap=[entry]) as daemon:
            started = time.monotonic()
            wait_until(
                lambda: time.sleep(1) or daemon.metric("spamd_imap_accounts", state="watching") == accounts,
                "every account to be watched",
                600,
            )
            print(f"{accounts} accounts were watched after {time.monotonic() - started:.0f} s")
            bare.metric("spamd_workers")
            bare_cpu, cpu = idle([bare, daemon], seconds)
            bare_memory, memory = megabytes(bare.process.pid), megabytes(daemon.process.pid)
            connections, failures = (
                daemon.metric("spamd_imap_connections"),
                daemon.metric("spamd_imap_failures_total"),
            )
            delay = seconds_to_teach(server, daemon, names[:: max(1, accounts // MOVERS)])
    print(f"{connections:.0f} connections, {failures:.0f} failed polls")
    print(f"idle CPU {cpu:.1%} of a core, against {bare_cpu:.1%} with no accounts")
    print(f"memory {memory:.0f} MB, which is {memory - bare_memory:.0f} MB more than with no accounts")
    print(f"the last of the moves was a lesson after {delay:.0f} s")
    bounds = Bounds()
    bounds.at_most("idle share of a core", cpu, MOST_CPU)
    bounds.at_most("added MB", memory - bare_memory, MOST_MEGABYTES)
    bounds.at_most("seconds until the last lesson", delay, MOST_SECONDS)
    bounds.at_most("connections", connections, accounts)
    bounds.at_most("failed polls", failures, 0)
    bounds.finish()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
