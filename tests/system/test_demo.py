import os
import re
import signal
import subprocess
import sys
import urllib.request

import pytest

from tests.support.daemon import environment, spawn_spamd
from tests.support.ports import is_open


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


def ports_in(output):
    return [int(port) for port in re.findall(r"127\.0\.0\.1:(\d+)", output)]


def test_the_demo_corrects_a_mistake_undoes_it_and_leaves_nothing_behind(tmp_path, scratch):
    own = {"SPAMD_STORE": f"sqlite:///{tmp_path}/own.db", "SPAMD_CONFIG": str(tmp_path / "missing.toml")}
    done = spawn_spamd(tmp_path, "demo", TMPDIR=str(scratch), **own)
    assert (done.returncode, done.stderr) == (0, "")

    assert "10 of 10 reached the mailbox byte for byte" in done.stdout
    assert re.search(r"^ +ham +[\d.]+% +ham ", done.stdout, re.M)
    assert re.search(r"^ +spam +[\d.]+% +spam ", done.stdout, re.M)
    assert "4. Correct a mistake" in done.stdout
    [truth] = re.findall(r"/v1/feedback/(ham|spam) .*: learned", done.stdout)
    before, after, undone = map(float, re.findall(r"% +score (\S+)", done.stdout))
    assert after > before if truth == "spam" else after < before
    assert undone == before

    assert list(tmp_path.rglob("*")) == [scratch]
    assert [is_open(port) for port in ports_in(done.stdout)] == [False, False]


@pytest.mark.parametrize("ending", ["Ctrl-C", "SIGTERM"])
def test_a_demo_that_stays_serves_its_console_and_cleans_up_when_ended(tmp_path, scratch, ending):
    with subprocess.Popen(
        [sys.executable, "-m", "spamd", "demo", "--stay"],
        env=environment(tmp_path, TMPDIR=str(scratch)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        # A shell's background job starts with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as demo:
        try:
            line = next(line for line in demo.stdout if "The console is at" in line)
            url, token = re.search(r"(http\S+) and the token is (\S+)", line).groups()
            request = urllib.request.Request(
                f"{url}console/recent", headers={"Authorization": f"Bearer {token}"}
            )
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
                assert b"Planning meeting moved to Friday" in response.read()
        finally:
            if ending == "Ctrl-C":
                os.killpg(demo.pid, signal.SIGINT)
            else:
                demo.terminate()
        rest = demo.stdout.read()
    assert demo.returncode == 0 and "Traceback" not in rest
    assert list(scratch.iterdir()) == []
    assert not is_open(ports_in(line)[0])
