"""Whether Postfix passes mail to spamd, proved with a test message.

Unless a recipient is asked for, the message goes to Postfix's double-bounce address, whose mail the queue
manager discards. Its sender is the empty one, so it cannot bounce.
"""

import re
import smtplib
import subprocess
import time
from collections.abc import Iterator
from email.utils import formatdate, make_msgid

from spamd.checks.gtube import GTUBE
from spamd.cli.doctor.network import read_metrics
from spamd.cli.doctor.result import Result
from spamd.cli.postfix import aliases, probes
from spamd.cli.postfix.configuration import PostfixConfiguration, find_program, items_of
from spamd.cli.postfix.wiring import TRANSPORTS, names_address
from spamd.config.addresses import Address
from spamd.config.schema import Settings
from spamd.errors import SpamdError

_FILLER = "This is a test message from spamd doctor. It needs no answer.\r\n" * 160
"""rspamd refuses GTUBE in a short text, and a milter behind it would never see the message."""
_WAIT_SECONDS = 15
_ASK = "name a mailbox with --test-recipient"
_REWRITING_MAPS = ("virtual_alias_maps", "recipient_bcc_maps", "canonical_maps", "recipient_canonical_maps")


def local_postfix() -> PostfixConfiguration | None:
    try:
        return PostfixConfiguration.read()
    except SpamdError:
        return None


def fronts_in_use(postfix: PostfixConfiguration | None, settings: Settings) -> list[str]:
    """The fronts to which Postfix passes the mail of port 25."""
    if not postfix:
        return []
    parameters = {
        # postconf does not put a service's own spamd_milter into main.cf's smtpd_milters.
        "milter": ("smtpd_milters", "spamd_milter"),
        "smtp": ("content_filter", "smtpd_proxy_filter"),
        "lmtp": TRANSPORTS,
    }
    return [
        front
        for front, names in parameters.items()
        if any(
            names_address(postfix.value(name, service), settings.listeners().get(front))
            for name in names
            for service in postfix.inbound_services()
        )
    ]


def examine_postfix(
    postfix: PostfixConfiguration | None, settings: Settings, recipient: str | None
) -> Iterator[Result]:
    if not (postfix and (fronts := fronts_in_use(postfix, settings))):
        if recipient or (postfix and (settings.milter.listen or settings.lmtp.listen)):
            fact = "no Postfix on this machine passes mail to spamd"
            yield Result("fail" if recipient else "warn", fact, 'see "spamd postfix --help"')
        return
    if len(fronts) > 1:
        yield Result("warn", f"Postfix has mail scored twice: {' and '.join(fronts)}", "keep one way")
    yield from _examine_users(postfix, settings, fronts)
    has_system_users = names_address(postfix.value("mailbox_transport"), settings.lmtp.listen)
    if has_system_users and probes.misses_system_users(postfix, settings):
        yield Result("fail", probes.NO_SYSTEM_USERS, probes.SYSTEM_USERS_FIX)
    untested = "Postfix is set to pass mail to spamd, but no test message was sent"
    if _tests_seen(settings) is None:
        yield Result("warn", f"{untested}: no spamd answers over HTTP", "start spamd, with [http] listen")
    elif not recipient and fronts == ["lmtp"]:
        yield Result("warn", f"{untested}: over LMTP it would be delivered", _ASK)
    elif recipient := recipient or _discarding_address(postfix):
        yield _prove(postfix, settings, recipient)
    else:
        yield Result("warn", f"{untested}: someone might receive it", _ASK)


def _examine_users(postfix: PostfixConfiguration, settings: Settings, fronts: list[str]) -> Iterator[Result]:
    """Whether spamd learns whom mail is for, and who sent a report."""
    inbound = postfix.inbound_services()
    if "milter" in fronts or any(postfix.value("smtpd_proxy_filter", each) for each in inbound):
        yield from (Result("warn", fact, aliases.FIX) for fact in aliases.missed_aliases(postfix, settings))
    for service in filter(postfix.hides_session, inbound):
        fact = f"{service.key} takes mail from outside, but hides who sent it"
        yield Result("fail", fact, "set smtpd_hide_client_session=yes only on the submission ports")
    for service in postfix.submission_services() if settings.reports.listen else ():
        milters = postfix.value("spamd_milter", service) + " " + postfix.value("smtpd_milters", service)
        is_told = "spamd_login_check" in service.options or names_address(milters, settings.milter.listen)
        if postfix.hides_session(service) and not is_told:
            fact = f"{service.key} hides its users' logins, so their reports are refused"
            yield Result("fail", fact, 'run "spamd postfix" again, with the way that you use')


