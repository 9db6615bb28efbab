import pytest

from spamd.config.prepared import Prepared
from spamd.config.schema import Settings
from spamd.front.context import FrontContext
from tests.support.daemon import TOKEN


@pytest.fixture
def context(filter, metrics):
    return FrontContext(filter, metrics, TOKEN, Prepared.load(Settings()))


@pytest.fixture
def arrivals(filter, monkeypatch):
    """The Arrival of each message that is scanned."""
    seen, scan = [], filter.mail.scan

    def watched(message, arrival, *copies, **options):
        seen.append(arrival)
        return scan(message, arrival, *copies, **options)

    monkeypatch.setattr(filter.mail, "scan", watched)
    return seen
