"""A question to DNS, and its answer."""

from typing import Literal, NamedTuple

RecordType = Literal["A", "AAAA", "MX", "PTR", "TXT"]
Question = tuple[str, RecordType]
"""The name is in lower case, with no final dot."""


class Answer(NamedTuple):
    records: tuple[str, ...] = ()
    """Addresses; host names in lower case with no final dot; or each TXT record's strings joined."""
    exists: bool = True
    """False if the name has no records of any type (NXDOMAIN)."""
    failed: bool = False
    """No answer came in time, or the server reported a fault. Nothing may be concluded from that."""


NO_SUCH_NAME, FAILED = Answer(exists=False), Answer(failed=True)


def can_be_asked(name: str) -> bool:
    """RFC 1035, 2.3.4."""
    return len(name) <= 253 and name.isascii() and all(0 < len(label) < 64 for label in name.split("."))
