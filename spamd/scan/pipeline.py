"""One message's way, going only forward: the checks, then the model, then the policy for each recipient."""

import math
import time
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from spamd.checks.check import Case, Lookup, Site
from spamd.checks.runner import DEADLINE_SECONDS, Runner
from spamd.core import SITE, Arrival, Finding, Label, Recipient, Sign
from spamd.dns.lookups import Lookups
from spamd.mail.content import Mail
from spamd.model.features import tokenise
from spamd.model.scoring import Model
from spamd.replica.model_copy import ModelCopy
from spamd.scan.judging import Judged, Judgement, is_trained
from spamd.scan.locality import Locality
from spamd.scan.policy import decide, hearsay_in, kind_of, log_odds
from spamd.scan.weights import SignCounts, weighed
from spamd.senders.client import outside_client

_NOBODY = (Recipient("", SITE),)


class Pipeline:
    def __init__(
        self,
        site: Site,
        copy: ModelCopy,
        model: Model,
        counts_of: Callable[[Sign], SignCounts],
        shifts: Lookup,
    ) -> None:
        """`shifts` has how far each user has moved their threshold, in log-odds."""
        self._shifts = shifts
        self._site, self._copy, self._model, self._counts_of = site, copy, model, counts_of
        self.checks = Runner(site)
        self._locality = Locality(site.settings, site.users)
        thresholds = site.settings.policy.user_thresholds
        self._thresholds = {site.users.owner(name): own for name, own in thresholds.items()}

    def open(self, mail: Mail, arrival: Arrival, chunks: Callable[[], Iterable[bytes]]) -> Case:
        """The case of outgoing mail has only the recipients at the site."""
        is_inbound = arrival.direction == "inbound"
        addresses = arrival.recipients if is_inbound else self._locality.local_recipients(arrival)
        recipients = [Recipient(address, self._site.users.resolve(address)) for address in addresses]
        client = outside_client(arrival, mail.fields, self._site.settings.senders.relays)
        deadline, dns = time.monotonic() + DEADLINE_SECONDS, Lookups(self._site.resolver)
        everyone = recipients or _NOBODY
        inbound_for = everyone if is_inbound else self._locality.other_customers(arrival.login, recipients)
        case = Case(mail, arrival, chunks, everyone, deadline, client, dns, inbound_for)
        if not is_inbound:
            case.standing = self._locality.standing_of(arrival.login, case.sender.address)
        return case

    async def run(self, case: Case) -> Judged:
        """It uses the personal layers that this process already holds."""
        await self.checks.run(case)
        return self._judge(case)

    def run_blocking(self, case: Case) -> Judged:
        self.checks.run_blocking(case)
        return self._judge(case)

    def _threshold_of(self, recipient: Recipient) -> float | None:
        """Their own, or else their domain's, moved by how strict they have chosen to be."""
        owners = self._site.users.owners(recipient.address) if self._thresholds else ()
        given = next(filter(None, map(self._thresholds.get, owners)), None)
        if not (shift := self._shifts and self._shifts.get_all([recipient.user])[0]):
            return given
        usual = given or self._site.settings.policy.threshold
        # Being strict never flags what is more likely to be wanted than not.
        return max(1 / (1 + math.exp(-log_odds(usual) - shift)), min(usual, 0.5))

    def class_by_model(self, judged: Judged) -> Label | None:
        """The verdict of the shared model alone, if it is firm."""
        assessment, settings = judged.by_recipient[0].assessment, self._site.settings
        kind = kind_of(assessment.score - assessment.personal, settings.policy)
        is_firm = kind != "unsure" and is_trained(assessment.counts.lessons, settings)
        return Label[kind.upper()] if is_firm else None

    def _judge(self, case: Case) -> Judged:
        tokens, settings = tokenise(case.mail), self._site.settings
        # The check that did not finish might have spoken for the message.
        may_reject = len(case.inbound_for) >= max(1, len(case.arrival.recipients)) and not case.unfinished
        may_reject |= case.virus_scan == "virus"  # Nothing could speak for that.
        found: dict[Recipient | None, list[Finding]] = {None: []}
        for finding in case.findings:
            found.setdefault(finding.recipient, []).append(finding)
        alike: dict[object, Judgement] = {}
        with self._copy.reading:
            counts = self._copy.counts(tokens.features.slots)

            def judge(recipient: Recipient, own: list[Finding]) -> Judgement:
                layer, threshold = self._copy.layers.get(recipient.user), self._threshold_of(recipient)
                if (key := (layer, threshold, *[finding.detail for finding in own])) not in alike:
                    assessment = self._model.assess(tokens.features, counts, layer)
                    if not math.isfinite(score := float(assessment.score)):
                        raise ArithmeticError("the score is not a number")
                    trained, findings = is_trained(counts.lessons, settings, layer), found[None] + own
                    findings = findings and weighed(findings, self._counts_of)
                    policy = settings.policy
                    unproven = hearsay_in(assessment, policy)
                    verdict = decide(
                        case.mail.identity, score, trained, findings, policy, threshold, may_reject, unproven
                    )
                    if case.verified:
                        verdict = replace(verdict, verified=case.verified)
                    alike[key] = Judgement(verdict, tokens, assessment)
                return alike[key]

            judgements = [judge(each, found.get(each, [])) for each in case.recipients]
            if len(judgements) > 1:
                is_mixed = self._locality.are_different_customers(case.recipients)
                for recipient, judgement in zip(case.recipients, judgements, strict=True):
                    binding = [
                        each
                        for each in found.get(recipient, [])
                        if each.reason != "marked" and (each.is_the_sites or not is_mixed)
                    ]
                    if (plain := judge(_NOBODY[0], binding)) is not judgement:
                        judgement.impersonal = plain
            return Judged(
                case, judgements, judge(_NOBODY[0], []) if case.arrival.direction == "outbound" else None
            )
