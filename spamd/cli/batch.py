"""Teaching many messages as one batch, and saying what came of it."""

import functools
import os
import sys
import time
from collections import Counter
from collections.abc import Iterable
from typing import get_args

import click

from spamd.cli.outputs import note
from spamd.cli.progress import MANY, Progress
from spamd.core import Origin, Outcome
from spamd.filter import Filter
from spamd.learning.planning import Feedback
from spamd.learning.releasing import REVIEWED_AT_ONCE
from spamd.logs import printable

_FEW_RELABELLED, _RELABELLED_SHARE = 5, 0.1


def teach_batch(filter: Filter, feedback: Iterable[Feedback], origin: Origin, progress: Progress) -> None:
    """Standard output gets one line of counts, such as "3 learned, 1 skipped", which scripts read."""
    outcomes, held, is_done = Counter[str](), 0, False
    started = time.time()
    try:
        for taught in filter.teach_all(feedback):
            outcomes[taught.outcome] += 1
            held += taught.is_held and taught.outcome != "unchanged"
            if progress.read > MANY:
                give_way()
            if filter.is_over_limit:
                outcomes["expired"] += sum(filter.expire(origin.batch))
                filter.catch_up()
        if outcomes.total() > outcomes["unchanged"]:
            filter.releaser.review(max(REVIEWED_AT_ONCE, outcomes.total()), origin.batch)
        filter.history.trim()
        is_done = True
    finally:
        progress.finish()
        progress.name_left_out()
        outcomes.update(unchanged=progress.unchanged, skipped=progress.left_out.total())
        outcomes["unreadable"] = progress.unreadable
        summary = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items() if count)
        if not is_done and progress.read > 1:
            # The batch that was on its way may be in the store or not.
            click.echo(f"stopped early{summary and f', with at least {summary}'}; run it again to finish")
        elif summary:
            click.echo(summary)
        if held:
            note(f'{held} held back from other users until others agree; see "spamd lessons --held"')
        if outcomes["relabelled"] >= max(_FEW_RELABELLED, _RELABELLED_SHARE * progress.read):
            note(
                f"warning: {outcomes['relabelled']} messages had the other label; was this the right folder?"
            )
        if is_done and outcomes["forgotten"]:
            if can_be_undone(filter, origin, outcomes["forgotten"], started):
                name_batch(origin)
        elif any(outcomes[each] for each in get_args(Outcome) if each != "unchanged") or (
            not is_done and progress.read > 1
        ):
            name_batch(origin)


def can_be_undone(filter: Filter, origin: Origin, changes: int, started: float) -> bool:
    """Whether any of a batch's changes is in the history. A warning counts those that are not."""
    recorded = filter.history.count_recorded(origin, started)
    if recorded < changes:
        note(
            f"warning: {changes - recorded} of these changes cannot be undone, because the store or its"
            " history was too full to record them"
        )
    return recorded > 0


def name_batch(origin: Origin) -> None:
    """On standard error, which leaves the summary alone on standard output for scripts."""
    click.echo(f"batch {origin.batch}; to take it back: spamd undo --batch {origin.batch}", err=True)


def shell_actor() -> str:
    """The login that runs this command, or that ran sudo."""
    login = os.environ.get("SUDO_USER") or os.environ.get("LOGNAME") or f"uid {os.getuid()}"
    return f"{printable(login)} in the shell"


@functools.cache
def give_way() -> None:
    """Mail on the same machine goes first. Any lower, a busy machine would starve the import."""
    os.nice(5)
    # The thread that talks to the store waits this long for the interpreter after each reply.
    sys.setswitchinterval(0.001)
