"""Whether the other servers that spamd relies on do their part: clamd, DNS lists and the mail server."""

import asyncio
from collections.abc import Iterator

from spamd.checks.blocklists import blocklist_faults
from spamd.checks.viruses import ask_clamd
from spamd.cli.doctor.result import Result
from spamd.config.schema import Settings
from spamd.notices.post import connected
from spamd.wire import clamd

_SECONDS, _SECONDS_TO_REFUSE = 10.0, 1.0


def examine_clamav(settings: Settings) -> Iterator[Result]:
    if not (address := settings.clamav.address):
        return
    result = asyncio.run(ask_clamd(address, clamd.request([b"Subject: a test\n\nof spamd\n"]), _SECONDS))
    if result.kind != "clean":
        outcome = "is deferred" if settings.clamav.when_away == "defer" else "is not scanned for viruses"
        fix = "start clamd, which needs its signatures first, or correct [clamav] address"
        yield Result("fail", f"clamd at {address} does not scan ({result.detail}), so mail {outcome}", fix)
        return
    yield Result("ok", f"clamd at {address} scans mail")
    largest = settings.limits.max_message_bytes
    if asyncio.run(ask_clamd(address, clamd.announcing(largest), _SECONDS_TO_REFUSE)).kind == "too_large":
        fact = "clamd takes less than [limits] max_message_bytes, so the largest messages pass unscanned"
        fix = f"set StreamMaxLength and MaxFileSize to {(largest >> 20) + 1}M in clamd.conf"
        yield Result("warn", fact, fix)


def examine_blocklists(settings: Settings) -> Iterator[Result]:
    fix = (
        "check its zone and its terms; most lists refuse public resolvers, so name your own in [dns] servers"
    )
    for name, fault in asyncio.run(blocklist_faults(settings)).items():
        if fault:
            yield Result("warn", f"the DNS list {name} is left out, since it {fault}", fix)
        else:
            yield Result("ok", f"the DNS list {name} passes its test points")


def examine_notices(settings: Settings) -> Iterator[Result]:
    page, notices = settings.page, settings.notices
    if page.listen and not page.home.lower().startswith("https:"):
        fix = "put a reverse proxy with TLS in front, and give its address in [page] url"
        yield Result("warn", f"links to the users' page lead to {page.home}, without TLS", fix)
    if not notices.sender:
        return
    try:
        with connected(notices, seconds=10):
            yield Result("ok", f"the mail server for links and digests answers at {notices.relay}")
    except OSError as error:
        fact = f"links and digests cannot be sent to {notices.relay}: {error}"
        yield Result("fail", fact, "start the mail server, or correct [notices] relay")
