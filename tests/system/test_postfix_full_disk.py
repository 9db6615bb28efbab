"""A limit on the size of the daemon's files stands in for a full disk: writes past it fail."""

import contextlib
import resource

from tests.support.daemon import Daemon
from tests.support.nexthop import NextHop
from tests.support.ports import wait_until
from tests.support.postfix import Postfix
from tests.support.samples import sample, train

HAM = sample("ham")


@contextlib.contextmanager
def full_disk(daemon, room):
    before = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (room, before[1]))
    yield
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, before)


def test_a_full_disk_defers_large_mail_and_feedback_and_corrupts_nothing(tmp_path):
    large = HAM + b"bulk\r\n" * 200_000
    with (
        NextHop() as hop,
        train(Daemon(tmp_path, smtp={"relay": hop.address})) as daemon,
        Postfix(hop.port, snippets=["after-queue"], ports={10025: daemon.ports["smtp"]}) as postfix,
    ):

        def teach(number):
            return daemon.request("POST", "/v1/feedback/spam", sample("spam", number))[0]

        with full_disk(daemon, 300_000):
            postfix.send(large)
            wait_until(lambda: "452 4.3.1" in postfix.log(), "a deferral")
            taught = next(number for number in range(1_000) if teach(number) != 200)
            assert teach(taught) in (200, 503)
            postfix.send(HAM)
            assert hop.wait_for(1)[0].data.endswith(HAM)
            assert hop.delivered[0].header("X-Spamd-Verdict") == ["ham"]
        assert hop.wait_for(2)[1].data.endswith(large)
        wait_until(lambda: teach(taught) == 200, "feedback to be taken again")
        assert daemon.metric("spamd_feedback_total", result="unavailable") >= 1
        assert daemon.metric("spamd_refusals_total", reason="spool") >= 1
        assert daemon.run("verify").returncode == 0
        assert f'"spam": {100 + taught + 1}' in daemon.run("stats", "--json").stdout
