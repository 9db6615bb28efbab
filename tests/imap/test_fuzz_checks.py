import pytest

from fuzz.imap_checks import CHECKS, IMAP_SEEDS


@pytest.mark.parametrize("check", CHECKS)
def test_urls_and_answers_that_lack_a_byte_raise_only_our_own_errors(check):
    for seed in IMAP_SEEDS:
        for gap in range(0, len(seed) + 1, 2):
            check(seed[:gap] + seed[gap + 1 :])
