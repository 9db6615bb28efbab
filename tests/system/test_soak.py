import pytest

from tests.support.soak import soak

pytestmark = pytest.mark.slow


def test_nothing_is_lost_while_everything_breaks_in_turn(tmp_path):
    checks = soak(tmp_path, messages=500, seed=1)
    assert len(checks) == 17
    assert [description for description, passed in checks.items() if not passed] == []
