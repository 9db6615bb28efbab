"""A run that has not checked what it should does not end in success."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.bounds import Bounds

SKIPS = {
    "while it is collected": "import pytest\npytest.importorskip('not_installed')\ndef test_it(): pass\n",
    "while it runs": "import pytest\ndef test_it(): pytest.skip('not_installed')\n",
}


@pytest.mark.parametrize("when", SKIPS)
@pytest.mark.parametrize(("ci", "fails"), [("true", True), ("", False)])
def test_a_skipped_test_fails_the_run_in_ci_only(tmp_path, when, ci, fails):
    (tmp_path / "test_skips.py").write_text(SKIPS[when])
    (tmp_path / "test_passes.py").write_text("def test_it(): pass\n")
    variables = {
        "CI": ci,
        "PYTHONPATH": str(Path(__file__).parents[1]),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    command = [sys.executable, "-m", "pytest", "-ra", "-p", "tests.support.skips"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)
    assert "not_installed" in done.stdout
    assert (done.returncode != 0, "skipped in CI" in done.stdout) == (fails, fails)


def test_this_suite_has_that_rule(pytestconfig):
    assert pytestconfig.pluginmanager.has_plugin("tests.support.skips")


@pytest.mark.parametrize(
    ("check", "figure", "target", "status", "printed"),
    [
        (Bounds.at_most, 2, None, 0, "1 of 1 bounds are kept"),
        (Bounds.at_most, 2, 1, 0, "cost: 2, and the target is at most 1"),
        (Bounds.at_most, 3, None, 1, "MISSED cost: 3, and the bound is at most 2"),
        (Bounds.at_most, float("nan"), None, 1, "MISSED cost: nan"),
        (Bounds.at_least, 2, 4, 0, "cost: 2, and the target is at least 4"),
        (Bounds.at_least, 1, None, 1, "MISSED cost: 1, and the bound is at least 2"),
    ],
)
def test_a_benchmark_fails_on_a_missed_bound_and_only_names_an_unmet_target(
    capsys, check, figure, target, status, printed
):
    bounds = Bounds()
    check(bounds, "cost", figure, 2, target)
    with pytest.raises(SystemExit) as ended:
        bounds.finish()
    assert ended.value.code == status
    assert printed in capsys.readouterr().out
