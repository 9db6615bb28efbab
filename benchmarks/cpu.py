"""The first part of `make bench`: CPU beside rspamd and bogofilter, on mail that none of them was taught."""

import resource
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from benchmarks import load, milter_client
from benchmarks.peers import Rspamd
from tests.support.corpora import corpus
from tests.support.daemon import Daemon, environment
from tests.support.ports import need
from tests.support.redis import RedisServer

ROUNDS = 5
_SETTLE_SECONDS = 0.3
"""Long enough for a worker to write its journal, so that this counts too."""
RATIOS = {
    "spamassassin": {
        "learning": (2.5, 4),
        "scan": (0.49, 0.25),
        "hop": (0.73, 0.40),
        "milter": (0.60, 0.30),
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
}
"""The bound on each ratio to the peer, and the target where that is not reached yet."""
OF_FORMER_ON_MODERN = {"scan": (1.25, 0.5), "classify": (1.25, 0.5)}
"""The same for the ratios to version 1.1, on the corpus `modern`."""
WORKER_MEGABYTES = 200
THIS_INSTALL, FORMER = "", ", version 1.1"
"""Their titles. Installs other than this one are measured only to compare, and have no bounds."""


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
            time.sleep(_SETTLE_SECONDS)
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


class Forms(NamedTuple):
    """A message as each front takes it."""

    raw: bytes
    wire: bytes
    events: list

    @classmethod
    def of(cls, raw):
        return cls(raw, load.on_the_wire(raw), milter_client.events_of(raw))


class Contender:
    """One install of spamd with a Redis of its own, taught and then running."""

    def __init__(self, stack, folder, index, sections, python=sys.executable, **variables):
        self.redis = stack.enter_context(RedisServer(folder / "redis", "--appendonly", "no"))
        self.daemon = Daemon(folder, store={"url": self.redis.url}, milter={}, **sections)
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
        load.post(self.daemon.ports["http"], "/v1/classify", mail.raw)

    def hop(self, mail):
        load.send(self.daemon.ports["smtp"], mail.wire)

    def milter(self, mail):
        return milter_client.show(self.daemon.ports["milter"], mail.events)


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
        sections = {"smtp": {"relay": f"127.0.0.1:{sink}"}}
        ours = {
            title: Contender(stack, folder / str(number), index, sections, **options)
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
        for work, ratio in _scanning(ours, rspamd, bogofilter, files)[THIS_INSTALL].items():
            if work in RATIOS[name]:
                bounds.at_most(f"{name}, ratio of CPU for {work}", ratio, *RATIOS[name][work])
        for title, each in ours.items():
            memory = [server.used_memory() / 1e6 for server in (each.redis, rspamd.redis)]
            ratio = report(f"Redis memory{title}", *memory, "MB", "rspamd")
            peak = load.megabytes(each.pids[0], "VmHWM")
            print(f"{f'a worker at its peak{title}':52}{peak:9.2f} MB")
            if title == THIS_INSTALL:
                bounds.at_most(f"{name}, ratio for Redis memory", ratio, *RATIOS[name]["Redis"])
                bounds.at_most(f"{name}, a worker's peak in MB", peak, WORKER_MEGABYTES)
        if name == "spamassassin":
            print("modern, with the same lessons")
            ratios = _scanning(ours, rspamd, bogofilter, [path for _, path in corpus("modern")])
            for work, limits in OF_FORMER_ON_MODERN.items():
                ratio = report(work, ratios[THIS_INSTALL][work], ratios[FORMER][work], "", "version 1.1")
                bounds.at_most(f"modern, CPU for {work} against version 1.1's", ratio, *limits)


def _scanning(ours, rspamd, bogofilter, files):
    """For each install, the ratio of each kind of work to the peer's."""
    mail = [Forms.of(file.read_bytes()) for file in files]
    contenders = [(each.pids, work) for each in ours.values() for work in (each.scan, each.hop, each.milter)]
    scan = partial(load.post, rspamd.port, "/checkv2")
    *costs, theirs = cpu_each([*contenders, (rspamd.pids, lambda each: scan(each.raw))], mail)
    commands = [([*each.command, "classify"], each.environment) for each in ours.values()]
    *further, bogofilters = cpu_for_each_further_file([*commands, ([*bogofilter, "-t", "-B"], None)], files)
    rows = zip(ours, costs[0::3], costs[1::3], costs[2::3], further, strict=True)
    return {
        title: {
            "scan": report(f"CPU for a scan over HTTP{title}", http, theirs, "ms", "rspamd"),
            "hop": report(f"CPU for the whole SMTP hop{title}", smtp, theirs, "ms", "rspamd's scan"),
            "milter": report(f"CPU for the milter{title}", milter, theirs, "ms", "rspamd's scan"),
            "classify": report(
                f"CPU for each further message{title}", classify, bogofilters, "ms", "bogofilter"
            ),
        }
        for title, http, smtp, milter, classify in rows
    }
