"""Checks each [[imap]] account: what its watcher says, or else whether it could be watched."""

from collections.abc import Iterator
from contextlib import closing, suppress

from spamd.cli.doctor.result import Result
from spamd.cli.filters import open_filter
from spamd.config.imap import ImapAccount, load_accounts
from spamd.config.schema import Settings
from spamd.errors import SettingsError, SpamdError
from spamd.imap.client.connection import ImapConnection
from spamd.imap.client.faults import ImapFault
from spamd.imap.watch.roles import read_layout
from spamd.service.watches import WatchStatus, reports_of_watched

_MOST_REFUSED_LOGINS = 3
_FIXES = {
    "starting": "wait for the first look at its folders to end",
    "no_folder": "create the folder, or name the right one in this [[imap]] entry, as with junk_folders",
    "unreachable": "check the url's scheme, host and port, and that this host may connect there",
    "certificate": "use the host name that is in the certificate, or name its authority in ca_file",
    "login": "check the user and the password or token, and that IMAP is switched on for this mailbox",
    "throttled": "spamd waits and goes on; if it lasts, raise poll_seconds",
    "refused": "check that this login may read the folders",
}


def examine_imap(settings: Settings) -> Iterator[Result]:
    try:
        accounts = load_accounts(settings.imap)
    except SettingsError as error:
        yield Result("fail", str(error))
        return
    watched: dict[str, tuple[str, WatchStatus]] = {}
    if accounts:
        # The store has checks of its own.
        with suppress(SpamdError), open_filter(settings) as filter:
            watched = reports_of_watched(filter)
    failures: dict[tuple[str, int, str], list[WatchStatus]] = {}
    for account in accounts:
        if account.key in watched:
            host, report = watched[account.key]
            yield _result(account, report, Result("ok", f"{account.url} is watched by a worker on {host}"))
            continue
        # Hundreds of tries would take hours if the server is silent, and could lock a master login.
        earlier = failures.setdefault((account.url.host, account.url.port, account.master), [])
        is_hopeless = any(each.state == "unreachable" for each in earlier)
        if is_hopeless or (account.master and len(earlier) >= _MOST_REFUSED_LOGINS):
            yield Result("fail", f"{account.url} was not tried, after the failures above")
            continue
        report = _try(account)
        if report.state in ("unreachable", "login"):
            earlier.append(report)
        idle = Result("warn", f"{account.url} can be read, but nothing watches it", 'run "spamd serve"')
        yield _result(account, report, idle)


def _try(account: ImapAccount) -> WatchStatus:
    try:
        with closing(ImapConnection(account)) as connection:
            problem = read_layout(connection, connection.folders(), account.settings).problem
    except ImapFault as fault:
        return WatchStatus(fault.cause, str(fault))
    except SettingsError as error:
        return WatchStatus("login", str(error))
    return WatchStatus("no_folder" if problem else "watching", problem)


def _result(account: ImapAccount, report: WatchStatus, if_well: Result) -> Result:
    if report.state == "watching":
        return if_well
    fact = f"{account.url}: {report.detail or report.state}"
    return Result("warn" if report.state in ("starting", "throttled") else "fail", fact, _FIXES[report.state])
