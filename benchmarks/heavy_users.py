"""What users with very many lessons cost a real daemon. `make vandal` runs it too."""

import argparse
import itertools
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import load
from spamd.cli.evaluation.wording import aligned
from spamd.config.schema import Settings
from spamd.core import SITE, SLOTS, Label
from spamd.filter import Filter
from spamd.mail.reader import read_mail
from spamd.store.sqlite import ScratchStore, SqliteStore
from tests.support.corpora import corpus, labelled_mail
from tests.support.daemon import Daemon

SHAPES = ((1, 20_000), (5, 20_000), (1_000, 100))
TAUGHT, MOST_MEGABYTES, LONGEST_STALL = 1_000, 250, 0.25
CONTRADICTING, NEW_FEATURES = 0.05, 0.1


def site_lessons():
    filter = Filter(ScratchStore(), Settings())
    examples = itertools.islice(labelled_mail("spamassassin"), TAUGHT)
    return [filter.rehearse(filter.feedback(mail, label), None) for label, mail in examples]


def varied(models, users, each):
    """Lessons like the site's, with a tenth of their features made up, as in mail that keeps changing."""
    rng, started = np.random.default_rng(0), time.time() - 86_400
    for number, model in zip(range(users * each), itertools.cycle(models)):
        made_up = rng.integers(0, SLOTS, len(model.slots), np.uint32)
        slots = np.sort(np.where(rng.random(len(made_up)) < NEW_FEATURES, made_up, model.slots))
        yield replace(
            model,
            identity=f"{number:032x}",
            user=f"u{number % users}",
            time=started + number / 10,
            slots=slots[np.append(True, slots[1:] != slots[:-1])],
            pull=float(rng.random() < CONTRADICTING),
        )


def timed(work):
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def measure(folder, models, users, each):
    """The row of figures, and whether they are within bounds."""
    hams = [path.read_bytes() for label, path in corpus("spamassassin")[TAUGHT:] if label == "ham"]
    marked, ordinary = hams[0], min(hams[1:50], key=len)
    with SqliteStore(folder / "model.db") as store:
        site = {lesson.identity: lesson for lesson in models if lesson.user == SITE}
        store.replace(itertools.chain(site.values(), varied(models, users, each)), overwrite=True)
        filter = Filter(store, Settings(), only_for=())
        filter.teach(filter.feedback(read_mail(marked), Label.SPAM, "u0"))
    daemon = Daemon(folder, store={"url": store.name}, expiry={"max_lessons": 200_000})
    _, command = timed(lambda: daemon.spawn("classify", "--user", "other", "-", input=ordinary))
    _, start = timed(daemon.start)
    try:
        daemon.post("/v1/classify?user=other", ordinary)
        with ThreadPoolExecutor(1) as thread:
            names = [f"u{number}" for number in range(min(users, 200))]
            answers = thread.submit(lambda: [daemon.post(f"/v1/classify?user={u}", marked) for u in names])
            stall = 0.0
            while not answers.done():
                stall = max(stall, timed(lambda: daemon.post("/v1/classify?user=other", ordinary))[1])
        holds = answers.result()[0]["reason"] == "marked"
        for raw in hams[50:250]:
            daemon.post("/v1/feedback/ham?user=u0", raw)
        megabytes = load.megabytes(daemon.process.pid, "VmHWM")
    finally:
        daemon.stop()
    row = [
        f"{users} × {each}",
        str(holds),
        f"{stall * 1000:.0f}",
        f"{megabytes:.0f}",
        f"{start:.1f}",
        f"{command:.1f}",
    ]
    return row, holds and stall < LONGEST_STALL and megabytes < MOST_MEGABYTES


def report(shapes=SHAPES):
    """Whether every bound was kept."""
    models, results = site_lessons(), []
    for shape in shapes:
        with tempfile.TemporaryDirectory(prefix="spamd-heavy-") as folder:
            results.append(measure(Path(folder), models, *shape))
    titles = [
        "users × lessons",
        "first mark holds",
        "other mail's worst ms",
        "peak MB",
        "start s",
        "classify s",
    ]
    print(aligned([titles, *(row for row, _ in results)]))
    return all(is_kept for _, is_kept in results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="USERSxLESSONS")
    shapes = [tuple(map(int, shape.split("x"))) for shape in parser.parse_args().shapes]
    sys.exit(not report(shapes or SHAPES))
