from pathlib import Path

import pytest

from spamd.errors import SettingsError
from spamd.store.urls import parse_url


def test_sqlite_urls_name_relative_and_absolute_files(monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", "/data")
    assert parse_url("sqlite:///a.db") == Path("a.db")
    assert parse_url(" SQLite:////var/a.db ") == Path("/var/a.db")
    assert parse_url("") == Path("/data/spamd/spamd.db")


@pytest.mark.parametrize(
    ("url", "addresses", "database", "password", "name"),
    [
        ("redis://host", "host:6379", 0, None, "redis://host"),
        ("redis://:p%40ss@[::1]:7/2", "[::1]:7", 2, "p@ss", "redis://[::1]:7/2"),
        ("rediss://user:a/b@c@host/?db=4", "host:6379", 4, "a/b@c", "rediss://host/"),
        ("unix:///run/r.sock?password=a+b", "unix:/run/r.sock", 0, "a+b", "unix:///run/r.sock"),
        ("redis+sentinel://:pw@a,b:1/mail/3", "a:26379 b:1", 3, "pw", "redis+sentinel://a,b:1/mail/3"),
        ("redis+cluster://a:1,b:2", "a:1 b:2", 0, None, "redis+cluster://a:1,b:2"),
    ],
)
def test_redis_urls_are_read_and_named_without_their_password(url, addresses, database, password, name):
    found = parse_url(url)
    assert " ".join(map(str, found.addresses)) == addresses
    assert (found.database, found.password, found.name) == (database, password, name)


@pytest.mark.parametrize(
    "url",
    [
        "mysql://u:secret@host",
        "u:secret@host:6379",
        "redis://u:secret@host:port",
        "redis://u:secret@",
        "redis://u:secret",
        "redis://u:secret?more@host",
        "redis://u:secret@host/zero",
        pytest.param("redis://u:secret@host/" + "1" * 5000, id="a huge number"),
        "redis://u:secret@a,b",
        "redis+sentinel://u:secret@host",
        "redis+cluster://u:secret@host/1",
        "sqlite://secret.db",
        "unix://secret.sock",
    ],
)
def test_a_wrong_url_is_explained_but_not_quoted(url):
    with pytest.raises(SettingsError, match="the store URL is not valid") as raised:
        parse_url(url)
    assert "secret" not in str(raised.value)
