import json
import sys

import pytest
from sklearn import datasets, naive_bayes

from spamd.bayes import GaussianNB
from spamd.cli.main import main
from tests.support.textbook import TENNIS

DAY = "Outlook,Temperature,Humidity,Wind\nSunny,Cool,High,Strong\n"
TEXTS = {
    "sport": ["the team won the match", "a late goal won the cup", "the match ended with no goal"],
    "财经": ["股票市场今天上涨", "银行下调利率股票上涨", "市场担心银行利率"],
    "天气": ["明天有大雨", "今天天气晴朗", "大雨过后天气转晴"],
}


@pytest.fixture
def spamd(tmp_path, monkeypatch, capsys):
    """Runs `spamd bayes` in a folder that holds tennis.csv, day.csv and topics/."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tennis.csv").write_text(TENNIS)
    (tmp_path / "day.csv").write_text(DAY)
    for topic, texts in TEXTS.items():
        (tmp_path / "topics" / topic).mkdir(parents=True)
        for number, (text, encoding) in enumerate(zip(texts, ["utf-8", "utf-16", "utf-8-sig"], strict=True)):
            (tmp_path / "topics" / topic / f"{number}.txt").write_text(text, encoding)

    def run(line, status=0):
        monkeypatch.setattr(sys, "argv", ["spamd", "bayes", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        result = capsys.readouterr()
        assert stop.value.code == status, result.err
        return result

    return run


def results(output):
    return [json.loads(line) for line in output.out.splitlines()]


def test_unsmoothed_tennis_says_no(spamd):
    report = spamd("fit tennis.csv --label Play --alpha 0 -o m").out
    assert "Outlook      category" in report
    assert "Cross-validated accuracy: 78.6% (11 of 14, 5 folds)" in report
    expected = {"label": "No", "probabilities": pytest.approx({"No": 0.795, "Yes": 0.205}, abs=5e-4)}
    assert results(spamd("predict m day.csv --json")) == [expected]
    assert spamd("predict m day.csv").out == "label,P(No),P(Yes)\nNo,0.795417,0.204583\n"


def test_messy_files_give_the_same_digits(spamd, tmp_path):
    lines = ["; ".join(line.split(",")[::-1]) for line in TENNIS.splitlines()]
    lines[4], lines[0] = lines[4].upper(), lines[0].lower()
    (tmp_path / "messy.csv").write_text("\r\n".join(["Tennis diary", "", *lines]), "utf-16")
    reports = [spamd(f"fit {name}.csv --label Play -o {name}").out for name in ("tennis", "messy")]
    assert reports[0].splitlines()[-3:] == reports[1].splitlines()[-3:]
    assert spamd("predict messy tennis.csv --json").out == spamd("predict tennis messy.csv --json").out


def test_a_table_of_numbers_is_gaussian(spamd, tmp_path):
    X, y = datasets.load_iris(return_X_y=True)
    rows = (",".join(map(str, [*row, label])) for row, label in zip(X, y, strict=True))
    (tmp_path / "iris.csv").write_text("\n".join(["a,b,c,d,kind", *rows]))
    assert "accuracy: 9" in spamd("fit iris.csv --label kind -o m").out
    ours = [result["probabilities"]["1"] for result in results(spamd("predict m iris.csv --json"))]
    assert ours == pytest.approx(naive_bayes.GaussianNB().fit(X, y).predict_proba(X)[:, 1])


def test_types_can_be_overridden(spamd, tmp_path):
    (tmp_path / "t.csv").write_text("a,b,c,y\n0,5,7,p\n1,6,8,p\n0,5,9,q\n1,more,3,q\n")
    assert 'row 5, column "b"' in spamd("fit t.csv --label y -o m", 1).err
    report = spamd("fit t.csv --label y --numeric A --categorical b --ignore c -o m").out
    assert "a  number\n  b  category\n  c  ignored" in report


def test_what_is_left_out_is_told(spamd, tmp_path):
    (tmp_path / "t.csv").write_text(TENNIS + "Rain,Hot,High,Light,\n")
    assert "1 with no label, the first in row 16" in spamd("fit t.csv --label Play -o m").err
    (tmp_path / "day.csv").write_text(DAY.replace("Cool", "Icy") + "?,?,?,?\n")
    notes = spamd("predict m day.csv").err
    assert 'row 2, column "Temperature": "Icy" is new' in notes
    assert "row 3: no values" in notes


@pytest.mark.parametrize("option", ["", "--bernoulli"])
def test_texts_are_sorted_into_topics(spamd, tmp_path, option):
    (tmp_path / "topics/sport/.DS_Store").write_bytes(b"\0\1")
    (tmp_path / "topics/sport/photo.png").write_bytes(b"\x89PNG")
    assert "sport (3)" in spamd(f"fit topics {option} -o m").out
    (tmp_path / "new").mkdir()
    for name, text in {"a": "Who WON the cup?", "b": "利率上涨", "c": "后天有大雨"}.items():
        (tmp_path / "new" / name).write_text(text, "utf-8")
    found = {result["file"]: result["label"] for result in results(spamd("predict m new --json"))}
    assert found == {"new/a": "sport", "new/b": "财经", "new/c": "天气"}
    assert spamd("predict m new/b").out.splitlines()[1].startswith("财经,")


def test_a_text_with_no_known_word_is_noted(spamd):
    spamd("fit topics -o m")
    assert "day.csv: the model knows none of its words" in spamd("predict m day.csv").err
    assert not spamd("predict m topics").err


def test_a_label_that_may_mean_no_label_is_noted(spamd, tmp_path):
    (tmp_path / "t.csv").write_text(TENNIS + "Rain,Hot,High,Light,NA\n" * 2)
    assert '"NA" is taken as a class' in spamd("fit t.csv --label Play -o m").err


def test_predictions_for_a_dash_go_to_standard_output(spamd):
    spamd("fit tennis.csv --label Play -o m")
    assert spamd("predict m day.csv -o -").out == spamd("predict m day.csv").out


def test_a_text_model_from_another_word_splitter_is_flagged(spamd, monkeypatch):
    spamd("fit topics -o m")
    monkeypatch.setattr("spamd.cli.bayes.SPLITTER_VERSION", 0)
    assert "another version of the word splitter" in spamd("predict m topics").err


def test_written_csv_is_safe_in_a_spreadsheet(spamd, tmp_path):
    (tmp_path / "t.csv").write_text(TENNIS.replace(",No\n", ",=Nö()\n"), "utf-8")
    spamd("fit t.csv --label Play -o m")
    spamd("predict m day.csv -o out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8").startswith("\ufefflabel,P(=Nö()),P(Yes)\n'=Nö(),")


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("fit tennis.csv -o m", 2, "--label"),
        ("fit tennis.csv --label Ply -o m", 2, 'did you mean "Play"'),
        ("fit tennis.csv --label Play --ignore Play -o m", 2, "is the label"),
        ("fit tennis.csv --label Play --numeric Wind -o m", 1, 'row 2, column "Wind"'),
        ("fit tennis.csv --label Play --alpha nan -o m", 2, "--alpha"),
        ("fit tennis.csv --label Play --encoding klingon -o m", 2, "unknown encoding"),
        ("fit tennis.csv --label Play -o tennis.csv", 2, "overwrite the input"),
        ("fit tennis.csv --label Play -o nowhere/m", 1, "cannot save nowhere/m"),
        ("fit tennis.csv --label Play -o -", 2, "give a file name"),
        ("fit tennis.csv --label Play --encoding punycode -o m", 1, "not valid punycode"),
        ("fit absent.csv --label Play -o m", 2, "absent.csv: no such file"),
        ("fit day.csv --label Wind -o m", 1, "at least two classes"),
        ("fit topics --label Play -o m", 2, "is a folder"),
        ("fit topics/sport -o m", 1, "no texts in class folders"),
        ("predict tennis.csv day.csv", 1, "not a saved model"),
        ("predict bare day.csv", 1, "was not made by"),
        ("predict m topics", 2, "fitted to a table"),
        ("predict m narrow.csv", 1, 'no column "Wind"'),
        ("predict strict odd.csv", 1, "odd.csv, row 3: impossible under every class"),
    ],
)
def test_a_mistake_gets_one_line_and_loses_nothing(spamd, tmp_path, line, status, message):
    (tmp_path / "narrow.csv").write_text(DAY.replace("Wind", "Gust"))
    (tmp_path / "strict.csv").write_text("a,b,y\nx,x,p\nz,z,q\n")
    (tmp_path / "odd.csv").write_text("a,b\nx,x\nx,z\n")
    GaussianNB().fit([[0]], [0]).save("bare")
    spamd("fit strict.csv --label y --alpha 0 -o strict")
    spamd("fit tennis.csv --label Play -o m")
    saved = (tmp_path / "m").read_bytes()
    (error,) = spamd(line, status).err.splitlines()
    assert message in error
    assert (tmp_path / "m").read_bytes() == saved
    assert (tmp_path / "tennis.csv").read_text() == TENNIS


DATED = "Day,Paid\n2026-01-13,no\n2026-01-13,no\n2026-02-01,yes\n2026-02-01,yes\n"


@pytest.mark.parametrize(
    "days",
    [
        "13/01/2026\n01/02/2026",
        "1/13/26\n2/1/26",
        "13-Jan-26\nFebruary 1, 2026",
        "2026/1/13\n2026-02-01 00:00",
    ],
)
def test_dates_match_the_model_however_they_are_spelled(spamd, tmp_path, days):
    (tmp_path / "dated.csv").write_text(DATED)
    (tmp_path / "iso.csv").write_text("Day\n2026-01-13\n2026-02-01")
    (tmp_path / "other.csv").write_text(f"Day\n{days}")
    spamd("fit dated.csv --label Paid -o m")
    assert spamd("predict m other.csv") == spamd("predict m iso.csv")


def test_a_date_that_could_be_day_or_month_first_stops_the_run(spamd, tmp_path):
    (tmp_path / "dated.csv").write_text(DATED)
    (tmp_path / "other.csv").write_text("Day\n01/02/2026")
    spamd("fit dated.csv --label Paid -o m")
    assert 'row 2, column "Day": "01/02/2026" could be' in spamd("predict m other.csv", 1).err
