"""What knowing senders adds to the CPU time of a scan, and to a worker's memory.

Run: python -m benchmarks.senders [--messages N] [--entries N] [--remembered N]
"""

import argparse
import statistics
import time
import tracemalloc
from dataclasses import replace

from benchmarks.bounds import Bounds
from spamd.checks.runner import Runner
from spamd.config.schema import SenderSettings, Settings
from spamd.core import Arrival, Label
from spamd.filter import Filter
from spamd.mail.reader import read_mail
from spamd.senders.addresses import addresses_in, domain_of
from spamd.senders.sent import message_key
from spamd.store.interface import Record
from spamd.store.sqlite import ScratchStore
from tests.support.corpora import corpus

ROUNDS, BATCH = 5, 50
ARRIVAL = Arrival(sender="someone@far.example", recipients=("ann@example.net",))
NAMES = tuple(
    f"{first} {last}" for first in ("Jane", "Omar", "Mei", "Lars") for last in ("Doe", "Khan", "Wu")
)
EVERYTHING = SenderSettings(
    authserv_ids=("mx.example.net",),
    own_domains=("example.net", "example.org"),
    protected_names=NAMES,
    exempt_recipients=("postmaster@",),
)


def with_results(raw):
    """As OpenDKIM and OpenDMARC leave it: three fields. One domain in four has no DMARC record."""
    found = addresses_in(value for name, value in read_mail(raw).fields if name == b"from")
    domain = domain_of(found[0]) if found else "far.example"
    said = [
        f"dmarc={'pass' if len(domain) % 4 else 'none'} (p=none dis=none) header.from={domain}",
        f"spf=pass smtp.mailfrom={domain}",
        f"dkim=pass (2048-bit key; unprotected) header.d={domain} header.i=@{domain} header.a=rsa-sha256"
        f' header.s=s1 header.b="{len(raw):08x}"; dkim-atps=neutral',
    ]
    top = "".join(f"Authentication-Results: mx.example.net; {each}\n" for each in said)
    return top.encode(errors="replace") + (raw.partition(b"\n")[2] if raw.startswith(b"From ") else raw)


def trained(messages):
    filter = Filter(ScratchStore(), Settings())
    filter.catch_up()
    list(filter.teach_all(filter.feedback(read_mail(raw), label) for label, raw in messages))
    return filter


def fill(filter, entries, remembered):
    """Returns the bytes that a worker's copies take, and the CPU seconds in which it loads them."""
    filter.adopt(replace(filter.settings, senders=EVERYTHING), filter.users)
    writer = Filter(filter.store, filter.settings, only_for=())
    writer.lists.add_all((f"sender{number}@d{number}.example" for number in range(entries)), "block")
    writer.remember([Record(message_key("ann", str(n)), time.time(), b"1") for n in range(remembered)])
    started = time.process_time()
    Filter(filter.store, filter.settings).catch_up()
    seconds = time.process_time() - started
    tracemalloc.start()
    filter.catch_up()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return held, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=2_000)
    parser.add_argument("--entries", type=int, default=100_000)
    parser.add_argument("--remembered", type=int, default=200_000)
    chosen = parser.parse_args()
    listed = corpus("spamassassin")
    sample = listed[:: max(1, len(listed) // chosen.messages)][: chosen.messages]
    messages = [(Label[label.upper()], with_results(path.read_bytes())) for label, path in sample]
    plain, full = trained(messages[::2]), trained(messages[::2])
    held, seconds = fill(full, chosen.entries, chosen.remembered)
    model_alone = trained(messages[::2])
    model_alone.pipeline.checks = Runner(None, stages=())
    scans = {
        "the model alone": lambda mail: model_alone.classify(mail, ARRIVAL),
        "nothing configured": lambda mail: plain.classify(mail, ARRIVAL),
        "everything on": lambda mail: full.classify(mail, ARRIVAL),
    }
    rounds = {name: [0.0] * ROUNDS for name in scans}
    for turn in range(ROUNDS):
        for start in range(0, len(messages), BATCH):
            # Each takes its turn at going first, when the caches are cold.
            first = (turn + start // BATCH) % len(scans)
            for name in [*scans, *scans][first : first + len(scans)]:
                started = time.process_time()
                for _, raw in messages[start : start + BATCH]:
                    scans[name](read_mail(raw))
                rounds[name][turn] += time.process_time() - started
    medians = {name: statistics.median(times) for name, times in rounds.items()}
    for name, median in medians.items():
        print(f"{name:20}{median / len(messages) * 1e6:7.0f} µs{median / medians['the model alone']:7.3f}")
    print(f"lists and outgoing mail: {held / 1e6:.1f} MB, {seconds:.1f} s to load")
    bounds = Bounds()
    for name, bound in (("nothing configured", 1.15), ("everything on", 1.25)):
        bounds.at_most(f"{name}, against the model alone", medians[name] / medians["the model alone"], bound)
    bounds.at_most("MB for lists and outgoing mail", held / 1e6, 10)
    bounds.finish()


if __name__ == "__main__":
    main()
