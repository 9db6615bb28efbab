"""Private IMAP servers without Sieve: Dovecot with compressed mdbox, and Cyrus. Each is a context manager.

Any user logs in with PASSWORD, and MASTER on anyone's behalf with MASTER_PASSWORD.
"""

import itertools
import os
import pwd
import shutil
import socketserver
import ssl
import subprocess
import tempfile
import threading
from pathlib import Path
from urllib.parse import quote

import pytest
import trustme
from imapclient import IMAPClient

from tests.support.ports import free_port, is_open, need, wait_until

PASSWORD, MASTER, MASTER_PASSWORD = 'open "sesame" 77', "watcher", "mäster-key-88"
CYRUS = Path("/usr/local/lib/spamd-cyrus/usr/lib")
_numbers = itertools.count()

_DOVECOT = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
instance_name = {folder.name}
protocols = imap
listen = 127.0.0.1
auth_username_chars =
auth_failure_delay = 0
mail_fsync = never
first_valid_uid = 1
default_client_limit = 4000
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  {many_logins}
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
    ssl = yes
  }}
}}
namespace inbox {{
  inbox = yes
  separator = /
  mailbox Unerwünschtes {{
    auto = create
    special_use = \\Junk
  }}
  mailbox Weg {{
    auto = create
    special_use = \\Trash
  }}
}}
"""
_DOVECOT_BY_VERSION = {
    "2.3": """
ssl_cert = <{folder}/server.pem
ssl_key = <{folder}/server.pem
mail_location = mdbox:~/mdbox
mail_plugins = zlib
plugin {{
  zlib_save = gz
}}
passdb {{
  driver = passwd-file
  args = {folder}/masters
  master = yes
}}
passdb {{
  driver = passwd-file
  args = username_format=anyone {folder}/anyone
}}
userdb {{
  driver = static
  args = uid=nobody gid={group} home={folder}/data/%u allow_all_users=yes
}}
""",
    "2.4": """dovecot_config_version = 2.4.0
