"""Mail that another filter has flagged stays flagged. Its "not spam" earns nothing: anyone can write that."""

from spamd.checks.check import Case, Check, Findings
from spamd.config.schema import PolicySettings
from spamd.core import Finding
from spamd.mail.other_filters import OtherVerdict

_FLAGGED = Finding(
    "upstream", "another filter flagged it as spam", allows=("spam",), reason="upstream", can_refuse=False
)


class Upstream(Check):
    @property
    def is_on(self) -> bool:
        return _counts(self.site.settings.policy)

    def run(self, case: Case) -> Findings:
        return flags_for(case.other_verdict, self.site.settings.policy)


def flags_for(other: OtherVerdict, policy: PolicySettings) -> list[Finding]:
    return [_FLAGGED] if other == "spam" and _counts(policy) else []


def _counts(policy: PolicySettings) -> bool:
    """In shadow mode the other filter's flag stays in place, and spamd's own verdict is wanted."""
    return policy.other_filter == "keep" and not policy.shadow
