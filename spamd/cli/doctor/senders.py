"""Whether senders are authenticated as the settings expect: here, or by another checker."""

from collections import Counter
from collections.abc import Iterator

from spamd.cli.doctor.gateway import examine_clients
from spamd.cli.doctor.result import Result
from spamd.cli.filters import open_filter
from spamd.cli.journals import open_journal
from spamd.config.schema import Settings
from spamd.errors import SpamdError
from spamd.journal.rows import Query, Row
from spamd.mail.domains import normal_domain
from spamd.senders.author import Author

_RECIPES = "docs/connect/authentication.md has recipes"


def examine_senders(settings: Settings) -> Iterator[Result]:
    senders = settings.senders
    rows = _recent_mail(settings)
    if senders.checks_here or settings.blocklist:
        yield from examine_clients({(row.id, row.time): row.client for row in rows}.values(), senders.relays)
    if senders.authserv_ids:
        authors = list({row.id: row.authorship for row in rows}.values())
        yield from (_examine_id(normal_domain(each), authors) for each in senders.authserv_ids)
    elif not senders.verify and (senders.own_domains or _has_allows_that_need_proof(settings)):
        unused = "own_domains catches no forgery" if senders.own_domains else "allow entries can never match"
        fact = f"[senders] verify is off and authserv_ids is empty, so {unused}"
        yield Result("warn", fact, f"turn verify on, or name your checker in authserv_ids; {_RECIPES}")
    if senders.protected_names and not senders.own_domains:
        fact = "[senders] own_domains is empty, so the real bearers of protected_names count as outsiders"
        yield Result("warn", fact, "list the site's domains there")


def _has_allows_that_need_proof(settings: Settings) -> bool:
    try:
        with open_filter(settings, required=True) as filter:
            allowed = (each for each in filter.lists.entries() if each.action == "allow")
            return any(not each.unauthenticated for each in allowed)
    except SpamdError:  # The check of the store says why.
        return False


def _recent_mail(settings: Settings) -> list[Row]:
    try:
        with open_journal(settings) as journal:
            rows = journal.newest(Query(with_checked=True, with_outbound=False), 2_000)
    except SpamdError:  # The check of the journal says why.
        return []
    return [row for row in rows if row.direction == "inbound"]


def _examine_id(server_id: str, authors: list[Author]) -> Result:
    if seen := sum(server_id in author.server_ids for author in authors):
        return Result("ok", f"the server id {server_id} is on {seen:,} of the last {len(authors):,} messages")
    if not authors:
        fact = f"the server id {server_id} has not been seen, as there is no recent mail"
        return Result("warn", fact, "run this again once mail has come")
    fact = f"the server id {server_id} was never seen in the last {len(authors):,} messages"
    others = Counter(author.other_server_id for author in authors if author.other_server_id)
    if server_id in others:
        fact += ", except where a sender may have written it"
        return Result("warn", fact, "have the server put its Authentication-Results at the top of the header")
    if others:
        [(commonest, count)] = others.most_common(1)
        fact += f"; {count:,} had {commonest} on top"
    fix = f"correct [senders] authserv_ids, or run the checker before spamd; {_RECIPES}"
    return Result("warn", fact, fix)
