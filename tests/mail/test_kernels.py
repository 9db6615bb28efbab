"""The compiled scanners give exactly what the Python code gives."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamd import kernels
from spamd.mail.blocks import to_lf
from spamd.mail.header.scanner import (
    LONGEST_ORDINARY,
    MAX_FIELD,
    MOST_ORDINARY_FIELDS,
    leading_fields,
    ordinary_fields,
)
from spamd.mail.header.verdicts import EVERY_VERDICT, OUR_VERDICT, without_verdicts
from tests.support.corpora import corpus

pytestmark = pytest.mark.kernels

HEADER = [
    b"\nTo",
    b"\nTo:",
    b"\nx-SPAM:",
    b"\n ",
    b"\n\t",
    b"\n",
    b"\n\n",
    *(bytes([b]) for b in b": \t\r\x0b\xe9A"),
]
VERDICTS = [*HEADER, b"\nX-Spam", b"\nx-spamD-", b"\nX-Spamd-Result", b"bAr", b"\nx\rspam"]
VERDICTS += [b"a" * 448, b"a" * 451, b" " * 89, b"\n--", b"\nFrom ", b"\n>From "]
OWNERS = ["message", "part", "attached message"]


def assert_alike(kernel, *arguments):
    assert kernel(*arguments) == kernels.references[kernel](*arguments)


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(HEADER), max_size=12).map(b"".join))
def test_any_header_is_split_alike(header):
    assert_alike(ordinary_fields, header)
    assert_alike(ordinary_fields, b"\nFrom:" + header + b"\n\n")


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(VERDICTS), min_size=1, max_size=12).map(b"".join), st.booleans())
def test_fields_are_found_and_verdicts_dropped_alike(header, is_dropping):
    for owner in OWNERS:
        assert_alike(leading_fields, header, owner)
    for names in EVERY_VERDICT, OUR_VERDICT:
        assert_alike(without_verdicts, header, names, is_dropping)


def test_every_mix_of_line_ends_is_read_alike():
    for size in range(8):
        for data in itertools.product(b"\r\na", repeat=size):
            assert_alike(to_lf, bytes(data))


@pytest.mark.parametrize("over", range(-3, 3))
def test_each_limit_of_a_verdicts_name_is_the_same(over):
    for name in (
        b"X-Spam" + b"a" * (900 + over),
        b"X-Spam\r" + b"a" * (900 + over),
        b"X-Spamd-Bar" + b" " * (90 + over),
    ):
        for end, names in itertools.product([b"", b":", b": a\nb", b"\nb"], [EVERY_VERDICT, OUR_VERDICT]):
            assert_alike(without_verdicts, b"\n" + name + end, names, False)


@pytest.mark.parametrize("over", [-1, 0, 1])
def test_each_limit_of_an_ordinary_header_is_the_same(over):
    filler = b"\nA:" + b"x" * 1021
    for header in (
        b"\nA:" + b"x" * (MAX_FIELD - 4 + over) + b"\n y",
        b"\nA:" * (MOST_ORDINARY_FIELDS + over),
        b"\n" + b"A" * (900 + over) + b":",
        b"\nA" + b" " * (90 + over) + b":",
        (filler * 31).ljust(LONGEST_ORDINARY - 1 + over, b"x"),
    ):
        assert_alike(ordinary_fields, header + b"\n\nbody")
        for owner in OWNERS:
            assert_alike(leading_fields, header + b"\n\nbody", owner)
        assert (ordinary_fields(header + b"\n\nbody") is None) == (over > 0)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["spamassassin", "enron1", "enron3", "enron5", "nvdimm", "turkish", "sms"])
def test_each_corpus_is_scanned_alike(name):
    for _, path in corpus(name)[::5]:
        raw = path.read_bytes()
        assert_alike(ordinary_fields, b"\n" + raw)
        assert_alike(ordinary_fields, raw[raw.find(b"\n") :])
