"""The test string that every spam filter takes for spam."""

from spamd.checks.check import Case, Check, Findings
from spamd.core import Finding

GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"


class Gtube(Check):
    sees_outgoing_mail = True

    def run(self, case: Case) -> Findings:
        for part in case.mail.parts:
            # Looking for one character is many times quicker, and most text has no asterisk.
            if ("*" in part.text and GTUBE in part.text) or GTUBE in part.hidden:
                return [Finding.settling("test", "spam", "the message holds the GTUBE test string")]
        return ()
