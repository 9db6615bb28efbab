"""An evaluation's figures. These dataclasses are also the format of `evaluate --json`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spamd.cli.evaluation import measures
from spamd.cli.evaluation.measures import Recalibration, Scores, recalibrate
from spamd.cli.evaluation.replay import Regime, Trial
from spamd.config.schema import PolicySettings, Settings
from spamd.core import Label
from spamd.errors import SpamdError
from spamd.scan.policy import kind_of, log_odds

BLEND = "blend"
VERDICTS = ("ham", "unsure", "spam", "unscored")
TOLERATED_HAM_LOSS = 0.001

_THRESHOLDS = (0.6, *(round(1 - step / 10**nines, 6) for nines in range(1, 7) for step in (5, 3, 2, 1)))


@dataclass(frozen=True, slots=True)
class Figures:
    """Ranking is measured over all mail. Fields that may be None cover only the mail that was scored."""

    one_minus_roca_percent: float
    one_minus_roca_interval: tuple[float, float]
    spam_missed_percent_at_ham_lost: dict[str, float]
    confusion: dict[str, dict[str, int]]
    """True label, then verdict."""
    ham_flagged_percent: float | None
    spam_flagged_percent: float | None
    unsure_percent: float | None
    log_loss: float | None
    calibration_error: float | None


@dataclass(frozen=True, slots=True)
class Suggestion:
    threshold: float
    ham_flagged_percent: float
    spam_flagged_percent: float


@dataclass(frozen=True, slots=True)
class Summary:
    messages: dict[str, int]
    regime: Regime
    thresholds: dict[str, float]
    model: str
    """The entry of `models` that gave the verdicts."""
    models: dict[str, Figures]
    suggestion: Suggestion | None
    recalibration: Recalibration | None
    notes: list[str]


def summarise(trials: Sequence[Trial], settings: Settings, regime: Regime) -> Summary:
    labels = Counter(str(trial.label) for trial in trials)
    require_both_classes([trial.label for trial in trials])
    policy = settings.policy
    model = BLEND if settings.model.kind == "both" else settings.model.kind
    scored = [trial for trial in trials if trial.kind != "unscored"]
    ham, spam = scores_by_class(scored, model)
    return Summary(
        messages={
            "total": len(trials),
            "ham": labels["ham"],
            "spam": labels["spam"],
            "scored": len(scored),
            "taught": sum(trial.taught for trial in trials),
        },
        regime=regime,
        thresholds={"ham": policy.ham_threshold, "spam": policy.threshold},
        model=model,
        models={
            name: _figures(trials, name, policy) for name in dict.fromkeys([model, *trials[-1].opinions])
        },
        suggestion=_suggest(ham, spam, policy) if len(ham) and len(spam) else None,
        recalibration=recalibrate(scored, settings.model),
        notes=_notes(trials, len(ham), settings),
    )


def require_both_classes(labels: Sequence[Label]) -> None:
    if missing := [str(label) for label in Label if label not in labels]:
        raise SpamdError(f"found no {' and no '.join(missing)}; measuring needs both ham and spam")


def scores_by_class(trials: Sequence[Trial], model: str) -> tuple[Scores, Scores]:
    ham, spam = (
        np.array([trial.opinions.get(model, trial.score) for trial in trials if trial.label is label], float)
        for label in Label
    )
    return ham, spam


def _figures(trials: Sequence[Trial], model: str, policy: PolicySettings) -> Figures:
    ham, spam = scores_by_class(trials, model)
    low, high = measures.roc_complement_interval(ham, spam)
    scored = scores_by_class([trial for trial in trials if trial.kind != "unscored"], model)
    confusion = {}
    for label, everything, scores in zip(Label, (ham, spam), scored, strict=True):
        kinds: Counter[str] = Counter(kind_of(score, policy) for score in scores.tolist())
        kinds["unscored"] = len(everything) - len(scores)
        confusion[str(label)] = {verdict: kinds[verdict] for verdict in VERDICTS}
    total = sum(map(len, scored))
    return Figures(
        one_minus_roca_percent=100 * measures.roc_complement(ham, spam),
        one_minus_roca_interval=(100 * low, 100 * high),
        spam_missed_percent_at_ham_lost={
            f"{percent:g}%": 100 * measures.spam_missed(ham, spam, percent / 100) for percent in (0.1, 1)
        },
        confusion=confusion,
        ham_flagged_percent=_percent(confusion["ham"]["spam"], len(scored[Label.HAM])),
        spam_flagged_percent=_percent(confusion["spam"]["spam"], len(scored[Label.SPAM])),
        unsure_percent=_percent(confusion["ham"]["unsure"] + confusion["spam"]["unsure"], total),
        log_loss=measures.log_loss(*scored) if total else None,
        calibration_error=measures.calibration_error(*scored) if total else None,
    )


def _percent(part: int, whole: int) -> float | None:
    return 100 * part / whole if whole else None


def _suggest(ham: Scores, spam: Scores, policy: PolicySettings) -> Suggestion:
    """The lowest round threshold that loses little enough ham. A small sample can only raise it."""
    lowest = policy.ham_threshold if len(ham) * TOLERATED_HAM_LOSS >= 1 else policy.threshold
    candidates = sorted(each for each in {*_THRESHOLDS, policy.threshold} if each >= lowest)
    safe = (each for each in candidates if np.mean(ham >= log_odds(each)) <= TOLERATED_HAM_LOSS)
    threshold = next(safe, candidates[-1])
    return Suggestion(threshold, *(100 * float(np.mean(each >= log_odds(threshold))) for each in (ham, spam)))


def _notes(trials: Sequence[Trial], scored_ham: int, settings: Settings) -> list[str]:
    notes = []
    if trials[-1].kind == "unscored":
        notes.append(
            f"Nothing was scored: the filter needs {settings.model.min_lessons} lessons of each class."
        )
    elif scored_ham * TOLERATED_HAM_LOSS < 1:
        notes.append(f"Only {scored_ham} ham were scored. It takes 1,000 to measure a loss of 0.1%.")
    places = (np.flatnonzero([trial.label is label for trial in trials]).astype(float) for label in Label)
    if len(trials) >= 100 and abs(measures.roc_complement(*places) - 0.5) > 0.4:
        notes.append("Most of one class comes before the other. Use ham and spam from the same period.")
    return notes
