"""What other spam filters have written into a message's header."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Literal, get_args

from spamd.mail.content import Mail

OtherVerdict = Literal["spam", "unsure", "ham", "none"]
"""Stock rspamd writes no header on ham, so `none` counts as not flagged."""

_GRAVEST_FIRST: tuple[OtherVerdict, ...] = get_args(OtherVerdict)
_YES_OR_NO: dict[bytes, OtherVerdict] = {b"yes": "spam", b"true": "spam", b"no": "ham", b"false": "ham"}
_MEANINGS: dict[bytes, dict[bytes, OtherVerdict]] = {
    b"x-spam": _YES_OR_NO,
    b"x-spam-flag": _YES_OR_NO,
    b"x-spam-status": _YES_OR_NO,
    # rspamd writes True only where it would reject, so one of the other headers may overrule a False.
    b"x-spamd-result": _YES_OR_NO,
    b"x-rspamd-action": {
        **dict.fromkeys((b"reject", b"add", b"rewrite", b"quarantine", b"discard"), "spam"),
        **dict.fromkeys((b"greylist", b"soft"), "unsure"),
        b"no": "ham",
    },
    b"x-bogosity": _YES_OR_NO | {b"spam": "spam", b"ham": "ham", b"unsure": "unsure"},
}
"""For each header, what the first word of its value says."""
_FIRST_WORD = re.compile(rb"(?:default:\s*)?([a-z]*)")
_OWN_FLAG = re.compile(
    rb"^x-spam-flag:YES\nx-spam-status:Yes, score=[\d.-]+ required=[\d.-]+\nx-spamd-verdict:spam\n"
    rb"(?:x-spamd-probability:.*\n)?x-spamd-id:\w{32}(?!\nx-spamd-reason:upstream)$",
    re.M,
)
"""The fields that spamd puts on spam, unless they only pass on another filter's flag."""


def other_verdict(mail: Mail) -> OtherVerdict:
    """The gravest that any header says. So a sender's own "X-Spam-Flag: NO" hides nothing."""
    return _gravest(itertools.chain(_without_own_flag(mail.verdict_fields), mail.fields))


def has_spam_flag(fields: Iterable[tuple[bytes, bytes]]) -> bool:
    """Whether any filter has flagged the message, be it spamd."""
    return _gravest(fields) == "spam"


def _gravest(fields: Iterable[tuple[bytes, bytes]]) -> OtherVerdict:
    said: set[OtherVerdict | None] = {"none"}
    for name, value in fields:
        if name in _MEANINGS and (word := _FIRST_WORD.match(value[:40].lower())):
            said.add(_MEANINGS[name].get(word[1]))
    return next(verdict for verdict in _GRAVEST_FIRST if verdict in said)


def _without_own_flag(fields: Sequence[tuple[bytes, bytes]]) -> Sequence[tuple[bytes, bytes]]:
    """Or a message that spamd once flagged by mistake would stay flagged, whatever it has learned since."""
    if not fields:
        return fields
    lines = _OWN_FLAG.sub(b"", b"\n".join(map(b":".join, fields))).split(b"\n")
    return [line.partition(b":")[::2] for line in lines]
