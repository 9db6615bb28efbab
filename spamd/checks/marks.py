"""A user's own label on a message decides that message for them."""

from spamd.checks.check import Case, Check, Findings
from spamd.core import Finding, Kind, Label


class MarkCheck(Check):
    sees_outgoing_mail = True

    def run(self, case: Case) -> Findings:
        for recipient in case.recipients:
            if recipient.user and (label := self.site.mark_on(case.mail, recipient.user)) is not None:
                kind: Kind = "spam" if label is Label.SPAM else "ham"
                yield Finding.settling("marked", kind, f"this user marked this message as {kind}", recipient)
