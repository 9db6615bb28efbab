"""What a mail front does to a message, given its verdict. Every front asks here, so that all agree."""

from collections.abc import Iterator

import msgspec

from spamd.config.schema import PolicySettings
from spamd.core import Arrival, Verdict
from spamd.mail.header.verdicts import EVERY_VERDICT, OUR_VERDICT, VerdictNames
from spamd.mail.rewrite import rewrite
from spamd.scan import policy


class Treatment(msgspec.Struct, frozen=True):
    """The default leaves the message as it is."""

    removes: VerdictNames | None = None
    headers: tuple[tuple[str, str], ...] = ()
    subject_prefix: str = ""
    rejects: bool = False

    def apply(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        return rewrite(chunks, self.headers, self.subject_prefix, self.removes) if self.removes else chunks


def treatment_of(verdict: Verdict, arrival: Arrival, settings: PolicySettings) -> Treatment:
    if arrival.direction == "outbound":
        return Treatment()
    return Treatment(
        OUR_VERDICT if settings.shadow else EVERY_VERDICT,
        tuple(policy.verdict_headers(verdict, settings)),
        policy.subject_prefix(verdict, settings).strip(),
        policy.rejects(verdict, settings),
    )
