"""`spamd evaluate`."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import chain, islice
from pathlib import Path

import click

from spamd.cli.evaluation.corpus import Example, from_index, in_date_order
from spamd.cli.evaluation.replay import Regime, Teaching, replay
from spamd.cli.evaluation.summary import require_both_classes, summarise
from spamd.cli.evaluation.wording import as_text
from spamd.cli.options import with_settings
from spamd.cli.outputs import output_file
from spamd.cli.progress import Progress, read_lessons
from spamd.cli.sources import Sources, with_sources
from spamd.config.schema import Settings
from spamd.core import Label
from spamd.errors import SettingsError
from spamd.learning.giveaways import Traits, giveaways, traits_of
from spamd.mailboxes.folders import to_teach
from spamd.mailboxes.index import read_index


@click.command()
@click.argument("index", required=False, type=Path)
@click.option("--ham", multiple=True, metavar="PATH", help="Wanted mail, in place of INDEX. May be repeated.")
@click.option("--spam", multiple=True, metavar="PATH", help="Spam, in place of INDEX. May be repeated.")
@click.option(
    "--feedback",
    type=click.Choice(["all", "errors", "unsure"], case_sensitive=False),
    default="all",
    show_default=True,
    help="Teach every message, only mistakes, or mistakes and unsure mail.",
)
@click.option(
    "--wrong-labels", metavar="SHARE", default=0.0, help="Teach this share (0 to 1) with the wrong label."
)
@click.option("--seed", metavar="N", default=0, help="Chooses which labels are wrong.")
@click.option("--scores", metavar="FILE", type=output_file, help='Write "LABEL SCORE" for each message.')
@click.option(
    "--report", metavar="FILE.html", type=output_file, help="Write a page with charts and the worst mistakes."
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as one JSON object.")
@with_sources
@with_settings
def evaluate(
    settings: Settings,
    sources: Sources,
    index: Path | None,
    ham: tuple[str, ...],
    spam: tuple[str, ...],
    feedback: Teaching,
    wrong_labels: float,
    seed: int,
    scores: Path | None,
    report: Path | None,
    as_json: bool,
) -> None:
    """Measure the filter: score each message, then teach it.

    INDEX is a file of "spam PATH" and "ham PATH" lines. With --ham and --spam your own mail is taken in
    date order. The filter starts empty on a scratch store: yours is neither read nor changed.
    """
    if (ham or spam) if index else not (ham and spam):
        raise click.UsageError("Give either INDEX, or both --ham PATH and --spam PATH.")
    if not 0 <= wrong_labels <= 1:
        raise click.UsageError("--wrong-labels is a share from 0 to 1, such as 0.03.")
    regime, reading = Regime(feedback, wrong_labels, seed), Progress()
    if index:
        entries = read_index(index)
        require_both_classes([label for label, _ in entries])
        inputs, examples = [index, *(path for _, path in entries)], from_index(entries)
    else:
        inputs, examples = [*map(Path, ham + spam)], _own_mail(ham, spam, sources, settings, reading)
    _check_outputs([path for path in (scores, report) if path], inputs)

    first = list(islice(examples, 1))  # Folders are read whole before their first message is known.
    reading.finish()
    reading.name_left_out()
    trials, progress, traits = [], Progress(), (Traits(), Traits())
    for trial in replay(_noting(chain(first, examples), traits), settings, regime):
        trials.append(trial)
        progress.advance()
    progress.finish()

    summary = summarise(trials, settings, regime)
    summary.notes.extend(f"Warning: {sentence}" for sentence in giveaways(*traits))
    if scores:
        scores.write_text("".join(f"{trial.label} {trial.score!r}\n" for trial in trials))
    if report:
        from spamd.cli.evaluation.report import as_html  # Jinja is slow to import.

        page = as_html(str(index or ", ".join(ham + spam)), summary, trials)
        report.write_text(page, encoding="utf-8", errors="replace")
    click.echo(json.dumps(asdict(summary)) if as_json else as_text(summary))
    if not index:
        reading.exit()


def _noting(examples: Iterable[Example], traits: tuple[Traits, Traits]) -> Iterator[Example]:
    for example in examples:
        traits[example.label].add(traits_of(example.arriving))
        yield example


def _own_mail(
    ham: Sequence[str], spam: Sequence[str], sources: Sources, settings: Settings, progress: Progress
) -> Iterator[Example]:
    if both := {*map(os.path.realpath, ham)} & {*map(os.path.realpath, spam)}:
        raise SettingsError(f"{min(both)} is given as both --ham and --spam")
    folders = {
        Label.HAM: sources.messages(ham, settings, as_ham=True),
        Label.SPAM: sources.messages(spam, settings),
    }
    labelled = ((label, to_teach(stored, label)) for label, folder in folders.items() for stored in folder)
    return in_date_order(read_lessons(labelled, progress))


def _check_outputs(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Fail before the long run, and never write over the mail."""
    if len({*map(os.path.realpath, outputs)}) < len(outputs):
        raise SettingsError("--scores and --report name the same file")
    for path in outputs:
        if not path.parent.is_dir():
            raise SettingsError(f"{path}: there is no folder {path.parent}")
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise SettingsError(f"{path}: cannot write a file there")
        if path.is_file() and any(each.exists() and path.samefile(each) for each in inputs):
            raise SettingsError(f"{path} is also an input; choose another file to write")
