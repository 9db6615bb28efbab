import resource
import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from spamd.core import SLOTS
from spamd.errors import SpamdError, StoreUnavailable
from spamd.learning.auditing import audit
from spamd.store.sqlite import SqliteStore
from tests.support.lessons import add, as_bytes, ledger, lesson


def test_the_file_is_private(tmp_path):
    with SqliteStore(tmp_path / "a.db") as store:
        add(store, [lesson(1)])
        assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}


def test_a_file_that_is_not_ours_is_refused_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as db:
        db.execute("CREATE TABLE invoices (amount)")
    (tmp_path / "notes.txt").write_text("not a database " * 100)
    for name, cause in (("other.db", "another program's"), ("notes.txt", "not a database")):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(SpamdError, match=cause):
            SqliteStore(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_a_newer_format_is_refused(tmp_path):
    SqliteStore(tmp_path / "a.db").close()
    with closing(sqlite3.connect(tmp_path / "a.db")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(SpamdError, match=r"has format 99.*upgrade spamd"):
        SqliteStore(tmp_path / "a.db")


def test_a_disk_that_takes_no_more_gives_a_temporary_error_and_corrupts_nothing(tmp_path):
    large = lesson(2, slots=SLOTS, size=3_000)
    with SqliteStore(tmp_path / "a.db") as store:
        add(store, [lesson(1)])
        limits, handler = (
            resource.getrlimit(resource.RLIMIT_FSIZE),
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
        )
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
        try:
            with pytest.raises(StoreUnavailable, match="disk"):
                store.swap([(None, large)])
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            signal.signal(signal.SIGXFSZ, handler)
        assert store.census().lessons == (0, 1)
        add(store, [large])
        assert audit(store).passed


def test_a_deleted_file_takes_no_more_lessons(tmp_path):
    with SqliteStore(tmp_path / "a.db") as store:
        for path in tmp_path.iterdir():
            path.unlink()
        with SqliteStore(tmp_path / "a.db"), pytest.raises(StoreUnavailable, match="deleted or replaced"):
            store.swap([(None, lesson(1))])


def test_the_log_stays_bounded_though_a_reader_is_always_at_work(tmp_path, monkeypatch):
    monkeypatch.setattr("spamd.store.sqlite_file._LARGEST_LOG", 2 << 20)
    sizes, is_done = [], threading.Event()

    def read_in_overlapping_transactions():
        first, second = (sqlite3.connect(tmp_path / "a.db", isolation_level=None) for _ in range(2))
        while not is_done.wait(0.002):
            first.execute("BEGIN")
            first.execute("SELECT * FROM state").fetchall()
            second.rollback()
            first, second = second, first

    with SqliteStore(tmp_path / "a.db") as store, ThreadPoolExecutor() as threads:
        threads.submit(read_in_overlapping_transactions)
        try:
            for number in range(20):
                add(store, [lesson(number, slots=SLOTS, size=250)])
                sizes.append((tmp_path / "a.db-wal").stat().st_size)
        finally:
            is_done.set()
    assert max(sizes) <= 2 << 20


def test_feedback_is_taken_while_a_restore_reads_its_lessons(tmp_path):
    def lessons_with_feedback_between(other):
        for number in range(3):
            add(other, [lesson(100 + number)])
            yield lesson(number)

    with SqliteStore(tmp_path / "a.db") as store, SqliteStore(tmp_path / "a.db") as other:
        store.batch_size = 1
        store.replace(lessons_with_feedback_between(other), overwrite=True)
        assert ledger(other) == as_bytes(map(lesson, range(3))) and audit(other).passed


def test_nobody_can_write_while_the_log_is_copied_into_the_file(tmp_path, monkeypatch):
    """SQLite up to 3.51.2 can lose pages if somebody does."""
    connect, connections, could_write = sqlite3.connect, [], []

    def try_to_write(statement):
        if "wal_checkpoint" in statement:
            with closing(connect(tmp_path / "a.db", timeout=0)) as other:
                could_write.append(False)
                with suppress(sqlite3.OperationalError):
                    could_write[-1] = bool(other.execute("BEGIN IMMEDIATE"))

    def watched(*arguments, **options):
        connections.append(connect(*arguments, **options))
        connections[-1].set_trace_callback(try_to_write)
        return connections[-1]

    monkeypatch.setattr(sqlite3, "connect", watched)
    with SqliteStore(tmp_path / "a.db") as store:
        for number in range(12):
            add(store, [lesson(number, slots=SLOTS, size=500)])
        assert {db.execute("PRAGMA wal_autocheckpoint").fetchone()[0] for db in connections} == {0}
        assert could_write and not any(could_write)
        assert (tmp_path / "a.db-wal").stat().st_size < 12 << 20
