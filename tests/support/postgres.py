"""A private PostgreSQL server."""

import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support.ports import free_port, need, wait_until


class PostgresServer:
    """A context manager. PostgreSQL refuses to run as root, so root starts it as nobody."""

    def __init__(self):
        installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self.programs = Path(installed[-1] if installed else need("initdb")).parent
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="spamd-postgres-")), free_port()
        self._numbers, self._account = itertools.count(), {"cwd": self.folder}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self._account |= {"user": nobody.pw_uid, "group": nobody.pw_gid}

    def url(self, database="postgres"):
        return f"postgresql://spamd:secret@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"journal{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as db:
            db.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(
                [self.programs / "postgres", *options], stderr=log, **self._account
            )
        wait_until(self._answers, "PostgreSQL to start")
        return self

    def _answers(self):
        try:
            psycopg.connect(self.url()).close()
        except psycopg.OperationalError:
            return False
        return True

    def stop(self):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGINT)
            self.process.wait(60)

    def __enter__(self):
        options = ["-D", "data", "-U", "spamd", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        done = subprocess.run([self.programs / "initdb", *options], capture_output=True, **self._account)
        assert done.returncode == 0, done.stderr.decode()
        return self.start()

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)
