"""How long a user's IMAP command waits for spamd-report, beside importing numpy.

Run: python -m benchmarks.hook
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.bounds import Bounds
from tests.support.daemon import Daemon, environment
from tests.support.ports import free_port
from tests.support.samples import sample, train

ROUNDS = 30
NUMPY = "importing numpy"
MOST_OF_NUMPY = 0.5


def main():
    with tempfile.TemporaryDirectory() as folder, train(Daemon(folder)) as daemon:
        script = Path(sys.executable).with_name("spamd-report")
        up = ["--http", f"127.0.0.1:{daemon.ports['http']}", "spam", "alice"]
        away = ["--http", f"127.0.0.1:{free_port()}", "--queue", f"{folder}/away", "spam", "alice"]
        commands = {
            NUMPY: [sys.executable, "-c", "import numpy"],
            "starting Python": [sys.executable, "-c", ""],
            "spamd-report, lesson stored": [script, *up],
            "spamd-report, daemon away": [script, *away],
        }
        seconds, env = {name: [] for name in commands}, environment(folder)
        for turn in range(ROUNDS):
            for position, (name, command) in enumerate(commands.items()):
                message, started = sample("spam", 10_000 + turn * 10 + position), time.perf_counter()
                subprocess.run(command, input=message, env=env, check=True, capture_output=True)
                seconds[name].append(time.perf_counter() - started)
        assert daemon.metric("spamd_feedback_total", result="learned") == ROUNDS
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    for name, median in medians.items():
        print(f"{name:36}{median * 1000:7.1f} ms{median / medians[NUMPY]:7.2f} of numpy")
    bounds = Bounds()
    for name in ("spamd-report, lesson stored", "spamd-report, daemon away"):
        bounds.at_most(
            f"{name}, as a share of importing numpy", medians[name] / medians[NUMPY], MOST_OF_NUMPY
        )
    bounds.finish()


if __name__ == "__main__":
    main()
