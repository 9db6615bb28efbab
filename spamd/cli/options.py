"""The flags that several commands share."""

import functools
import os
import re
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from spamd.cli.outputs import note
from spamd.config.loading import Source
from spamd.config.owners import doubt_about, fault_in
from spamd.config.schema import Settings
from spamd.config.users import Users
from spamd.errors import SettingsError
from spamd.logs import printable

Command = Callable[..., None]

_UNITS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
_AGE = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(s|m|h|d|w)(?:(?:ec|econd|in|inute|our|r|ay|eek)s?)?(?: ago)?")


def parse_moment(text: str, is_end: bool = False) -> float:
    """Without a zone a time is local. A date alone stands for its whole day."""
    text = text.strip()
    # 6M could be meant as months.
    if not text.endswith("M") and (age := _AGE.fullmatch(text.lower())):
        return time.time() - float(age[1]) * _UNITS[age[2]]
    if re.fullmatch(r"\d{9,11}(\.\d+)?", text):
        return float(text)
    try:
        moment = datetime.fromisoformat(text.upper())
        if is_end and len(text) <= len("2026-12-25"):
            moment = moment.replace(hour=23, minute=59, second=59, microsecond=999_999)
        return moment.timestamp()
    except (ValueError, OverflowError):
        raise click.BadParameter(
            f"{printable(text)!r} is neither a time such as 2026-12-25T14:30 nor an age such as 2h or 7d."
        ) from None


since_option = click.option(
    "--since", metavar="T", type=parse_moment, help="From this ISO 8601 time, or age such as 2h."
)
until_option = click.option(
    "--until", metavar="T", type=lambda text: parse_moment(text, True), help="Up to this one."
)
json_lines_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")


def with_source(command: Command) -> Command:
    """Add --config and --store, and pass the command a `source` to load settings from."""

    @click.option("--config", metavar="FILE", help="The TOML settings file.  [env: SPAMD_CONFIG]")
    @click.option("--store", metavar="URL", help="Where lessons are kept.  [env: SPAMD_STORE]")
    @functools.wraps(command)
    def wrapper(config: str | None, store: str | None, **arguments: Any) -> None:
        file = config or os.environ.get("SPAMD_CONFIG")
        given = {"SPAMD_STORE": os.environ.get("SPAMD_STORE") or None, "--store": store}
        flags = {name: ("store", "url", url) for name, url in given.items() if url is not None}
        command(source=Source(Path(file) if file else None, flags), **arguments)

    return wrapper


def with_settings(command: Command) -> Command:
    """Add --config and --store, and pass the command its loaded `settings`."""

    @with_source
    @functools.wraps(command)
    def wrapper(source: Source, **arguments: Any) -> None:
        command(settings=source.load(), **arguments)

    return wrapper


def checked_owner(owner: str, settings: Settings, users: Users) -> str:
    """Refuse a --user or --domain that is surely wrong, and warn of one that may be."""
    if fault := fault_in(owner, settings, users):
        raise SettingsError(fault)
    if doubt := doubt_about(owner, settings, users):
        note(f"warning: {doubt}")
    return owner
