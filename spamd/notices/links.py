"""Sign-in links, and the limits on asking for them. The limits are counted in the store, for all workers."""

import time

import msgspec

from spamd.filter import Filter
from spamd.journal.journal import Journal
from spamd.journal.rows import DAY, Query
from spamd.notices.post import address_of, compose, send
from spamd.store.interface import LINKS_ASKED, Record, Store, new_mark

_FOR_A_USER = {3_600: 3, DAY: 6}
"""So many in so many seconds. A link lasts a day, so a stranger who uses these up leaves the user some."""
_FROM_A_CLIENT = {3_600: 60}
_MOST_COUNTED, _ATTEMPTS = 100_000, 10


def new_link(filter: Filter, user: str, seconds: float = DAY) -> str:
    secret, _ = filter.tokens.create("user", user, "link", seconds)
    return f"{filter.settings.page.home}sign-in?link={secret}"


def may_ask(store: Store, client: str) -> bool:
    return _count(store, f"from {client}", _FROM_A_CLIENT)


def mail_link(filter: Filter, journal: Journal, typed: str) -> bool:
    """Whether one was sent. It goes to the user's own address, whichever alias or tag was typed."""
    user = filter.users.resolve(typed)
    if not (user and address_of(user, filter)):
        return False
    is_known = user in filter.users.named or journal.newest(Query(user=user, with_outbound=False), 1)
    if not (is_known and _count(filter.store, f"for {user}", _FOR_A_USER)):
        return False
    facts = {"link": new_link(filter, user)}
    send(filter, user, compose(filter, user, "Your link to the spam filter", "link", facts))
    return True


def _count(store: Store, key: str, limits: dict[int, int]) -> bool:
    """Count one more, unless a limit is reached."""
    for _ in range(_ATTEMPTS):
        [record], now = store.fetch(LINKS_ASKED, [key]), time.time()
        times = msgspec.msgpack.decode(record.summary)[0] if record else []
        if any(sum(each > now - seconds for each in times) >= most for seconds, most in limits.items()):
            return False
        counted = msgspec.msgpack.encode(([*times, now][-max(limits.values()) :], new_mark()))
        if store.put_if(LINKS_ASKED, Record(key, now, counted), record.summary if record else b""):
            store.put(LINKS_ASKED, [], _MOST_COUNTED, now - DAY)
            return True
    return False
