"""Starts `spamd` as a fork of a process that has loaded its libraries, which saves most of a second."""

import multiprocessing
import os
import subprocess
import sys

from spamd.cli.main import main

_FORKS = multiprocessing.get_context("forkserver")
# None of these may load prometheus_client, which a daemon with several workers has to set up first.
_FORKS.set_forkserver_preload(
    [
        __name__,
        "jinja2",
        "spamd.cli.serve",
        "spamd.filter",
        "spamd.imap.client.connection",
        "spamd.mail.html.reader",
        "spamd.server.daemon",
        "spamd.store.redis",
        "sqlalchemy.dialects.postgresql",
        "uvloop",
    ]
)


def _become_spamd(arguments, stderr, env, cwd):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    with open(stderr, "ab") as log:
        os.dup2(log.fileno(), sys.stderr.fileno())
    sys.argv = ["spamd", *arguments]
    main()


class ForkedSpamd:
    """It is used like a `subprocess.Popen`, but `stderr` is the path of a file."""

    def __init__(self, arguments, stderr, env, cwd):
        self._process = _FORKS.Process(target=_become_spamd, args=(arguments, stderr, env, cwd), daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("spamd", timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self._process.kill()
