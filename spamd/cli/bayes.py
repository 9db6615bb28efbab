"""`spamd bayes`: the classifier library on a CSV file or on folders of texts."""

import json
import math
import os
from collections import Counter
from pathlib import Path
from typing import Any

import click
import numpy as np

from spamd.bayes import MixedNB
from spamd.bayes.inputs import LARGEST, is_missing
from spamd.bayes.likelihood import Array
from spamd.bayes.naive import NaiveBayes
from spamd.bayes.saving import load_with_notes, save_with_notes
from spamd.cli.outputs import note, output_file
from spamd.cli.tables.cells import DecimalMark, model_spellings
from spamd.cli.tables.columns import ColumnKind, to_rows
from spamd.cli.tables.datasets import TableDataset, TextDataset, cross_validate
from spamd.cli.tables.rows import NoSuchColumn, Sheet, as_csv, read_table
from spamd.cli.tables.texts import labelled_texts, read_input, readable, texts_in, word_counts
from spamd.config.paths import require_path
from spamd.errors import SettingsError, SpamdError
from spamd.logs import printable
from spamd.model.features.words import SPLITTER_VERSION, split_words

_USE_ISO_DATES = "write dates as YYYY-MM-DD, here and in the file that was fitted"
_data = click.argument("data", type=click.Path(allow_dash=True))
_encoding = click.option("--encoding", metavar="NAME", help="The files' encoding, if it is detected wrongly.")
_decimal = click.option(
    "--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark, where 1,234 could be either."
)


def _say(line: str) -> None:
    click.echo(printable(line))


def _check_paths(output: str | Path | None, *inputs: str) -> None:
    for path in set(inputs) - {"-"}:
        require_path(path)
        if output and os.path.exists(output) and os.path.samefile(path, output):
            raise SettingsError(f"-o {output} would overwrite the input; choose another name")


@click.group()
def bayes() -> None:
    """Fit a Naive Bayes model to a table or to texts, and predict with it."""


@bayes.command()
@_data
@click.option("--label", metavar="COLUMN", help="The column to predict. Leave it out for a folder.")
@click.option(
    "-o", "--output", metavar="MODEL", type=output_file, required=True, help="Where to save the model."
)
@click.option("--alpha", default=1.0, show_default=True, help="What is added to every count.")
@click.option("--numeric", metavar="COLUMN", multiple=True, help="Read this column as numbers.")
@click.option("--categorical", metavar="COLUMN", multiple=True, help="Read this column as categories.")
@click.option("--ignore", metavar="COLUMN", multiple=True, help="Leave this column out.")
@click.option("--bernoulli", is_flag=True, help="For texts: use which words occur, not how often.")
@_decimal
@_encoding
def fit(
    data: str,
    label: str | None,
    output: Path,
    alpha: float,
    numeric: tuple[str, ...],
    categorical: tuple[str, ...],
    ignore: tuple[str, ...],
    bernoulli: bool,
    decimal: DecimalMark | None,
    encoding: str | None,
) -> None:
    """Learn from DATA: a CSV file, or a folder that holds a folder of texts for each class."""
    if not 0 <= alpha < LARGEST:
        raise SettingsError(f"--alpha must be a finite number, 0 or more, not {alpha}")
    _check_paths(output, data)
    dataset: TableDataset | TextDataset
    if os.path.isdir(data):
        if label or numeric or categorical or ignore or decimal:
            raise SettingsError(f"{data} is a folder, which has no columns; leave out the options for them")
        texts = labelled_texts(Path(data), encoding)
        examples = [(name, Counter(split_words(text))) for name, text in texts]
        dataset = TextDataset.of(data, examples, bernoulli, alpha)
    elif bernoulli:
        raise SettingsError(f"--bernoulli is for a folder of texts, and {data} is a file")
    elif not label:
        raise SettingsError(f"say which column of {data} to predict, with --label COLUMN")
    else:
        try:
            table = read_table(data, [readable(label)], encoding)
            chosen = _chosen_kinds(table, {"number": numeric, "category": categorical, "ignored": ignore})
            dataset = TableDataset.of(table, table.column(readable(label)), chosen, decimal, alpha)
        except NoSuchColumn as error:  # Here its name was typed, so that is wrong usage.
            raise SettingsError(str(error)) from None

    model, notes = dataset.fit(np.ones(len(dataset.labels), dtype=bool))
    _report(dataset, model)
    try:
        save_with_notes(model, output, notes)
    except (OSError, ValueError) as error:
        raise SpamdError(f"cannot save {output}: {getattr(error, 'strerror', error)}") from error


def _chosen_kinds(table: Sheet, options: dict[ColumnKind, tuple[str, ...]]) -> dict[str, ColumnKind]:
    chosen: dict[str, ColumnKind] = {}
    for kind, values in options.items():
        for value in map(readable, values):
            for name in [value] if table.find(value) else value.split(","):
                if chosen.setdefault(table.column(name), kind) != kind:
                    raise SettingsError(f'the column "{name}" is given two types')
    return chosen


