"""What the main process prepares for its workers, and what it tells the log and systemd."""

import logging
import os
import signal
import socket
from contextlib import suppress
from dataclasses import dataclass, fields, replace

from spamd import __version__, logs
from spamd.config.loading import Source, check_conflicts
from spamd.config.prepared import Prepared, token_file
from spamd.config.schema import FRONTS, Settings, StoreSettings
from spamd.errors import SettingsError
from spamd.scan.judging import is_trained
from spamd.server.sockets import address_of
from spamd.store.interface import Census

SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}
_FIXED = [
    *(("store", key.name) for key in fields(StoreSettings)),
    *((front, "listen") for front in FRONTS),
    ("journal", "url"),
    ("server", "workers"),
    ("access", "socket_mode"),
    ("http", "token_file"),
]


@dataclass(slots=True)
class Plan:
    source: Source
    prepared: Prepared
    """The last good settings. A new worker inherits them, whatever the files hold by then."""
    sockets: dict[str, socket.socket]
    token: str
    store_name: str
    census: Census | None
    """None if the store was away at the start."""

    @property
    def settings(self) -> Settings:
        return self.prepared.settings

    def announce_start(self) -> None:
        settings = self.settings
        for name, sock in self.sockets.items():
            relay = f", relaying to {settings.proxy(name).relay}" if name in ("smtp", "lmtp") else ""
            logs.event(f"{name} listens on {address_of(sock)}{relay}")
        if "http" in self.sockets:
            address = address_of(self.sockets["http"])
            console = (
                f"the console is at http://{address}/; " if settings.http.console and address.port else ""
            )
            logs.event(f"{console}the token is in {token_file(settings.http) or 'SPAMD_TOKEN'}")
        if self.census:
            ham, spam = self.census.lessons
            logs.event(f"{self.store_name} holds {ham} ham and {spam} spam lessons")
            if not is_trained(self.census.shared, settings):
                logs.event(
                    f"mail passes as unscored until there are {settings.model.min_lessons} of each; next, run"
                    " 'spamd learn --ham FOLDER' and 'spamd learn --spam FOLDER', point your mail server here"
                    " as the README shows, and check with 'spamd doctor'"
                )
        logs.event("spamd is ready", version=__version__, workers=settings.server.workers)
        notify("READY=1")

    def announce_stop(self) -> None:
        notify("STOPPING=1")
        logs.event("stopping once the messages in flight are done")

    def reload(self, aloud: bool) -> bool:
        """Whether the files are good, and now in force."""
        if aloud:
            notify("RELOADING=1")
        try:
            self.prepared, waiting = reloaded(self.source, self.settings)
        except SettingsError as error:
            if aloud:
                logs.event("the old settings stay in force", logging.ERROR, cause=error)
            return False
        else:
            logs.configure(self.settings.log.format, self.settings.log.level)
            if aloud:
                logs.event("settings reloaded", needs_restart=", ".join(waiting) or None)
            return True
        finally:
            if aloud:
                notify("READY=1")


def reloaded(source: Source, running: Settings) -> tuple[Prepared, list[str]]:
    """What can change while the daemon runs, and the names of the changes that wait for a restart."""
    new, waiting = source.load(), []
    for section, key in _FIXED:
        table, value = getattr(new, section), getattr(getattr(running, section), key)
        if getattr(table, key) != value:
            waiting.append(f"[{section}] {key}")
            new = replace(new, **{section: replace(table, **{key: value})})
    check_conflicts(new, "with the settings that wait for a restart as they are, ")
    return Prepared.load(new), waiting


def notify(state: str) -> None:
    """Tell systemd the daemon's state, as sd_notify(3) describes."""
    if target := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
            sock.settimeout(1)
            sock.sendto(state.encode(), "\0" + target[1:] if target.startswith("@") else target)
