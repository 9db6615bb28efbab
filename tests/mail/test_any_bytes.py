import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzz import mail_checks
from fuzz.seeds import FRAGMENTS, MAIL_SEEDS, MESSAGE
from spamd.mail.reader import read_mail

each_check = pytest.mark.parametrize("check", mail_checks.CHECKS)
near_mail = st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=3), max_size=40).map(b"".join)


@each_check
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(data=near_mail)
def test_the_parsers_keep_their_promises_on_jumbled_mail(check, data):
    check(data)


@each_check
def test_the_parsers_keep_their_promises_on_the_seeds(check):
    for seed in MAIL_SEEDS:
        check(seed)


def test_a_block_may_end_at_any_byte():
    message = MESSAGE.partition(b"\n")[2].replace(b"\n", b"\r\n")
    expected = read_mail(message)
    for position in range(len(message)):
        assert read_mail(mail_checks.cut_at(message, position)) == expected
