"""Makes a query from what a person typed or pasted, for `trace` and its route alike."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace

from spamd.access.scope import OutOfScope, Scope
from spamd.config.users import Users
from spamd.errors import SettingsError
from spamd.journal.rows import Query, bare_message_id, storable
from spamd.mail.domains import normal_domain

FILTERS = ("recipient", "sender", "queue_id", "message_id", "id", "domain")


def query_of(
    typed: Mapping[str, str | None], users: Users, since: float | None = None, until: float | None = None
) -> Query:
    """`typed` has some of the FILTERS. An empty one is refused, since a script would get everyone's mail."""
    given = {name: storable(text).strip() for name, text in typed.items() if text is not None}
    for name, text in given.items():
        if not text and name != "sender":
            raise SettingsError(f"the {name.replace('_', ' ')} to look for is empty")
    if "id" in given and not re.fullmatch("[0-9a-f]{8,32}", given["id"].lower()):
        raise SettingsError("an id is the value of X-Spamd-Id, or its first 8 or more digits")
    if since is not None and until is not None and since > until:
        raise SettingsError("the start is later than the end")
    if given.get("recipient", "").startswith("@"):
        given.setdefault("domain", given.pop("recipient"))
    if given.get("sender", "").startswith(("@", "*@")):
        raise SettingsError("give the sender's whole address; a domain alone finds only recipients")
    return Query(
        id=given["id"].lower() if "id" in given else None,
        queue_id=given["queue_id"].rstrip(":") if "queue_id" in given else None,
        message_id=bare_message_id(given["message_id"]) if "message_id" in given else None,
        user=users.resolve(given["recipient"]) if "recipient" in given else None,
        sender=bare_message_id(given["sender"]) if "sender" in given else None,
        domain=typed_domain(given["domain"]) if "domain" in given else None,
        since=-math.inf if since is None else since,
        until=math.inf if until is None else until,
    )


def within(query: Query, scope: Scope, users: Users) -> Query:
    """The query for the mail of a scope alone. It must name no recipient or domain outside."""
    if scope.role == "site":
        return query
    if query.user is not None:
        scope.require(query.user, users)
    if scope.role == "user":
        return replace(query, user=users.resolve(scope.owner))
    if scope.role != "domain" or query.domain not in (None, scope.owner[1:]):
        raise OutOfScope(scope)
    return replace(query, domain=scope.owner[1:])


def typed_domain(text: str) -> str:
    domain = normal_domain(storable(text).strip().strip("@.").lower())
    if not domain or re.search(r"[@\s*]", domain):
        raise SettingsError("give one domain, such as example.org")
    return domain
