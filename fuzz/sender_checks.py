"""What must hold of the parsers that say who sent a message, for any bytes."""

import contextlib
import math

from spamd.checks.check import Case, Site
from spamd.checks.runner import Runner
from spamd.config.schema import SenderSettings, Settings
from spamd.config.users import Users
from spamd.core import Arrival, Recipient
from spamd.errors import SettingsError
from spamd.mail.links import link_domains
from spamd.mail.other_filters import other_verdict
from spamd.mail.reader import read_mail
from spamd.senders.entries import read_entry
from spamd.senders.letters import Letter
from spamd.senders.list_files import read_list_file
from spamd.senders.outgoing import header_addresses, read_outgoing
from spamd.senders.results import read_report

SENDER_SEEDS = [
    b'mx.example.net 1; dkim=pass (good (very) \\) sig) header.d=a.example header.b="x;y"; dmarc=fail',
    b'spf=pass (sender IP is 192.0.2.1) smtp.mailfrom="a b"@xn--bcher-kva.example;dmarc=none header.from=a.b',
    '"Jаne \\"D\\" Doe" <jane+x@bücher.example>, =?utf-8?q?b=40example.net?= (c) \u202eeoD'.encode(),
    b"from a (b [IPv6:2001:db8::1]) by mx.example.net; <one@example.net> <two @example.net>",
    b"mailto:*@*.example.co.uk",
    b'blacklist_from *@a.example\n192.0.2 REJECT no\n"Lee, Ann" <ann@b.example>; c.example # old',
]
_FIELDS = b"Received Received Authentication-Results From To Message-ID References Auto-Submitted".split()
_SENDERS = SenderSettings(
    authserv_ids=("mx.example.net", "microsoft365"),
    own_domains=("example.net",),
    protected_names=("Jane Doe",),
    exempt_recipients=("abuse@",),
)


class _Nothing:
    def get_all(self, keys):
        return [0] * len(keys)


_USERS = Users(frozenset(), {})
_RUNNER = Runner(
    Site(Settings(senders=_SENDERS), _USERS, _Nothing(), _Nothing(), lambda *_: None, lambda *_: False, None)
)


def authors(data: bytes) -> None:
    value = data.replace(b"\n", b" ").replace(b"\r", b" ")
    for names in (_FIELDS, _FIELDS[2:]):
        mail = read_mail(b"".join(b"%s: %s\n" % (name, value) for name in names) + b"\ntext\n")
        recipients = [Recipient("ann", "ann")]
        case = Case(mail, Arrival(recipients=("ann",)), tuple, recipients, math.inf, None, None, recipients)
        _RUNNER.run_blocking(case)
        assert not case.unfinished
        author = case.author
        (author.address + author.other_server_id + author.reply_to).encode()
        letter = Letter.of(read_outgoing(mail, Arrival()), Arrival(login="ann"), [], False, _USERS)
        assert all(letter.own_keys() + letter.trust_keys(header_addresses(mail)))


def quoted_results(data: bytes) -> None:
    """Text that a server has quoted properly, or put in a comment, never becomes a result."""
    escaped = data[:1000]
    for special in (b"\\", b'"', b"(", b")"):
        escaped = escaped.replace(special, b"\\" + special)
    report = read_report(b'mx; spf=fail (%s) smtp.mailfrom="%s"@evil.example' % (escaped, escaped))
    assert report.results == [("spf", "fail", "evil.example")]


def list_entries(data: bytes) -> None:
    with contextlib.suppress(SettingsError):
        entry = read_entry(data.decode(errors="surrogateescape"))
        assert " " not in entry and entry.encode()


def list_files(data: bytes) -> None:
    with contextlib.suppress(SettingsError):
        entries = read_list_file(data.decode(errors="replace"), "block").entries
        assert all(read_entry(entry) == entry for entry in entries)


def links_and_flags(data: bytes) -> None:
    """The domains that go to the DNS lists, and another filter's verdict."""
    value = data.replace(b"\n", b" ")
    mail = read_mail(b"X-Spam-Status: %s\nX-Spam: %s\n\nhttp://%s" % (value, value, data))
    other_verdict(mail)
    assert not any(set(domain) & set("/@ ") for domain in link_domains(mail))


CHECKS = (authors, quoted_results, list_entries, list_files, links_and_flags)
