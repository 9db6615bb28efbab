"""Where the journal is. No message from here quotes a URL, since it may hold a password."""

from pathlib import Path

from spamd.config.schema import Settings, data_folder
from spamd.errors import SettingsError
from spamd.store.urls import parse_url


def place_of(settings: Settings) -> Path | str:
    """A SQLite file, or the URL of a PostgreSQL database.

    By default it lies beside a SQLite store, so that each store has its own and commands find it.
    """
    url, store = settings.journal.url.strip(), parse_url(settings.store.url)
    scheme, _, rest = url.partition("://")
    if not url:
        if isinstance(store, Path):
            return store.with_name(f"{store.stem}.journal.db")
        return data_folder() / f"{settings.store.prefix}.journal.db"
    if scheme.lower() in ("postgresql", "postgres") and rest:
        return f"postgresql://{rest}"
    if scheme.lower() != "sqlite" or not rest.startswith("/") or rest in ("/", "/:memory:"):
        raise SettingsError("[journal] url must be sqlite:////path/journal.db or postgresql://USER@HOST/NAME")
    if isinstance(store, Path) and Path(rest[1:]).resolve() == store.resolve():
        raise SettingsError("[journal] url names the store's own file; choose another")
    return Path(rest[1:])
