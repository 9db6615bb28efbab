"""The flags that every command which reads a setting takes."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from spamd.config.loading import Source

Command = Callable[..., None]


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
