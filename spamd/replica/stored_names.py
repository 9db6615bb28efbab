"""Finds a user's lessons that are stored under another name.

A lesson keeps the name under which it was taught. That name may since have come to mean another user: by an
alias, a local domain, the recipient delimiter, or because version 1.1 told IDN spellings apart. Nothing is
rewritten, so correcting a wrong setting puts everything back.
"""

from dataclasses import replace
from functools import cached_property

from spamd.config.users import Users
from spamd.core import Lesson
from spamd.store.interface import Store


class StoredNames:
    """It asks the store once, when it is first used."""

    def __init__(self, store: Store, users: Users) -> None:
        self._store, self.users = store, users

    @cached_property
    def user_by_name(self) -> dict[str, str]:
        """Of each name that has lessons."""
        return {name: self.users.resolve(name) or name for name in self._store.users()}

    @cached_property
    def _other_names(self) -> dict[str, list[str]]:
        others: dict[str, list[str]] = {}
        for name, user in self.user_by_name.items():
            if name != user:
                others.setdefault(user, []).append(name)
        return others

    def of(self, user: str) -> list[str]:
        """The user's own name comes first."""
        return [user, *self._other_names.get(user, ())]

    def as_users(self, lesson: Lesson | None) -> Lesson | None:
        """The lesson under the name that its user has now."""
        if lesson and (user := self.user_by_name.get(lesson.user, lesson.user)) != lesson.user:
            return replace(lesson, user=user)
        return lesson
