"""Every check, by stage. Those of one stage run side by side, and may rest on what earlier stages found."""

from spamd.checks import (
    authentication,
    exemptions,
    forgery,
    gtube,
    impersonation,
    lists,
    marks,
    replies,
    upstream,
)
from spamd.checks.check import Check

STAGES: tuple[tuple[type[Check], ...], ...] = (
    # Who sent the message, and all that does not depend on that.
    (
        authentication.Authentication,
        exemptions.Exemptions,
        gtube.Gtube,
        marks.Marks,
        upstream.Upstream,
    ),
    # What follows from who sent it.
    (
        forgery.Forgery,
        impersonation.Impersonation,
        lists.Lists,
        replies.Replies,
    ),
)
