"""A SQLite file that several threads and processes write. Open every such file through this class.

SQLite 3.7.0 to 3.51.2 can lose committed pages if one connection starts a checkpoint just as another
commits the write that starts the log anew (https://sqlite.org/wal.html#walresetbug). Its automatic
checkpoints take no write lock, so they are off here, and ours run only while nobody can write.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from spamd.errors import SettingsError, SpamdError, StoreUnavailable

TURN_SECONDS = 0.02
"""A pause between transactions. A writer that waits only polls, so it needs a gap to get its turn."""
_BUSY_SECONDS = 20
_USUAL_LOG = 8 << 20
"""A log that has grown past this is copied into the file. SQLite cuts it back to this when it starts anew."""
_LARGEST_LOG = 48 << 20


class SqliteFile:
    def __init__(self, path: Path, name: str) -> None:
        """A missing file is made, for its owner alone. Errors call it by `name`."""
        self.path, self._name = path.absolute(), name
        self._idle: list[sqlite3.Connection] = []
        self._log = f"{os.path.realpath(path)}-wal"
        try:
            # Closing any descriptor of a file drops the process's locks on it, so open only a new one.
            if not self.path.is_file():
                os.close(os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600))
            self._opened = self.path.stat()
        except OSError as error:
            raise SettingsError(f"{name}: cannot open it: {error.strerror}") from error

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """One that writes is committed unless it raises. One that reads is always rolled back."""
        try:
            self._check_file()
            with self._connection() as db:
                if write:
                    db.execute("PRAGMA journal_mode = WAL")
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield db
                if write:
                    db.commit()
                    self._bound_log(db)
        except sqlite3.OperationalError as error:
            raise StoreUnavailable(f"{self._name}: {error}") from error
        except sqlite3.DatabaseError as error:
            raise SpamdError(f"{self._name}: {error}; choose another file, or restore a backup") from error

    def copy_to(self, path: Path) -> None:
        """Save what is committed as a file with the same owner, which appears whole or not at all."""
        partial = path.with_name(f"{path.name}.partial")
        try:
            partial.unlink(missing_ok=True)
            partial.touch(0o600, exist_ok=False)
            if os.geteuid() == 0:
                os.lchown(partial, self._opened.st_uid, self._opened.st_gid)
            with self._connection() as db, closing(sqlite3.connect(partial)) as copy:
                db.backup(copy)
            partial.replace(path)
        except (OSError, sqlite3.OperationalError) as error:
            with suppress(OSError):
                partial.unlink()
            raise StoreUnavailable(f"{self._name}: cannot keep a copy as {path}: {error}") from error

    def wipe(self) -> None:
        """Write the file anew and empty its log, so that nothing that was deleted is left in either."""
        try:
            with self._connection() as db:
                db.execute("VACUUM")
                deadline = time.monotonic() + _BUSY_SECONDS
                while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    if time.monotonic() > deadline:
                        raise StoreUnavailable(f"{self._name}: a reader keeps its log from being emptied")
                    time.sleep(TURN_SECONDS)
        except sqlite3.OperationalError as error:
            raise StoreUnavailable(f"{self._name}: cannot write it anew: {error}") from error

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            db = self._idle.pop()
        except IndexError:
            db = sqlite3.connect(
                self.path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            db.execute("PRAGMA wal_autocheckpoint = 0")
            db.execute(f"PRAGMA journal_size_limit = {_USUAL_LOG}")
        try:
            yield db
        finally:
            db.rollback()
            self._idle.append(db)

    def _bound_log(self, db: sqlite3.Connection) -> None:
        with suppress(OSError, sqlite3.OperationalError):
            if self._log_size() > _USUAL_LOG:
                # A connection cannot checkpoint within its own transaction, so another holds the lock.
                with self._connection() as holder:
                    holder.execute("BEGIN IMMEDIATE")
                    db.execute("PRAGMA wal_checkpoint(PASSIVE)")
            # The log starts anew only at a moment without readers, which flowing mail never leaves.
            while self._log_size() > _LARGEST_LOG:
                started = time.monotonic()
                # This kind takes the write lock by itself, and then waits for the readers.
                is_busy = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
                # It fails at once during another's checkpoint, and after a wait if a reader will not end.
                if not is_busy or time.monotonic() > started + _BUSY_SECONDS / 2:
                    return
                time.sleep(TURN_SECONDS)

    def _log_size(self) -> int:
        return os.stat(self._log).st_size

    def _check_file(self) -> None:
        """An open connection would go on acknowledging writes into a file that no one else can see."""
        with suppress(OSError):
            if os.path.samestat(self.path.stat(), self._opened):
                return
        raise StoreUnavailable(f"{self._name} was deleted or replaced; restart spamd")
