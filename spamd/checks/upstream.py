"""Mail that another filter has flagged stays flagged. Its "not spam" earns nothing: anyone can write that."""

from spamd.checks.check import Case, Check, Findings
from spamd.core import Finding
from spamd.mail.other_filters import other_verdict

_FLAGGED = Finding(
    "upstream", "another filter flagged it as spam", allows=("spam",), reason="upstream", can_refuse=False
)


class Upstream(Check):
    @property
    def is_on(self) -> bool:
        """In shadow mode the other filter's flag stays in place, and spamd's own verdict is wanted."""
        policy = self.site.settings.policy
        return policy.other_filter == "keep" and not policy.shadow

    def run(self, case: Case) -> Findings:
        return [_FLAGGED] if other_verdict(case.mail) == "spam" else ()
