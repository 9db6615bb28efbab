"""The page in Chromium, on a narrow phone, with the keyboard alone."""

import re

import pytest

from tests.support.ports import need
from tests.support.samples import sample

pytestmark = pytest.mark.slow

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

MARKUP = "<img src=x onerror=alert(1)> & <b>bold</b>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
JARGON = re.compile(r"(?i)\b(ham|score|odds|bayes|token|threshold|dmarc|dkim|spf|verdict|lesson|model)\b")


@pytest.fixture
def page():
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=need("chromium-headless-shell"), args=QUIET)
        page, problems = browser.new_page(viewport={"width": 320, "height": 740}, is_mobile=True), []
        page.on("console", lambda line: "Failed to load" in line.text or problems.append(line.text))
        page.on("dialog", lambda dialog: problems.append(dialog.message))
        yield page
    assert problems == []


def tab_to(page, target):
    for _ in range(40):
        if target.evaluate("it => it === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab never reaches {target}")


def press(page, name, role="button"):
    """Every page that this leads to must fit the screen, and be free of jargon."""
    tab_to(page, page.get_by_role(role, name=name, exact=True).first)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    assert not JARGON.search(page.inner_text("body"))


def test_from_asking_for_a_link_to_signing_out(site, page, tmp_path):
    user, news = "kim@example.org", page.get_by_role("status")
    site.deliver(sample("spam", 4).replace(b"Subject:", f"Subject: {MARKUP} {'W' * 60}".encode()), user)
    site.deliver(sample("spam", 5), user)
    page.goto(f"http://127.0.0.1:{site.daemon.ports['page']}/")
    tab_to(page, page.get_by_label("Your email address"))
    page.keyboard.type(user)
    count = len(site.server.delivered)
    press(page, "Send me a link")
    site.server.wait_for(count + 1)
    page.goto(re.search(r"http\S+", site.mail_for(user)[0].get_body("plain").get_content())[0])
    press(page, "Continue")
    expect(page.get_by_role("heading", level=2).last).to_contain_text(MARKUP)

    press(page, "Wanted")
    expect(news).to_be_focused()
    expect(page.get_by_role("button", name="Wanted", pressed=True)).to_have_count(1)
    page.screenshot(path=tmp_path / "mail.png", full_page=True)
    press(page, "Undo")
    expect(page.get_by_role("button", pressed=True)).to_have_count(0)
    press(page, "Spam")
    press(page, "Always allow")
    press(page, "Allow even without proof")
    press(page, "Senders", "link")
    expect(page.get_by_role("listitem").first).to_contain_text("sender5@deals.example, even without proof")
    page.screenshot(path=tmp_path / "senders.png", full_page=True)
    press(page, "Remove")

    press(page, "Settings", "link")
    tab_to(page, page.get_by_label("Normal"))
    page.keyboard.press("ArrowDown")
    press(page, "Save")
    expect(page.get_by_label("Strict.")).to_be_checked()
    page.screenshot(path=tmp_path / "settings.png", full_page=True)
    press(page, "Undo")
    expect(page.get_by_label("Normal")).to_be_checked()

    press(page, "History", "link")
    press(page, "Undo")
    expect(page.get_by_role("listitem").filter(has_text="Undone")).to_have_count(2)
    page.screenshot(path=tmp_path / "history.png", full_page=True)
    press(page, "Sign out")
    expect(page.get_by_role("heading")).to_have_text("Sign in")
