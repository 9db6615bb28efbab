import pytest

from fuzz.file_checks import CHECKS, FILE_SEEDS


@pytest.mark.parametrize("check", CHECKS)
def test_the_file_parsers_raise_only_their_own_errors_on_seeds_that_are_cut_short(check):
    for seed in FILE_SEEDS:
        for end in range(len(seed), -1, -max(1, len(seed) // 25)):
            check(seed[:end])
