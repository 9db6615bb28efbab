"""The first part of `make bench`: CPU beside rspamd and bogofilter, on mail that none of them was taught."""

import os
import resource
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial

from benchmarks import load
from benchmarks.newsletters import newsletter
from benchmarks.peers import Rspamd
from tests.support.corpora import corpus
from tests.support.daemon import Daemon, environment
from tests.support.ports import need
from tests.support.redis import RedisServer

ROUNDS = 5
RATIOS = {
    "spamassassin": {
        "learning": (2.5, 4),
        "scan": (0.49, 0.30),
        "hop": (0.73, 0.45),
        "classify": (2.7, 1.0),
        "Redis": (0.62, None),
    },
    "nvdimm": {
        "learning": (4, None),
        "scan": (0.30, None),
        "hop": (0.56, 0.45),
        "classify": (1.8, 1.0),
        "Redis": (0.93, None),
    },
    "newsletters": {"scan": (0.50, None), "hop": (0.59, None), "classify": (4.3, None)},
}
"""The bound on each ratio to the peer, and the target where that is not reached yet.

A target that is reached is the bound. Any other bound is the documented figure, with a quarter for noise.
"""
WORKER_MEGABYTES = 148
THIS_INSTALL = ""
"""Its title. Other installs are measured only to compare, and have no bounds."""


def report(what, ours, theirs, unit, against):
    """Print both figures, and return their ratio."""
    ratio = ours / theirs
    print(f"{what:52}{ours:9.2f} {unit:5} {against:>16}{theirs:9.2f}  ratio {ratio:6.2f}", flush=True)
    return ratio


def cpu_each(contenders, items):
    """Milliseconds of CPU an item for each (pids, work): the median of rounds in which they take turns."""
    costs = [[] for _ in contenders]
    for turn in range(ROUNDS + 1):
        for cost, (pids, work) in zip(costs, contenders, strict=True):
            before = load.cpu_seconds(pids)
            load.drive(work, items)
            if turn:
                cost.append((load.cpu_seconds(pids) - before) * 1000 / len(items))
    return [statistics.median(cost) for cost in costs]


