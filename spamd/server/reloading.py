"""Reads the settings again for SIGHUP."""

import os
from collections.abc import Callable
from dataclasses import replace

from spamd.config.certificates import Certificates
from spamd.config.loading import Source
from spamd.config.schema import Settings
from spamd.errors import SettingsError
from spamd.users import Users


def check_files(settings: Settings) -> None:
    """Raise SettingsError unless every file and folder that the settings name is usable."""
    Certificates.load(settings)
    Users.load(settings.users)
    spool, ca_file = settings.limits.spool_folder, settings.store.ca_file
    if spool and not (spool.is_dir() and os.access(spool, os.W_OK | os.X_OK)):
        raise SettingsError(f"[limits] spool_folder {spool} is not a folder that spamd can write to")
    if ca_file and not os.access(ca_file, os.R_OK):
        raise SettingsError(f"[store] ca_file {ca_file} cannot be read")


def reloaded(source: Source, running: Settings) -> tuple[Settings, list[str]]:
    """The new settings, and the names of those that changed but take a restart."""
    new = source.load()
    check_files(new)
    fixed: dict[str, Callable[[Settings], object]] = {
        "[store]": lambda settings: settings.store,
        "[server] workers": lambda settings: settings.server.workers,
        "listen": Settings.listeners,
        "[access] socket_mode": lambda settings: settings.access.socket_mode,
        "[http] token_file": lambda settings: settings.http.token_file,
    }
    waiting = [name for name, value in fixed.items() if value(new) != value(running)]
    for front in running.listeners().keys() & {"smtp", "lmtp"}:
        if not new.proxy(front).relay:
            raise SettingsError(f"[{front}] still listens, so it needs a relay")
    return replace(new, store=running.store), waiting
