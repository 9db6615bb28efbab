"""`make bench`: CPU, speed and memory beside rspamd, bogofilter and spampd, in one run. Linux only."""

import argparse
import base64
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from multiprocessing import Process
from pathlib import Path

import numpy as np

from benchmarks import load, whole_filters
from benchmarks.bounds import Bounds
from benchmarks.cpu import FORMER, THIS_INSTALL, compare, cpu_each, report, write_index
from benchmarks.releases import python_of
from spamd.config.schema import StoreSettings
from spamd.core import SLOTS
from spamd.store.opening import open_store
from tests.support.corpora import corpus, corpus_index
from tests.support.daemon import Daemon, environment
from tests.support.redis import RedisServer


class Bench:
    def __init__(self, bounds, stack, folder, sink, messages):
        self.bounds = bounds
        self.folder, self.sink, labelled = folder, sink, corpus("spamassassin")
        untaught = [path.read_bytes() for _, path in labelled[-messages:]]
        self.mail = [(raw, load.on_the_wire(raw)) for raw in untaught]
        self.redis = stack.enter_context(RedisServer(self.folder / "redis", "--appendonly", "no"))
        self.daemon = self.new_daemon("spamd")
        index = write_index(folder / "index", labelled[:-messages])
        assert self.daemon.spawn("learn", "--index", index).returncode == 0
        stack.enter_context(self.daemon)

    def new_daemon(self, name, prefix="spamd", **sections):
        store, smtp = {"url": self.redis.url, "prefix": prefix}, {"relay": f"127.0.0.1:{self.sink}"}
        return Daemon(self.folder / name, store=store, smtp=smtp, **sections)

    def scanning(self, daemon):
        pids = [daemon.process.pid, self.redis.process.pid]
        return pids, lambda mail: load.post(daemon.ports["http"], "/v1/classify", mail[0])

    def rate(self, port, mail, clients=4):
        seconds = [load.drive(lambda each: load.send(port, each[1]), mail, clients) for _ in range(3)]
        return len(mail) / statistics.median(seconds)

    def store(self):
        def cost(work, count):
            def totals():
                received = self.redis.client.info()["total_net_input_bytes"]
                return np.array([load.cpu_seconds([self.redis.process.pid]) * 1e3, received / 1e3])

            before = totals()
            work()
            return "{:.2f} ms of CPU and {:.1f} kB".format(*(totals() - before) / count)

        scan, count = self.scanning(self.daemon)[1], len(self.mail)
        teach = partial(load.post, self.daemon.ports["http"], "/v1/feedback/ham")
        fresh = [b"Message-ID: <%d@new.example>\n\n" % n + raw for n, (raw, _) in enumerate(self.mail)]
        print("Redis, for each second of an idle worker:", cost(partial(time.sleep, 5), 5))
        print("Redis, for each scan:", cost(partial(load.drive, scan, self.mail), count))
        print("Redis, for each lesson:", cost(partial(load.drive, teach, fresh), count), flush=True)

    def spampd(self):
        with tempfile.TemporaryDirectory() as home, load.spampd(self.sink, home) as port:
            theirs = self.rate(port, self.mail[:100], clients=1)
        ours = self.rate(self.daemon.ports["smtp"], self.mail)
        ratio = report("through the proxy, one worker", ours, theirs, "msg/s", "spampd")
        self.bounds.at_least("messages a second, as a multiple of spampd's", ratio, 10)

    def workers(self):
        with self.new_daemon("two", server={"workers": 2}) as two:
            rates = [self.rate(daemon.ports["smtp"], self.mail * 2, 8) for daemon in (two, self.daemon)]
            ratio = report("through the proxy, two workers", *rates, "msg/s", "one worker")
            self.bounds.at_least("two workers against one, through the proxy", ratio, 1.15)
            seconds = [
                load.drive(self.scanning(daemon)[1], self.mail * 5, 8) for daemon in (two, self.daemon)
            ]
            ratio = report(
                "scans over HTTP, two workers",
                *(5 * len(self.mail) / each for each in seconds),
                "msg/s",
                "one worker",
            )
            self.bounds.at_least("two workers against one, over HTTP", ratio, 1.2)

    def feedback(self):
        def score(daemon, raw):
            return json.loads(load.post(daemon.ports["http"], "/v1/classify", raw))["score"]

        delays = []
        with self.new_daemon("other") as other:
            for number in range(40):
                raw = (
                    b"Message-ID: <%d@bench.example>\r\nSubject: news\r\n\r\n" % number + self.mail[number][0]
                )
                before, started = score(other, raw), time.perf_counter()
                load.post(self.daemon.ports["http"], "/v1/feedback/spam", raw)
                while score(other, raw) == before and time.perf_counter() < started + 10:
                    time.sleep(0.005)
                delays.append(time.perf_counter() - started)
        report("feedback reaches another node, worst of 40", max(delays), 1, "s", "limit")
        self.bounds.at_most("seconds for feedback to reach another node", max(delays), 1)

    def growth(self):
        def tenfold(store):
            for lesson in store.ledger_at(store.census().position):
                for copy in range(10):
                    slots = np.sort((lesson.slots + np.uint32(copy * 7_919)) % np.uint32(SLOTS))
                    yield replace(lesson, identity=f"{copy}{lesson.identity[1:]}", slots=slots)

        with (
            open_store(StoreSettings(self.redis.url)) as usual,
            open_store(StoreSettings(self.redis.url, "large")) as large,
        ):
            large.replace(tenfold(usual), overwrite=True)
        with self.new_daemon("large", "large") as daemon:
            costs = cpu_each([self.scanning(daemon), self.scanning(self.daemon)], self.mail)
        ratio = report("CPU per scan with ten times the lessons", *costs, "ms", "usual")
        self.bounds.at_most("ratio of CPU with ten times the lessons", ratio, 1.10)

    def large(self):
        wire, pid, port = large_message(), self.daemon.process.pid, self.daemon.ports["smtp"]
        load.reset_peak(pid)
        before = load.megabytes(pid)
        load.drive(partial(load.send, port), [wire] * 20, clients=20)
        added, limit = load.megabytes(pid, "VmHWM") - before, 200
        report("added by twenty 50 MB messages at once", added, limit, "MB", "limit")
        self.bounds.at_most("MB added by twenty 50 MB messages", added, limit)

    def latency(self):
        port = self.daemon.ports["smtp"]
        half = self.rate(port, self.mail) / 2
        quiet, busy = [], []
        for turn in range(3):
            quiet.append(p99_at(half, port, self.mail))
            command = [
                sys.executable,
                "-m",
                "spamd",
                "learn",
                "--config",
                self.daemon.config,
                "--user",
                f"u{turn}",
            ]
            command += ["--index", corpus_index("spamassassin")]
            sender = Process(target=send_large_messages, args=[port])
            output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            with subprocess.Popen(command, env=environment(self.folder), **output) as importing:
                sender.start()
                time.sleep(2)
                busy.append(p99_at(half, port, self.mail))
                assert importing.poll() is None and sender.is_alive(), "the load ended before the measurement"
                importing.terminate()
            sender.terminate()
            sender.join()
        figures = statistics.median(busy), statistics.median(quiet)
        ratio = report(f"p99 at {half:.0f} msg/s, large mail and an import", *figures, "ms", "without them")
        self.bounds.at_most("ratio of p99 under large mail and an import", ratio, 5)


