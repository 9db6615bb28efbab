"""`spamd doctor`."""

from itertools import chain

import click

from spamd.cli.doctor.imap import examine_imap
from spamd.cli.doctor.journal import examine_journal
from spamd.cli.doctor.network import examine_next_hops, examine_ports
from spamd.cli.doctor.postfix import examine_postfix, fronts_in_use, local_postfix
from spamd.cli.doctor.result import Result
from spamd.cli.doctor.senders import examine_senders
from spamd.cli.doctor.servers import examine_blocklists, examine_clamav, examine_notices
from spamd.cli.doctor.storage import examine_store
from spamd.cli.options import with_settings
from spamd.config.schema import Settings
from spamd.kernels import which_code_runs
from spamd.logs import printable


@click.command()
@click.option("--test-recipient", metavar="ADDRESS", help="Have the test message delivered to this mailbox.")
@with_settings
def doctor(settings: Settings, test_recipient: str | None) -> None:
    """Check the store, the training, the next hop and the ports, and say how to fix each problem.

    If Postfix passes mail to spamd, a test message that nobody receives proves the path.
    The exit status is 1 if anything fails, and 0 if there are only warnings.
    """
    failed, postfix = False, local_postfix()
    for result in chain(
        [_examine_kernels()],
        examine_store(settings),
        examine_journal(settings),
        examine_senders(settings),
        examine_clamav(settings),
        examine_blocklists(settings),
        examine_next_hops(settings, fronts_in_use(postfix, settings)),
        examine_ports(settings),
        examine_postfix(postfix, settings, test_recipient),
        examine_notices(settings),
        examine_imap(settings),
    ):
        colour = {"ok": "green", "warn": "yellow", "fail": "red"}[result.grade]
        click.echo(f"{click.style(f'{result.grade:5}', fg=colour)} {printable(result.fact)}")
        if result.fix:
            click.echo(f"      fix: {result.fix}")
        failed |= result.grade == "fail"
    raise click.exceptions.Exit(failed)


def _examine_kernels() -> Result:
    if which_code_runs() == "compiled":
        return Result("ok", "the compiled kernels are in use")
    return Result("ok", "Python code runs in place of the kernels; an install with a compiler is faster")
