"""`spamd classify`."""

import json
from collections.abc import Iterable, Iterator
from typing import TypeVar

import click

from spamd.cli.filters import open_filter
from spamd.cli.options import json_lines_option, with_settings
from spamd.cli.progress import Progress, read_each
from spamd.cli.sources import Sources, with_sources
from spamd.config.schema import Settings
from spamd.core import Arrival, Verdict
from spamd.errors import SpamdError
from spamd.logs import printable
from spamd.mailboxes.folders import Stored

T = TypeVar("T")

_AT_ONCE = 16
"""Each step costs less in a run of messages, whose code stays in the processor's cache."""


@click.command()
@click.option("--user", metavar="U", help="Apply this user's own lessons and lists too.")
@json_lines_option
@click.option("--explain", is_flag=True, help="List the findings, and the strongest clues each way.")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@with_sources
@with_settings
def classify(
    settings: Settings,
    sources: Sources,
    user: str | None,
    as_json: bool,
    explain: bool,
    paths: tuple[str, ...],
) -> None:
    """Print a verdict for each message, in order.

    A PATH is a message, an mbox (also gzipped), a Maildir, a folder of messages, an IMAP folder as
    imaps://USER@HOST/FOLDER, or - for standard input.
    """
    arrival, progress = Arrival(recipients=(user,) if user else ()), Progress(quiet=True)
    with open_filter(settings, recipients=arrival.recipients) as filter:
        found = ((None, each) for each in sources.messages(paths, settings))
        filter.catch_up()
        messages = read_each(found, progress, Stored.open)
        for group in _in_groups(messages, 1 if "-" in paths else _AT_ONCE):
            judged = []
            for _, name, message in group:
                with message:
                    judged.append((name, filter.classify(message.mail, arrival, message.chunks)))
            lines = []
            for name, judgement in judged:
                verdict = judgement.explained() if explain else judgement.verdict
                lines.append(
                    json.dumps(verdict.as_json() | {"path": name}) if as_json else _describe(name, verdict)
                )
            # They hold no colour codes, so click need not look for any.
            click.echo("\n".join(lines), color=True)
    progress.exit()


def _in_groups(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """If a source fails, what was read before is still given."""
    group: list[T] = []
    try:
        for item in items:
            group.append(item)
            if len(group) == size:
                yield group
                group = []
    except SpamdError:
        if group:
            yield group
        raise
    if group:
        yield group


def _describe(name: str, verdict: Verdict) -> str:
    probability = "-" if verdict.probability is None else f"{verdict.probability:.4f}"
    reason = "" if verdict.reason == "model" else f"  ({verdict.reason})"
    lines = [f"{verdict.kind:8} {probability:>6} {verdict.score:+7.2f}  {printable(name)}{reason}"]
    if explanation := verdict.explanation:
        stated = {verdict.cause, *[finding.detail for finding in verdict.findings]}
        shown = [clue for clue in explanation.clues if round(clue.weight, 2) or clue.token in stated]
        clues = sorted(shown, key=lambda clue: -clue.weight)
        remainder = verdict.score - sum(clue.weight for clue in shown)
        lines += [f"{clue.weight:+23.2f}  {printable(clue.token)}" for clue in clues]
        lines.append(f"{remainder:+23.2f}  (everything else)")
        opinions = ", ".join(f"{model} {score:+.2f}" for model, score in explanation.opinions.items())
        lines.append(f"{'':25}each model alone: {opinions}")
    return "\n".join(lines)
