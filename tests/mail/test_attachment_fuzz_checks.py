import pytest

from fuzz.attachment_checks import ATTACHMENT_SEEDS, CHECKS


@pytest.mark.parametrize("check", CHECKS)
def test_the_parsers_of_attachments_take_seeds_that_are_cut_short(check):
    for seed in ATTACHMENT_SEEDS:
        for end in range(len(seed), -1, -max(3, len(seed) // 50)):
            check(seed[:end])
