"""The compiled tokeniser gives exactly what the Python code gives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamd import kernels
from spamd.mail.reader import read_mail
from spamd.model.features import groups
from spamd.model.features.fields import CHUNKS, SHAPES, WORDS, fields_of
from spamd.model.features.hashing import hash_fields
from tests.support.corpora import corpus

pytestmark = pytest.mark.kernels

GROUP = st.sampled_from([groups.HEADER, groups.SUBJECT, groups.BODY, groups.BODY + groups.RECASED])
TEXT = st.binary() | st.lists(st.sampled_from([b"a", b"B", b" ", b"\xff\0", b"x" * 9000])).map(b"".join)
FIELD = st.tuples(st.sampled_from(["", "from", "é"]), GROUP, st.sampled_from([WORDS, CHUNKS, SHAPES]), TEXT)


def assert_hashed_alike(fields):
    for compiled, reference in zip(hash_fields(fields), kernels.references[hash_fields](fields), strict=True):
        assert compiled.dtype == reference.dtype
        assert np.array_equal(compiled, reference)


@settings(max_examples=300)
@given(st.lists(FIELD, min_size=1, max_size=6))
def test_any_fields_are_hashed_alike(fields):
    assert_hashed_alike(fields)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["spamassassin", "enron1", "enron3", "enron5", "nvdimm", "turkish", "sms"])
def test_each_corpus_is_hashed_alike(name):
    for _, path in corpus(name)[::40]:
        assert_hashed_alike(fields_of(read_mail(path.read_bytes())))
