"""A private Redis server."""

import signal
import subprocess
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tests.support.ports import free_port, is_open, need, wait_until


class RedisServer:
    """A context manager. Data outlives stop() and start(), unless "--appendonly", "no" is given."""

    def __init__(self, folder, *arguments, program="redis-server"):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.program = need(program)
        self.arguments = [str(argument) for argument in arguments]
        self.client = redis.Redis(port=self.port, socket_timeout=30, retry=Retry(NoBackoff(), 1))

    def command(self):
        basics = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--appendonly", "yes"]
        # No test cuts the power, and a slow disk would hold Redis up.
        haste = ["--appendfsync", "no", "--repl-diskless-sync-delay", "0"]
        return [self.program, *basics, *haste, *self.arguments]

    def start(self):
        with open(self.folder / "redis.log", "ab") as log:
            self.process = subprocess.Popen(self.command(), cwd=self.folder, stdout=log, stderr=log)
        wait_until(lambda: is_open(self.port) and self._has_loaded(), "Redis to start")
        return self

    def _has_loaded(self):
        try:
            return self.client.ping()
        except redis.AuthenticationError:
            return True
        except redis.ConnectionError:
            return False

    def stop(self, how=signal.SIGTERM):
        if self.process.poll() is None:
            self.thaw()
            self.process.send_signal(how)
            self.process.wait(60)

    def used_memory(self):
        """What counts toward maxmemory. INFO's figure also holds writes that wait for a slow disk."""
        memory = self.client.info("memory")
        return memory["used_memory"] - memory["mem_not_counted_for_evict"]

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)