def _discarding_address(postfix: PostfixConfiguration) -> str | None:
    """None if an alias or a copy could take the message elsewhere, or if that cannot be told."""
    domains = [each for each in items_of(postfix.value("mydestination")) if re.fullmatch(r"[\w.-]+", each)]
    user, postmap = postfix.value("double_bounce_sender"), find_program("postmap")
    servers = postfix.inbound_services()
    cleanups = [service for service in postfix.services.values() if service.program == "cleanup"]
    if not (domains and postmap) or any(postfix.value("always_bcc", each) for each in servers + cleanups):
        return None
    domain = next((each for each in domains if "." in each), domains[0])
    maps = " ".join(postfix.value(name, each) for name in _REWRITING_MAPS for each in cleanups)
    keys = f"{user}@{domain}\n{user}\n@{domain}\n".encode()
    for table in set(items_of(maps)):
        found = subprocess.run(
            [postmap, "-q", "-", table.removeprefix("proxy:")], input=keys, capture_output=True
        )
        if found.stdout or found.stderr:
            return None
    return f"{user}@{domain}"


def _prove(postfix: PostfixConfiguration, settings: Settings, recipient: str) -> Result:
    before, server = _tests_seen(settings) or 0, _port_25(postfix)
    try:
        code, text = _send(server, postfix.value("myhostname"), recipient)
    except (OSError, ValueError) as error:
        return Result("fail", f"no test message could be sent to {server}: {error}", "start Postfix")
    due = time.monotonic() + (_WAIT_SECONDS if code == 250 else 0)
    while not (was_seen := (_tests_seen(settings) or 0) > before) and time.monotonic() < due:
        time.sleep(0.1)
    reply = f"{code} {text.decode(errors='replace')}"
    if was_seen and code // 100 != 4:
        return Result("ok", f"a test message to {recipient} went through Postfix, and spamd judged it spam")
    if code >= 500:
        return Result("warn", f"Postfix refused a test message before spamd saw it: {reply}", _ASK)
    if code >= 400:
        return Result("fail", f"Postfix deferred a test message: {reply}", "see Postfix's log for the cause")
    fix = 'run "postfix reload", and see Postfix\'s log; mail from [access] outgoing_networks is not judged'
    return Result("fail", f"spamd did not judge a test message that Postfix took: {reply}", fix)


def _port_25(postfix: PostfixConfiguration) -> Address:
    screens = [service for service in postfix.services.values() if service.program == "postscreen"]
    service = (screens + postfix.inbound_services())[0]
    host = service.host or next(iter(items_of(postfix.value("inet_interfaces"))), "all").strip("[]")
    if host in ("all", "loopback-only", "0.0.0.0"):
        host = "::1" if postfix.value("inet_protocols") == "ipv6" else "127.0.0.1"
    return Address(host, int(service.port) if service.port.isdigit() else 25)


def _send(server: Address, hostname: str, recipient: str) -> tuple[int, bytes]:
    """The reply that ended the transaction."""
    header = [
        "From: spamd doctor <doctor@spamd.invalid>",
        f"To: {recipient}",
        "Subject: Test message from spamd doctor",
        f"Date: {formatdate()}",
        f"Message-ID: {make_msgid(domain='spamd.invalid')}",
        "Auto-Submitted: auto-generated",
    ]
    with smtplib.SMTP(server.host, server.port, hostname, timeout=2 * _WAIT_SECONDS) as client:
        client.ehlo()
        reply = client.mail("")
        if reply[0] == 250:
            reply = client.rcpt(recipient)
        return client.data("\r\n".join([*header, "", GTUBE, _FILLER])) if reply[0] == 250 else reply


def _tests_seen(settings: Settings) -> float | None:
    """How many messages with the test string spamd has judged. None if it does not answer."""
    found = re.search(rb'^spamd_reasons_total\{reason="test"\} (\S+)', read_metrics(settings), re.M)
    return float(found[1]) if found else None
