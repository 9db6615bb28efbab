"""What a mail front does to a message, given its verdict. Every front asks here, so that all agree."""

from collections.abc import Iterator
from email.header import Header

import msgspec

from spamd.config.schema import PolicySettings, Settings
from spamd.core import Action, Verdict
from spamd.mail.header.verdicts import EVERY_VERDICT, OUR_VERDICT, VerdictNames
from spamd.mail.rewrite import PREFIX_HEADER, rewrite
from spamd.scan.policy import log_odds
from spamd.senders.own_results import FIELD_NAME, own_id, without_forged_results

SMTP_REPLIES: dict[Action, str] = {
    "reject": "550 5.7.1 Message rejected as spam",
    "defer": "451 4.7.1 This message cannot be accepted now; try again later",
}


class Treatment(msgspec.Struct, frozen=True):
    removes: VerdictNames
    headers: tuple[tuple[str, str], ...] = ()
    subject_prefix: str = ""
    action: Action = "deliver"
    server_id: str = ""
    """The message loses any Authentication-Results that it brought with this id."""

    def apply(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        if self.server_id:
            chunks = without_forged_results(chunks, self.server_id)
        return rewrite(chunks, self.headers, self.subject_prefix, self.removes)


def treatment_of(verdict: Verdict, settings: Settings, is_leaving: bool = False) -> Treatment:
    """Mail that leaves the site gets no verdict, unless it has a virus. It too loses any that it brought."""
    policy, server_id = settings.policy, own_id(settings.senders)
    removes = OUR_VERDICT if policy.shadow else EVERY_VERDICT
    if is_leaving and verdict.reason != "virus":
        return Treatment(removes, action=verdict.action, server_id=server_id)
    headers = verdict_headers(verdict, policy)
    if results := own_results(verdict, settings):
        headers.append((FIELD_NAME, results))
    return Treatment(removes, tuple(headers), subject_prefix(verdict, policy), verdict.action, server_id)


def own_results(verdict: Verdict, settings: Settings) -> str:
    """The value of our Authentication-Results. In shadow mode the other filter's field stays the topmost."""
    server_id = "" if settings.policy.shadow else own_id(settings.senders)
    return f"{server_id}; {verdict.verified.report}" if server_id and verdict.verified else ""


def points(verdict: Verdict, policy: PolicySettings) -> tuple[float, float]:
    """The score and the required score to one decimal, rounded so that only spam reaches the mark."""
    required = round(log_odds(policy.threshold), 1)
    shown = 0.0 if verdict.kind == "unscored" else round(verdict.score, 1)
    if verdict.kind != "spam":
        shown = min(shown, round(required - 0.1, 1))
    return shown + 0.0, required + 0.0


def subject_prefix(verdict: Verdict, policy: PolicySettings) -> str:
    return policy.subject_prefix.strip() if verdict.kind == "spam" and not policy.shadow else ""


def verdict_headers(verdict: Verdict, policy: PolicySettings) -> list[tuple[str, str]]:
    """Our headers, top first. Values are ASCII. In shadow mode the other filter keeps X-Spam-*."""
    headers = []
    if not policy.shadow:
        is_spam = verdict.kind == "spam"
        score, required = points(verdict, policy)
        headers += [
            ("X-Spam-Flag", "YES" if is_spam else "NO"),
            ("X-Spam-Status", f"{'Yes' if is_spam else 'No'}, score={score:.1f} required={required:.1f}"),
        ]
    headers.append(("X-Spamd-Verdict", verdict.kind))
    if verdict.probability is not None:
        headers.append(("X-Spamd-Probability", f"{verdict.probability:.6f}"))
    headers += [("X-Spamd-Id", verdict.identity), ("X-Spamd-Reason", verdict.reason)]
    if prefix := subject_prefix(verdict, policy):
        headers.append((PREFIX_HEADER, _ascii(prefix)))
    return headers


def _ascii(text: str) -> str:
    return text if text.isascii() else Header(text, "utf-8").encode(maxlinelen=900)
