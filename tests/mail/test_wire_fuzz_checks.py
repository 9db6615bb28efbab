import pytest

from fuzz.wire_checks import CHECKS, WIRE_SEEDS


@pytest.mark.parametrize("check", CHECKS)
def test_the_protocol_parsers_keep_their_promises_on_every_start_of_a_seed(check):
    for seed in WIRE_SEEDS:
        for end in range(len(seed) + 1):
            check(seed[:end])
