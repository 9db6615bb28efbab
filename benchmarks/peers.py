"""Private instances of the filters that spamd is measured against.

All are context managers with `probability(raw)` and `learn(raw, is_spam)`, and start untrained.
"""

import http.client
import json
import re
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.support.ports import free_port, is_open, need, wait_until
from tests.support.redis import RedisServer

_RSPAMD_CONFIG = """
options {{
    filters = "";
    disable_monitoring = true;
    disable_hyperscan = true;
    pidfile = "{folder}/rspamd.pid";
    control_socket = "{folder}/control.sock";
    tempdir = "{folder}";
    url_tld = "/usr/share/rspamd/effective_tld_names.dat";
    dns {{ nameserver = ["127.0.0.1:{dns_port}"]; timeout = 0.1s; retransmits = 1; }}
}}
logging {{ type = "file"; filename = "{folder}/rspamd.log"; level = "error"; }}
lang_detection {{ languages = "/usr/share/rspamd/languages"; }}
actions {{ reject = 15; add_header = 6; }}
group "statistics" {{
    symbols {{ BAYES_SPAM {{ weight = 5.1; }} BAYES_HAM {{ weight = -3.0; }} }}
}}
classifier "bayes" {{
    tokenizer {{ name = "osb"; }}
    backend = "redis";
    servers = "127.0.0.1:{redis_port}";
    timeout = 30s;
    new_schema = true;
    min_tokens = 11;
    min_learns = 1;
    cache {{ backend = "redis"; }}
    statfile {{ symbol = "BAYES_HAM"; spam = false; }}
    statfile {{ symbol = "BAYES_SPAM"; spam = true; }}
}}
worker "controller" {{
    bind_socket = "127.0.0.1:{port}";
    count = 1;
    secure_ip = "127.0.0.1";
    stats_path = "{folder}/stats.ucl";
    task_timeout = 60s;
}}
"""


class Rspamd:
    """rspamd with its Bayes classifier, no rules, one worker and a Redis of its own.

    `port` takes HTTP, `redis` is the RedisServer, and `pids` are all whose CPU time counts. Its only
    name server is a socket of ours that never answers, so it can look nothing up.
    """

    HAM_CUTOFF, SPAM_CUTOFF = 0.2, 0.9
    """rspamd has no unsure band, so it borrows spamd's."""

    def __enter__(self) -> "Rspamd":
        with ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rspamd-")))
            self.redis = stack.enter_context(RedisServer(self.folder / "redis", "--appendonly", "no"))
            name_server = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            name_server.bind(("127.0.0.1", 0))
            self.port = free_port()
            config = self._configure(name_server.getsockname()[1])
            private = [
                f"--var={name}={self.folder}"
                for name in ("CONFDIR", "DBDIR", "RUNDIR", "LOGDIR", "LOCAL_CONFDIR")
            ]
            command = [need("rspamd"), "-f", "--insecure", "-c", config, *private]
            with open(self.folder / "output.log", "wb") as log:
                self.process = subprocess.Popen(command, stdout=log, stderr=log)
            stack.callback(self.process.wait, 60)
            stack.callback(self.process.terminate)
            wait_until(self._is_up, "rspamd to start", seconds=120)
            self._post("/checkv2", b"Subject: ready?\n\nready?\n")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def pids(self) -> list[int]:
        main = self.process.pid
        workers = Path(f"/proc/{main}/task/{main}/children").read_text().split()
        return [main, *map(int, workers), self.redis.process.pid]

    def probability(self, raw: bytes) -> float:
        """0.5 where rspamd gives no opinion."""
        status, body = self._post("/checkv2", raw)
        if status != 200:
            raise RuntimeError(f"rspamd answered {status}: {body[:200]!r}")
        symbols = json.loads(body.decode(errors="replace")).get("symbols", {})
        for name in ("BAYES_SPAM", "BAYES_HAM"):
            if name in symbols:  # The option is the distance from 0.5, scaled to 100%.
                distance = float(symbols[name]["options"][0].rstrip("%")) / 200
                return 0.5 + distance if name == "BAYES_SPAM" else 0.5 - distance
        return 0.5

    def learn(self, raw: bytes, is_spam: bool) -> bool:
        """False if rspamd declined, as it does for a repeat or for a message of few words."""
        status, _ = self._post("/learnspam" if is_spam else "/learnham", raw)
        return status == 200

    def _configure(self, dns_port: int) -> Path:
        config, ports = self.folder / "rspamd.conf", {"port": self.port, "redis_port": self.redis.port}
        config.write_text(_RSPAMD_CONFIG.format(folder=self.folder, dns_port=dns_port, **ports))
        return config

    def _is_up(self) -> bool:
        if self.process.poll() is not None:
            logs = "".join(log.read_text() for log in self.folder.glob("*.log"))
            raise RuntimeError(f"rspamd stopped: {logs[-2000:]}")
        return is_open(self.port)

    def _post(self, route: str, raw: bytes) -> tuple[int, bytes]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            connection.request("POST", route, raw)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()


