"""Finds the lessons that storage format 1 left.

That format gave malformed mail, and mail reported as an attachment, another identity, and it kept no seal.
Such a lesson stays under the identity that it has, which is an alias of the message.
"""

from collections.abc import Sequence

from spamd.core import Label
from spamd.mail.content import Mail
from spamd.store.interface import Store

NO_SEAL = b""


def aliases_of(mail: Mail) -> tuple[str, ...]:
    return (mail.former_identity,) if mail.former_identity else ()


def alias_in_use(store: Store, user: str, aliases: Sequence[str], seal: bytes) -> str | None:
    """The alias under which the store has this user's lesson of the message, if there is one."""
    lessons = store.look([(user, alias) for alias in aliases]).lessons if aliases else []
    return next((each.identity for each in lessons if each and each.seal in (NO_SEAL, seal)), None)


def marks_without_seal(mail: Mail, identity: str, label: Label) -> bool:
    """Whether a lesson without a seal is a mark. A forgery can share an alias, so there only spam is."""
    return identity == mail.identity or label is Label.SPAM