def cpu_for_each_further_file(commands, files):
    """Milliseconds for each (command, environment). The run on a tenth of the files takes out start-up."""

    def seconds(command, env, paths):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run([*command, *paths], env=env, capture_output=True, timeout=600)
        assert len(done.stdout.splitlines()) == len(paths), done.stderr
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    few = files[: len(files) // 10]
    rounds = [[seconds(*each, files) - seconds(*each, few) for each in commands] for _ in range(ROUNDS)]
    return [1000 * statistics.median(each) / (len(files) - len(few)) for each in zip(*rounds, strict=True)]


def write_index(path, labelled):
    path.write_text("".join(f"{label} {file}\n" for label, file in labelled))
    return path


class Contender:
    """One install of spamd with a Redis of its own, taught and then running."""

    def __init__(self, stack, folder, index, sink, python=sys.executable, **variables):
        self.redis = stack.enter_context(RedisServer(folder / "redis", "--appendonly", "no"))
        self.daemon = Daemon(folder, store={"url": self.redis.url}, smtp={"relay": f"127.0.0.1:{sink}"})
        self.daemon.python, self.daemon.variables = python, variables
        self.environment = environment(folder, SPAMD_CONFIG=str(self.daemon.config), **variables)
        self.command = [python, "-m", "spamd"]
        started = time.perf_counter()
        learning = [*self.command, "learn", "--index", index]
        subprocess.run(learning, env=self.environment, capture_output=True, check=True)
        self.learning_seconds = time.perf_counter() - started
        stack.enter_context(self.daemon)
        self.pids = [self.daemon.process.pid, self.redis.process.pid]

    def scan(self, mail):
        load.post(self.daemon.ports["http"], "/v1/classify", mail[0])

    def hop(self, mail):
        load.send(self.daemon.ports["smtp"], mail[1])


def compare(bounds, name, folder, sink, messages, installs):
    """Teach all but a corpus's last messages, and scan those. `installs` has each Contender's options."""
    labelled, folder = corpus(name), folder / name
    taught, files = labelled[:-messages], [path for _, path in labelled[-messages:]]
    folder.mkdir()
    index = write_index(folder / "index", taught)
    bogofilter = [need("bogofilter"), "-C", "-d", folder, "--db-transaction=no"]
    for label, flag in (("ham", "-n"), ("spam", "-s")):
        subprocess.run(
            [*bogofilter, flag, "-B", *(path for each, path in taught if each == label)], check=True
        )
    with ExitStack() as stack:
        ours = {
            title: Contender(stack, folder / str(number), index, sink, **options)
            for number, (title, options) in enumerate(installs.items())
        }
        rspamd = stack.enter_context(Rspamd())
        lessons = [(path.read_bytes(), label == "spam") for label, path in taught]
        rate = len(taught) / load.drive(lambda lesson: rspamd.learn(*lesson), lessons)
        print(f"{name}, after {len(taught)} lessons")
        for title, each in ours.items():
            our_rate = len(taught) / each.learning_seconds
            ratio = report(f"bulk learning{title}", our_rate, rate, "msg/s", "rspamd")
            if title == THIS_INSTALL:
                bounds.at_least(f"{name}, ratio for learning", ratio, *RATIOS[name]["learning"])
        _scanning(bounds, name, ours, rspamd, bogofilter, files)
        for title, each in ours.items():
            memory = [server.used_memory() / 1e6 for server in (each.redis, rspamd.redis)]
            ratio = report(f"Redis memory, with recent mail{title}", *memory, "MB", "rspamd")
            peak = load.megabytes(each.pids[0], "VmHWM")
            print(f"{f'a worker at its peak{title}':52}{peak:9.2f} MB")
            if title == THIS_INSTALL:
                bounds.at_most(f"{name}, ratio for Redis memory", ratio, *RATIOS[name]["Redis"])
                bounds.at_most(f"{name}, a worker's peak in MB", peak, WORKER_MEGABYTES)
        if name == "spamassassin":
            files = [folder / f"newsletter{number}" for number in range(max(350, messages // 3))]
            for number, file in enumerate(files):
                file.write_bytes(newsletter(number))
            print(f"HTML newsletters of {statistics.mean(map(os.path.getsize, files)) / 1000:.0f} kB")
            _scanning(bounds, "newsletters", ours, rspamd, bogofilter, files)


def _scanning(bounds, name, ours, rspamd, bogofilter, files):
    mail = [(raw, load.on_the_wire(raw)) for raw in (file.read_bytes() for file in files)]
    contenders = [(each.pids, work) for each in ours.values() for work in (each.scan, each.hop)]
    scan = partial(load.post, rspamd.port, "/checkv2")
    *costs, theirs = cpu_each([*contenders, (rspamd.pids, lambda each: scan(each[0]))], mail)
    commands = [([*each.command, "classify"], each.environment) for each in ours.values()]
    *further, bogofilters = cpu_for_each_further_file([*commands, ([*bogofilter, "-t", "-B"], None)], files)
    for title, http, smtp, classify in zip(ours, costs[0::2], costs[1::2], further, strict=True):
        ratios = {
            "scan": report(f"CPU for a scan over HTTP{title}", http, theirs, "ms", "rspamd"),
            "hop": report(f"CPU for the whole SMTP hop{title}", smtp, theirs, "ms", "rspamd's scan"),
            "classify": report(
                f"CPU for each further message{title}", classify, bogofilters, "ms", "bogofilter -B"
            ),
        }
        if title == THIS_INSTALL:
            for work, ratio in ratios.items():
                bounds.at_most(f"{name}, ratio of CPU for {work}", ratio, *RATIOS[name][work])
