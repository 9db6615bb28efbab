import pytest
from hypothesis import given
from hypothesis import strategies as st

from fuzz.verify_checks import CHECKS, VERIFY_SEEDS
from spamd.kernels import references
from spamd.verify.canonical import canonical_lines

words = [word + b" " for seed in VERIFY_SEEDS for word in seed.split()]
spaces = st.sampled_from([b" ", b"\t", b"\r", b"\n", b"\r\n"])
texts = st.lists(st.sampled_from(words + VERIFY_SEEDS) | spaces | st.binary(max_size=2)).map(b"".join)


@pytest.mark.parametrize("check", CHECKS)
@given(texts)
def test_no_bytes_upset_the_checks_of_senders(check, data):
    check(data)


@pytest.mark.kernels
@given(texts, st.booleans())
def test_the_compiled_canonical_form_is_the_python_one(data, is_relaxed):
    assert canonical_lines(data, is_relaxed) == references[canonical_lines](data, is_relaxed)
