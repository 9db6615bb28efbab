"""Fills in `report.html`: one page that needs no script, font or image. Text from mail stays text."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from spamd.cli.evaluation import measures, wording
from spamd.cli.evaluation.charts import Axis, Chart, Point, decades, from_zero
from spamd.cli.evaluation.replay import Trial
from spamd.cli.evaluation.summary import Summary, scores_by_class
from spamd.core import Label
from spamd.templating import templates_in

WORST = 10
_CHECKPOINTS = 50


def as_html(title: str, summary: Summary, trials: Sequence[Trial]) -> str:
    template = templates_in(__package__, ".").get_template("report.html")
    scored = [trial for trial in trials if trial.kind != "unscored"]
    bins = measures.reliability(*scores_by_class(scored, summary.model))
    return template.render(
        title=title,
        summary=summary,
        wording=wording,
        roc_curve=_roc_curve(summary, trials),
        learning_curve=_learning_curve(summary, trials),
        reliability_plot=_reliability_plot(summary, bins),
        bins=bins,
        log10=math.log10,
        worst_ham=_worst_mistakes(trials, Label.HAM),
        worst_spam=_worst_mistakes(trials, Label.SPAM),
    )


def _roc_curve(summary: Summary, trials: Sequence[Trial]) -> Chart:
    curves = {}
    for model in summary.models:
        lost, missed = measures.trade_off(*scores_by_class(trials, model))
        curves[model] = list(zip(100 * lost, 100 * missed, strict=True))
    ham_step, spam_step = (100 / summary.messages[str(label)] for label in Label)
    return Chart(decades("ham lost, %", ham_step, 100), decades("spam missed, %", spam_step, 100), curves)


def _learning_curve(summary: Summary, trials: Sequence[Trial]) -> Chart:
    curves = {model: list(_errors_so_far(trials, model)) for model in summary.models}
    errors = [error for points in curves.values() for _, error in points if error] or [1.0]
    y = decades("(1−ROCA)% so far", min(errors), max(errors))
    return Chart(from_zero("messages", len(trials)), y, curves)


def _errors_so_far(trials: Sequence[Trial], model: str) -> Iterable[Point]:
    ham, spam = scores_by_class(trials, model)
    spam_seen = np.cumsum([trial.label for trial in trials])
    for seen in np.unique(np.linspace(1, len(trials), _CHECKPOINTS).astype(int)):
        if 0 < (spams := spam_seen[seen - 1]) < seen:
            yield seen, 100 * measures.roc_complement(ham[: seen - spams], spam[:spams])


def _reliability_plot(summary: Summary, bins: Sequence[measures.Bin]) -> Chart:
    ticks = (0, 0.2, 0.4, 0.6, 0.8, 1)
    curves = {summary.model: [(each.predicted, each.observed) for each in bins]}
    return Chart(Axis("probability given", ticks), Axis("share that was spam", ticks), curves)


def _worst_mistakes(trials: Sequence[Trial], label: Label) -> list[Trial]:
    wrong = [trial for trial in trials if trial.mistake and trial.label is label]
    return sorted(wrong, key=lambda trial: trial.score, reverse=label is Label.HAM)[:WORST]
