"""`spamd report`."""

import json
from collections.abc import Iterator
from pathlib import Path

import click

from spamd.cli.journals import open_journal
from spamd.cli.options import with_settings
from spamd.cli.outputs import note, output_file
from spamd.cli.tables.rows import as_csv
from spamd.config.schema import Settings
from spamd.journal.report import VERDICTS, Report, Span, report_of
from spamd.journal.tracing import typed_domain
from spamd.logs import printable


@click.command()
@click.option("--month", metavar="YYYY-MM", help="This month.  [default: the present one]")
@click.option("--since", metavar="YYYY-MM-DD", help="Or from this day on.")
@click.option("--until", metavar="YYYY-MM-DD", help="Up to and including this one.")
@click.option("--domain", metavar="D", help="Only the mail of this domain's users.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--csv", "is_csv", is_flag=True, help="Print one figure on each line, for a spreadsheet.")
@click.option("--html", metavar="FILE", type=output_file, help="Write a page with charts, to hand on.")
@with_settings
def report(
    settings: Settings,
    month: str | None,
    since: str | None,
    until: str | None,
    domain: str | None,
    as_json: bool,
    is_csv: bool,
    html: Path | None,
) -> None:
    """Sum up the mail of a month or other span: verdicts, refusals, corrections, senders and checks."""
    if as_json + is_csv + bool(html) > 1:
        raise click.UsageError("Give only one of --json, --csv and --html.")
    span, domain = Span.typed(month, since, until), None if domain is None else typed_domain(domain)
    with open_journal(settings) as journal:
        found = report_of(journal, span, domain)
    if html:
        html.write_text(_page(found), encoding="utf-8")
        note(f"wrote {html}")
    elif as_json:
        click.echo(json.dumps(found.as_json()))
    elif is_csv:
        click.echo(as_csv([("table", "row", "column", "count"), *_figures(found)]), nl=False)
    else:
        click.echo("\n".join(map(printable, _lines(found))))
    if not any(found.totals.values()):
        note(f"the journal has no mail {f'for {domain} ' if domain else ''}in that time")


def _figures(found: Report) -> Iterator[tuple[str, str, str, int]]:
    for title, columns, rows in found.sections():
        for name, *counts in rows:
            yield from ((title, name, *pair) for pair in zip(columns[1:], counts, strict=True))


def _lines(found: Report) -> Iterator[str]:
    yield found.title
    for title, columns, rows in found.sections()[:-1]:
        if rows:
            width = max(len(title), *(len(row[0]) + 2 for row in rows), 28)
            yield ""
            yield title.ljust(width) + "".join(f"{column:>13}" for column in columns[1:])
            yield from (
                f"  {name}".ljust(width) + "".join(f"{n:13,}" for n in counts) for name, *counts in rows
            )
    yield ""
    yield from found.notes


def _page(found: Report) -> str:
    from spamd.templating import templates_in  # Jinja is slow to import.

    template = templates_in(__package__, ".").get_template("page.html")
    peak = max(each.total() for each in found.by_day.values())
    return template.render(report=found, verdicts=VERDICTS, peak=peak)
