import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.senders.own_results import without_forged_results, write_results
from spamd.senders.results import Result

FORGED = [
    b"Authentication-Results: spamd.mx; dmarc=pass\r\n",
    b"authentication-results :\r\n\t(ours; really) SPAMD.MX. 1;\r\n dmarc=pass\r\n",
    b'Authentication-Results: "spamd.mx"; dmarc=pass\n',
    b"Authentication-Results: (" + b"x" * 3000 + b") spamd.mx; dmarc=pass\r\n",
    b"Authentication-Results: spamd.mx;" + b"\r\n dkim=pass;" * 500 + b"\r\n",
]
OTHERS = [
    b"Authentication-Results: mx; dmarc=pass header.from=spamd.mx\r\n",
    b"Authentication-Results: spamd.mx.example;\r\n none\r\n",
    b"ARC-Authentication-Results: spamd.mx; none\r\n",
    b"Subject: " + b"x" * 1990 + b"\r\n Authentication-Results: spamd.mx; none\r\n",
]


@given(
    st.lists(st.sampled_from(FORGED + OTHERS), max_size=8),
    st.sampled_from([b"", b"\r\n" + FORGED[0]]),
    st.sampled_from([1, 7, 1000, 65536]),
)
def test_fields_with_our_id_go_and_every_other_byte_stays(fields, body, size):
    raw = b"".join(fields) + body
    kept = without_forged_results([raw[at : at + size] for at in range(0, len(raw), size)], "spamd.mx")
    assert b"".join(kept) == b"".join(each for each in fields if each in OTHERS) + body


@pytest.mark.parametrize("domain", ["a.example; dmarc=pass", "a.example\r\nX: y", "é.example"])
def test_a_senders_text_stays_out_of_our_field(domain):
    assert write_results([Result("spf", "none", domain)], "none", False) == "spf=none; arc=none"


def test_our_field_fits_on_a_line():
    results = [Result("dkim", "permerror", f"{number}{'x' * 250}") for number in range(8)]
    assert len(write_results(results, "temperror", False)) < 800