class StockRspamd(Rspamd):
    """rspamd with its package's settings and modules, whose milter on `milter_port` scans by itself.

    What would reach beyond loopback is off: the fuzzy hashes, rule updates and the maps that it downloads.
    It asks only the given name server, for its DNS lists too.
    """

    def __init__(self, name_server: str) -> None:
        self._name_server, self.milter_port = name_server, free_port()

    def _configure(self, dns_port: int) -> Path:
        shutil.copytree(
            "/etc/rspamd", self.folder, dirs_exist_ok=True, ignore=lambda *_: ("local.d", "override.d")
        )
        (self.folder / "empty.map").touch()
        for module in self.folder.glob("modules.d/*.conf"):
            module.write_text(
                re.sub(r'(?:sign\+)?https?://[^"\s]+', f"{self.folder}/empty.map", module.read_text())
            )
        overrides = {
            "options.inc": f'dns {{ nameserver = ["{self._name_server}"]; }} disable_monitoring = true; '
            'filters = "chartable,dkim,regexp";',
            "fuzzy_check.conf": "enabled = false;",
            "rspamd_update.conf": "enabled = false;",
            "actions.conf": "reject = null; greylist = null; add_header = 6;",
            "worker-normal.inc": "enabled = false;",
            "worker-controller.inc": f'bind_socket = "127.0.0.1:{self.port}";',
            "worker-proxy.inc": f'bind_socket = "127.0.0.1:{self.milter_port}"; '
            'upstream "local" { default = yes; self_scan = yes; }',
        }
        additions = {
            "classifier-bayes.conf": f'servers = "127.0.0.1:{self.redis.port}";',
            "milter_headers.conf": 'use = ["authentication-results", "x-spam-status"];',
        }
        for folder, files in ("override.d", overrides), ("local.d", additions):
            (self.folder / folder).mkdir()
            for name, text in files.items():
                (self.folder / folder / name).write_text(text + "\n")
        return self.folder / "rspamd.conf"


class Bogofilter:
    """bogofilter with its default settings and a word list of its own."""

    HAM_CUTOFF, SPAM_CUTOFF = 0.45, 0.99

    def __enter__(self) -> "Bogofilter":
        self._folder = tempfile.TemporaryDirectory(prefix="bogofilter-")
        self._command = [need("bogofilter"), "-C", "-d", self._folder.name, "--db-transaction=no"]
        self._trained = False
        return self

    def __exit__(self, *_: object) -> None:
        self._folder.cleanup()

    def probability(self, raw: bytes) -> float:
        return float(self._run("-TT", raw)) if self._trained else 0.5

    def learn(self, raw: bytes, is_spam: bool) -> bool:
        self._run("-s" if is_spam else "-n", raw)
        self._trained = True
        return True

    def _run(self, flag: str, raw: bytes) -> bytes:
        done = subprocess.run([*self._command, flag], input=raw, capture_output=True, timeout=120)
        if done.returncode not in (0, 1, 2):  # Spam, ham and unsure.
            raise RuntimeError(f"bogofilter failed: {done.stderr.decode(errors='replace')}")
        return done.stdout