def _report(dataset: TableDataset | TextDataset, model: NaiveBayes[Any]) -> None:
    total = len(dataset.labels)
    if isinstance(dataset, TableDataset):
        _say(f"Columns, in {total} rows:")
        width = max(map(len, dataset.kinds))
        for name, kind in dataset.kinds.items():
            _say(f"  {name:<{width}}  {kind}")
    else:
        _say(f"Words: {model.n_features_in_}, in {total} texts")
    sizes = zip(model.classes_, model.class_count_, strict=True)
    _say("Classes: " + ", ".join(f"{name} ({size:.0f})" for name, size in sizes))
    right, folds = cross_validate(dataset)
    _say(f"Cross-validated accuracy: {right / total:.1%} ({right} of {total}, {folds} folds)")
    _say(f"Always guessing the largest class: {model.class_count_.max() / total:.1%}")


@bayes.command()
@click.argument("model_path", metavar="MODEL", type=click.Path())
@_data
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object for each row, not CSV.")
@click.option("-o", "--output", metavar="FILE", help="Write to a file, in a form that Excel opens right.")
@_decimal
@_encoding
def predict(
    model_path: str,
    data: str,
    as_json: bool,
    output: str | None,
    decimal: DecimalMark | None,
    encoding: str | None,
) -> None:
    """Classify each row of a CSV file, or a text, or each text in a folder."""
    output = None if output == "-" else output
    _check_paths(output, data, model_path)
    try:
        model, notes = load_with_notes(model_path)
    except ValueError as error:
        raise SpamdError(str(error)) from error
    files: list[str] = []
    rows: Any
    if isinstance(model, MixedNB) and "columns" in notes:
        rows, places = _table_rows(data, model, notes["columns"], decimal, encoding)
    elif "vocabulary" in notes:
        rows, files = _text_rows(data, model_path, notes, encoding)
        places = files
    else:
        raise SpamdError(f'{model_path} was not made by "spamd bayes fit"; use it through spamd.bayes.load')

    best = model.predict_joint_log_proba(rows).max(axis=1)
    if best.min() == -math.inf:
        raise SpamdError(f"{places[best.argmin()]}: impossible under every class; fit with --alpha above 0")
    probabilities, classes = model.predict_proba(rows), model.classes_.tolist()
    text = (_as_json if as_json else _as_csv)(classes, probabilities, files)
    if output:
        Path(output).write_text(text, encoding="utf-8" if as_json else "utf-8-sig")
    else:
        click.echo(text.encode(), nl=False)


def _table_rows(
    data: str,
    model: MixedNB,
    columns: dict[str, ColumnKind],
    decimal: DecimalMark | None,
    encoding: str | None,
) -> tuple[Array, list[str]]:
    if os.path.isdir(data):
        raise SettingsError(f"this model was fitted to a table, and {data} is a folder")
    table = read_table(data, columns, encoding)
    kinds = {table.column(name): kind for name, kind in columns.items()}
    rows = to_rows(table, kinds, decimal)
    for (name, values), known in zip(zip(kinds, rows.T, strict=True), model.categories_, strict=True):
        if known is None:
            continue
        dates = model_spellings(set(values), list(known))
        for index, value in enumerate(values):
            if len(options := dates.get(value, {value})) > 1:
                raise table.fault(index, name, f'"{value}" could be day or month first; {_USE_ISO_DATES}')
            if value in dates:
                values[index] = next(iter(options)) or f"new date {value}"
        if new := set(values) - {"", *known}:
            index = next(index for index, value in enumerate(values) if value in new)
            others = f", nor do {len(new) - 1} more such values" if len(new) > 1 else ""
            problem = f'"{table.columns[name][index][:80]}" is new to the model and does not count{others}'
            note(str(table.fault(index, name, problem)))
    if blank := [number for number, row in zip(table.rows, rows, strict=True) if all(map(is_missing, row))]:
        note(f"{data}, row {blank[0]}: no values, so its answer is the prior ({len(blank)} in all)")
    return rows, [f"{data}, row {row}" for row in table.rows]


def _text_rows(
    data: str, model_path: str, notes: dict[str, Any], encoding: str | None
) -> tuple[Any, list[str]]:
    if notes.get("tokeniser") != SPLITTER_VERSION:
        note(f"{model_path} comes from another version of the word splitter; fit it again")
    texts = texts_in(Path(data), encoding) if os.path.isdir(data) else [(data, read_input(data, encoding))]
    found = [(readable(path), Counter(split_words(text))) for path, text in texts]
    if not found:
        raise SpamdError(f"{data} holds no texts")
    known = set(notes["vocabulary"])
    if strange := [path for path, words in found if known.isdisjoint(words)]:
        note(f"{strange[0]}: the model knows none of its words, so it can only guess ({len(strange)} in all)")
    return word_counts([words for _, words in found], notes["vocabulary"]), [path for path, _ in found]


def _as_json(classes: list[str], probabilities: Array, files: list[str]) -> str:
    lines = []
    for index, row in enumerate(probabilities):
        result = {
            "label": classes[row.argmax()],
            "probabilities": dict(zip(classes, row.tolist(), strict=True)),
        }
        lines.append(json.dumps(result | {"file": files[index]} if files else result) + "\n")
    return "".join(lines)


def _as_csv(classes: list[str], probabilities: Array, files: list[str]) -> str:
    names = [printable(name) for name in classes]
    lines: list[list[str | float]] = [["label", *(f"P({name})" for name in names)]]
    if files:
        lines[0].append("file")
    for index, row in enumerate(probabilities):
        rounded = [float(f"{p:.6g}") for p in row]
        lines.append([names[row.argmax()], *rounded, *map(printable, files[index : index + 1])])
    return as_csv(lines)
