import pytest

from spamd.journal.journal import Journal
from tests.support.postgres import PostgresServer


@pytest.fixture(scope="session")
def postgres():
    with PostgresServer() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def place(request, tmp_path):
    if request.param == "sqlite":
        return tmp_path / "journal.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def journal(place):
    with Journal(place) as journal:
        yield journal
