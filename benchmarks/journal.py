"""`make journal`: searching and writing a SQLite journal of 10 million rows.

A row's cost is measured beside that of version 1.1's recent mail, in alternating batches of the same mail.
"""

import argparse
import asyncio
import gc
import itertools
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.bounds import Bounds, run_benchmark
from benchmarks.cpu import write_index
from benchmarks.releases import python_of
from spamd.config.schema import Settings, StoreSettings
from spamd.config.users import Users
from spamd.core import Arrival
from spamd.filter import Filter
from spamd.journal.journal import Journal
from spamd.journal.rows import DAY
from spamd.journal.tables import key_of
from spamd.journal.tracing import query_of
from spamd.metrics import Metrics
from spamd.service.service import Service
from spamd.store.opening import open_store
from tests.support.corpora import corpus
from tests.support.daemon import environment
from tests.support.samples import arrived

MOST_MILLISECONDS, MOST_COST, TARGET_COST = 100, 1.6, 0.5
USERS, SENDERS, SEARCHES = 5_000, 200_000, 50
LESSONS, BATCH, WARMING, MEASURED = 400, 100, 20, 30
"""The first batches fill version 1.1's 2,000 places, so that it too is measured in its steady state."""

# One sender writes a tenth of all mail. The rows are short, to keep the file within 3 GB.
_FILL = f"""
    WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < :rows),
    mail AS (
        SELECT n, printf('%08x', n * 2654435761 % 4294967296) AS unique_name,
               's' || iif(n % 10, n * 7919 % {SENDERS}, 0) || '@b.test' AS sender,
               'u' || (n * 31 % {USERS}) || '@a.test' AS user
        FROM numbers)
    INSERT INTO copies (time, id, queue_id, message_id, direction, sender, recipient, user, domain,
                        verdict, reason, score, model_score, outcome,
                        id_key, queue_id_key, message_id_key, user_key, sender_key, domain_key)
    SELECT :start + n * :step, unique_name, unique_name, unique_name || '@b.test',
           'inbound', sender, user, user, 'a.test', 'ham', 'model', -9, -9, 'delivered',
           key_of(unique_name), key_of(unique_name), key_of(unique_name || '@b.test'), key_of(user),
           key_of(sender), key_of('a.test')
    FROM mail"""


def fill(path, rows):
    """With 90 days of mail. The indexes are made last, which is many times quicker."""
    with Journal(path) as journal:
        journal.begins()
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -300000")
        db.create_function("key_of", 1, key_of, deterministic=True)
        indexes = db.execute("SELECT name, sql FROM sqlite_master WHERE name GLOB 'copies_*'").fetchall()
        for name, _ in indexes:
            db.execute(f"DROP INDEX {name}")
        db.execute(_FILL, {"rows": rows, "start": time.time() - 90 * DAY, "step": 90 * DAY / rows})
        for _, statement in indexes:
            db.execute(statement)


def slowest_searches(journal, rows):
    """Milliseconds on the clock and of CPU, for as many rows as `spamd trace` shows."""
    chance, slowest = random.Random(1), {}
    gc.freeze()  # As a worker does. Otherwise one search pays for a pass over all that was imported.
    for search in range(SEARCHES):
        [row] = journal.numbered([chance.randrange(rows) + 1])
        wanted = {name: getattr(row, name) for name in ("recipient", "sender", "queue_id", "message_id")}
        for name, text in (wanted | ({} if search else {"sender": "s0@b.test"})).items():
            clock, cpu = time.perf_counter(), time.process_time()
            found = journal.newest(query_of({name: text}, Users()), 50)
            taken = 1000 * (time.perf_counter() - clock), 1000 * (time.process_time() - cpu)
            slowest[name] = tuple(map(max, slowest.get(name, taken), taken))
            assert found and all(getattr(each, name) == text for each in found)
    return slowest


async def batch_costs(url, journal, mail):
    """The CPU seconds of all threads, from a front's last call until the batch is committed."""
    filter, chance = Filter(open_store(StoreSettings(url)), Settings()), random.Random(2)
    filter.catch_up()
    worker, mail = Service(filter, Metrics(), journal), iter(mail)
    while batch := list(itertools.islice(mail, BATCH)):
        scans = []
        for _, path in batch:
            sender = f"s{chance.randrange(SENDERS)}@b.test"
            arrival = Arrival(sender=sender, recipients=(f"u{chance.randrange(USERS)}@a.test",))
            scan = await worker.mail.scan(arrived(path.read_bytes()), arrival)
            scans.append((scan, f"{chance.getrandbits(32):010X}"))
        started = time.process_time()
        for scan, queue_id in scans:
            worker.mail.finished(scan, ["delivered"], [queue_id])
        await worker.recorder.flush()
        yield time.process_time() - started


def taught_store(python, index, path):
    command = [python, "-m", "spamd", "learn", "--store", f"sqlite:///{path}", "--index", index]
    env = environment(path.parent, PYTHONPATH="")
    subprocess.run(command, cwd=path.parent, env=env, check=True, capture_output=True)
    return f"sqlite:///{path}"


async def row_costs(journal, old_python, folder):
    """Microseconds for a row today, and for a message in version 1.1. Checkpoints are in the mean."""
    mail = corpus("spamassassin")
    lessons, mail = (
        write_index(folder / "lessons", mail[:LESSONS]),
        mail[LESSONS:][: BATCH * (WARMING + MEASURED)],
    )
    old_store = taught_store(old_python, lessons, folder / "old.db")
    command = [old_python, Path(__file__).with_name("journal_peer.py"), old_store]
    command += [write_index(folder / "mail", mail), str(BATCH)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, env=environment(folder, PYTHONPATH=""), **pipes) as peer:
        costs = []
        async for cost in batch_costs(
            taught_store(sys.executable, lessons, folder / "new.db"), journal, mail
        ):
            print(file=peer.stdin, flush=True)
            costs.append((cost, float(peer.stdout.readline())))
    return [1e6 * statistics.mean(each) / BATCH for each in zip(*costs[WARMING:], strict=True)]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.journal", description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--old-python", help="A Python that has version 1.1. By default one is installed.")
    options, bounds = parser.parse_args(), Bounds()
    old_python = options.old_python or python_of("1.1")
    with tempfile.TemporaryDirectory(prefix="spamd-journal-") as folder:
        path, started = Path(folder, "journal.db"), time.process_time()
        fill(path, options.rows)
        seconds, megabytes = time.process_time() - started, path.stat().st_size / 1e6
        print(f"{options.rows:,} rows take {megabytes:,.0f} MB, and {seconds:.0f} s of CPU to make")
        with Journal(path) as journal:
            for name, (milliseconds, cpu) in slowest_searches(journal, options.rows).items():
                print(
                    f"the slowest of {SEARCHES} searches by {name}: {milliseconds:.0f} ms, {cpu:.0f} of CPU"
                )
                bounds.at_most(f"a search by {name}, ms", milliseconds, MOST_MILLISECONDS)
            today, before = asyncio.run(row_costs(journal, old_python, Path(folder)))
    print(f"a row: {today:.0f} µs of CPU; version 1.1's recent mail: {before:.0f} µs")
    bounds.at_most("a row's CPU, as a share of version 1.1's", today / before, MOST_COST, TARGET_COST)
    bounds.finish()


if __name__ == "__main__":
    run_benchmark(main)
