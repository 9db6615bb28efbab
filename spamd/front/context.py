"""What a worker hands to its fronts, and what they share: the admission check and the log lines."""

import time
from dataclasses import dataclass, field
from logging import INFO, WARNING

from spamd.config.prepared import Prepared
from spamd.config.schema import Settings
from spamd.core import Arrival, Verdict
from spamd.front.pacing import Pacer
from spamd.logs import event
from spamd.metrics import Metrics, Refusal
from spamd.service.service import Service

_RECIPIENTS_LOGGED = 20
NOT_ADMITTED: dict[Refusal, str] = {
    "network": "this address is not in [access] networks",
    "connections": "too many connections",
}


@dataclass(slots=True)
class FrontContext:
    service: Service
    metrics: Metrics
    token: str
    prepared: Prepared
    """Settings and certificates. The worker replaces them on SIGHUP, so read them for each message."""
    pacer: Pacer = field(default_factory=Pacer)

    @property
    def settings(self) -> Settings:
        return self.prepared.settings

    def sends_outgoing_mail(self, client_address: str) -> bool:
        """Whether the mail of this client of the mail server is the site's own, even without a login."""
        networks = self.settings.access.outgoing_networks
        return bool(networks.members and client_address) and networks.admit((client_address, 0))

    def check_admission(self, front: str, peer: object, open_connections: int) -> Refusal | None:
        """None if a new connection may be served. Otherwise the reason, which is counted and logged."""
        if not self.settings.access.networks.admit(peer):
            reason: Refusal = "network"
        elif open_connections >= self.settings.limits.max_connections:
            reason = "connections"
        else:
            return None
        self.log_refusal(front, peer, reason, NOT_ADMITTED[reason])
        return reason

    def log_refusal(self, front: str, peer: object, reason: Refusal, detail: str, queue_id: str = "") -> None:
        self.metrics.refused(reason)
        where = {"queue_id": queue_id or None, "peer": peer[0] if isinstance(peer, tuple) else "unix"}
        event("refused", WARNING, front=front, **where, reason=reason, detail=detail)


def log_message(
    front: str,
    verdict: Verdict,
    queue_id: str | None,
    started: float,
    result: str,
    arrival: Arrival | None = None,
) -> None:
    """Write a message's one log line. `started` is from time.monotonic; `result` is a word or a code."""
    outcome: dict[str, object] = {
        "id": verdict.identity,
        "verdict": verdict.kind,
        "score": round(verdict.score, 2),
    }
    outcome |= {"result": result, "ms": round((time.monotonic() - started) * 1000, 1)}
    outcome["reason"] = verdict.reason
    if arrival and arrival.direction == "outbound":
        outcome["direction"] = arrival.direction
    if arrival:
        outcome["sender"] = "<>" if arrival.sender == "" else arrival.sender
        more = len(arrival.recipients) - _RECIPIENTS_LOGGED
        named = ",".join(arrival.recipients[:_RECIPIENTS_LOGGED])
        outcome |= {"recipients": named or None, "more_recipients": more if more > 0 else None}
    event("message", INFO, front=front, queue_id=queue_id or "-", **outcome)
