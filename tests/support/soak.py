"""Sends numbered mail and feedback through Postfix while everything that can break is broken in turn.

Half of the senders use a before-queue Postfix and half an after-queue one. Both pass mail to one daemon
with two workers, whose store is Redis with a replica and Sentinel. It checks senders in the DNS, scans for
viruses, reads attachments, keeps its journal in PostgreSQL, and watches an account on Dovecot.
It needs root, to start Postfix.
"""

import contextlib
import json
import math
import os
import random
import re
import time
from collections import Counter
from pathlib import Path

import pytest

from spamd.config.schema import StoreSettings
from spamd.store.opening import open_store
from tests.support.daemon import Daemon
from tests.support.imap_servers import PASSWORD, PlainDovecot
from tests.support.nexthop import NextHop
from tests.support.ports import wait_until
from tests.support.postfix import Postfix
from tests.support.samples import sample
from tests.support.soak_faults import STORE_SECONDS, WORKERS, Faults
from tests.support.soak_neighbours import Neighbours
from tests.support.soak_traffic import LISTED, TRAINING, USERS, Arrivals, Traffic, message
from tests.support.stores import Sentinel, replicated

_MESSAGES_PER_ROUND = 12_500
_SHORTEST_SECONDS = 20
_MEMORY_GROWTH, _DESCRIPTOR_GROWTH = 1.15, 8 * WORKERS
"""What counts as flat. A worker's threads may still be opening their connections to each Redis."""
_MEASURE = "measure memory and descriptors"
_POSTFIX = """
enable_long_queue_ids = yes
max_use = 100000
initial_destination_concurrency = 10
smtpd_authorized_xclient_hosts = 127.0.0.1
"""


def soak(folder, messages, seed, say=print):
    """Run it, and return each check's description with whether it passed."""
    arrivals, neighbours = Arrivals(), Neighbours(folder)
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        servers = enter(replicated(folder))
        sentinel = enter(Sentinel(folder / "sentinel", servers[0]))
        hop = enter(NextHop(keep=arrivals.keep))
        url = f"redis+sentinel://127.0.0.1:{sentinel.port}/mail"
        dovecot = enter(PlainDovecot())
        mover = dovecot.new_user()
        mover.add("INBOX", sample("ham", 0))
        (folder / "secret").write_text(PASSWORD)
        daemon = Daemon(
            folder,
            server={"workers": WORKERS},
            smtp={"relay": hop.address},
            store={"url": url, "timeout_seconds": STORE_SECONDS, "wait_for_replicas": 1},
            limits={"relay_seconds": 1},
            senders={
                "own_domains": ["example.org"],
                "protected_names": ["Jane Doe"],
                "exempt_recipients": ["postmaster@"],
            },
            imap=[{"url": dovecot.url(mover.name), "password_file": folder / "secret"}],
            **enter(neighbours).settings,
        )
        daemon.forks = False  # Its memory is measured.
        enter(daemon)
        postfixes = [
            enter(Postfix(hop.port, snippets=[name], ports={10025: daemon.ports["smtp"]}, main=_POSTFIX))
            for name in ("before-queue", "after-queue")
        ]
        ports = [postfix.port for postfix in postfixes]
        traffic = enter(Traffic(ports, arrivals, daemon, seed, messages / _SHORTEST_SECONDS))
        traffic.train()
        faults = Faults(daemon, hop, servers, sentinel, traffic, random.Random(seed))
        faults.others |= neighbours.faults(daemon, traffic)

        def usage_at_rest():
            traffic.flow(False)
            wait_until(lambda: traffic.is_answered, "the senders' last replies", 300)
            wait_until(lambda: not postfixes[1].queued(), "the queue to empty", 300)
            wait_until(lambda: not hop.open_connections, "the relay's connections to close", 300)
            return _usage(daemon)

        schedule, started = _schedule(faults, messages, random.Random(seed)), time.monotonic()
        for position, name in enumerate(schedule):
            due = 0.95 * messages * position / len(schedule)
            wait_until(lambda due=due: len(traffic.accepted) >= due, "mail to flow", 600)
            say(f"{time.monotonic() - started:6.1f} s {len(traffic.accepted):7} accepted   {name}")
            if name == _MEASURE:
                midway, numbered_midway = usage_at_rest(), traffic.numbered
                traffic.flow(True)
            else:
                (faults.kills | faults.others)[name]()
        wait_until(lambda: traffic.numbered >= messages, "the last messages", 600)
        at_end = usage_at_rest()
        say(
            f"{len(traffic.accepted)} messages and {len(schedule) - 1} faults"
            f" in {time.monotonic() - started:.0f} s;"
            f" verdicts {dict(arrivals.verdicts)}; feedback by HTTP status {dict(traffic.feedback)}"
        )
        logs = "".join(postfix.log() for postfix in postfixes)
        return {
            **_mail_checks(traffic, arrivals, logs),
            **_check_checks(arrivals, daemon),
            **_journal_checks(range(numbered_midway, traffic.numbered), daemon),
            **_daemon_checks(traffic, daemon),
            **_sender_checks(traffic, daemon),
            **_imap_checks(mover, daemon),
            **_flat(midway, at_end),
        }


