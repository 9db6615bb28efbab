"""Gives each IMAP account to one worker in the whole site, and keeps its report and its bookmark.

An account's record names its worker, and each worker rewrites one record of its own as a heartbeat. A worker
whose heartbeat stands still is dead, and stops watching by itself a little before the others decide so.
Each measures that time on its own clock, so hosts need not agree on the hour.
"""

import secrets
import socket
import threading
import time
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor

import msgspec

from spamd.filter import Filter
from spamd.service.operations import Operations, in_thread
from spamd.store.interface import Record, Store

BEAT_SECONDS = 2.0
LEASE_SECONDS = 12.0
_WORKERS, _OWNERS, _REPORTS = "imap-workers", "imap-owners", "imap-reports"
_BOOKMARKS = "imap-bookmarks"
ACCOUNT_KINDS = (_OWNERS, _REPORTS, _BOOKMARKS)
"""The records whose key is an account's."""
_CLAIMING_SECONDS = 1.0
_KEPT = 50_000


class WatchStatus(msgspec.Struct, frozen=True):
    state: str = "starting"
    detail: str = ""


class WatchOperations(Operations):
    def __init__(self, filter: Filter, threads: ThreadPoolExecutor) -> None:
        super().__init__(filter, threads)
        self._name = f"{socket.gethostname()} {secrets.token_hex(6)}"
        self._held: frozenset[str] = frozenset()
        self._held_until = 0.0
        self._changing, self._has_given_up = threading.Lock(), False
        self._heard: dict[str, tuple[bytes, float]] = {}
        """Each worker's last heartbeat, and when this one first saw it."""

    def holds(self, key: str) -> bool:
        return key in self._held and time.monotonic() < self._held_until

    @in_thread
    def renew(self, wanted: Collection[str]) -> bool:
        """Beat, and claim the accounts that no living worker has. False if time ran out before the last."""
        with self._changing:
            return self._has_given_up or self._renew(self._filter.store, wanted)

    @in_thread
    def give_up(self) -> None:
        """For good. Others need not wait for the heartbeat to stand still."""
        with self._changing:
            self._held, self._has_given_up = frozenset(), True
            self._filter.store.delete(_WORKERS, [self._name])

    @in_thread
    def publish(self, reports: Mapping[str, WatchStatus]) -> None:
        records = [Record(key, time.time(), msgspec.msgpack.encode(each)) for key, each in reports.items()]
        self._filter.store.put(_REPORTS, records, _KEPT)

    @in_thread
    def bookmark(self, key: str) -> bytes:
        """As it was saved, or empty."""
        [record] = self._filter.store.fetch(_BOOKMARKS, [key])
        return record.detail if record else b""

    @in_thread
    def save_bookmark(self, key: str, looked_at: float, bookmark: bytes) -> None:
        self._filter.store.put(_BOOKMARKS, [Record(key, looked_at, b"1", bookmark)], _KEPT)

    def _renew(self, store: Store, wanted: Collection[str]) -> bool:
        started, own = time.monotonic(), self._name.encode()
        if started > self._held_until:
            self._heard.clear()  # If the store was away, nobody could beat.
        store.put(_WORKERS, [Record(self._name, time.time(), secrets.token_bytes(8))])
        # In this order, the owner of any account that is read has beaten before the heartbeats are read.
        owners = {record.key: record.summary for record in store.records(_OWNERS)}
        living = self._living(store)
        held = {key for key, owner in owners.items() if owner == own}
        self._held, self._held_until = frozenset(held.intersection(wanted)), started + LEASE_SECONDS - 1
        for key in held.difference(wanted):
            store.put_if(_OWNERS, Record(key, 0, b""), own)
        free = [key for key in wanted if owners.get(key, b"").decode() not in living]
        deadline = time.monotonic() + _CLAIMING_SECONDS
        while free and time.monotonic() < deadline:
            key = free.pop()
            if store.put_if(_OWNERS, Record(key, time.time(), own), owners.get(key, b"")):
                self._held |= {key}
        return not free

    def _living(self, store: Store) -> set[str]:
        now, heard = time.monotonic(), self._heard
        beats = {record.key: record.summary for record in store.records(_WORKERS)}
        self._heard = {
            name: heard[name] if name in heard and heard[name][0] == beat else (beat, now)
            for name, beat in beats.items()
        }
        dead = [name for name, (_, since) in self._heard.items() if now - since > LEASE_SECONDS]
        for name in dead:
            if store.put_if(_WORKERS, Record(name, 0, b""), beats[name]):
                del beats[name]
        return set(beats)


def reports_of_watched(filter: Filter) -> dict[str, tuple[str, WatchStatus]]:
    """For each account whose worker has beaten within a minute: that worker's host, and its report."""
    store = filter.store
    living = {record.key for record in store.records(_WORKERS, time.time() - 60)}
    reports = {
        each.key: msgspec.msgpack.decode(each.summary, type=WatchStatus) for each in store.records(_REPORTS)
    }
    owners = {record.key: record.summary.decode() for record in store.records(_OWNERS)}
    return {
        key: (owner.rpartition(" ")[0], reports.get(key, WatchStatus()))
        for key, owner in owners.items()
        if owner in living
    }
