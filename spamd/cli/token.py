"""`spamd token`."""

import json
import math
from datetime import datetime

import click

from spamd.access.scope import Role
from spamd.access.tokens import Token, key_of
from spamd.cli.filters import open_filter
from spamd.cli.options import checked_owner, json_lines_option, with_settings
from spamd.cli.outputs import note
from spamd.config.schema import Settings
from spamd.config.users import Users
from spamd.errors import SettingsError, SpamdError
from spamd.logs import printable

_LONGEST_NOTE = 200


@click.group()
def token() -> None:
    """Make, list and revoke tokens for one user, for a domain's administrator or for scanning only."""


@token.command()
@click.option("--user", metavar="U", help="It may scan, teach and list for this user alone.")
@click.option("--domain", metavar="D", help="It may do so for the domain and its users, also in the console.")
@click.option("--scan-only", is_flag=True, help="It may scan mail, and nothing else.")
@click.option("--days", type=click.IntRange(1, 36_500), metavar="N", help="It expires after N days.")
@click.option("--note", "remark", metavar="TEXT", default="", help='What it is for, for "token list".')
@with_settings
def create(
    settings: Settings, user: str | None, domain: str | None, scan_only: bool, days: int | None, remark: str
) -> None:
    """Print a new token. Only its hash is stored, so it cannot be shown again."""
    if (user is not None) + (domain is not None) + scan_only != 1:
        raise click.UsageError("Give one of --user U, --domain D and --scan-only.")
    if len(remark) > _LONGEST_NOTE:
        raise click.UsageError(f"--note may have up to {_LONGEST_NOTE} characters.")
    role: Role = "scan" if scan_only else "user" if domain is None else "domain"
    owner = "" if scan_only else _owner(role, user or domain or "", settings)
    with open_filter(settings, create=True) as filter:
        seconds = days * 86_400 if days else math.inf
        secret, made = filter.tokens.create(role, owner, seconds=seconds, note=printable(remark))
    click.echo(secret)
    note(f"it is shown only this once; to end it: spamd token revoke {made.id}")


def _owner(role: Role, typed: str, settings: Settings) -> str:
    users, typed = Users.load(settings.users), typed.strip()
    if not typed.strip("@"):
        raise SettingsError(f"--{role} is empty")
    owner = users.owner(f"@{typed}" if role == "domain" and "@" not in typed else typed)
    if role == "user" and owner.startswith("@"):
        raise SettingsError(f'"{owner}" is a whole domain; use --domain')
    if role == "domain" and not owner.startswith("@"):
        raise SettingsError(f'"{printable(typed)}" is an address; use --user, or give the domain alone')
    return checked_owner(owner, settings, users)


@token.command("list")
@json_lines_option
@with_settings
def list_(settings: Settings, as_json: bool) -> None:
    """List the tokens that work, oldest first."""
    with open_filter(settings) as filter:
        tokens = filter.tokens.listed()
    for each in tokens:
        expires = None if each.expires == math.inf else each.expires
        facts = {"id": each.id, "scope": each.role, "owner": each.owner or None, "created": each.created}
        click.echo(json.dumps(facts | {"expires": expires, "note": each.note}) if as_json else _line(each))
    if not tokens and not as_json:
        click.echo("there are no tokens", err=True)


def _line(token: Token) -> str:
    until = "" if token.expires == math.inf else f"until {datetime.fromtimestamp(token.expires).date()}"
    parts = token.id, str(datetime.fromtimestamp(token.created).date()), f"{token.role:6}", token.owner
    return "  ".join(filter(None, (*parts, until, token.note))).rstrip()


@token.command()
@click.argument("names", nargs=-1, metavar="[ID]...")
@click.option("--user", metavar="U", help="All of this user's tokens, sign-in links and sessions.")
@with_settings
def revoke(settings: Settings, names: tuple[str, ...], user: str | None) -> None:
    """End tokens at once, with the sessions that they signed in. An ID may also be the token itself."""
    if bool(names) == bool(user and user.strip()):
        raise click.UsageError('Give either IDs from "spamd token list" or --user U.')
    with open_filter(settings, required=True) as filter:
        if user:
            return click.echo(f"{filter.tokens.revoke_all(user)} revoked")
        known = {name: each for each in filter.tokens.listed() for name in (each.id, each.key)}
        wanted = [key_of(name.strip()) or name.strip().lower() for name in names]
        if missing := [name for name in wanted if name not in known]:
            raise SpamdError(
                f'no token has the ID "{printable(missing[0][:12])}", so none was revoked; '
                'see "spamd token list"'
            )
        chosen = {known[name] for name in wanted}
        for each in chosen:
            filter.tokens.revoke(each)
    return click.echo(f"{len(chosen)} revoked")
