import json
import random
import re

import pytest

from spamd.cli.evaluation.corpus import in_date_order
from spamd.cli.evaluation.replay import Regime, replay
from spamd.config.schema import Settings
from spamd.core import Label
from spamd.mail.reader import read_mail
from tests.support.daemon import run_spamd
from tests.support.samples import sample

WORDS = {
    "ham": ["minutes", "agenda", "lunch", "review", "draft", "meeting", "thanks", "friday"],
    "spam": ["prize", "winner", "cheap", "pills", "casino", "bonus", "claim", "offer"],
}
MARKUP = '<script>alert("x")</script><img src=x>'


def spamd(folder, *arguments):
    return run_spamd(folder, *arguments, "--store", "sqlite:///site.db", "--config", "few.toml")


@pytest.fixture
def folder(tmp_path):
    """Ninety messages in date order. The last is spam that was filed as ham."""
    chance, lines = random.Random(1), []
    for number in range(90):
        label = "spam" if number % 3 == 0 else "ham"
        is_last = number == 89
        body = " ".join(chance.choices(WORDS["spam" if is_last else label], k=40))
        path = tmp_path / label / f"{chance.random()}.eml"
        path.parent.mkdir(exist_ok=True)
        subject = MARKUP if is_last else "note"
        path.write_text(f"Date: 5 Jan {1930 + number} 10:00 +0000\nSubject: {subject}\n\n{body}\n")
        lines.append(f"{label} {label}/{path.name}\n")
    (tmp_path / "index").write_text("".join(lines))
    (tmp_path / "few.toml").write_text("[model]\nmin_lessons = 10\n")
    return tmp_path


def test_each_score_is_what_classify_gives_after_learning_the_earlier_mail(folder):
    figures = json.loads(spamd(folder, "evaluate", "index", "--scores", "scores", "--json").stdout)
    assert figures["messages"] == {"total": 90, "ham": 60, "spam": 30, "scored": 62, "taught": 90}
    assert set(figures["models"]) == {"blend", "bernoulli", "multinomial"}
    assert not (folder / "site.db").exists()

    entries = (folder / "index").read_text().splitlines()
    scores = [line.split() for line in (folder / "scores").read_text().splitlines()]
    assert [label for label, _ in scores] == [entry.split()[0] for entry in entries]
    (folder / "earlier").write_text("\n".join(entries[:60]))
    spamd(folder, "learn", "--index", "earlier")
    verdict = json.loads(spamd(folder, "classify", "--json", entries[60].split()[1]).stdout)
    assert float(scores[60][1]) == pytest.approx(verdict["score"], abs=1e-9)


def test_slope_and_intercept_move_every_score_and_its_clues_but_no_lesson(folder):
    def run():
        spamd(folder, "evaluate", "index", "--scores", "scores")
        message = min((folder / "spam").iterdir())
        verdict = json.loads(spamd(folder, "classify", "--json", "--explain", message).stdout)
        return [float(word) for word in (folder / "scores").read_text().split()[1::2]], verdict

    spamd(folder, "learn", "--index", "index")
    scores, plain = run()
    (folder / "few.toml").write_text("[model]\nmin_lessons = 10\nslope = 2\nintercept = -1.5\n")
    moved_scores, moved = run()
    assert [*moved_scores, moved["score"]] == pytest.approx([2 * x - 1.5 for x in (*scores, plain["score"])])
    assert moved["clues"] == [clue | {"weight": 2 * clue["weight"]} for clue in plain["clues"]]
    assert moved["remainder"] == pytest.approx(2 * plain["remainder"] - 1.5)


def test_an_old_filters_flags_do_not_flatter_the_figures():
    def verdicts(flag):
        mails = [(Label.SPAM, str(number), read_mail(flag + sample("spam", number))) for number in range(3)]
        return [(trial.kind, trial.score) for trial in replay(in_date_order(mails), Settings(), Regime())]

    assert verdicts(b"X-Spam-Flag: YES\r\n") == verdicts(b"")


def test_own_folders_are_merged_by_date(folder):
    by_index = spamd(folder, "evaluate", "index", "--scores", "a")
    by_date = spamd(folder, "evaluate", "--ham", "ham", "--spam", "spam", "--scores", "b")
    assert (folder / "a").read_text() == (folder / "b").read_text()
    assert by_date.stdout == by_index.stdout and "Suggested: threshold = " in by_date.stdout


def test_arrival_outranks_the_senders_date_and_undated_mail_is_spread():
    mail = {
        "late": b"Received: by a; 5 Jan 2026 10:00 +0000\nDate: 1 Jan 1990 10:00 +0000\n",
        "early": b"Date: 5 Jan 2026 10:30 +0100\n",
        "undated": b"Date: 99 Foo 99999999999999999999 x\n",
    }
    ordered = in_date_order((Label.HAM, name, read_mail(raw)) for name, raw in mail.items())
    assert [example.name for example in ordered] == ["early", "undated", "late"]


def test_the_report_is_self_contained_and_shows_mail_as_text(folder):
    spamd(folder, "evaluate", "index", "--report", "report.html")
    page = (folder / "report.html").read_text()
    charts = re.findall(r'role="img" aria-label="([^"]+)"', page)
    assert charts == ["ROC curve", "Learning curve", "Reliability plot"]
    assert "&lt;script&gt;alert(" in page
    assert not re.search(r"<(script|img|link)|url\(|@import|\bnan\b", page)


def test_the_clues_of_a_mistake_in_the_report_add_up_to_its_score(folder):
    spamd(folder, "evaluate", "index", "--report", "report.html")
    page = (folder / "report.html").read_text()
    score, row = re.search(r"<tr>\s*<td>([-+.\d]+)(.*?)</tr>", page, re.S).groups()
    *clues, remainder = map(float, re.findall(r"<b>(.*?)</b>", row))
    assert clues == sorted(clues, reverse=True)
    assert sum(clues) + remainder == pytest.approx(float(score), abs=0.05)


def test_too_little_mail_is_still_ranked_and_says_why_nothing_was_scored(folder):
    (folder / "two").write_text("".join((folder / "index").read_text().splitlines(keepends=True)[:2]))
    done = spamd(folder, "evaluate", "two", "--report", "report.html")
    assert done.returncode == 0 and "the filter needs 10 lessons of each class" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "error"),
    [
        ("--ham ham", 2, "both --ham PATH and --spam PATH"),
        ("--ham ham --spam ./ham", 2, "both --ham and --spam"),
        ("--ham ham --spam few.toml", 1, "found no spam"),
        ("absent", 2, "absent: cannot read it: No such file"),
        ("index --wrong-labels 3", 2, "a share from 0 to 1"),
        ("index --scores index", 2, "also an input"),
        ("index --scores -", 2, "give a file name"),
        ("index --report -", 2, "give a file name"),
        ("index --report absent/report.html", 2, "no folder absent"),
    ],
)
def test_bad_input_gets_a_clear_error(folder, arguments, status, error):
    done = spamd(folder, "evaluate", *arguments.split())
    assert (done.returncode, done.stdout) == (status, "")
    assert error in done.stderr.splitlines()[-1] and "Traceback" not in done.stderr
