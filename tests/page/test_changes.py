import json
from dataclasses import replace

import pytest

from spamd.access.choices import Choices, save_choices
from spamd.core import Arrival
from spamd.scan.policy import log_odds
from tests.support.ports import wait_until
from tests.support.samples import arrived, sample


def entries(site, user):
    found = site.daemon.request("GET", f"/v1/lists?user={user}")[1]["entries"]
    return [(each["entry"], each["action"], each["unauthenticated"]) for each in found]


def test_a_mark_is_an_ordinary_lesson_which_only_its_user_can_make_and_undo(site):
    identity = site.deliver(sample("spam", 1), "cat@example.org")["X-Spamd-Id"]
    cat, other = site.visitor("cat@example.org"), site.visitor("dan@example.org")

    def held():
        return site.daemon.call("lessons", "--held", "--json", "--user", "cat@example.org")

    assert "It looks like spam that has come before." in cat.get().text
    assert "deals.example" not in other.get().text + other.get(f"?id={identity}").text
    assert other.post(do="wanted", id=identity).text == other.post(do="wanted", id="f" * 32).text
    assert "still in your Junk folder" in cat.post(do="wanted", id=identity).text
    lesson = json.loads(held())
    assert (lesson["user"], lesson["source"]) == ("cat@example.org", "page")
    assert lesson["actor"] == "cat@example.org on their page"
    history = cat.get("history")
    history.text = history.text.replace(cat.proof, other.proof)
    assert "cannot be undone" in other.undo(history).text
    assert "Undone." in cat.undo(cat.get("history")).text
    assert identity not in held()


def test_undo_puts_back_the_entry_that_was_there(site):
    eve = site.visitor("eve@example.org")
    eve.post(do="allow-unproven", entry=" Shop <News@Shop.example> ")
    blocked = eve.post(do="block", entry="news@shop.example")
    assert entries(site, "eve@example.org") == [("news@shop.example", "block", False)]
    eve.undo(blocked)
    removed = eve.post(do="unlist", entry="news@shop.example")
    assert entries(site, "eve@example.org") == []
    eve.undo(removed)
    assert entries(site, "eve@example.org") == [("news@shop.example", "allow", True)]
    assert "Nothing was changed" in eve.post(do="block", entry="two words").text


def test_full_lists_take_no_more_but_can_still_be_changed(site, tmp_path):
    (tmp_path / "many").write_text("".join(f"d{number}.example\n" for number in range(1_000)))
    site.daemon.call("block", "--user", "lou@example.org", "--from", tmp_path / "many")
    lou = site.visitor("lou@example.org")
    assert "You can list 1,000 senders" in lou.post(do="block", entry="more.example").text
    assert "will reach your inbox" in lou.post(do="allow", entry="d0.example").text


def test_only_the_pages_own_form_changes_anything(site):
    fay, form = site.visitor("fay@example.org"), {"do": "block", "entry": "shop.example"}
    tries = [
        fay.post(proof="", **form),
        fay.post(proof=site.visitor("dan@example.org").proof, **form),
        fay.post(headers={"Sec-Fetch-Site": "same-site"}, **form),
        fay.post(headers={"Origin": "https://other.example"}, **form),
        site.visitor().post(proof=fay.proof, **form),
        fay.get(f"change?do=block&entry=shop.example&proof={fay.proof}"),
        fay.post(padding="x" * 20_000, **form),
        fay.post(headers={"Content-Type": "application/x-www-form-urlencoded; charset=none"}, **form),
        fay.post(do="choose", strictness="fierce"),
    ]
    assert [each.status for each in tries] == [403] * 5 + [404] + [400] * 3
    assert entries(site, "fay@example.org") == []
    assert "Junk and doubtful mail" in fay.post(back="//other.example", **form).text
    in_utf8 = {"Content-Type": "application/x-www-form-urlencoded;charset=UTF-8"}
    assert "is off your lists" in fay.post(headers=in_utf8, do="unlist", entry="shop.example").text


def test_choices_are_backed_up_and_are_erased(site, tmp_path):
    gil, call = site.visitor("gil@example.org"), site.daemon.call
    gil.post(do="choose", strictness="strict", digest="weekly")
    call("backup", tmp_path / "saved")
    assert "1  choices on their page" in call("erase", "--user", "gil@example.org")
    assert 'value="normal" checked' in gil.get("settings").text
    call("restore", "--force", tmp_path / "saved")
    wait_until(lambda: 'value="strict" checked' in gil.get("settings").text, "the restore")
    assert 'value="weekly" checked' in gil.get("settings").text


@pytest.mark.parametrize(
    ("strictness", "probability", "verdict"),
    [
        ("normal", 0.7, "unsure"),
        ("strict", 0.7, "spam"),
        ("strict", 0.6, "unsure"),
        ("normal", 0.95, "spam"),
        ("gentle", 0.95, "unsure"),
        ("gentle", 0.99, "spam"),
    ],
)
def test_strictness_moves_that_users_threshold_alone(trained, strictness, probability, verdict):
    mail = arrived(sample("spam")).mail

    def judged(user):
        return trained.classify(mail, Arrival(recipients=(user,))).verdict

    # The slope and the intercept bring the message to the probability that is wanted.
    trained.adopt(replace(trained.settings, model=replace(trained.settings.model, slope=0.1)), trained.users)
    model = replace(trained.settings.model, intercept=log_odds(probability) - judged("ann").model_score)
    trained.adopt(replace(trained.settings, model=model), trained.users)
    save_choices(trained.store, "ann", Choices(strictness))
    trained.catch_up()
    assert (judged("ann").kind, judged("bob").kind) == (verdict, "spam" if probability > 0.9 else "unsure")
