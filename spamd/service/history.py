"""Who taught what, approving it, and taking it back."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cache

from spamd.core import Label, Lesson
from spamd.errors import StoreUnavailable
from spamd.filter import Filter
from spamd.learning.history import Event, Selection, UndoResult
from spamd.learning.summary import Summary, Teachers
from spamd.scan.judging import is_trained
from spamd.service.operations import Operations, in_thread

_UNDO_SECONDS, _UNDONE_AT_ONCE = 10, 256


class HistoryOperations(Operations):
    def __init__(self, filter: Filter, threads: ThreadPoolExecutor) -> None:
        super().__init__(filter, threads)
        self._teachers = Teachers()

    @in_thread
    def summary(self, user: str | None, since: float, before: float, most: int) -> Summary:
        covers = self._in_any_spelling(Selection(user)).covers
        return self._teachers.summarise(self._filter.history, covers, since, before, most)

    @in_thread
    def held(self, selection: Selection) -> list[Lesson]:
        return self._filter.history.held(self._in_any_spelling(selection))

    @in_thread
    def approve(self, user: str, identity: str, batch: str, actor: str = "") -> bool:
        """Whether that lesson was held."""
        [lesson] = self._filter.store.look([(user, identity)]).lessons
        return bool(lesson and lesson.is_held and self._filter.releaser.approve([lesson], batch, actor))

    @in_thread
    def preview_undo(self, selection: Selection) -> tuple[Counter[UndoResult], bool]:
        """With whether it would leave too few lessons to score mail."""
        selection = self._in_any_spelling(selection)
        plan = self._filter.history.plan_undo(selection)
        fates = Counter[UndoResult](fate for _, fate in plan)
        fates["too old"] += self._filter.history.count_too_old(selection)
        return fates, self._stops_filtering([event for event, fate in plan if fate == "undone"])

    def _stops_filtering(self, newest_first: list[Event]) -> bool:
        store, settings = self._filter.store, self._filter.settings
        before = store.census().shared
        if min(before) - len(newest_first) >= settings.model.min_lessons or not is_trained(before, settings):
            return False
        restored = {event.key: event.old_label for event in newest_first}
        after = Counter[Label | None](dict(zip(Label, before, strict=True)))
        after.update(restored.values())
        after.subtract(each.label for each in store.lessons_at(list(restored)) if each and each.weight)
        return not is_trained((after[Label.HAM], after[Label.SPAM]), settings)

    @in_thread
    def undo(self, selection: Selection, batch: str, actor: str = "") -> tuple[Counter[UndoResult], int]:
        """What became of the changes, and how many are left for another call because time ran out."""
        history, selection = self._filter.history, self._in_any_spelling(selection)
        plan, deadline = history.plan_undo(selection), time.monotonic() + _UNDO_SECONDS
        steps = [step for step in plan if step[1] == "undone"]
        fates = Counter[UndoResult](fate for _, fate in plan if fate != "undone")
        while steps and (not fates["undone"] or time.monotonic() < deadline):
            fates.update(fate for _, fate in history.undo(steps[:_UNDONE_AT_ONCE], batch, actor))
            del steps[:_UNDONE_AT_ONCE]
        with suppress(StoreUnavailable):
            self._filter.catch_up()
        return fates, len(steps)

    def _in_any_spelling(self, selection: Selection) -> Selection:
        return replace(selection, owners_of=cache(self._filter.users.owners))
