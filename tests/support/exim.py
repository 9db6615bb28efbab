"""A private Exim that loads deploy/exim and sends all mail to one loopback next hop."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.ports import free_port, is_open, need, wait_until
from tests.support.postfix import Postfix
from tests.support.smtpclient import stuffed

SNIPPETS = Path(__file__).parents[2] / "deploy/exim"
UNPACKED = Path("/usr/local/lib/spamd-exim/exim4")

_CONFIG = """
primary_hostname = mx.example.org
exim_path = {program}
spool_directory = {folder}/spool
log_file_path = {folder}/spool/%s.log
keep_environment =
local_interfaces = 127.0.0.1
daemon_smtp_ports = {port}
tls_advertise_hosts =
host_lookup =
acl_smtp_rcpt = accept
acl_smtp_data = check_data
{main}

begin acl
check_data:
.include {snippets}/acl-data.conf
  accept

begin authenticators
plain:
  driver = plaintext
  public_name = PLAIN
  server_condition = yes
  server_set_id = $auth2

begin routers
everything:
  driver = manualroute
  route_list = * 127.0.0.1::{next_hop} byname
  self = send
  transport = onward

begin transports
onward:
  driver = smtp
  hosts_try_fastopen =
"""


class Exim:
    """A context manager. Without `spamd_port`, it looks for spamd on the Unix socket `spamd_socket`."""

    send = Postfix.send

    def __init__(self, next_hop, spamd_port=None):
        self.program = UNPACKED if UNPACKED.exists() else need("exim4")
        if os.geteuid():
            pytest.skip("only root can start Exim")
        features = subprocess.run([self.program, "-C", "/dev/null", "-bV"], capture_output=True).stdout
        if b"Content_Scanning" not in features:
            pytest.skip("this Exim has no spam condition; run .ci/unpack-exim")
        self.port = free_port()
        # Exim's own user must be able to enter the folder, which rules out pytest's.
        self.folder = Path(tempfile.mkdtemp(prefix="exim-"))
        self.folder.chmod(0o755)
        shutil.copytree(SNIPPETS, self.folder / "snippets")
        self.spamd_socket = self.folder / "spamc"
        spamd_address = f"127.0.0.1 {spamd_port}" if spamd_port else str(self.spamd_socket)
        main = (SNIPPETS / "main.conf").read_text().replace("127.0.0.1 7830", spamd_address)
        values = {"folder": self.folder, "port": self.port, "snippets": self.folder / "snippets"}
        (self.folder / "exim.conf").write_text(
            _CONFIG.format(program=self.program, main=main, next_hop=next_hop, **values)
        )
        (self.folder / "spool").mkdir()
        shutil.chown(self.folder / "spool", "Debian-exim", "Debian-exim")

    def _command(self, *arguments):
        return [self.program, "-C", self.folder / "exim.conf", *arguments]

    def deliver(self):
        """Run the queue. Exim would need to be setuid to deliver by itself."""
        subprocess.run(self._command("-qff"), check=True, timeout=60)

    def receive(self, hop, message, peer, sender="bob@example.com", helo="client.example.com"):
        """The message as it leaves, after Exim has taken it as if from a client at `peer`."""
        dialogue = f"EHLO {helo}\r\nMAIL FROM:<{sender}>\r\nRCPT TO:<alice@example.org>\r\nDATA\r\n".encode()
        command = self._command("-bs", "-odq", "-oMa", peer, "-oMr", "esmtp")
        said = subprocess.run(command, input=dialogue + stuffed(message) + b"QUIT\r\n", capture_output=True)
        assert b"250 OK id=" in said.stdout, said
        hop.delivered.clear()
        self.deliver()
        return hop.wait_for(1)[0]

    def log(self):
        return "".join(path.read_text(errors="replace") for path in self.folder.glob("spool/*.log"))

    def __enter__(self):
        self.process = subprocess.Popen(self._command("-bdf", "-odq", "-oP", self.folder / "spool/pid"))
        wait_until(lambda: self.process.poll() is not None or is_open(self.port), "Exim to start")
        assert self.process.poll() is None, self.log()
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(30)
        shutil.rmtree(self.folder, ignore_errors=True)
