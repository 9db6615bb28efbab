import gc
import json
import os

import pytest
from hypothesis import HealthCheck, settings

from spamd import kernels, logs
from spamd.journal.journal import Journal
from spamd.metrics import Metrics
from spamd.service.service import Service
from tests.support.daemon import NO_RESOLVER, Daemon
from tests.support.learner import Learner
from tests.support.redis import RedisServer

pytest_plugins = ["tests.support.skips"]

os.environ.update(NO_RESOLVER)
# These only save CPU, in the workers and in what they start. No test needs the public certificate
# authorities, which every TLS context would load, and aiohttp makes two contexts on import.
os.environ.update(SSL_CERT_FILE=os.devnull, OPENBLAS_NUM_THREADS="1")
gc.set_threshold(50_000)
Daemon.forks = True

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The long files go first, so that no run ends with one worker busy and the others idle."""
    items.sort(key=lambda item: item.path.parent.name not in ("system", "release", "page"))
    items.sort(key=lambda item: item.path.name != "test_accuracy.py")


def pytest_collection_finish():
    """The garbage collector need not look through the modules and the tests again."""
    gc.freeze()


def pytest_runtest_logfinish():
    """Each filter holds a large table. Freed at once, its memory serves the next test, which is far cheaper
    than fresh memory.
    """
    gc.collect(1)


def pytest_runtest_setup(item):
    if item.get_closest_marker("kernels") and kernels.which_code_runs() != "compiled":
        pytest.skip("the kernels are not built")


@pytest.fixture
def redis_server(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture
def trained():
    """A Filter on a memory store, taught 100 samples of each class."""
    return Learner(100).filter


@pytest.fixture(scope="session", autouse=True)
def data_folder(tmp_path_factory):
    """What a test leaves at its default place never lands in the real home folder."""
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture
def journal(tmp_path_factory):
    with Journal(tmp_path_factory.mktemp("journal") / "journal.db") as journal:
        yield journal


@pytest.fixture
def metrics():
    return Metrics()


@pytest.fixture
def filter(trained, metrics, journal):
    """The same as the fronts use it."""
    wrapped = Service(trained, metrics, journal)
    yield wrapped
    wrapped.close()


@pytest.fixture
def logged(capsys):
    """A function that returns the events logged in this process since its last call."""
    logs.configure("json", "info")
    yield lambda: [json.loads(line) for line in capsys.readouterr().err.splitlines()]
    logs.configure("text", "warning")
