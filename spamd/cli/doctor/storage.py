"""Whether the store answers, keeps what it is given, and has been taught enough."""

import math
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from spamd.cli.doctor.result import Result
from spamd.config.paths import is_missing
from spamd.config.schema import Settings
from spamd.core import Label
from spamd.errors import SpamdError, StoreUnavailable
from spamd.scan.judging import is_trained
from spamd.store.interface import Census
from spamd.store.opening import open_store
from spamd.store.redis import RedisStore
from spamd.store.sqlite import SqliteStore
from spamd.store.urls import parse_url

_ROOM = 100 << 20
"""What the table of counts and a modest ledger take."""
_OLDEST_SQLITE = (3, 26)
_IMBALANCE, _QUIET_DAYS = 10, 7
_SET = 'run "CONFIG SET {}" and "CONFIG REWRITE" in redis-cli'


def examine_store(settings: Settings) -> Iterator[Result]:
    place = parse_url(settings.store.url)
    if isinstance(place, Path) and is_missing(place):
        grade: Literal["warn", "fail"] = "warn" if place.parent.is_dir() or not settings.store.url else "fail"
        yield Result(grade, f"the store {place} does not exist yet", 'check the path, and run "spamd learn"')
        return
    try:
        with open_store(settings.store) as store:
            census = store.census()
            yield Result("ok", f"the store {store.name} answers")
            if isinstance(store, RedisStore):
                yield from _redis(store, settings)
            if isinstance(store, SqliteStore):
                yield from _sqlite(store)
    except SpamdError as error:
        first = "run spamd as the file's owner" if isinstance(place, Path) else "start it"
        yield Result("fail", f"the store: {error}", f"{first}, or correct --store or [store] url")
    else:
        yield from _training(census, settings)


def _redis(store: RedisStore, settings: Settings) -> Iterator[Result]:
    try:
        info = store.server.run(lambda db: db.info())
    except StoreUnavailable:
        yield Result("warn", "Redis's persistence and eviction are unknown", "allow INFO in the user's ACL")
        return
    # Hosted servers leave out fields as they see fit.
    if info.get("role", "master") != "master":
        yield Result("fail", "this Redis is a replica", "name the primary, or use redis+sentinel://")
    yield _persistence(info)
    yield from _memory(info)
    if (replicas := info.get("connected_slaves", math.inf)) < settings.store.wait_for_replicas:
        fix = "start the replicas, or lower [store] wait_for_replicas"
        yield Result("fail", f"Redis has {replicas} replicas, too few to confirm a lesson", fix)


def _persistence(info: dict[str, Any]) -> Result:
    if "err" in (info.get("aof_last_write_status"), info.get("rdb_last_bgsave_status")):
        return Result("fail", "Redis cannot write to its disk", "free space there, and read Redis's log")
    if "aof_enabled" not in info:
        return Result("warn", "Redis does not say whether it saves to disk", "ask its provider to do so")
    if info["aof_enabled"]:
        return Result("ok", "Redis keeps an append-only file")
    fact = "Redis has no append-only file, so a crash loses every lesson since its last snapshot"
    return Result("warn", fact, _SET.format("appendonly yes"))


def _memory(info: dict[str, Any]) -> Iterator[Result]:
    limit, policy = info.get("maxmemory"), info.get("maxmemory_policy")
    if not policy:
        yield Result("warn", "Redis does not say what it evicts", "choose noeviction at its provider")
    elif policy.startswith("allkeys"):
        fact = f"Redis's maxmemory-policy {policy} lets it evict the model"
        yield Result("warn" if limit == 0 else "fail", fact, _SET.format("maxmemory-policy noeviction"))
    else:
        yield Result("ok", f"Redis never evicts the model ({policy})")
    # Writes that wait for the disk or a replica do not count toward the limit.
    used = info.get("used_memory", 0) - info.get("mem_not_counted_for_evict", 0)
    if limit and (limit < _ROOM or used > 0.9 * limit):
        fact = f"Redis uses {used >> 20} MiB of the {limit >> 20} MiB that it may"
        fix = f"raise maxmemory (to {_ROOM >> 20} MiB at least), or lower [expiry] max_lessons"
        yield Result("fail" if used >= limit else "warn", fact, fix)


def _sqlite(store: SqliteStore) -> Iterator[Result]:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        yield Result("fail", f"SQLite {sqlite3.sqlite_version} is too old", "install 3.34, or use Redis")
    if not (os.access(store.path, os.W_OK) and os.access(store.path.parent, os.W_OK)):
        yield Result("fail", f"{store.path} or its folder is read-only", "run spamd as the file's owner")
    if (free := shutil.disk_usage(store.path).free) < 2 * _ROOM:
        yield Result("warn", f"the store's disk has only {free >> 20} MiB free", "free some space")


def _training(census: Census, settings: Settings) -> Iterator[Result]:
    shared, needed = census.shared, settings.model.min_lessons
    taught, scarce = f"{shared[0]} ham and {shared[1]} spam", Label(shared[1] < shared[0])
    if not is_trained(shared, settings):
        commands = (f'"spamd learn --{label} FOLDER"' for label in Label if shared[label] < needed)
        fact = f"mail is unscored: {taught} are taught, and it takes {needed} of each"
        yield Result("warn", fact, f"run {' and '.join(commands)}")
        return
    if max(shared) > _IMBALANCE * min(shared):
        yield Result("warn", f"the classes are lopsided: {taught}", f'run "spamd learn --{scarce} FOLDER"')
    else:
        yield Result("ok", f"{taught} are taught")
    if (days := int(time.time() - census.last_feedback) // 86_400) >= _QUIET_DAYS:
        yield Result("warn", f"no feedback for {days} days", "check that moving mail to Junk still teaches")
