"""The little in which SQLite and PostgreSQL differ: connecting, locking, measuring and wiping."""

import sqlite3
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, NullPool, Table, create_engine, func, inspect, select
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError

from spamd.config.schema import data_folder
from spamd.errors import SettingsError, SpamdError
from spamd.journal import tables
from spamd.journal.rows import JournalUnavailable
from spamd.store.sqlite_file import SqliteFile


class Database(ABC):
    name: str
    """Where it is, without any password."""
    _is_ready = False

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[Connection]:
        """The first one makes the tables. It raises JournalUnavailable if trying again later may help."""
        try:
            if not self._is_ready:
                self._prepare()
            with self._begin(write) as db:
                yield db
        except (DataError, IntegrityError):
            raise
        except DBAPIError as error:
            cause = str(error.orig).strip().partition("\n")[0]
            raise JournalUnavailable(f"the journal {self.name}: {cause}") from None
        except SpamdError as error:
            raise JournalUnavailable(f"the journal {error}") from None

    def _prepare(self) -> None:
        with self._begin(write=False) as db:
            is_made = self._has_tables(db)
        if not is_made:
            with self._begin(write=True) as db:
                self._exclude_others(db)
                if not self._has_tables(db):
                    tables.schema.create_all(db, checkfirst=False)
                    db.execute(tables.journal_format.insert().values(number=tables.FORMAT))
        self._is_ready = True

    def _has_tables(self, db: Connection) -> bool:
        if tables.journal_format.name not in (names := inspect(db).get_table_names()):
            if names:
                raise SpamdError(f"{self.name} holds other tables; give it a database of its own")
            return False
        if (found := db.execute(select(tables.journal_format)).scalar_one()) > tables.FORMAT:
            raise SpamdError(f"{self.name} has format {found}, which is too new; upgrade spamd")
        return True

    @abstractmethod
    def _begin(self, write: bool) -> AbstractContextManager[Connection]: ...

    @abstractmethod
    def _exclude_others(self, db: Connection) -> None: ...

    @abstractmethod
    def insert(self, table: Table) -> Any:
        """An INSERT that can say what to do on a conflict."""

    @abstractmethod
    def size(self) -> int:
        """The bytes in use. Room that was freed does not count, as new rows will fill it."""

    @abstractmethod
    def wipe(self) -> None:
        """Clear the room that deleted rows have left."""

    @abstractmethod
    def close(self) -> None: ...


class _Lent:
    """A connection as SQLAlchemy may use it, while `SqliteFile` begins, commits and keeps it."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.cursor = connection.cursor

    def _ignore(self, *_: object, **__: object) -> None:
        pass

    commit = rollback = close = create_function = _ignore


class Sqlite(Database):
    def __init__(self, path: Path) -> None:
        self._path, self.name = path.absolute(), f"sqlite:///{path.absolute()}"
        self._file: SqliteFile | None = None
        self._opening, self._thread = threading.Lock(), threading.local()
        self._engine = create_engine("sqlite://", creator=lambda: self._thread.lent, poolclass=NullPool)

    def _opened(self) -> SqliteFile:
        with self._opening:
            if self._file is None:
                if self._path.parent == data_folder():
                    try:
                        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                    except OSError as error:
                        raise SpamdError(f"{self.name}: cannot make its folder: {error.strerror}") from error
                self._file = SqliteFile(self._path, self.name)
            return self._file

    @contextmanager
    def _begin(self, write: bool) -> Iterator[Connection]:
        with self._opened().transaction(write) as connection:
            self._thread.lent = _Lent(connection)
            with self._engine.connect() as db:
                yield db

    def _exclude_others(self, db: Connection) -> None:
        """A transaction that writes does so already."""

    def insert(self, table: Table) -> Any:
        return sqlite.insert(table)

    def size(self) -> int:
        with self.transaction() as db:
            pragmas = "pragma_page_count, pragma_freelist_count, pragma_page_size"
            query = f"SELECT (page_count - freelist_count) * page_size FROM {pragmas}"
            return int(db.exec_driver_sql(query).scalar_one())

    def wipe(self) -> None:
        self._opened().wipe()

    def close(self) -> None:
        if self._file:
            self._file.close()


class Postgres(Database):
    _LOCK = 0x7370616D
    _OVERHEAD = 2
    """Indexes and page headers take about as much room as the rows."""

    def __init__(self, url: str) -> None:
        import psycopg

        try:
            given: dict[str, Any] = psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.Error:
            advice = "percent-encode any / ? # % or @ in the password"
            raise SettingsError(f"[journal] url is not a valid PostgreSQL URL; {advice}") from None
        if "@" in given.get("host", "") + given.get("dbname", ""):
            raise SettingsError("[journal] url is not valid; percent-encode any / or @ in the password")
        self.name = f"postgresql://{given.get('host', '')}/{given.get('dbname', '')}"
        defaults = {"connect_timeout": 5, "tcp_user_timeout": 30_000, "application_name": "spamd"}
        options: dict[str, Any] = defaults | given | {"client_encoding": "utf8"}
        self._engine = create_engine(
            "postgresql+psycopg://",
            # A prepared statement has one plan for all values, and cannot use the indexes of some rows.
            creator=lambda: psycopg.connect(**options, prepare_threshold=None),
            paramstyle="format",
            pool_pre_ping=True,
        )

    def _begin(self, write: bool) -> AbstractContextManager[Connection]:
        return self._engine.begin()

    def _exclude_others(self, db: Connection) -> None:
        db.execute(select(func.pg_advisory_xact_lock(self._LOCK)))

    def insert(self, table: Table) -> Any:
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table)

    def size(self) -> int:
        """An estimate from the newest rows, since PostgreSQL's own figure includes room that was freed."""
        newest = "SELECT avg(pg_column_size(t.*)) FROM (SELECT * FROM {0} ORDER BY time DESC LIMIT 500) t"
        query = f"SELECT count(*) * coalesce(({newest}), 0) FROM {{0}}"
        with self.transaction() as db:
            sizes = [db.exec_driver_sql(query.format(name)).scalar_one() for name in ("copies", "messages")]
        return int(self._OVERHEAD * sum(sizes))

    def wipe(self) -> None:
        """Only the server can, in its own time."""

    def close(self) -> None:
        self._engine.dispose()


def database_at(place: Path | str) -> Database:
    """Nothing is opened yet, so a daemon can start while its journal is away."""
    return Sqlite(place) if isinstance(place, Path) else Postgres(place)
