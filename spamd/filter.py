"""The filter, for callers that can wait for the store. Safe from several threads."""

import itertools
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from spamd.access.choices import shift_of
from spamd.access.signing import is_notice
from spamd.access.tokens import AccessTokens, scans_until
from spamd.checks.check import Site
from spamd.config.schema import Settings
from spamd.config.users import Users
from spamd.core import SITE, Arrival, Label, Lesson, Origin
from spamd.dns.resolver import Resolver
from spamd.errors import SettingsError, StoreUnavailable
from spamd.learning.auditing import Audit, Stats, audit, stats
from spamd.learning.expiry import Holdings, expire
from spamd.learning.giveaways import Traits, giveaways_in_store
from spamd.learning.history import History
from spamd.learning.importing import teach_all
from spamd.learning.owners import drop_unused, note_owners
from spamd.learning.planning import Feedback, Planner, Taught
from spamd.learning.releasing import Releaser
from spamd.learning.remembering import remember, room_in_copy
from spamd.learning.sightings import Sightings
from spamd.learning.teaching import Teacher
from spamd.mail.content import Mail
from spamd.model.features import tokenise
from spamd.model.scoring import Model
from spamd.replica.format_one import aliases_of
from spamd.replica.held import HeldLessons
from spamd.replica.model_copy import ModelCopy
from spamd.replica.records import RecordCopies
from spamd.scan.judging import Judgement, is_trained
from spamd.scan.pipeline import Pipeline
from spamd.scan.weights import WeighedSign
from spamd.senders.accounts import Accounts
from spamd.senders.addresses import read_from
from spamd.senders.lists import Lists, rule_of
from spamd.senders.networks import prefix_length_in
from spamd.store import backup
from spamd.store.interface import CHOICES, LISTS, SENT, SIGNED_OUT, TOKENS, Record, Store

_FEW_RECORDS = 5_000
"""A command copies a list of up to this many entries into memory, and asks the store about a longer one."""


@dataclass(frozen=True, slots=True)
class Health:
    ready: bool
    """Whether the model has been loaded."""
    store_up: bool
    trained: bool
    lessons: tuple[int, int]