def _schedule(faults, messages, random):
    """Kills come first, so that memory is compared within one life of each process."""
    rounds = math.ceil(messages / _MESSAGES_PER_ROUND)
    early, late = rounds // 2, rounds - rounds // 2
    stretches = [
        [*faults.kills] * max(1, 2 * early) + [*faults.others] * max(0, early - 1),
        [*faults.others] * min(1, early),
        [_MEASURE],
        [*faults.others] * late,
    ]
    return [name for stretch in stretches for name in random.sample(stretch, len(stretch))]


def _mail_checks(traffic, arrivals, logs):
    lost = traffic.accepted.keys() - arrivals.copies.keys()
    refused = len(traffic.refusals) + logs.count("status=bounced")
    # Postfix names the stage of each failed delivery. Only one after the final dot leaves it in doubt.
    doubted = Counter(re.findall(r"(?im)to-spamd/smtp\[\d+\]: (\w+): .*end of data", logs))
    duplicated = {number: copies - 1 for number, copies in arrivals.copies.items() if copies > 1}
    unexplained = [
        number
        for number, extra in duplicated.items()
        if extra > traffic.in_doubt[number] + doubted[traffic.accepted.get(number)]
    ]
    deferrals = traffic.deferrals + logs.count("status=deferred")
    return {
        f"accepted messages lost: {len(lost)} of {len(traffic.accepted)}": not lost,
        f"messages altered or unasked for: {len(arrivals.damaged)}": not arrivals.damaged,
        f"permanent refusals: {refused} (temporary: {deferrals})": not refused,
        f"duplicates: {sum(duplicated.values())}, not allowed by SMTP: {len(unexplained)}": not unexplained,
    }


def _check_checks(arrivals, daemon):
    clean, flagged = daemon.metric("spamd_virus_scans_total", result="clean"), arrivals.flagged_by_checks
    return {
        f"senders that passed: {dict(arrivals.passed)}": {"spf", "dkim", "dmarc"} <= arrivals.passed.keys(),
        f"messages that ClamAV found clean since the last kill: {clean:.0f}": clean > 0,
        f"wanted mail that a check flagged: {len(flagged)}": not flagged,
    }


def _journal_checks(numbers, daemon):
    """A worker that is killed takes its waiting rows with it, so these are the numbers since then."""
    rows = map(json.loads, daemon.spawn("trace", "--json").stdout.splitlines())
    delivered = {row["sender"] for row in rows if row["outcome"] == "delivered"}
    missing = [number for number in numbers if f"m{number}@example.com" not in delivered]
    return {f"deliveries that the journal lacks: {len(missing)} of {len(numbers)}": numbers and not missing}


