"""Reads one Authentication-Results field (RFC 8601, 2.2). Whether to believe it is decided elsewhere."""

import re
from typing import NamedTuple

from spamd.mail.domains import normal_domain
from spamd.mail.header.scanner import MAX_FIELD
from spamd.senders.structured import masked, unmasked

MICROSOFT = "microsoft365"
"""Microsoft 365 writes `mx.microsoft.com` on some mail, and no id on the rest. This stands for both."""


def _property(kind: str, name: str) -> re.Pattern[str]:
    return re.compile(rf" {kind} *+\. *+{name} *+= *+([^ ]++)")


_MOST_RESULTS = 64
_METHOD = re.compile(r"\s*+(dmarc|dkim|spf|auth)\s*+(?:/\s*+1\s*+)?=\s*+([a-z]++)(?!\S)", re.A)
_NAMES_DOMAIN = {
    "dmarc": [_property("header", "from")],
    "dkim": [_property("header", "d"), _property("header", "i")],
    "spf": [_property("smtp", "mailfrom")],  # A pass for smtp.helo says nothing about the author.
    "auth": [],
}


class Result(NamedTuple):
    method: str
    outcome: str
    domain: str | None
    """The domain that it is about, if it names one."""


class ResultsField(NamedTuple):
    server_id: str
    results: list[Result]
    """Of the methods that bear on who wrote the message."""


def normal_id(server_id: str) -> str:
    name = normal_domain(server_id.strip())
    return MICROSOFT if name == "mx.microsoft.com" else name


def read_report(value: bytes) -> ResultsField:
    clauses = masked(value).lower().replace("\t", " ").split(";")
    if len(value) >= MAX_FIELD - 80 and len(clauses) > 1:
        clauses.pop()  # It may have been cut short, leaving example.net of example.net.evil.com.
    if "=" in clauses[0]:
        server_id = MICROSOFT
    else:
        name, *version = clauses.pop(0).split() or [""]
        # OpenDKIM and OpenDMARC can add a slash and the queue id.
        server_id = normal_domain(unmasked(name).partition("/")[0]) if version in ([], ["1"]) else ""
        server_id = "" if server_id == MICROSOFT else normal_id(server_id)
    results = []
    for clause in clauses:
        if found := _METHOD.match(clause):
            outcome = "temperror" if found[2] == "tempfail" else found[2]  # OpenDMARC's word.
            results.append(Result(found[1], outcome, _domain(found[1], clause, found.end())))
    if server_id == MICROSOFT and [each[:2] for each in results] == [("dkim", "none"), ("dmarc", "none")]:
        results = [Result("auth", "pass", None)]  # It checks SPF for all but its own signed-in users.
    return ResultsField(server_id, results[:_MOST_RESULTS])


def _domain(method: str, clause: str, start: int) -> str | None:
    for pattern in _NAMES_DOMAIN[method]:
        values = pattern.findall(clause, start)
        if len(values) > 1:  # The server copied a sender's text without quoting it.
            return ""
        if values:
            return normal_domain(unmasked(values[0]).rpartition("@")[2].removesuffix(">"))
    return None
