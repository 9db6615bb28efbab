"""Teaching one message: read what the ledger holds, weigh the new lesson, and swap the two.

The swap is made only if the ledger still holds what was read, so nothing is locked in the store.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

from spamd.core import Lesson
from spamd.errors import StoreUnavailable
from spamd.learning.history import record_of
from spamd.learning.planning import Feedback, Planner, Taught
from spamd.learning.releasing import Releaser
from spamd.replica.format_one import alias_in_use
from spamd.replica.model_copy import ModelCopy
from spamd.store.interface import Store

_ATTEMPTS = 50


@dataclass(frozen=True, slots=True)
class Teacher:
    store: Store
    copy: ModelCopy
    planner: Planner
    releaser: Releaser

    def teach(self, feedback: Feedback, unless_marked: bool = False) -> Taught:
        """Scoring in this process sees the lesson before this returns."""
        feedback = self.as_stored(feedback)
        for _ in range(_ATTEMPTS):
            self.copy.is_awaited.set()
            with self.copy.following:
                [old] = self.copy.catch_up([feedback.key]).lessons
                taught, new = self.planner.plan(feedback, old)
            if new is old or (old and unless_marked):
                # An earlier attempt may have stored the lesson and then failed to reach the replicas.
                self.store.swap([])
                return Taught("unchanged", is_held=bool(old and old.is_held))
            record = record_of((old, new), feedback.origin, taught.corrects)
            [change] = self.store.swap([(old, new)], [record])
            if change:
                if not self.copy.advance([change]):
                    with suppress(StoreUnavailable):
                        self.copy.catch_up()
                return self.finished(replace(taught, event=record.key), new)
        raise StoreUnavailable("others keep changing the same lesson; try again")

    def finished(self, taught: Taught, stored: Lesson | None) -> Taught:
        """A held lesson may be the last that its wave was waiting for."""
        with suppress(StoreUnavailable):
            if stored and stored.is_held and self.releaser.release_wave(stored):
                return replace(taught, is_held=False)
        return taught

    def as_stored(self, feedback: Feedback) -> Feedback:
        """With the user's name and the identity under which the ledger has the message."""
        if len(names := self.copy.names.of(feedback.user)) > 1:
            keys = [(name, each) for name in names for each in (feedback.identity, *feedback.aliases)]
            if stored := next(filter(None, self.store.look(keys).lessons), None):
                feedback = replace(feedback, user=stored.user)
        alias = alias_in_use(self.store, feedback.user, feedback.aliases, feedback.seal)
        return replace(feedback, identity=alias, aliases=()) if alias else feedback