def _daemon_checks(traffic, daemon):
    taught = Counter(traffic.lessons.values())
    expected = {label: TRAINING + taught[label] for label in ("ham", "spam")}
    held = json.loads(daemon.spawn("stats", "--json").stdout)["lessons"]
    numbers = [*range(10), *(number for _, number in list(traffic.lessons)[-10:])]
    paths = [daemon.folder / f"probe{position}" for position in range(len(numbers))]
    for path, number in zip(paths, numbers, strict=True):
        path.write_bytes(message(number))
    differing = set()
    for user in ("", USERS[0]):
        lines = daemon.spawn("classify", "--json", *(["--user", user] if user else []), *paths).stdout
        stored = [json.loads(line)["score"] for line in lines.splitlines()]
        for worker in daemon.worker_pids():
            with daemon.alone(worker):
                route = "/v1/classify" + (f"?user={user}" if user else "")
                scores = [daemon.post(route, path.read_bytes())["score"] for path in paths]
            if scores != pytest.approx(stored, abs=1e-9):
                differing.add(worker)
    errors = re.findall(r"(?m)^\S+ error |^Traceback", daemon.log())
    return {
        f"errors in the daemon's log: {len(errors)}": not errors,
        f"lessons in the store: {held}, acknowledged: {expected}": held == expected,
        "verify passes": daemon.spawn("verify").returncode == 0,
        f"workers that differ from the store: {len(differing)} of {WORKERS}": not differing,
    }


def _sender_checks(traffic, daemon):
    def reason(headers):
        return daemon.post(f"/v1/classify?user={USERS[0]}", f"{headers}\r\n\r\nHi\r\n".encode())["reason"]

    wrong_lists = forgotten = 0
    latest = traffic.sent[-100:]
    for worker in daemon.worker_pids():
        with daemon.alone(worker):
            blocked = {domain for domain in LISTED if reason(f"From: someone@{domain}") == "blocked"}
            wrong_lists += blocked != traffic.blocked
            forgotten += sum(
                reason(f"From: friend@far.example\r\nIn-Reply-To: {each}") != "reply" for each in latest
            )
    return {
        f"workers with other lists than were acknowledged: {wrong_lists}": not wrong_lists,
        f"replies not recognised: {forgotten} of {WORKERS * len(latest)}": not forgotten,
    }


def _imap_checks(mover, daemon):
    wait_until(lambda: daemon.metric("spamd_imap_accounts", state="watching"), "the account to be watched")
    # After a flush, watching begins anew at the account's next change, which teaches nothing.
    mover.add("INBOX", sample("ham", 1))
    with open_store(StoreSettings(daemon.sections["store"]["url"])) as store:
        wait_until(lambda: store.count("imap-bookmarks"), "watching to begin")
    mover.move("INBOX", "Junk", sample("ham", 0))

    def taught():
        lessons = map(json.loads, daemon.spawn("lessons", "--json").stdout.splitlines())
        return [lesson["label"] for lesson in lessons if lesson["source"] == "imap"]

    labels = wait_until(taught, "the lesson")
    return {f"a move to Junk over IMAP then teaches: {labels}": labels == ["spam"]}


def _usage(daemon):
    """The daemon's resident megabytes and descriptors, at their lowest over two seconds."""
    pids, samples = [daemon.process.pid, *daemon.worker_pids()], []
    for _ in range(10):
        pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids)
        descriptors = sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids)
        samples.append((pages * os.sysconf("SC_PAGE_SIZE") >> 20, descriptors))
        time.sleep(0.2)
    return [min(series) for series in zip(*samples, strict=True)]


def _flat(midway, at_end):
    return {
        f"memory: {midway[0]} MB after the last kill, {at_end[0]} MB at the end": (
            at_end[0] <= midway[0] * _MEMORY_GROWTH
        ),
        f"descriptors: {midway[1]} after the last kill, {at_end[1]} at the end": (
            at_end[1] <= midway[1] + _DESCRIPTOR_GROWTH
        ),
    }
