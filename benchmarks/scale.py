"""`make scale`: whether memory levels off under expiry, and what ten thousand users cost."""

import json
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from benchmarks import load
from benchmarks.bounds import Bounds
from spamd.config.schema import ExpirySettings, Settings, StoreSettings
from spamd.core import SITE, Label
from spamd.filter import Filter
from spamd.learning.auditing import audit
from spamd.learning.expiry import expire
from spamd.learning.planning import Feedback
from spamd.model.features import tokenise
from spamd.store.opening import open_store
from tests.support.corpora import corpus, labelled_mail
from tests.support.daemon import Daemon
from tests.support.redis import RedisServer

CAP, USERS, LESSONS_EACH = 1_000, 10_000, 5
MOST_GROWTH, MOST_LESSON_BYTES, WORKER_MEGABYTES = 2.1, 4_000, 250
"""Redis grows past the cap because the history keeps expired lessons for a time."""


def lessons():
    mails = labelled_mail("spamassassin")
    return [Feedback(mail.identity, SITE, label, tokenise(mail).features) for label, mail in mails]


def teach(filter, batch):
    list(filter.teach_all(batch))


def redis_megabytes(redis):
    return redis.used_memory() / 1e6


def expiry(name, url, size, taught):
    """Returns the last size as a multiple of the first."""
    settings = Settings(expiry=ExpirySettings(max_lessons=CAP))
    one_cap = [each for label in Label for each in [each for each in taught if each.label == label][:CAP]]
    sizes = []
    with open_store(StoreSettings(url)) as store:
        filter = Filter(store, settings)
        for turn in range(10):
            teach(filter, [replace(each, identity=f"{turn}{each.identity[1:]}") for each in one_cap])
            sum(expire(store, settings))
            sizes.append(size())
        assert audit(store).passed and store.census().lessons == (CAP, CAP)
    listed = " ".join(f"{each:.1f}" for each in sizes)
    print(f"{name} MB after teaching 1 to 10 times a cap of {CAP} a class: {listed}", flush=True)
    return sizes[-1] / sizes[0]


def users(bounds, folder, redis, taught):
    raws = [path.read_bytes() for _, path in corpus("spamassassin")[:1_000]]
    with open_store(StoreSettings(redis.url)) as store:
        filter = Filter(store, Settings())
        teach(filter, taught)
        before, count = redis_megabytes(redis), USERS * LESSONS_EACH
        teach(filter, [replace(taught[n % len(taught)], user=f"u{n // LESSONS_EACH}") for n in range(count)])
        added = redis_megabytes(redis) - before
        print(f"Redis: {added:.0f} MB for {USERS} users' {count} lessons, {added * 1e6 / count:.0f} B each")
        bounds.at_most("bytes of Redis for a user's lesson", added * 1e6 / count, MOST_LESSON_BYTES)
        for size in (5, 50, 500):
            teach(filter, [replace(each, user=f"with{size}") for each in taught[:size]])
            print(f"a layer of {size} lessons: {filter.copy.personal(f'with{size}').nbytes / 1e3:.0f} kB")
    with Daemon(folder, store={"url": redis.url}) as daemon:
        sizes, started = [load.megabytes(daemon.process.pid)], time.perf_counter()
        for number in range(USERS):
            answer = load.post(daemon.ports["http"], f"/v1/classify?user=u{number}", raws[number % len(raws)])
            assert json.loads(answer)["verdict"] != "unscored"
            if (number + 1) % (USERS // 5) == 0:
                sizes.append(load.megabytes(daemon.process.pid))
        each = (time.perf_counter() - started) * 1000 / USERS
        print(f"worker MB at each {USERS // 5} users: {' '.join(f'{size:.0f}' for size in sizes)}")
        print(f"a scan that first fetches its user's layer: {each:.1f} ms")
        bounds.at_most(f"a worker's MB with {USERS} users", max(sizes), WORKER_MEGABYTES)


def main():
    taught, bounds = lessons(), Bounds()
    with tempfile.TemporaryDirectory(prefix="spamd-scale-") as name:
        folder = Path(name)
        with RedisServer(folder / "redis", "--appendonly", "no", "--maxmemory", "2gb") as redis:
            growth = expiry("Redis", redis.url, lambda: redis_megabytes(redis), taught)
            bounds.at_most("Redis's growth from one cap of lessons to ten", growth, MOST_GROWTH)
            redis.client.flushall()
            users(bounds, folder, redis, taught)
        file = folder / "expiry.db"
        expiry("SQLite", f"sqlite:///{file}", lambda: file.stat().st_size / 1e6, taught)
    bounds.finish()


if __name__ == "__main__":
    main()
