"""A part of `make bench`: the milter with every check on, beside rspamd's milter with its stock modules."""

import re
from contextlib import ExitStack

from benchmarks import load, milter_client
from benchmarks.cpu import Contender, Forms, cpu_each, report, write_index
from benchmarks.peers import StockRspamd
from tests.support.corpora import corpus
from tests.support.dns import Dnsmasq
from tests.support.signing import key_pair, signed
from tests.support.smtpclient import for_smtp

_CLIENT, _DOMAINS = "192.0.2.1", [f"sender{number}.example" for number in range(20)]
_TAUGHT, _MOST_CPU = 1_000, 0.25
_SETTINGS = {
    "senders": {"own_domains": ["example.org"], "protected_names": ["Jane Doe"]},
    "blocklist": [{"zone": "bl.example"}, {"zone": "dbl.example", "kind": "domain"}],
    "rule": [{"name": "gift cards", "body": "gift card", "weight": 1}],
}


def _records():
    yield from (("2.0.0.127.bl.example", "A", "127.0.0.2"), ("test.dbl.example", "A", "127.0.1.2"))
    for domain in _DOMAINS:
        yield from ((domain, "TXT", f"v=spf1 ip4:{_CLIENT} -all"), (domain, "MX", f"out.{domain}"))
        yield from ((f"out.{domain}", "A", _CLIENT), (f"_dmarc.{domain}", "TXT", "v=DMARC1; p=reject"))
        yield f"rsa._domainkey.{domain}", "TXT", key_pair("rsa")[1]


def _signed_by(domain, raw):
    """The message with a From address at this domain, as the domain's server would send it."""
    head, blank, body = for_smtp(re.sub(rb"\AFrom .*\n", b"", raw)).partition(b"\r\n\r\n")
    head = re.sub(rb"(?im)^from:.*\n(?:[ \t].*\n)*", b"", head + b"\r\n").removesuffix(b"\r\n")
    raw = signed(f"From: news@{domain}\r\n".encode() + head + blank + body, domain)
    return Forms(raw, b"", milter_client.events_of(raw, _CLIENT, f"out.{domain}", f"bounces@{domain}"))


def compare(bounds, folder, messages):
    labelled = corpus("spamassassin")
    taught, later = labelled[-messages - _TAUGHT : -messages], labelled[-messages:]
    folder.mkdir()
    with ExitStack() as stack:
        dns = stack.enter_context(Dnsmasq(_records()))
        ours = Contender(
            stack, folder, write_index(folder / "index", taught), _SETTINGS | {"dns": dns.settings}
        )
        rspamd = stack.enter_context(StockRspamd(dns.address))
        load.drive(lambda each: rspamd.learn(each[1].read_bytes(), each[0] == "spam"), taught)

        def theirs(mail):
            return milter_client.show(rspamd.milter_port, mail.events)

        for name, files in ("spamassassin", later[:300]), ("modern", corpus("modern")):
            mail = [
                _signed_by(_DOMAINS[n % len(_DOMAINS)], path.read_bytes())
                for n, (_, path) in enumerate(files)
            ]
            for who, scan in ("spamd", ours.milter), ("rspamd", theirs):
                passed = sum(b"dkim=pass" in b"".join(scan(each)) for each in mail)
                bounds.at_least(f"{name}, signatures that {who} passes", passed / len(mail), 0.95)
            costs = cpu_each([(ours.pids, ours.milter), (rspamd.pids, theirs)], mail)
            ratio = report(f"{name}, the milter with every check", *costs, "ms", "stock rspamd")
            bounds.at_most(f"{name}, ratio of CPU with every check", ratio, _MOST_CPU)
