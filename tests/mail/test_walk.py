"""The compiled walk through a page gives exactly what the Python code gives, at the same cost."""

from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamd import kernels
from spamd.mail.budget import MAX_WORK, Budget
from spamd.mail.html import reader
from spamd.mail.html.walk import walk
from spamd.mail.reader import read_mail
from tests.support.corpora import corpus
from tests.support.pages import generated_page

pytestmark = pytest.mark.kernels

PIECES = (
    *("word", "two words", " ", "\n", "<p>", "</p>", "<br>", "<b>", "</b>", "</div>", "</a>", "<table><td>"),
    *("<a href=x>", "<a>", "<i hidden>", "<template>", "</template>", "<xml>", "</xml>", "<bdo dir=rtl>"),
    *("<td bgcolor=black>", "<td bgcolor>", "<font color=white>", "<body text=white>", "<i class=a id=b>"),
    *("<div style='text-indent:-9999px'>", "<span style='visibility:hidden'>", "<!--[if mso]><b>old-->"),
    "<style>.a b, #b > p {display:none}</style>",
)


def the_python_walk():
    return mock.patch.object(reader, "walk", kernels.references[walk])


def assert_walked_alike(pieces, units=MAX_WORK):
    page = reader.render(pieces, compiled := Budget(units))
    with the_python_walk():
        assert (reader.render(pieces, reference := Budget(units)), reference.left) == (page, compiled.left)


@settings(max_examples=400)
@given(
    st.lists(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), min_size=1, max_size=2),
    st.sampled_from([MAX_WORK, 150]),
)
def test_jumbled_markup_is_walked_alike(pieces, units):
    assert_walked_alike(pieces, units)


def test_generated_pages_are_walked_alike():
    for seed in range(100):
        assert_walked_alike([generated_page(seed)])


def test_real_pages_are_walked_alike():
    for _, path in corpus("modern"):
        mail = read_mail(path.read_bytes())
        with the_python_walk():
            assert read_mail(path.read_bytes()) == mail
