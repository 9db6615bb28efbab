"""What the soak's checks and journal rely on: DNS, ClamAV, the helper processes and PostgreSQL."""

import contextlib
import os
import signal
from functools import partial
from pathlib import Path

from tests.support.clamd import clamd
from tests.support.dns import NameServer
from tests.support.ports import wait_until
from tests.support.postgres import PostgresServer
from tests.support.signing import key_pair
from tests.support.soak_traffic import CLIENT, CLIENT_NAME, SIGNER

_PATIENCE = 120
_MESSAGES_DURING_A_FAULT = 10


class Neighbours(contextlib.ExitStack):
    """A context manager. `settings` has the daemon's sections for them."""

    def __init__(self, folder):
        super().__init__()
        self._folder = folder / "clamav"
        self._folder.mkdir()

    def __enter__(self):
        # Answers last a second, so that the daemon keeps asking.
        dns = self._dns = self.enter_context(NameServer(ttl=1))
        dns.add("example.com", "TXT", f"v=spf1 ip4:{CLIENT} -all").add("example.com", "A", CLIENT)
        dns.add(CLIENT_NAME, "A", CLIENT).add("1.2.0.192.in-addr.arpa", "PTR", CLIENT_NAME)
        dns.add(f"rsa._domainkey.{SIGNER}", "TXT", key_pair("rsa")[1]).add(SIGNER, "A", CLIENT)
        dns.add(f"_dmarc.{SIGNER}", "TXT", "v=DMARC1; p=none").add("2.0.0.127.bl.example", "A", "127.0.0.2")
        self._postgres = self.enter_context(PostgresServer())
        self._clamd = self.enter_context(contextlib.ExitStack())
        self.settings = {
            "dns": dns.settings | {"timeout_seconds": 1},
            "blocklist": [{"zone": "bl.example"}],
            "clamav": {"address": self._start_clamd()},
            "journal": {"url": self._postgres.new_database()},
        }
        return self

    def faults(self, daemon, traffic):
        """Each breaks one thing while mail flows, and mends it."""
        self._daemon, self._traffic = daemon, traffic
        return {
            **{f"DNS: {how}": partial(self._break_dns, how) for how in ("silent", "servfail", "garbage")},
            "stop ClamAV": self._stop_clamd,
            "stop PostgreSQL": self._stop_postgres,
            "kill the helpers": partial(self._signal_helpers, signal.SIGKILL),
            "freeze the helpers": partial(self._signal_helpers, signal.SIGSTOP),
        }

    def _start_clamd(self):
        """Gives the address that is the same each time."""
        return self._clamd.enter_context(clamd(self._folder))[1]

    def _let_mail_flow(self):
        enough = len(self._traffic.accepted) + _MESSAGES_DURING_A_FAULT
        wait_until(lambda: len(self._traffic.accepted) > enough, "mail to flow", _PATIENCE)

    def _break_dns(self, how):
        self._dns.faults[""] = how
        self._dns.asked.clear()
        wait_until(lambda: self._dns.asked, "a question", _PATIENCE)
        self._let_mail_flow()
        self._dns.faults.clear()

    def _stop_clamd(self):
        failures = partial(self._daemon.metric, "spamd_virus_scans_total", result="failed")
        before = failures()
        self._clamd.close()
        wait_until(lambda: failures() > before, "mail to be deferred", _PATIENCE)
        self._start_clamd()
        self._let_mail_flow()

    def _stop_postgres(self):
        is_up = partial(self._daemon.metric, "spamd_journal_up")
        self._postgres.stop()
        wait_until(lambda: not is_up(), "the journal to be missed", _PATIENCE)
        self._let_mail_flow()
        self._postgres.start()
        wait_until(is_up, "the journal to be back", _PATIENCE)

    def _signal_helpers(self, how):
        for pid in wait_until(self._helper_pids, "a helper to start", _PATIENCE):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, how)
        self._let_mail_flow()

    def _helper_pids(self):
        threads = [each for pid in self._daemon.worker_pids() for each in Path(f"/proc/{pid}/task").iterdir()]
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # A thread has just ended.
            return [int(pid) for thread in threads for pid in (thread / "children").read_text().split()]
        return []
