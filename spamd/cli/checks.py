"""`spamd checks`."""

import json

import click

from spamd.cli.evaluation.wording import aligned
from spamd.cli.filters import open_filter
from spamd.cli.options import json_lines_option, with_settings
from spamd.config.schema import Settings
from spamd.logs import printable


@click.command()
@json_lines_option
@with_settings
def checks(settings: Settings, as_json: bool) -> None:
    """Show each check's prior, its counts on this site's mail, and its weight now.

    A weight is added to the model's log-odds of spam. "3 of 200" says that the check was made on 200
    messages of that class, and found something on 3.
    """
    with open_filter(settings) as filter:
        weights = filter.weights()
    if as_json:
        for each in weights:
            click.echo(json.dumps(each.as_json()))
        return
    rows = [["check", "prior", "in spam", "in ham", "weight"]]
    for sign, counts, weight in weights:
        spam = f"{counts.spam_found:,} of {counts.spam_checked:,}"
        ham = f"{counts.ham_found:,} of {counts.ham_checked:,}"
        rows.append([printable(sign.name), f"{sign.prior:+.1f}", spam, ham, f"{weight:+.1f}"])
    click.echo(aligned(rows))
