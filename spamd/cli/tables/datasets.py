"""Labelled rows from a table or from texts: how to fit them, and how well that predicts."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any, Self

import numpy as np

from spamd.bayes import BernoulliNB, MixedNB, MultinomialNB
from spamd.bayes.likelihood import Array
from spamd.bayes.naive import NaiveBayes
from spamd.cli.outputs import note
from spamd.cli.tables.cells import NO_CATEGORY, NO_LABEL, DecimalMark, key, usual_spellings
from spamd.cli.tables.columns import ColumnKind, infer_kind, to_rows
from spamd.cli.tables.rows import Sheet
from spamd.cli.tables.texts import word_counts
from spamd.errors import SettingsError, SpamdError
from spamd.model.features.words import SPLITTER_VERSION

FOLDS = 5


def _classes(source: str, written: list[str]) -> Array:
    usual = usual_spellings(written)
    labels = [usual[label] for label in written]
    sizes = Counter(labels)
    if len(sizes) < 2:
        raise SpamdError(f"{source} needs at least two classes, and has {len(sizes)}")
    if len(sizes) > max(20, len(labels) // 2):
        raise SpamdError(f"{source} has {len(sizes)} classes in {len(labels)} rows; is that the right label?")
    for label, size in sizes.items():
        if size == 1:
            note(f'{source}: the class "{label}" has only one example')
    return np.array(labels, dtype=object)


@dataclass(frozen=True, slots=True)
class TableDataset:
    labels: Array
    alpha: float
    kinds: dict[str, ColumnKind]
    """Every column but the label's, in the file's order."""
    used: dict[str, ColumnKind]
    """The columns of `values`. They are sorted, so that the file's order changes no digit of a result."""
    values: Array

    @classmethod
    def of(
        cls,
        table: Sheet,
        label: str,
        chosen: Mapping[str, ColumnKind],
        decimal: DecimalMark | None,
        alpha: float,
    ) -> Self:
        """`label` and the names in `chosen` are spelled as in the header."""
        if label in chosen:
            raise SettingsError(f'"{label}" is the label, so it cannot be given a type or be ignored')
        has_label = [key(cell) not in NO_LABEL for cell in table.columns[label]]
        if not all(has_label):
            first = table.rows[has_label.index(False)]
            note(f"{table.source}: left out {has_label.count(False)} with no label, the first in row {first}")
            table = table.only(has_label)
        labels = _classes(table.source, table.columns[label])
        # NA is how R writes a missing label, and also North America.
        for name in dict.fromkeys(labels):
            if key(name) in NO_CATEGORY:
                note(f'{table.source}: "{name}" is taken as a class; if it means no label, empty those cells')
        kinds = {name: chosen.get(name) or infer_kind(table, name) for name in table.columns if name != label}
        used = {name: kinds[name] for name in sorted(kinds, key=key) if kinds[name] != "ignored"}
        if not used:
            raise SpamdError(
                f"{table.source} has no column to learn from: each is ignored, empty or different in "
                "every row; put texts in a folder for each class"
            )
        return cls(labels, alpha, kinds, used, to_rows(table, used, decimal))

    def fit(self, chosen: Array) -> tuple[NaiveBayes[Any], dict[str, Any]]:
        """A model of the rows that the mask marks, and the notes needed to read more rows for it."""
        categorical = [place for place, kind in enumerate(self.used.values()) if kind == "category"]
        model = MixedNB(categorical=categorical, alpha=self.alpha)
        return model.fit(self.values[chosen], self.labels[chosen]), {"columns": self.used}

    def rows(self, chosen: Array, notes: dict[str, Any]) -> Array:
        return self.values[chosen]


@dataclass(frozen=True, slots=True)
class TextDataset:
    labels: Array
    alpha: float
    documents: list[Counter[str]]
    bernoulli: bool

    @classmethod
    def of(cls, source: str, examples: list[tuple[str, Counter[str]]], bernoulli: bool, alpha: float) -> Self:
        if not any(words for _, words in examples):
            raise SpamdError(f"{source} holds no texts in class folders, such as {source}/sport/1.txt")
        labels = _classes(source, [label for label, _ in examples])
        return cls(labels, alpha, [words for _, words in examples], bernoulli)

    def fit(self, chosen: Array) -> tuple[NaiveBayes[Any], dict[str, Any]]:
        # A fold may have no words at all, and a model needs a column.
        vocabulary = sorted(set(chain(*compress(self.documents, chosen)))) or [""]
        notes = {"vocabulary": vocabulary, "tokeniser": SPLITTER_VERSION}
        model = BernoulliNB(alpha=self.alpha) if self.bernoulli else MultinomialNB(alpha=self.alpha)
        return model.fit(self.rows(chosen, notes), self.labels[chosen]), notes

    def rows(self, chosen: Array, notes: dict[str, Any]) -> Any:
        return word_counts(list(compress(self.documents, chosen)), notes["vocabulary"])


def cross_validate(dataset: TableDataset | TextDataset) -> tuple[int, int]:
    """How many rows a model that had not seen them got right, and in how many folds."""
    _, first, classes = np.unique(dataset.labels, return_index=True, return_inverse=True)
    # Each class is spread evenly over the folds. Classes go by first row, so renaming one changes nothing.
    shuffle = np.random.RandomState(0).permutation(len(dataset.labels))
    folds = np.lexsort((shuffle, first[classes])).argsort() % FOLDS
    right = 0
    for fold in np.unique(folds):
        held_out = folds == fold
        model, notes = dataset.fit(~held_out)
        joint = model.predict_joint_log_proba(dataset.rows(held_out, notes))
        agrees = model.classes_[joint.argmax(axis=1)] == dataset.labels[held_out]
        right += int((agrees & (joint.max(axis=1) > -np.inf)).sum())
    return right, int(folds.max()) + 1