def large_message():
    head = b"Subject: film\r\nContent-Type: video/mp4\r\nContent-Transfer-Encoding: base64\r\n\r\n"
    return (
        head + base64.encodebytes(random.Random(0).randbytes(36_550_000)).replace(b"\n", b"\r\n") + b".\r\n"
    )


def send_large_messages(port):
    """One after another, at the speed of a gigabit link."""
    wire = large_message()
    for _ in range(500):
        load.send(port, wire, bytes_a_second=125_000_000)


def p99_at(rate, port, mail, seconds=6):
    """Milliseconds from when a message is due, so that a stall counts against all that it delays."""

    def timed(due, wire):
        load.send(port, wire)
        return time.perf_counter() - due

    arrivals, due, futures = random.Random(0), time.perf_counter(), []
    with ThreadPoolExecutor(32) as threads:
        for number in range(int(rate * seconds)):
            due += arrivals.expovariate(rate)
            time.sleep(max(0, due - time.perf_counter()))
            futures.append(threads.submit(timed, due, mail[number % len(mail)][1]))
    return 1000 * np.percentile([future.result() for future in futures], 99)


def main():
    corpora = ["spamassassin", "nvdimm"]
    # The last three add lessons, which would change the others.
    parts = ["spampd", "workers", "growth", "large", "store", "feedback", "latency"]
    parser = argparse.ArgumentParser(description=__doc__)
    everything = [*corpora, "whole", *parts]
    parser.add_argument("--only", nargs="+", choices=everything, default=everything)
    parser.add_argument("--messages", type=int, default=1_000, help="how many are scanned in a round")
    parser.add_argument("--python-code", action="store_true", help="also measure spamd without its kernels")
    arguments = parser.parse_args()
    installs = {THIS_INSTALL: {}, FORMER: {"python": python_of("1.1")}}
    if arguments.python_code:
        installs[", no kernels"] = {"SPAMD_KERNELS": "off"}
    bounds = Bounds()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="spamd-bench-")))
        sink, bench = stack.enter_context(load.sink()), None
        for part in arguments.only:
            if part in corpora:
                compare(bounds, part, folder, sink, arguments.messages, installs)
            elif part == "whole":
                whole_filters.compare(bounds, folder / part, arguments.messages)
            else:
                bench = bench or Bench(bounds, stack, folder, sink, arguments.messages)
                getattr(bench, part)()
    bounds.finish()


if __name__ == "__main__":
    main()
