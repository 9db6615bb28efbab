"""Every check, by stage. Those of one stage run side by side, and may rest on what earlier stages found."""

from spamd.checks import (
    attachments,
    authentication,
    blocklists,
    exemptions,
    forgery,
    gtube,
    hostnames,
    impersonation,
    lists,
    marks,
    replies,
    rules,
    upstream,
    viruses,
)
from spamd.checks.check import Check

STAGES: tuple[tuple[type[Check], ...], ...] = (
    # Who sent the message, and all that does not depend on that.
    (
        blocklists.Blocklists,  # First, so that its questions are out before anything else takes time.
        attachments.Attachments,
        authentication.Authentication,
        exemptions.Exemptions,
        gtube.Gtube,
        hostnames.Hostnames,
        marks.MarkCheck,
        upstream.Upstream,
    ),
    # What follows from who sent it.
    (
        forgery.Forgery,
        blocklists.GoodDomains,
        impersonation.Impersonation,
        lists.ListCheck,
        replies.Replies,
        rules.Rules,
        viruses.Viruses,  # In the last stage, so that a slow clamd takes no time from other checks.
    ),
)
