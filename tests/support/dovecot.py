"""A private Dovecot: Debian's own conf.d, and then the commands of docs/connect/dovecot.md.

Any user logs in with the password "secret".
"""

import contextlib
import imaplib
import os
import pwd
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from spamd import hook
from tests.support.daemon import TOKEN
from tests.support.ports import free_port, is_open, need, wait_until

CHECKOUT = Path(__file__).parents[2]
DEBIANS = Path("/usr/share/dovecot/conf.d")
HOOK_USER = "daemon"
"""Stands in for spamd's user. It differs from the owner of the mail, as it would on a real server."""

_BY_VERSION = {
    "2.3": """
!include {folder}/conf.d/*.conf
disable_plaintext_auth = no
mail_location = maildir:~/Maildir
passdb {{
  driver = static
  args = password=secret
}}
userdb {{
  driver = static
  args = uid=nobody gid={group} home={folder}/mail/%u
}}
plugin {{
  sieve_pipe_exec_timeout = 60s
}}
""",
    "2.4": """
dovecot_config_version = 2.4.0
dovecot_storage_version = 2.4.0
!include {folder}/conf.d/*.conf
auth_username_format = %{{user | lower}}
mail_inbox_path =
mail_home =
auth_allow_cleartext = yes
mail_driver = maildir
mail_path = ~/Maildir
passdb static {{
  password = secret
}}
userdb static {{
  fields {{
    uid = nobody
    gid = {group}
    home = {folder}/mail/%{{user}}
  }}
}}
sieve_pipe_exec_timeout = 60s
""",
}
_CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/dovecot.log
instance_name = {folder.name}
protocols = imap lmtp
listen = 127.0.0.1
ssl = no
auth_username_chars =
mail_fsync = never
first_valid_uid = 1
postmaster_address = postmaster@example.org
service anvil {{
  chroot =
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {imap_port}
  }}
  inet_listener imaps {{
    port = 0
  }}
}}
service lmtp {{
  inet_listener lmtp {{
    port = {lmtp_port}
  }}
}}
namespace inbox {{
  inbox = yes
  mailbox Trash {{
    auto = create
  }}
}}
"""


class Dovecot:
    """A context manager. Its hook reports to the daemon whose HTTP port is given."""

    def __init__(self, http_port):
        self.program = need("dovecot")
        need("sievec")
        if os.geteuid():
            pytest.skip("only root can start Dovecot")
        if not os.path.exists("/usr/bin/python3"):
            pytest.skip("the hook needs /usr/bin/python3, which any user can run")
        if not DEBIANS.is_dir():
            pytest.skip(f"there is no {DEBIANS}")
        self.imap_port, self.lmtp_port, self._http_port = free_port(), free_port(), http_port
        # Dovecot's users must be able to enter the folder, which rules out pytest's.
        self.folder = folder = Path(tempfile.mkdtemp(prefix="dovecot-"))
        folder.chmod(0o755)
        self.lmtp_socket = folder / "run/lmtp"
        for name, owner in (("mail", "nobody"), ("data", HOOK_USER)):
            (folder / name).mkdir(0o700)
            shutil.chown(folder / name, owner)
        (folder / "data/token").write_text(TOKEN)
        (folder / "spamd-report").write_text("#!/usr/bin/python3 -IS\n" + Path(hook.__file__).read_text())
        (folder / "spamd-report").chmod(0o755)
        shutil.copytree(DEBIANS, folder / "conf.d")
        # A test cannot use the machine's own accounts and certificate.
        for name in ("auth-system.conf.ext", "10-ssl.conf"):
            (folder / "conf.d" / name).write_text("")
        self._run_from_docs("install .*/etc/dovecot/")
        snippet = folder / "conf.d/95-spamd.conf"
        snippet.write_text(self.localise(snippet.read_text()))
        version = subprocess.check_output([self.program, "--version"], text=True)[:3]
        values = {"imap_port": self.imap_port, "lmtp_port": self.lmtp_port, "folder": folder}
        self.config = folder / "dovecot.conf"
        self.config.write_text(
            (_BY_VERSION[version] + _CONFIG).format(group=pwd.getpwnam("nobody").pw_gid, **values)
        )

    def _run_from_docs(self, start):
        commands = re.findall(f"^{start}.*", (CHECKOUT / "docs/connect/dovecot.md").read_text(), re.M)
        assert commands, f"docs/connect/dovecot.md has no command like {start}"
        script = self.localise("\n".join(commands)).replace(
            "sievec ", f"sievec -c {self.folder}/dovecot.conf "
        )
        path = f"{os.path.dirname(self.program)}:{os.environ['PATH']}"
        subprocess.run(["sh", "-ec", script], cwd=CHECKOUT, env={"PATH": path}, check=True)

    def localise(self, text):
        """Put this instance's paths, port and user in place of those of a real server."""
        for shipped, local in {
            "/etc/dovecot/spamd": self.folder / "sieve",
            "/etc/dovecot/conf.d": self.folder / "conf.d",
            "/opt/spamd/bin": self.folder,
            "/var/lib/spamd": self.folder / "data",
            "127.0.0.1:9783": f"127.0.0.1:{self._http_port}",
            "spamd-bayes": HOOK_USER,
        }.items():
            text = text.replace(shipped, str(local))
        return text

    def kept_reports(self):
        return sorted(self.folder.glob("data/reports/[0-9]*"))

    def log(self):
        return (self.folder / "dovecot.log").read_text(errors="replace")

    @contextlib.contextmanager
    def login(self, user):
        with imaplib.IMAP4("127.0.0.1", self.imap_port, timeout=60) as imap:
            imap.login(f'"{user}"', "secret")
            yield Mailboxes(imap)

    def __enter__(self):
        self._run_from_docs("sievec ")
        self.process = subprocess.Popen([self.program, "-F", "-c", self.config])
        wait_until(lambda: self.process.poll() is not None or is_open(self.imap_port), "Dovecot to start")
        assert self.process.poll() is None, "Dovecot did not start"
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(30)
        shutil.rmtree(self.folder, ignore_errors=True)


class Mailboxes:
    """What a user does in a mail client."""

    def __init__(self, imap):
        self.imap = imap

    def messages(self, folder):
        count = int(self.imap.select(f'"{folder}"')[1][0])
        return [self.imap.fetch(str(number + 1), "(BODY.PEEK[])")[1][0][1] for number in range(count)]

    def wait_for(self, folder):
        """The newest message, once there is one."""
        return wait_until(lambda: self.messages(folder), f"mail in {folder}")[-1]

    def move_all(self, source, target):
        self.imap.create(f'"{target}"')
        assert int(self.imap.select(f'"{source}"')[1][0])
        assert self.imap.uid("MOVE", "1:*", f'"{target}"')[0] == "OK"

    def flag_all(self, folder, change, flags):
        assert int(self.imap.select(f'"{folder}"')[1][0])
        assert self.imap.store("1:*", change, f"({flags})")[0] == "OK"

    def delete_all(self, folder):
        self.flag_all(folder, "+FLAGS", "\\Deleted")
        self.imap.expunge()

    def upload(self, folder, message):
        self.imap.create(f'"{folder}"')
        assert self.imap.append(f'"{folder}"', None, None, message)[0] == "OK"
