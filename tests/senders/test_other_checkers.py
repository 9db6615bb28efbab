"""The fields that Microsoft 365, OpenDMARC and Exim really write."""

import pytest

from spamd.config.addresses import Networks
from tests.support.senders import case, configure, ruling

EXIMS_HOP = b"Received: from gw ([192.0.2.7]) by mx.example.org with esmtp (Exim 4.96) id 1a; today\n"


def reason(filter, raw, server_id, **senders):
    configure(filter, authserv_ids=(server_id,), own_domains=("example.org",), **senders)
    filter.lists.add("customer.example", "allow")
    return ruling(filter, raw, "ann@example.org")[1]


@pytest.mark.parametrize("server_id", ["microsoft365", "mx.microsoft.com"])
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("m365-new-allowed-passes", "allowed"),
        ("m365-new-fails-but-senders-own-field-passes", "model"),
        ("m365-new-own-domain-fails", "impersonation"),
        ("m365-colleague", "model"),
    ],
)
def test_microsofts_own_result_counts_under_either_id(trained, server_id, name, expected):
    assert reason(trained, case(name), server_id) == expected


@pytest.mark.parametrize("name", ["opendmarc-dkim-temperror-dmarc-fail", "opendmarc-spf-tempfail-dmarc-fail"])
def test_a_dns_fault_at_the_checker_does_not_make_own_mail_spam(trained, name):
    assert reason(trained, case(name), "mx.example.org") == "model"
    elsewhere = case(name).replace(b"d=example.org", b"d=slow.example")
    elsewhere = elsewhere.replace(b"mailfrom=example.org", b"mailfrom=slow.example")
    assert reason(trained, elsewhere, "mx.example.org") == "impersonation"


def test_a_field_below_exims_received_counts_only_if_a_relay_brought_it(trained):
    raw = EXIMS_HOP + case("exim-senders-own-field")
    assert reason(trained, raw, "mx.example.org") == "model"
    assert reason(trained, raw, "mx.example.org", relays=Networks.parse("192.0.2.7")) == "allowed"
