"""Which Authentication-Results are the site's own, and what they say about a domain.

Servers write above what they received, so the topmost report with one of our ids is ours unless it stands
among the sender's own fields. Reports below it may be ours too, as each checker writes its own, or be the
sender's. They never overrule one above, and earn a pass only where there is a sign that they are ours.

None of this replaces RFC 8601, 5: the border must remove incoming reports that bear its id.
"""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from spamd.config.schema import SenderSettings
from spamd.mail.domains import normal_domain, organisation
from spamd.senders.client import read_hop
from spamd.senders.results import MICROSOFT, Result, ResultsField, normal_id, read_report
from spamd.senders.structured import masked

Standing = Literal["passed", "failed", "unvouched", "unknown"]
"""`unvouched` was checked, and nothing passed. `unknown` was not checked, or could not be at the time."""

_MOST_REPORTS, _MOST_HOPS = 16, 32
_AUTHORS_FIELDS = frozenset({b"from", b"to", b"subject"})
_BY = re.compile(r"(?:^|\s)by\s++([^\s;]++)", re.I)
_IP = re.compile(rb"[\[(](?:ipv6:)?+(\d++\.\d++\.\d++\.\d++|[\da-f]*+:[\da-f:.]++)[\])]", re.I)
_INTERNAL = re.compile(rb"(?:::ffff:)?(?:127|10|192\.168|172\.(?:1[6-9]|2\d|3[01]))\.|::1$|f[cde]\w\w:", re.I)
_MICROSOFTS_RELAYS = ("outlook.com", "office365.com", "exchangelabs.com")


class Believed(NamedTuple):
    results: Sequence[Result] = ()
    server_ids: tuple[str, ...] = ()
    other_server_id: str = ""
    """If no report was believed, the id of the topmost."""

    def standing_of(self, domain: str, is_only_author: bool) -> Standing:
        """By DMARC's result, or else by its relaxed alignment (RFC 7489, 3.1)."""
        if not self.results:
            return "unknown"
        said = set()
        for method, outcome, named in self.results:
            if method == "auth":
                said.add((method, outcome))
            elif named is None:
                if method == "dmarc" and (is_only_author or outcome != "pass"):
                    said.add((method, outcome))
            elif named == domain or organisation(named) == organisation(domain):
                said.add((method, outcome))
        is_undecided = any(outcome == "temperror" for _, outcome in said)
        if ("dmarc", "fail") in said:
            # OpenDMARC reports a failure even if a check that might have passed got no answer from DNS.
            return "unknown" if is_undecided else "failed"
        if not said.isdisjoint((("dmarc", "pass"), ("dkim", "pass"), ("spf", "pass"))):
            return "passed"
        if ("auth", "pass") in said or is_undecided:
            return "unknown"
        if ("spf", "fail") in said:
            return "failed"
        return "unvouched" if any(each.method != "auth" for each in self.results) else "unknown"

    def vouched_domains(self) -> list[str]:
        """Those that signed or sent the message, whoever wrote it."""
        passes = [each for each in self.results if each.outcome == "pass" and each.method != "dmarc"]
        return [each.domain for each in passes if each.domain]


class Authenticator:
    def __init__(self, settings: SenderSettings) -> None:
        self._ids = frozenset(map(normal_id, settings.authserv_ids)) - {""}
        self._relays = settings.relays
        relays = _MICROSOFTS_RELAYS if MICROSOFT in self._ids else ()
        names = (*self._ids, *settings.own_domains, *relays) if self._ids else ()
        self._organisations = frozenset(organisation(name.lstrip("@.")) for name in names)

    def believe(self, fields: Sequence[tuple[bytes, bytes]]) -> Believed:
        if not self._ids:
            return Believed()
        hops: list[bytes] = []
        reports: list[ResultsField] = []
        topmost, closing, count = "", None, 0
        for name, value in fields:
            if name == b"authentication-results":
                if (count := count + 1) > _MOST_REPORTS:
                    break
                report = read_report(value)
                topmost = topmost or report.server_id
                if report.server_id in self._ids:
                    reports.append(report)
            elif name == b"received":
                if reports or len(hops) == _MOST_HOPS:
                    closing = value
                    break
                hops.append(value)
            elif name in _AUTHORS_FIELDS:
                break
        if not reports or self._is_past_the_border(hops) or any(map(self._is_exims_border, hops)):
            return Believed(other_server_id=topmost[:100])
        results = reports[0].results
        if len(reports) > 1:
            # DMARC needs the other checks, so a report of DMARC alone has theirs below it.
            are_ours = {each.method for each in results} == {"dmarc"} or (
                closing is not None
                and self._is_ours(_host_of(closing))
                and not self._is_past_the_border([*hops, closing])
            )
            for report in reports[1:]:
                settled = {each.method for each in results} | {"auth"}
                fresh = [each for each in report.results if each.method not in settled]
                results += [each for each in fresh if are_ours or each.outcome == "fail"]
        return Believed(results, tuple({report.server_id: None for report in reports}))

    def _is_past_the_border(self, hops: list[bytes]) -> bool:
        """Whether the last of these Received fields, which stand above a report, is the sender's."""
        if len(hops) < 2:
            return False
        hosts = [_host_of(hop) for hop in hops]
        for hop, host in zip(hops[:-1], hosts, strict=False):
            if host in self._ids and not all(map(_INTERNAL.match, _IP.findall(hop.partition(b" by ")[0]))):
                return True
        last = hosts[-1]
        return not (
            self._is_ours(last) or last == "localhost" or organisation(last) == organisation(hosts[0])
        )

    def _is_exims_border(self, received: bytes) -> bool:
        """Exim writes its results above its Received field, so what stands below came with the message."""
        if b"(Exim " not in received:
            return False
        hop = read_hop(received)
        return not (hop and hop.address in self._relays)

    def _is_ours(self, host: str) -> bool:
        return organisation(host) in self._organisations


def _host_of(received: bytes) -> str:
    """The server that wrote it. A client's HELO name comes earlier in the field, and may be "by"."""
    names = _BY.findall(masked(received).partition(";")[0])
    return normal_domain(names[-1]) if names else ""
