"""With this folder on PYTHONPATH, Python's clock is CLOCK_BEHIND_SECONDS behind the machine's."""

import os
import time

_behind, _time, _time_ns = int(os.environ["CLOCK_BEHIND_SECONDS"]), time.time, time.time_ns
time.time = lambda: _time() - _behind
time.time_ns = lambda: _time_ns() - _behind * 10**9
