"""The real `spamd` command and daemon, in a folder of their own."""

import gc
import http.client
import json
import logging
import os
import re
import signal
import subprocess
import sys
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest import mock

from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from spamd.cli import main
from tests.support.forked import ForkedSpamd
from tests.support.ports import STORE_SECONDS, free_port, wait_until

TOKEN = "token-for-tests"
NO_RESOLVER = {"SPAMD_RESOLV_CONF": os.devnull}
"""Without [dns] servers, every look-up then fails at once, and the machine's own resolver is never asked."""


def environment(folder, **extra):
    inherited = {key: value for key, value in os.environ.items() if not re.match("SPAMD_(?!KERNELS)", key)}
    inherited |= NO_RESOLVER
    return inherited | {"XDG_DATA_HOME": str(folder), "SPAMD_TOKEN": TOKEN, "PYTHONSAFEPATH": "1"} | extra


def spawn_spamd(folder, *arguments, input=b"", **variables):
    """Run a command to its end, in a process of its own. Its output is text."""
    command = [sys.executable, "-m", "spamd", *map(str, arguments)]
    env = environment(folder, **variables)
    done = subprocess.run(command, input=input, capture_output=True, env=env, cwd=folder, timeout=500)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


def run_spamd(folder, *arguments, input=b"", **variables):
    """The same in this process, which saves loading spamd again. One thread at a time may use it."""
    env = dict.fromkeys(os.environ) | environment(folder, **variables)
    with (
        chdir(folder),
        mock.patch("os.nice"),  # A long import would lower the priority of every later test.
        mock.patch.object(logging.root, "handlers", []),  # Then warnings go to standard error.
        CliRunner().isolation(input, env) as (stdout, stderr, _),
    ):
        try:
            main.run(list(map(str, arguments)))
        except SystemExit as ended:
            status = ended.code
        sys.stdout.flush()
        sys.stderr.flush()
        printed = stdout.getvalue().decode(), stderr.getvalue().decode()
    gc.collect(0)  # It frees the command's copy of the model.
    return subprocess.CompletedProcess(arguments, status, *printed)


def call_spamd(folder, *arguments, **variables):
    """What a command prints. It must succeed."""
    done = run_spamd(folder, *arguments, **variables)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(each)}" for key, each in value.items()) + "}"
    return json.dumps(value, default=str)


class Daemon:
    """A context manager. Sections of the config file are keywords: Daemon(tmp_path, smtp={"relay": ...}).

    SMTP and HTTP listen on free ports, as does any front whose section is given without `listen`.
    A list stands for an array of tables, as in imap=[{"url": ...}].
    `ports` maps each to its port. The store is SQLite in the folder unless `store={"url": ...}`.
    """

    forks = False
    """Whether to start as a `ForkedSpamd`. The tests turn it on. Benchmarks measure the real start."""

    def __init__(self, folder, **sections):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.sections = {name: keys.copy() for name, keys in ({"smtp": {}, "http": {}} | sections).items()}
        self.ports, self.python, self.variables = {}, sys.executable, {}
        for name in ("smtp", "lmtp", "milter", "spamc", "reports", "http", "page"):
            if name in self.sections and "listen" not in self.sections[name]:
                self.ports[name] = free_port()
                self.sections[name]["listen"] = f"127.0.0.1:{self.ports[name]}"
        self.sections["smtp"].setdefault("relay", f"127.0.0.1:{free_port()}")
        self.sections.setdefault("store", {}).setdefault("timeout_seconds", STORE_SECONDS)
        self.config = self.folder / "spamd.toml"
        self.log_file = self.folder / "spamd.log"
        self.configure()

    def configure(self, **sections):
        """Change keys in the config file. Send SIGHUP or restart to apply them."""
        for name, keys in sections.items():
            self.sections[name] = keys if isinstance(keys, list) else self.sections.get(name, {}) | keys
        lines = []
        for name, keys in self.sections.items():
            for table in keys if isinstance(keys, list) else [keys]:
                lines.append(f"[[{name}]]" if isinstance(keys, list) else f"[{name}]")
                lines += [f"{key} = {_toml(value)}" for key, value in table.items()]
        self.config.write_text("\n".join(lines) + "\n")

    def start(self):
        arguments, env = ["serve", "--config", str(self.config)], environment(self.folder, **self.variables)
        with open(self.log_file, "ab") as log:
            starts = self.log().count("spamd is ready")
            if self.forks and not self.variables:  # Python reads some variables only as it starts.
                self.process = ForkedSpamd(arguments, stderr=self.log_file, env=env, cwd=self.folder)
            else:
                command = [self.python, "-m", "spamd", *arguments]
                self.process = subprocess.Popen(command, stderr=log, env=env, cwd=self.folder)

        def is_ready():
            assert self.process.poll() is None, self.log()
            return self.log().count("spamd is ready") > starts

        wait_until(is_ready, "spamd to start")
        return self

    def stop(self, how=signal.SIGTERM):
        if self.process.poll() is None:
            self.process.send_signal(how)
        return self.process.wait(90)

    def worker_pids(self):
        """Empty with one worker, which is the process itself."""
        pid = self.process.pid
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

    @contextmanager
    def alone(self, worker):
        """Freeze the other workers, so that this one takes every connection."""
        others = set(self.worker_pids()) - {worker}
        for pid in others:
            os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            for pid in others:
                os.kill(pid, signal.SIGCONT)

    def log(self):
        return self.log_file.read_text()

    def run(self, *arguments, **options):
        """Run a command with this daemon's settings."""
        return run_spamd(self.folder, *arguments, SPAMD_CONFIG=str(self.config), **self.variables | options)

    def spawn(self, *arguments, **options):
        """The same through `spawn_spamd`."""
        return spawn_spamd(self.folder, *arguments, SPAMD_CONFIG=str(self.config), **self.variables | options)

    def call(self, *arguments):
        """The same through `call_spamd`."""
        return call_spamd(self.folder, *arguments, SPAMD_CONFIG=str(self.config))

    def request(self, method, path, body=None, token=TOKEN):
        """The status and the body, decoded if it is JSON."""
        connection = http.client.HTTPConnection("127.0.0.1", self.ports["http"], timeout=60)
        try:
            connection.request(method, path, body, {"Authorization": f"Bearer {token}"} if token else {})
            response = connection.getresponse()
            text = response.read().decode()
            return response.status, json.loads(text) if "json" in response.getheader(
                "Content-Type", ""
            ) else text
        finally:
            connection.close()

    def post(self, path, body=b""):
        status, answer = self.request("POST", path, body)
        assert status == 200, answer
        return answer

    def metric(self, name, **labels):
        """The sum of the series of that name which have these labels."""
        families = text_string_to_metric_families(self.request("GET", "/metrics")[1])
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        assert samples, f"no metric {name}"
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            self.process.kill()
