"""`spamd postfix`."""

import os
import shlex
from collections.abc import Sequence

import click

from spamd.cli.options import with_settings
from spamd.cli.postfix import aliases, probes, services, verifiers
from spamd.cli.postfix.configuration import PostfixConfiguration
from spamd.cli.postfix.script import commands_between
from spamd.cli.postfix.wiring import Wiring, without_spamd
from spamd.config.schema import Settings
from spamd.errors import SpamdError

_WAYS = {
    "milter": Wiring.milter,
    "after-queue": Wiring.after_queue,
    "before-queue": Wiring.before_queue,
    "lmtp": Wiring.lmtp,
}


@click.command()
@click.argument("way", type=click.Choice([*_WAYS, "off", "verifiers"]))
@click.argument("milters", nargs=-1)
@with_settings
def postfix(settings: Settings, way: str, milters: tuple[str, ...]) -> None:
    """Print the commands that connect Postfix to spamd, and those that revert them.

    This changes nothing itself: read the output, then pipe it to "sudo sh". What Postfix already has is kept.
    "off" takes spamd out. "verifiers" adds the MILTERS that write Authentication-Results, and has Postfix
    drop those that arrive. MAIL_CONFIG names another folder than Postfix's usual one.
    """
    if milters and way != "verifiers":
        raise click.UsageError('Only "verifiers" takes milters.')
    old = PostfixConfiguration.read()
    if way == "verifiers":
        file = shlex.quote(verifiers.rule_file(old))
        write_rule = f"echo {shlex.quote(verifiers.RULE)} >{file}"
        _print_script(old, verifiers.with_verifiers(old, milters), [], first=[write_rule])
    elif way == "off":
        _print_script(old, without_spamd(old, settings), [])
    else:
        wiring = Wiring(old, settings)
        _WAYS[way](wiring)
        if settings.reports.listen:
            wiring.report_addresses()
        has_system_users = "spamd_lmtp" in wiring.result.written("mailbox_transport")
        if has_system_users and probes.misses_system_users(old, settings):
            raise SpamdError(f"{probes.NO_SYSTEM_USERS}; {probes.SYSTEM_USERS_FIX}")
        if way in ("milter", "before-queue"):
            wiring.notes += [f"{fact}; {aliases.FIX}." for fact in aliases.missed_aliases(old, settings)]
        _print_script(old, wiring.result, wiring.notes + _size_notes(old, settings))


def _size_notes(postfix: PostfixConfiguration, settings: Settings) -> list[str]:
    theirs = postfix.value("message_size_limit")
    if theirs.isdigit() and 0 < int(theirs) < settings.limits.max_message_bytes:
        return []
    return [f"Postfix's message_size_limit is {theirs}, not below spamd's [limits] max_message_bytes."]


def _print_script(
    old: PostfixConfiguration, new: PostfixConfiguration, notes: list[str], first: Sequence[str] = ()
) -> None:
    transport = f"{services.FILTER_TRANSPORT}/unix"
    if transport in old.services and transport not in new.services:
        notes = [*notes, 'If mail still waits in the queue for spamd, release it with "postsuper -r ALL".']
    lines = [f"# {note}" for note in notes]
    if changes := commands_between(old, new):
        # sudo does not pass the variable on.
        folder = [f"export MAIL_CONFIG={shlex.quote(old.value('config_directory'))}"]
        folder = folder if "MAIL_CONFIG" in os.environ else []
        lines += ["set -e", *folder, *first, *changes, "postfix reload", "", "# To revert:"]
        lines += [f"#   {line}" for line in [*folder, *commands_between(new, old), "postfix reload"]]
    else:
        lines.append("# Nothing to change.")
    click.echo(os.fsencode("\n".join(lines)))
