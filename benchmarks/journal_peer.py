"""What recent mail costs version 1.1. `benchmarks.journal` runs this file with that version's Python.

Its arguments are a store, an index of mail and the size of a batch. For each line on standard input it
records one more batch, and prints the CPU seconds that this took.
"""

import asyncio
import itertools
import sys
import time
from pathlib import Path

from spamd.filter.async_filter import AsyncFilter
from spamd.filter.blocking import Filter

from spamd.config.schema import Settings, StoreSettings
from spamd.core import Arrival
from spamd.mail.reader import ScanReader
from spamd.metrics import Metrics
from spamd.store.opening import open_store


async def main(url, index, size):
    filter = Filter(open_store(StoreSettings(url)), Settings())
    filter.catch_up()
    worker, scanned = AsyncFilter(filter, Metrics()), []
    record, worker.recent.add = worker.recent.add, lambda *facts: scanned.append(facts)
    lines = enumerate(Path(index).read_text().splitlines())
    for _ in sys.stdin:
        for number, line in itertools.islice(lines, int(size)):
            reader = ScanReader(is_arriving=True)
            reader.feed(Path(line.split(" ", 1)[1]).read_bytes())
            arrival = Arrival(sender=f"s{number}@b.test", recipients=(f"u{number}@a.test",))
            await worker.scan(reader, arrival)
        started = time.process_time()
        for facts in scanned:
            record(*facts)
        scanned.clear()
        await worker.recent.flush()
        print(time.process_time() - started, flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