class Filter:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        users: Users | None = None,
        *,
        only_for: Collection[str] | None = None,
    ) -> None:
        """Call `catch_up` before judging.

        A daemon keeps everything in memory. A command starts sooner by naming, in `only_for`, the recipients
        whose mail it will judge, if any: other users' marks and long lists then stay in the store.
        """
        users = users or Users.load(settings.users)
        self.store, self.accounts = store, Accounts(store)
        self.copy = ModelCopy(store, only_for and [users.resolve(each) for each in only_for], users)
        self._records = RecordCopies(store, None if only_for is None else _FEW_RECORDS)
        self._listed = self._records.lookup(LISTS, rule_of, prefix_length_in)
        self.remembered = self._records.lookup(SENT, lambda record: record.time)
        self._shifts = self._records.lookup(CHOICES, shift_of)
        if only_for is None:
            self.scanners = self._records.lookup(TOKENS, scans_until)
            self.signed_out = self._records.lookup(SIGNED_OUT, lambda record: record.time)
        self.sightings = Sightings(loads_on_demand=only_for is not None)
        self.adopt(settings, users)

    def adopt(self, settings: Settings, users: Users) -> None:
        self.settings, self.users = settings, users
        chosen = self.settings.model
        model = Model(chosen.kind, slope=chosen.slope, intercept=chosen.intercept)
        site = Site(
            settings,
            users,
            self._listed,
            self.remembered,
            self._mark_on,
            self.copy.has_marked,
            Resolver(settings.dns),
        )
        self.pipeline = Pipeline(site, self.copy, model, self.sightings.counts_of, self._shifts)
        planner = Planner(self.copy, model, self.settings)
        self.releaser = Releaser(self.store, self.copy, planner, HeldLessons(self.store))
        self._teacher = Teacher(self.store, self.copy, planner, self.releaser)
        self.history = History(self.store, settings.history)
        self.tokens = AccessTokens(self.store, users)
        self.lists = Lists(self.store, settings, users, self._records.catch_up)
        self._records.limit(SENT, room_in_copy(settings.senders))
        if users != self.copy.users:
            self.copy.users = users
        self.copy.trusted = frozenset(map(users.resolve, settings.users.trusted))
        self.sightings.adopt(self.history, self.copy.trusted, planner.voter)
        self._holdings = Holdings(self.store, self.copy.trusted)
        self.copy.layers.budget = self.settings.users.cache_megabytes << 20

    def catch_up(self, gives_way: bool = False) -> None:
        self.copy.catch_up(gives_way=gives_way)
        self._records.catch_up()

    def health(self) -> Health:
        copy, ready = self.copy, self.copy.position is not None
        trained = is_trained(copy.shared_lessons, self.settings)
        return Health(ready, ready and not (copy.failure or copy.refusal), trained, copy.census.lessons)

    def require_store(self) -> None:
        """Fail at once, where a call to a store that is known to be away would wait for its timeout."""
        if failure := self.copy.failure:
            raise StoreUnavailable(str(failure))

    def classify(
        self, mail: Mail, arrival: Arrival, chunks: Callable[[], Iterable[bytes]] = tuple
    ) -> Judgement:
        """The judgement for all recipients together. Checks that read the raw message need its `chunks`."""
        case = self.pipeline.open(mail, arrival, chunks)
        for recipient in case.recipients:
            self.copy.personal(recipient.user)
        return self.pipeline.run_blocking(case).for_all

    def _mark_on(self, mail: Mail, user: str) -> Label | None:
        with self.copy.reading:
            return self.copy.marks.on(mail, user, self.settings.policy.subject_prefix)

    def remember(self, records: Sequence[Record]) -> None:
        """Store facts about outgoing mail, and drop those that are too old or too many."""
        self._records.update(SENT, remember(self.store, records, self.settings.senders))

    def feedback(
        self,
        mail: Mail,
        label: Label | None,
        user: str = SITE,
        origin: Origin = Origin(),
        is_personal: bool = False,
    ) -> Feedback:
        """For a message that was read with `learning` on. Without a label it is to be forgotten."""
        if label is not None and self.users.owner(user).startswith("@"):
            raise SettingsError("a lesson is for one user or the whole site, and cannot be for a domain")
        if is_notice(self.store, mail):  # A digest quotes spam, so it is an example of neither class.
            label = None
        features, user = None if label is None else tokenise(mail).features, self.users.resolve(user)
        author = read_from(mail, [value for name, value in mail.fields if name == b"from"]).address
        return Feedback(
            mail.identity, user, label, features, origin, is_personal, mail.seal, aliases_of(mail), author
        )

    def teach(self, feedback: Feedback, unless_marked: bool = False) -> Taught:
        return self._teacher.teach(feedback, unless_marked)

    def teach_all(self, feedback: Iterable[Feedback]) -> Iterator[Taught]:
        return teach_all(self._teacher, feedback)

    def rehearse(self, feedback: Feedback, old: Lesson | None) -> Lesson | None:
        """Teach this process's copy alone, in place of the lesson `old`. The store never hears of it."""
        _, new = self._teacher.planner.plan(feedback, old)
        if new is not old:
            self.copy.apply(old, new)
        return new

    @property
    def is_over_limit(self) -> bool:
        return max(self.copy.census.pools) > self.settings.expiry.max_lessons

    def expire(self, batch: str = "") -> Iterator[int]:
        """An import names its batch, so that undoing it also brings back what it pushed out."""
        return expire(self.store, self.settings, batch=batch, holdings=self._holdings)

    def tidy(self) -> None:
        """Keep the records within their limits."""
        self.history.trim()
        self.remember([])
        self.store.tidy()

    def forget_user(self, user: str, origin: Origin = Origin()) -> int:
        forgotten = 0
        for name in self.copy.names.of(self.users.resolve(user)):
            while lessons := list(itertools.islice(self.store.lessons_of(name), self.store.batch_size)):
                forgotten += self.history.forget(lessons, origin)
        return forgotten

    def note_owners(self, owners: Iterable[tuple[str, set[str]]]) -> None:
        """Keep whose mail each imported message was, and drop what earlier imports no longer need."""
        drop_unused(self.store, time.time() - self.settings.history.max_age_days * 86_400)
        note_owners(self.store, owners)

    def giveaways(self, user: str, ham: Traits, spam: Traits) -> list[str]:
        return giveaways_in_store(self.store, user, ham, spam)

    def weights(self) -> list[WeighedSign]:
        """Of the checks that these settings turn on."""
        self.sightings.catch_up()
        return [WeighedSign.of(sign, self.sightings.counts_of(sign)) for sign in self.pipeline.checks.signs]

    def stats(self) -> Stats:
        return stats(self.store)

    def audit(self) -> Audit:
        return audit(self.store)

    def back_up(self, file: Path) -> int:
        return backup.write_backup(self.store, file)

    def restore(self, file: Path, overwrite: bool) -> backup.RestoredLists:
        return backup.restore_backup(self.store, file, overwrite)
