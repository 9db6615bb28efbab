"""What must hold of the parsers of SPF, DKIM, DMARC, ARC and Received, for any bytes."""

import asyncio
import contextlib
import ipaddress
from typing import get_args

import dns.message

from spamd.config.dns import DnsSettings
from spamd.dns.answer import Answer, RecordType
from spamd.dns.exchange import read_response
from spamd.dns.lookups import Lookups
from spamd.dns.resolver import Resolver
from spamd.senders.client import Client, read_hop
from spamd.senders.own_results import without_forged_results
from spamd.verify.canonical import BodyHasher
from spamd.verify.sender import verify

VERIFY_SEEDS = [
    b"v=spf1 ip4:192.0.2.0/24 ip6:::1 a:%{ir}.%{L2r-}.a.example/24//64 mx ptr include:%{p} redirect=%{d}",
    b"v=DMARC1; p=reject; sp=none; np=quarantine; psd=y; t=y; adkim=s; rua=mailto:a@a.example",
    b"v=DKIM1; k=ed25519; t=s; p=" + b"A" * 43 + b"=",
    b"v=1; a=ed25519-sha256; c=relaxed/simple; d=a.example; s=s; h=from:to; l=1; x=9; cv=none; bh=AA; b=AA",
    b"from a.example ([IPv6:2001:db8::1]:25 helo=b) by m\r\nAuthentication-Results: (a) mx; none\r\n\tb \r\n",
    b"\0\1\x81\x80\0\1\0\1\0\0\0\0\1a\0\0\x10\0\1\xc0\x0c\0\x10\0\1\0\0\0\x3c\0\3\2hi",
]
_CLIENT = Client(ipaddress.ip_address("198.51.100.1"), "out.a.example")


def _verify(raw: bytes, record: bytes, sender: str) -> None:
    resolver = Resolver(DnsSettings())
    resolver.cached = lambda question: Answer((record.decode("latin-1"),) if question[1] == "TXT" else ())
    checking = verify(lambda: [raw], _CLIENT, sender, ["b.a.example"], ["a.example"], Lookups(resolver))
    report = asyncio.run(checking)[0].report
    assert report.isascii() and report.isprintable() and '"' not in report and len(report) < 900


def dns_records(data: bytes) -> None:
    raw = b"DKIM-Signature: %s\nFrom: a@a.example\n\n" % VERIFY_SEEDS[3].replace(b" x=9;", b"")
    for start in (b"", b"v=spf1 ", b"v=DMARC1; "):
        _verify(raw, start + data, "a-b@a.example")


def dns_responses(data: bytes) -> None:
    """The library reads the packet, and may refuse it. What it takes, we must be able to use."""
    with contextlib.suppress(dns.exception.DNSException):
        response = dns.message.from_wire(data)
        if len(response.question) == 1 and response.question[0].rdclass == dns.rdataclass.IN:
            kind = dns.rdatatype.to_text(response.question[0].rdtype)
            if kind in get_args(RecordType):
                assert all(isinstance(each, str) for each in read_response(response, kind)[0].records)


def signatures(data: bytes) -> None:
    raw = b"DKIM-Signature: %s\nARC-Seal: i=1; %s\nARC-Message-Signature: i=1; %s\n" % (data, data, data)
    _verify(raw + b"ARC-Authentication-Results: i=1; %s\n\n" % data, VERIFY_SEEDS[2], data.decode("latin-1"))


def cut_anywhere(data: bytes) -> None:
    """How a message is cut into chunks changes neither its body's hash nor which fields it loses."""
    pieces = [data[at : at + 3] for at in range(0, len(data), 3)]
    for is_relaxed in (False, True):
        whole, cut = BodyHasher(is_relaxed), BodyHasher(is_relaxed)
        whole.feed(data)
        for piece in pieces:
            cut.feed(piece)
        assert whole.finish() == cut.finish()
    assert b"".join(without_forged_results(pieces, "mx")) == b"".join(without_forged_results([data], "mx"))


def hops(data: bytes) -> None:
    read_hop(data)


CHECKS = (dns_records, dns_responses, signatures, cut_anywhere, hops)
