import re
from pathlib import Path

import pytest

from spamd import bayes

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "library/python.md").read_text("utf-8")
EXAMPLES = re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", MANUAL, re.DOTALL)


@pytest.mark.parametrize(("code", "output"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_an_example_prints_what_the_docs_show(code, output, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    exec(code, {})
    assert capsys.readouterr().out == output
    for picture in tmp_path.glob("*.png"):
        assert (DOCS / "images" / picture.name).exists()


def test_every_public_name_is_documented():
    names = set(bayes.__all__).union(*(dir(getattr(bayes, name)) for name in bayes.__all__))
    public = {name for name in names - set(dir(Exception)) - set(dir(AttributeError)) if name[0] != "_"}
    # A setting is documented among its model's parameters.
    assert [name for name in public if not re.search(rf"`{name}\b|[ (]{name}=", MANUAL)] == []
