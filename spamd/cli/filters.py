"""Opens the filter for a command."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from spamd.cli.outputs import note
from spamd.config.paths import is_missing
from spamd.config.schema import Settings, StoreSettings
from spamd.errors import SettingsError
from spamd.filter import Filter
from spamd.store.interface import Store
from spamd.store.opening import open_store
from spamd.store.sqlite import ScratchStore
from spamd.store.urls import parse_url


@contextmanager
def open_filter(
    settings: Settings, *, create: bool = False, required: bool = False, recipients: Collection[str] = ()
) -> Iterator[Filter]:
    """Only a command that adds to the store may `create` its SQLite file. One that judges mail names its
    `recipients`, and calls `catch_up`.
    """
    with open_store(settings.store) if create else _existing(settings.store, required) as store:
        yield Filter(store, settings, only_for=recipients)


@contextmanager
def _existing(settings: StoreSettings, required: bool) -> Iterator[Store]:
    """A missing SQLite file reads as empty. Made here, it could get a mistyped name or the wrong owner."""
    place = parse_url(settings.url)
    if isinstance(place, Path) and is_missing(place) and (place.parent.is_dir() or not settings.url.strip()):
        empty = ScratchStore(f"sqlite:///{place.absolute()}")
        doubt = f"{empty.name} does not exist yet; is that the right store?"
        if required:
            raise SettingsError(doubt)
        yield empty
        note(doubt)
    else:
        with open_store(settings) as store:
            yield store