dovecot_storage_version = 2.4.0
ssl_server_cert_file = {folder}/server.pem
ssl_server_key_file = {folder}/server.pem
mail_driver = mdbox
mail_path = ~/mdbox
mail_plugins = mail_compress
mail_compress_write_method = gz
passdb masters {{
  driver = passwd-file
  passwd_file_path = {folder}/masters
  master = yes
}}
passdb static {{
  password = open "sesame" 77
}}
userdb static {{
  allow_all_users = yes
  fields {{
    uid = nobody
    gid = {group}
    home = {folder}/data/%{{user}}
  }}
}}
""",
}
_CYRUS = """
configdirectory: {folder}/data
defaultpartition: default
partition-default: {folder}/data/mail
sievedir: {folder}/data/sieve
admins: {master}
allowplaintext: yes
altnamespace: no
unixhierarchysep: no
failedloginpause: 0
sasl_pwcheck_method: saslauthd
sasl_saslauthd_path: {folder}/mux
sasl_mech_list: PLAIN
tls_server_cert: {folder}/server.pem
tls_server_key: {folder}/server.pem
"""
_CYRUS_SERVICES = """
START {{
  recover cmd="{programs}/ctl_cyrusdb -C {folder}/imapd.conf -r"
}}
SERVICES {{
  imap cmd="{programs}/imapd -C {folder}/imapd.conf" listen="127.0.0.1:{port}" proto="tcp4"
  imaps cmd="{programs}/imapd -C {folder}/imapd.conf -s" listen="127.0.0.1:{tls_port}" proto="tcp4"
}}
"""


class _Server:
    def __init__(self):
        if os.geteuid():
            pytest.skip("only root can start an IMAP server")
        self.port, self.tls_port = free_port(), free_port()
        # The server's user must be able to enter the folder, which rules out pytest's.
        self.folder = folder = Path(tempfile.mkdtemp(prefix="imap-"))
        folder.chmod(0o755)
        (folder / "data").mkdir()
        shutil.chown(folder / "data", "nobody")
        self.ca_file, self.password_file = folder / "ca.pem", folder / "password"
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        self.password_file.write_text(PASSWORD + "\n")
        self.values = {"folder": folder, "port": self.port, "tls_port": self.tls_port, "master": MASTER}

    def url(self, user, tls=False):
        return f"imap{'s' * tls}://{quote(user, safe='')}@127.0.0.1:{self.tls_port if tls else self.port}"

    def client(self, user, password=PASSWORD):
        client = IMAPClient("127.0.0.1", self.port, ssl=False, timeout=90)
        if password.isascii():
            client.login(user, password)
        else:
            client.starttls(ssl.create_default_context(cafile=self.ca_file))
            client.plain_login(user, password)
        return client

    def new_user(self):
        return MailUser(self, self.create(f"user{next(_numbers)}"))

    def _start(self, command, **options):
        # When Cyrus stops, it signals its whole process group, where other tests' servers would be.
        self.process = subprocess.Popen(command, start_new_session=True, **options)
        wait_until(lambda: self.process.poll() is not None or is_open(self.tls_port), "the IMAP server")
        assert self.process.poll() is None, "the IMAP server did not start"
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(60)
        shutil.rmtree(self.folder, ignore_errors=True)


class PlainDovecot(_Server):
    junk, trash, prefix, separator = "Unerwünschtes", "Weg", "", "/"

    def __init__(self, one_file_each=False):
        super().__init__()
        self._format = "sdbox" if one_file_each else "mdbox"

    def damage(self, user, folder, uid, how="closed to the server"):
        """It takes `one_file_each`."""
        [file] = (self.folder / "data" / user.name).glob(f"sdbox/mailboxes/{folder}/dbox-Mails/u.{uid}")
        if how == "cut short":
            os.truncate(file, file.stat().st_size // 2)
        else:
            file.chmod(0)

    def __enter__(self):
        program, folder = need("dovecot"), self.folder
        version = subprocess.check_output([program, "--version"], text=True)[:3]
        many_logins = "service_count = 0" if version == "2.3" else "restart_request_count = unlimited"
        values = self.values | {"group": pwd.getpwnam("nobody").pw_gid, "many_logins": many_logins}
        (folder / "masters").write_text(f"{MASTER}:{{PLAIN}}{MASTER_PASSWORD}\n")
        (folder / "anyone").write_text(f"anyone:{{PLAIN}}{PASSWORD}\n")
        settings = _DOVECOT_BY_VERSION[version].replace("mdbox", self._format) + _DOVECOT
        (folder / "dovecot.conf").write_text(settings.format(**values))
        return self._start([program, "-F", "-c", folder / "dovecot.conf"])

    def create(self, name):
        return f"{name}@example.org"

    def doveadm(self, *arguments, input=b""):
        command = [need("doveadm"), "-c", self.folder / "dovecot.conf", *arguments]
        return subprocess.run(command, input=input, check=True, capture_output=True).stdout.decode()


class _PasswordCheck(socketserver.StreamRequestHandler):
    """Speaks for saslauthd: four strings, each after its length, and one such in answer."""

    def handle(self):
        user, password, _, _ = (
            self.rfile.read(int.from_bytes(self.rfile.read(2))).decode() for _ in range(4)
        )
        self.wfile.write(
            b"\0\2OK" if password == (MASTER_PASSWORD if user == MASTER else PASSWORD) else b"\0\2NO"
        )


class Cyrus(_Server):
    junk, trash, prefix, separator = "INBOX.Unerwünschtes", "INBOX.Weg", "INBOX.", "."

    def __init__(self):
        if not CYRUS.exists():
            pytest.skip("Cyrus is not unpacked; run .ci/unpack-cyrus")
        super().__init__()

    def __enter__(self):
        folder, programs = self.folder, CYRUS / "cyrus/bin"
        (folder / "imapd.conf").write_text(_CYRUS.format(**self.values))
        (folder / "cyrus.conf").write_text(_CYRUS_SERVICES.format(programs=programs, **self.values))
        for name in ("db", "socket", "mail", "sieve", "proc", "lock"):
            (folder / "data" / name).mkdir()
            shutil.chown(folder / "data" / name, "nobody")
        self._passwords = socketserver.UnixStreamServer(str(folder / "mux"), _PasswordCheck)
        (folder / "mux").chmod(0o666)
        threading.Thread(target=self._passwords.serve_forever, args=[0.05], daemon=True).start()
        libraries = str(next(CYRUS.glob("*/libcyrus.so.0")).parent)
        files = ["-C", folder / "imapd.conf", "-M", folder / "cyrus.conf", "-p", folder / "data/pid"]
        environment = {"LD_LIBRARY_PATH": libraries, "CYRUS_USER": "nobody"}
        return self._start([programs / "master", *files], env=environment)

    def create(self, name):
        with self.client(MASTER, MASTER_PASSWORD) as admin:
            admin.create_folder(f"user.{name}")
        with self.client(name) as client:
            client._imap.xatom("CREATE", '"INBOX.Unerw&APw-nschtes" (USE (\\Junk))')
            client._imap.xatom("CREATE", '"INBOX.Weg" (USE (\\Trash))')
        return name

    def __exit__(self, *_):
        super().__exit__()
        self._passwords.shutdown()
        self._passwords.server_close()


class MailUser:
    """What someone does in a mail program. Junk and Trash stand for the server's own names."""

    def __init__(self, server, name):
        self.server, self.name, self.imap = server, name, server.client(name)
        self.url = server.url(name)

    def folder(self, name):
        """The server's name for it. It is made if it is missing."""
        server, (top, *below) = self.server, name.split("/")
        top = {"INBOX": "INBOX", "Junk": server.junk, "Trash": server.trash}.get(top, server.prefix + top)
        if not self.imap.folder_exists(real := server.separator.join([top, *below])):
            self.imap.create_folder(real)
        return real

    def add(self, folder, *messages, flags=(), received=None):
        for message in messages:
            self.imap.append(self.folder(folder), message, flags, received)

    def open(self, folder, message=None):
        """The UIDs of that message there, or of all."""
        self.imap.select_folder(self.folder(folder))
        bodies = self.imap.fetch(self.imap.search(), ["BODY.PEEK[]"])
        return [uid for uid, parts in bodies.items() if message in (None, parts[b"BODY[]"])]

    def move(self, source, target, message=None):
        self.imap.move(self.open(source, message), self.folder(target))

    def copy(self, source, target, message=None):
        self.imap.copy(self.open(source, message), self.folder(target))

    def delete(self, folder, message=None, expunge=True):
        self.imap.delete_messages(self.open(folder, message))
        if expunge:
            self.imap.expunge()

    def flags(self, folder):
        self.imap.select_folder(self.folder(folder), readonly=True)
        return self.imap.get_flags(self.imap.search())
