"""Runs the checks on a message, stage by stage, under one deadline.

A check that fails or is late finds nothing, and the message goes on. Checks that answer at once always run,
however long others have taken.
"""

import asyncio
import time
from collections.abc import Iterable, Iterator
from logging import WARNING
from types import CoroutineType

from spamd.checks.check import Case, Check, Findings, Site, Waiting
from spamd.checks.stages import STAGES
from spamd.errors import StoreUnavailable
from spamd.logs import event, log

DEADLINE_SECONDS = 20.0
"""For all checks of one message. Mail servers wait 100 seconds or more for a filter."""


class Runner:
    def __init__(self, site: Site, stages: Iterable[Iterable[type[Check]]] = STAGES) -> None:
        made = [[kind(site) for kind in stage] for stage in stages]
        inbound = [[check for check in stage if check.is_on] for stage in made]
        outbound = [[check for check in stage if check.sees_outgoing_mail] for stage in inbound]
        self.signs = [sign for stage in inbound for check in stage for sign in check.signs]
        self._stages = {"inbound": inbound, "outbound": outbound}

    async def run(self, case: Case) -> None:
        """Fill in `case.findings`."""
        for waiting in self._start_stages(case):
            await _finish(waiting, case)

    def run_blocking(self, case: Case) -> None:
        """The same for a command, which starts an event loop only if a check has to wait."""
        for waiting in self._start_stages(case):
            asyncio.run(_finish(waiting, case))

    def _start_stages(self, case: Case) -> Iterator[dict[Check, Waiting]]:
        """Pauses after each stage in which some checks have to wait, and gives those."""
        for stage in self._stages[case.arrival.direction]:
            waiting: dict[Check, Waiting] = {}
            for check in stage:
                try:
                    found = check.run(case)
                    if isinstance(found, CoroutineType):
                        waiting[check] = found
                    else:
                        case.findings += found  # type: ignore[arg-type]
                except StoreUnavailable:
                    raise  # Only a command's checks ask the store, and its user must hear of the fault.
                except Exception as fault:
                    _note_failure(check, case, fault)
            if waiting:
                yield waiting


async def _finish(waiting: dict[Check, Waiting], case: Case) -> None:
    tasks: dict[Check, asyncio.Task[Findings]] = {
        check: asyncio.create_task(work) for check, work in waiting.items()
    }
    try:
        done, _ = await asyncio.wait(tasks.values(), timeout=max(0, case.deadline - time.monotonic()))
    finally:
        for task in tasks.values():
            task.cancel()
    for check, task in tasks.items():
        if task not in done or task.cancelled():
            case.unfinished.append(type(check).__name__)
            event("a check was late", WARNING, check=type(check).__name__, id=case.mail.identity)
        elif fault := task.exception():
            _note_failure(check, case, fault)
        else:
            case.findings += task.result()


def _note_failure(check: Check, case: Case, fault: BaseException) -> None:
    case.unfinished.append(type(check).__name__)
    log.error(f"the check {type(check).__name__} failed", exc_info=fault)
