"""The console in Chromium, on the real daemon, with the demo's mail."""

import base64
import os
import re
import signal
import time

import pytest

from spamd.cli.demo import samples
from tests.support.daemon import TOKEN, Daemon
from tests.support.nexthop import NextHop
from tests.support.ports import need, wait_until
from tests.support.redis import RedisServer
from tests.support.samples import sample, write_training
from tests.support.smtpclient import Client

pytestmark = pytest.mark.slow

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script> & <b>bold</b>"
MARKUP_MAIL = f"From: <i>x</i>@example.org\r\nSubject: {MARKUP} {'W' * 150}\r\n\r\n<b>hello</b>\r\n".encode()
RECORDED = len(samples.arrivals()) + 1
PHONE = {"viewport": {"width": 320, "height": 740}, "is_mobile": True, "has_touch": True}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def chromium():
    """The headless shell has no window to build and draw, so a page costs far less than in the browser."""
    with playwright.sync_playwright() as driver:
        program = need("chromium-headless-shell")
        yield driver.chromium.launch(executable_path=program, args=[*QUIET, "--disable-gpu"])


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    sections = {"model": {"min_lessons": 10}, "server": {"workers": 2}}
    with Daemon(tmp_path_factory.mktemp("console"), **sections) as daemon:
        for each in samples.lessons():
            daemon.post(f"/v1/feedback/{each.truth}", each.raw)
        wait_until(lambda: daemon.metric("spamd_trained") == 1, "both workers to be trained")
        wait_for_workers_to_agree(daemon)
        daemon.post("/v1/classify?user=bob@example.org", MARKUP_MAIL)
        for each in samples.arrivals():
            daemon.post("/v1/classify", each.raw)
        wait_until(lambda: all(len(marks(daemon)) == RECORDED for _ in range(8)), "the mail to be recorded")
        yield daemon


@pytest.fixture
def visit(chromium):
    """Opens a signed-in console. No page may throw, break the CSP or load anything from elsewhere."""
    pages, problems = [], []

    def visit(daemon, token=TOKEN, **device):
        url = f"http://127.0.0.1:{daemon.ports['http']}/"
        page = chromium.new_context(**device).new_page()
        pages.append(page)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: problems.append(dialog.message))
        page.on("request", lambda request: request.url.startswith(url) or problems.append(request.url))
        page.on("console", lambda line: "Failed to load" in line.text or problems.append(line.text))
        page.goto(url)
        sign_in(page, token)
        return page

    yield visit
    for page in pages:
        page.context.close()
    assert problems == []


def wait_for_workers_to_agree(daemon):
    """A worker learns of the other's lessons a moment later."""

    def score_without(worker):
        os.kill(worker, signal.SIGSTOP)
        try:
            return daemon.post("/console/check", MARKUP_MAIL)["score"]
        finally:
            os.kill(worker, signal.SIGCONT)

    wait_until(lambda: len(set(map(score_without, daemon.worker_pids()))) == 1, "the workers to agree")


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def train(daemon):
    daemon.call("learn", "--index", write_training(daemon.folder))
    return daemon


def poll_now(page):
    """As when its tab comes back into view. It saves waiting for the page's own poll."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def marks(daemon, query=""):
    return {
        row["subject"]: row["mark"] for row in daemon.request("GET", f"/console/recent{query}")[1]["messages"]
    }


def marked(daemon, query=""):
    return {subject: mark for subject, mark in marks(daemon, query).items() if mark}


def row_of(page, words):
    return page.locator("#messages .message", has_text=words)


def test_only_the_token_signs_in_and_the_session_lasts_until_signing_out(visit, daemon):
    page = visit(daemon, "wrong")
    expect(page.get_by_role("alert")).to_have_text("That is not this daemon's token.")
    expect(page.locator(".message")).to_have_count(0)
    sign_in(page, TOKEN)
    expect(page.locator(".message")).to_have_count(RECORDED)
    page.reload()
    expect(page.locator("#state")).to_contain_text("Filtering")
    expect(page.locator(".message")).to_have_count(RECORDED)
    held = []
    page.route("**/console/late", lambda route: held.append(route))
    # The handler is attached at once: a promise that is rejected without one is an error of the page.
    page.evaluate(
        """void (window.late = import('./console/daemon.js')
            .then((it) => it.call('console/late'))
            .catch(() => localStorage.length))"""
    )
    # Playwright hands over events only during a call.
    wait_until(lambda: page.evaluate("true") and held, "a request of the old session")
    page.context.clear_cookies()
    # The page's own poll may notice first and hide the button.
    page.locator("#refresh").dispatch_event("click")
    expect(page.get_by_role("alert")).to_contain_text("The session has ended")
    sign_in(page, TOKEN)
    wait_until(lambda: page.evaluate("localStorage.length"), "the new session")
    held[0].fulfill(status=401, json={"error": "late"})
    assert page.evaluate("late") == 1
    with page.expect_navigation():
        page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.context.cookies() == []


def test_a_subject_full_of_html_shows_as_text(visit, daemon):
    page = visit(daemon)
    row = row_of(page, "onerror")
    row.locator(".opener").click()
    expect(row.locator(".subject")).to_contain_text(MARKUP)
    expect(row.locator("img, script, .subject b")).to_have_count(0)


def test_search_narrows_the_list_and_a_click_shows_clues_that_add_up(visit, daemon):
    page = visit(daemon)
    page.get_by_label("Search").fill("LUCKY cashdraw")
    expect(page.locator(".message")).to_have_count(1)
    page.locator(".opener").click()
    expect(page.locator(".clues:visible")).to_have_count(1)
    *parts, score = (float(text.replace("−", "-")) for text in page.locator(".weight").all_inner_texts())
    assert len(parts) > 2 and sum(parts) == pytest.approx(score, abs=0.1)
    page.get_by_role("radio", name="Ham").check()
    expect(page.locator("#no-messages")).to_contain_text("No recent mail matches")


def test_a_click_marks_the_charts_count_it_and_undo_takes_back_only_the_change_in_the_bar(visit, daemon):
    page = visit(daemon)
    row, subject = row_of(page, "lucky winner"), "You are today's lucky winner!"
    for label in ("Ham", "Spam"):
        row.get_by_role("button", name=label, exact=True).click()
        expect(row.locator("[aria-pressed=true]")).to_have_text(label)
    assert marked(daemon) == {subject: "spam"}
    expect(page.get_by_role("img", name=re.compile(r"Corrections: .* [1-9] wrongly flagged"))).to_be_visible()
    for period in ("14 days", "24 hours"):
        page.get_by_role("radio", name=period).check()
        # Mail that was only checked over HTTP is no delivery.
        assert not any(int(text.split()[0]) for text in page.locator(".verdicts li").all_inner_texts())
    page.get_by_role("button", name="Undo").click()
    expect(row.locator("[aria-pressed=true]")).to_have_text("Ham")
    page.keyboard.press("u")
    expect(page.locator("#toast")).to_contain_text("Nothing to undo")
    row.locator(".opener").click()
    row.get_by_role("button", name="Forget mark").click()
    expect(row.locator("[aria-pressed=true]")).to_have_count(0)
    expect(row.locator(".opener")).to_be_focused()
    assert marked(daemon) == {}


def test_the_keyboard_alone_marks_and_undoes(visit, daemon):
    page = visit(daemon)
    expect(page.locator(".message")).to_have_count(RECORDED)
    _, second, third, *_ = page.locator(".subject").all_text_contents()
    page.keyboard.type("jjsh")
    expect(page.locator("[aria-pressed=true]")).to_have_count(2)
    assert marked(daemon) == {second: "spam", third: "ham"}
    page.keyboard.type("kf")
    expect(page.locator("[aria-pressed=true]")).to_have_count(1)
    page.keyboard.type("kf")
    expect(page.locator("[aria-pressed=true]")).to_have_count(0)
    page.keyboard.type("js")
    expect(page.locator("[aria-pressed=true]")).to_have_count(1)
    [fourth] = marked(daemon)
    page.keyboard.type("uh")
    expect(page.locator("[aria-pressed=true]")).to_have_text("Ham")
    assert marked(daemon) == {fourth: "ham"}
    page.keyboard.type("uu")
    expect(page.locator("#toast")).to_contain_text("Nothing to undo")
    page.keyboard.type("/shipping\n")
    expect(page.locator(".opener:focus")).to_contain_text("free shipping")
    page.keyboard.press("Enter")
    expect(page.locator(".clues:visible")).to_have_count(1)
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_be_visible()
    assert marked(daemon) == {}


def test_a_search_for_a_recipient_marks_for_them_and_the_mark_is_personal_unless_shared(visit, daemon):
    page = visit(daemon)
    page.get_by_label("Search").fill("bob@example.org")
    row, toast = row_of(page, "onerror"), page.locator("#toast")
    for reach in ("personal", "shared"):
        expect(page.get_by_label("Mark for")).to_have_value("recipient")
        row.get_by_role("button", name="Ham", exact=True).click()
        expect(toast).to_contain_text(f"Marked as ham for bob@example.org ({reach})")
        expect(row.locator(".reach")).to_have_text(f"{reach} mark of bob@example.org")
        assert (list(marked(daemon, "?for_recipients=1").values()), marked(daemon)) == (["ham"], {})
        rows = daemon.request("GET", "/console/recent?for_recipients=1")[1]["messages"]
        assert any(each["personal"] for each in rows) == (reach == "personal")
        page.get_by_role("button", name="Undo").click()
        expect(toast).to_contain_text("Undone. It has no mark")
        page.get_by_role("radio", name="Shared").check()
        page.reload()


def test_pasted_and_dropped_mail_is_explained_and_can_be_marked(visit, daemon):
    page = visit(daemon)
    checked = page.locator("#checked")
    page.get_by_label("Message source").fill(
        "\nSubject: Free prize\n\nClaim your free cash prize now! Click here"
    )
    page.get_by_role("button", name="Check", exact=True).click()
    expect(checked.locator(".subject")).to_have_text("Free prize")
    expect(checked.locator(".clues")).to_be_visible()

    latin = b"Content-Type: text/plain; charset=latin-1\r\nSubject: Menu\r\n\r\nCr\xe8me br\xfbl\xe9e\r\n"
    dropped = page.evaluate_handle(
        """(encoded) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0))], "a.eml"));
            return transfer;
        }""",
        base64.b64encode(latin).decode(),
    )
    page.dispatch_event("#source", "drop", {"dataTransfer": dropped})
    expect(checked.locator(".subject")).to_have_text("Menu")
    checked.get_by_role("button", name="Ham", exact=True).click()
    expect(checked.locator("[aria-pressed=true]")).to_have_text("Ham")
    assert daemon.post("/v1/feedback/forget", latin) == {"result": "forgotten"}
    assert len(marks(daemon)) == RECORDED

    page.locator("#file").set_input_files({"name": "empty.eml", "mimeType": "message/rfc822", "buffer": b""})
    expect(page.locator("#check-problem")).to_contain_text("it is empty")


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("See you at lunch", ""),
        ("Note: see you at lunch", ""),
        ("<p>Free <b>prize</b></p>", "Content-Type: text/html; charset=utf-8\n"),
    ],
)
def test_pasted_text_without_headers_is_scored_as_a_body(visit, daemon, text, header):
    wait_for_workers_to_agree(daemon)
    page = visit(daemon)
    page.get_by_label("Message source").fill(text)
    with page.expect_response("**/console/check") as checked:
        page.get_by_role("button", name="Check", exact=True).click()
    assert checked.value.json() == daemon.post("/console/check", f"{header}\n{text}".encode())


def test_on_a_phone_nothing_overflows_and_buttons_fit_a_finger(visit, daemon):
    page = visit(daemon, **PHONE, color_scheme="dark")
    row = row_of(page, "onerror")
    row.locator(".opener").tap()
    spam = row.get_by_role("button", name="Spam", exact=True)
    assert min(spam.bounding_box()["width"], spam.bounding_box()["height"]) >= 40
    spam.tap(), spam.tap()
    expect(page.locator("#toast")).to_be_visible()
    above = page.locator("#console").bounding_box()
    assert above["y"] + above["height"] <= page.locator("#toast").bounding_box()["y"]
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    page.get_by_role("button", name="Undo").tap()
    expect(page.locator("#toast")).to_contain_text("Undone")


def test_the_page_says_what_is_missing_as_the_site_starts_and_fails(visit, tmp_path):
    with RedisServer(tmp_path / "redis") as redis, Daemon(tmp_path, store={"url": redis.url}) as daemon:
        page = visit(daemon)
        notice, refresh = page.locator("#notice"), page.locator("#refresh")
        expect(notice).to_contain_text("Mail passes unscored until")
        expect(page.locator("#no-messages")).to_contain_text("No mail yet")
        daemon.post("/v1/classify", MARKUP_MAIL)
        refresh.click()
        expect(page.locator(".verdict")).to_have_text("unscored")

        redis.stop()
        page.get_by_role("button", name="Spam", exact=True).click()
        expect(page.locator("#toast.failed")).to_be_visible()
        expect(notice).to_contain_text("The store is away")
        wait_until(lambda: not daemon.request("GET", "/readyz")[1]["store_up"], "spamd to miss its store")
        page.get_by_role("button", name="Spam", exact=True).click()
        expect(page.locator("#toast")).to_contain_text("Not saved. The store is away")
        expect(page.locator("[aria-pressed=true]")).to_have_count(0)
        page.get_by_label("Message source").fill(sample("ham").decode())
        page.get_by_role("button", name="Check", exact=True).click()
        expect(page.locator("#checked .reach")).to_have_text("mark not known just now")

        daemon.stop()
        refresh.click()
        expect(notice).to_contain_text("spamd is not answering")
        daemon.configure(recent={"max_messages": 0})
        redis.start()
        daemon.start()
        expect(page.locator("#journal-notice")).to_contain_text("The settings keep no subjects")
        expect(page.locator("#checked .reach")).to_be_empty()
        expect(notice).to_contain_text("Mail passes unscored until")
        expect(page.locator("#toast.failed")).to_have_count(0)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A trained daemon in shadow mode, for tests that each bring mail of their own."""
    with NextHop() as hop:
        sections = {"policy": {"shadow": True, "other_filter": "ignore"}, "smtp": {"relay": hop.port}}
        sections["senders"] = {"own_domains": ["example.org"], "authserv_ids": ["mx.example.org"]}
        with train(Daemon(tmp_path_factory.mktemp("site"), **sections)) as daemon:
            yield daemon


def case(label, number, headers=""):
    replaced = b"From|Subject" if "From:" in headers else b"Subject"
    rest = re.sub(rb"(?m)^(%s): .*\n" % replaced, b"", sample(label, number))
    return f"{headers}Subject: case-{number}.\r\n".encode() + rest


def arrive(daemon, label, number, user="alice@example.org", headers=""):
    raw = case(label, number, headers)
    with Client(daemon.ports["smtp"]) as client:
        client.say("XFORWARD ADDR=192.0.2.7")
        assert client.send(raw, user.split()).startswith("250")
    return raw


def score(daemon):
    return daemon.post("/console/check", sample("spam", 999))["score"]


def open_page(page, name):
    page.get_by_role("link", name=name, exact=True).click()
    expect(page.locator("main:visible")).to_have_attribute("aria-busy", "false")


def test_undo_is_exact_when_the_mark_changed_elsewhere_before_or_after(visit, site):
    raw = arrive(site, "spam", 1)
    page = visit(site)
    row, toast = row_of(page, "case-1."), page.locator("#toast")
    expect(row).to_be_visible()
    site.post("/v1/feedback/spam", raw)
    before = score(site)
    row.get_by_role("button", name="Ham", exact=True).click()
    expect(toast).to_contain_text("Marked as ham")
    corrections = site.metric("spamd_corrections_total")
    page.keyboard.press("u")
    expect(row.locator("[aria-pressed=true]")).to_have_text("Spam")
    assert (score(site), site.metric("spamd_corrections_total")) == (before, corrections)

    row.get_by_role("button", name="Ham", exact=True).click()
    expect(toast).to_contain_text("Marked as ham")
    site.post("/v1/feedback/forget", raw)
    page.keyboard.press("u")
    expect(toast).to_contain_text("Not undone, as the mark has been changed elsewhere since. It has no mark")
    expect(row.locator("[aria-pressed=true]")).to_have_count(0)


def test_a_save_whose_answer_is_lost_says_so_and_then_finds_out(visit, site):
    arrive(site, "spam", 2)
    page = visit(site)
    page.route("**/console/overview", lambda route: route.abort())
    page.route("**/console/mark?*", lambda route: (route.fetch(), route.abort()))
    row = row_of(page, "case-2.")
    row.get_by_role("button", name="Spam", exact=True).click()
    expect(page.locator("#toast.failed")).to_contain_text("may or may not have been saved")
    page.unroute_all(behavior="wait")
    expect(page.locator("#toast:not(.failed)")).to_contain_text("Connected again. It is marked as spam")
    expect(row.locator("[aria-pressed=true]")).to_have_text("Spam")
    expect(page.locator("#notice")).to_be_empty()


def test_a_checked_message_is_scored_again_after_a_mark_and_after_its_undo(visit, site):
    page = visit(site)
    page.get_by_label("Check for").fill("cy")
    page.get_by_label("Message source").fill(sample("spam", 3).decode())
    page.get_by_role("button", name="Check", exact=True).click()
    checked = page.locator("#checked")
    expect(checked.locator(".verdict b")).to_have_text("spam")
    checked.get_by_role("button", name="Ham", exact=True).click()
    expect(checked.locator(".verdict b")).to_have_text("ham")
    expect(checked.locator(".reason")).to_contain_text("Reason: marked")
    expect(page.locator("#toast")).to_contain_text("for cy")
    page.keyboard.press("u")
    expect(checked.locator(".verdict b")).to_have_text("spam")


def test_each_row_keeps_the_verdict_that_its_copy_carried(visit, site):
    site.post("/v1/feedback/ham?user=joann@example.org&personal=1", case("spam", 4))
    raw = arrive(site, "spam", 4, "ann@example.org joann+shop@example.org")
    site.post("/v1/feedback/ham?user=ann@example.org&personal=1", raw)
    site.post("/v1/classify?user=ann@example.org", raw)
    page = visit(site)
    page.get_by_label("Search").fill("ann@")
    expect(page.locator(".message .verdict b")).to_have_text(["ham", "spam"])
    expect(page.locator(".message").first).to_contain_text("only checked")
    page.get_by_label("Search").fill("joann@example.org")
    expect(page.locator(".message .verdict b")).to_have_text(["ham"])
    expect(page.get_by_label("Mark for")).to_have_value("recipient")
    expect(page.locator(".reach")).to_have_text("personal mark of joann@example.org")
    page.locator(".opener").click()
    expect(page.locator(".clues")).to_contain_text("this user marked this message as ham")

    page.clock.set_fixed_time(time.time() + 86_400)
    page.get_by_label("Search").fill("ann@example.org")
    expect(page.locator(".reach")).to_have_text(["personal mark of ann@example.org"] * 2)
    expect(page.locator(".message time").last).to_have_text(re.compile(r"\d.*, \d+:\d\d"))


def test_next_skips_no_unsure_mail_after_a_page_of_it_is_marked(visit, tmp_path):
    with train(Daemon(tmp_path, policy={"ham_threshold": 0.000001, "threshold": 0.999999})) as daemon:
        daemon.post("/v1/classify?user=ann@example.org", b"Subject: for ann\n\nq\n")
        oldest = ["q3", "q2", "q1", "q0", "for ann"]
        for number in range(54):
            assert daemon.post("/v1/classify", b"Subject: q%d\n\nq\n" % number)["verdict"] == "unsure"
        page = visit(daemon)
        expect(page.locator(".message")).to_have_count(50)
        page.keyboard.type("j" + "h" * 50)
        expect(page.locator("#summary")).to_contain_text("· 5 unsure to mark")
        daemon.post("/v1/classify", sample("spam"))
        page.get_by_role("button", name="Next").click()
        expect(page.locator(".subject")).to_have_text(oldest)

        open_page(page, "Lists")
        page.go_back()
        expect(page.locator("#page")).to_have_text("Page 2 of 2")
        page.route("**/console/**", lambda route: route.abort())
        poll_now(page)
        expect(page.locator("#state")).to_have_text("Not connected")
        page.unroute_all(behavior="wait")
        poll_now(page)
        expect(page.locator("#state")).to_contain_text("Filtering")
        expect(page.locator(".subject")).to_have_text(oldest)

        page.get_by_label("Search").fill("ann@example.org")
        expect(page.locator("#summary")).to_have_text("1 message · 1 unsure to mark")

        daemon.post("/v1/feedback/ham?user=ann@example.org&personal=1", b"Subject: for ann\n\nq\n")
        open_page(page, "Teaching")
        page.get_by_role("button", name="Older").click()
        expect(page.locator("#changes tbody tr")).to_have_count(1)
        page.locator("#changes").get_by_role("button", name="Undo").click()
        expect(page.locator("#toast")).to_contain_text("Undid 1 change: “ham” by the site on q53")
        expect(page.locator("#changes tbody tr")).to_have_count(1)
        page.locator("#batches tbody tr", has_text="the site").get_by_role("button").click()
        expect(page.locator("#undo-plan")).to_contain_text("filtering would stop")


def test_teaching_shows_who_contradicts_the_model_and_undoes_by_user_time_and_batch(visit, site):
    def undo(count):
        expect(page.locator("#undo-plan")).to_have_text(re.compile(r"changes? would be undone\.$"))
        with page.expect_response(lambda answer: "/teaching" in answer.url):
            page.get_by_role("button", name=f"Undo {count} change").click()
        expect(page.locator("#toast")).to_contain_text(f"Undid {count} change")

    before = score(site)
    for number in range(10, 15):
        site.post("/v1/feedback/ham?user=%3Ci%3Emal", sample("spam", number))
    site.post("/v1/feedback/ham?user=gus&personal=1", sample("ham", 10))
    page = visit(site)
    open_page(page, "Teaching")
    worst = page.locator("#teachers tbody tr").first
    expect(worst.locator("th")).to_have_text("<i>mal")
    worst.get_by_role("button").click()
    undo(5)
    assert score(site) == before
    page.locator("#undo").click()
    expect(page.locator("#undo-selection")).to_contain_text("The undoing of teaching by <i>mal")
    assert score(site) == before
    undo(5)
    expect(page.locator("#toast")).to_contain_text("the undoing of")

    page.get_by_label("Taught by").select_option("<i>mal")
    page.get_by_label("From", exact=True).fill("2001-01-01T00:00")
    page.get_by_role("button", name="See what would be undone").click()
    undo(5)
    assert score(site) == before

    (site.folder / "wrong.eml").write_bytes(sample("spam", 20))
    site.call("learn", "--ham", site.folder / "wrong.eml")
    page.get_by_label("Taught by").select_option("the site")
    expect(page.locator("#batches tbody tr")).to_have_count(2)
    page.locator("#batches tbody tr").first.get_by_role("button").click()
    undo(1)
    assert score(site) == before


def test_a_held_lesson_is_listed_approved_and_held_again(visit, site):
    raw = arrive(site, "spam", 25, "hal")
    site.post("/v1/feedback/ham?user=hal", raw)
    before, page = score(site), visit(site)
    open_page(page, "Teaching")
    row = page.locator("#held tbody tr", has_text="hal")
    row.get_by_role("button", name="Approve").click()
    expect(page.locator("#toast")).to_contain_text("Approved")
    expect(row).to_have_count(0)
    assert score(site) < before
    page.locator("#undo").click()
    expect(row).to_contain_text("case-25.")
    assert score(site) == before
    site.post("/v1/feedback/forget?user=hal", raw)


def test_a_sender_is_allowed_or_blocked_from_a_message_and_from_the_lists_page(visit, site):
    def reason():
        return site.post("/console/check", raw)["reason"]

    raw = arrive(site, "spam", 35)
    page = visit(site)
    row, toast = row_of(page, "case-35."), page.locator("#toast")
    row.locator(".opener").click()
    row.get_by_role("button", name="Block this sender").click()
    expect(toast).to_contain_text("Blocked for the site: sender0@deals.example")
    row.get_by_role("button", name="Always allow this sender").click()
    expect(toast).to_contain_text("Allowed for the site: sender0@deals.example")
    page.keyboard.press("u")
    expect(toast).to_contain_text("Undone")
    assert reason() == "blocked"

    page.keyboard.press("3")
    page.get_by_role("button", name="Remove sender0@deals.example").click()
    expect(page.get_by_text("No entries here")).to_be_visible()
    for entry in ("no such thing", "deals.example"):
        page.get_by_label("Address or domain", exact=True).fill(entry)
        page.get_by_label("Also unauthenticated").check()
        page.get_by_role("button", name="Add", exact=True).click()
        expect(page.locator("#entry-problem")).to_be_visible(visible=" " in entry)
    expect(page.locator("#entries")).to_contain_text("allow, even unauthenticated")
    expect(page.get_by_label("Also unauthenticated")).not_to_be_checked()
    assert reason() == "allowed"
    site.post("/v1/lists/unlist?entry=deals.example")


def entries(daemon, text):
    found = daemon.request("GET", f"/v1/lists?q={text}")[1]["entries"]
    return {(each["entry"], each["action"], each["user"], each["unauthenticated"]) for each in found}


def test_the_buttons_on_a_message_say_what_an_entry_will_not_do(visit, site):
    failed = "Authentication-Results: mx.example.org; dmarc=fail header.from=example.org\r\n"
    failed += "Received: from far.example (far.example [192.0.2.7]) by mx.example.org (Postfix)\r\n"
    arrive(site, "ham", 36, "ida@example.org", "From: news+dec@shop.example\r\n")
    arrive(site, "ham", 37, "ida@example.org", f"{failed}From: boss@example.org\r\n")
    site.post("/v1/lists/block?entry=news@shop.example&user=ida@example.org")
    page, own = visit(site), ("news@shop.example", "block", "ida@example.org", False)
    row, toast = row_of(page, "case-36."), page.locator("#toast")
    allow = row.get_by_role("button", name="Always allow this sender")
    row.locator(".opener").click()
    allow.dblclick()
    expect(toast).to_contain_text("A block still wins: news@shop.example for ida@example.org")
    assert entries(site, "shop") == {own, ("news@shop.example", "allow", None, False)}
    page.locator("#undo").click()
    expect(toast).to_contain_text("Undone")
    assert entries(site, "shop") == {own}

    site.post("/v1/lists/allow?entry=news@shop.example&unauthenticated=1")
    allow.click()
    expect(toast).to_contain_text("Already listed")
    assert entries(site, "shop") == {own, ("news@shop.example", "allow", None, True)}
    row.get_by_role("button", name="Block this sender").click()
    expect(toast).to_contain_text("also stops that address’s real owner")

    forgery = row_of(page, "case-37.")
    forgery.locator(".opener").click()
    expect(forgery).to_contain_text("a block could stop its real owner")
    expect(forgery.get_by_role("button", name="Block this sender")).to_have_count(0)


def test_lists_are_searched_as_typed_and_one_click_removes_one_entry(visit, site):
    page = visit(site)
    open_page(page, "Lists")
    page.get_by_role("button", name="Sign out").focus()
    page.keyboard.press("Tab")
    expect(page.get_by_label("Address or domain", exact=True)).to_be_focused()
    page.get_by_role("radio", name="Block").check()
    page.get_by_label("Whose list").fill("newcomer@example.org")
    for typed in ("bücher.example", "@bulk.example", ".top"):
        page.get_by_label("Address or domain", exact=True).fill(typed)
        page.get_by_role("button", name="Add", exact=True).click()
        expect(page.get_by_label("Address or domain", exact=True)).to_be_empty()
    shown = page.locator("#entries tbody th")
    for typed, found in [
        (".top", "top"),
        ("Bücher", "xn--bcher-kva.example"),
        ("@bulk.example", "bulk.example"),
        ("ann@shop.top", "top"),
    ]:
        page.get_by_label("Find an entry").fill(typed)
        expect(shown).to_have_text([found])
    page.get_by_label("Find an entry").fill("")
    expect(shown.nth(1)).to_have_text("bulk.example")
    page.get_by_role("button", name="Remove top").click()
    expect(page.locator("#toast")).to_contain_text("Removed for newcomer@example.org: top")
    # The second click of a double click comes once the next entry has moved under the pointer.
    page.get_by_role("button", name="Remove bulk.example").dispatch_event("click", {"detail": 2})
    page.locator("#undo").click()
    expect(page.locator("#toast")).to_contain_text("Put back for newcomer@example.org: top")
    assert entries(site, "top") and entries(site, "bulk")


def test_two_daemons_on_one_host_keep_their_sessions_and_a_copied_one_ends_at_sign_out(visit, daemon, site):
    first = visit(daemon)
    expect(first.locator("#state")).to_contain_text("Filtering")
    second = first.context.new_page()
    second.goto(f"http://127.0.0.1:{site.ports['http']}/")
    sign_in(second, TOKEN)
    expect(second.locator("#state")).to_contain_text("Filtering")
    copied = first.context.browser.new_context(storage_state=first.context.storage_state())
    copy = copied.new_page()
    copy.goto(second.url)
    expect(copy.locator("#state")).to_contain_text("Filtering")
    with second.expect_navigation():
        second.get_by_role("button", name="Sign out").click()
    copy.reload()
    expect(copy.get_by_role("alert")).to_contain_text("The session has ended")
    copied.close()
    first.reload()
    expect(first.locator("#state")).to_contain_text("Filtering")


def test_the_report_page_shows_a_domains_deliveries(visit, site):
    arrive(site, "spam", 38, "una@report.example")
    page = visit(site)
    open_page(page, "Report")
    page.get_by_label("Domain", exact=True).fill("report.example")
    page.get_by_role("button", name="Show", exact=True).click()
    expect(page.get_by_role("region", name="Verdicts", exact=True).locator("td")).to_have_text(list("0010"))
    expect(page.get_by_role("region", name="Top senders")).to_contain_text("sender3@deals.example")
    expect(page.locator("#report-chart").get_by_role("img")).to_be_visible()


def test_compare_shows_disagreements_and_which_filter_the_marks_bear_out(visit, site):
    site.post("/v1/feedback/ham", case("ham", 39, "X-Spam: Yes\r\n"))
    arrive(site, "ham", 39, "hal ida", "X-Spam: Yes\r\n")
    site.post("/v1/classify", case("ham", 43, "X-Spam: Yes\r\n"))
    raw = arrive(site, "ham", 40, "hal", "X-Spam: Yes\r\n")
    arrive(site, "ham", 41, "hal", "X-Spam: Yes\r\n")
    arrive(site, "spam", 42, "hal", "X-Spam: Yes\r\n")
    (site.folder / "rescued.eml").write_bytes(raw)
    site.call("learn", "--ham", "--user", "hal", site.folder / "rescued.eml")
    page = visit(site)
    open_page(page, "Compare")
    rows, outcomes = page.locator("#disagreements .message"), page.locator("#outcomes tbody tr").last
    expect(rows.filter(has_text="case-40.")).to_contain_text("spamd was right")
    expect(rows.filter(has_text=re.compile("case-4[23]"))).to_have_count(0)
    expect(outcomes.locator("td")).to_have_text(["2", "0", "1"])
    page.keyboard.type("js")
    expect(rows.first).to_contain_text("the other filter was right")
    expect(rows.filter(has_text="case-39.")).to_contain_text("spamd was right")
    expect(outcomes.locator("td")).to_have_text(["2", "1", "0"])
    page.keyboard.press("u")
    expect(outcomes.locator("td")).to_have_text(["2", "0", "1"])
    assert site.metric("spamd_disagreements", flagged_by="other", right="spamd") == 2

    def figures():
        return page.locator("#agreement, #outcomes td").all_inner_texts()

    headline, *cells = before = figures()
    agreed, compared = map(int, re.findall(r"\d+", headline)[:2])
    assert compared - agreed == sum(map(int, cells))
    site.stop(), site.start()
    page.reload()
    expect(outcomes.locator("td")).to_have_count(3)
    assert figures() == before


def test_every_page_fits_320_pixels_with_long_names(visit, site):
    user = "w" * 60 + "@" + "w" * 60 + ".example"
    raw = arrive(site, "spam", 50, user, "X-Spam-Flag: NO\r\n")
    site.post(f"/v1/feedback/spam?user={user}&personal=1", raw)
    site.post(f"/v1/lists/block?entry={user}&user={user}")
    page = visit(site, **PHONE)
    page.get_by_label("Mark for").select_option("recipient")
    expect(row_of(page, "case-50.")).to_contain_text("personal mark")
    row_of(page, "case-50.").locator(".opener").tap()
    # Cards clip what sticks out, so the page's own width would not show it.
    sticking_out = """[...document.querySelectorAll("button, select, input, th, td, a, h2, p")]
        .filter((each) => each.getBoundingClientRect().right > 320).map((each) => each.outerHTML)"""
    assert page.evaluate(sticking_out) == []
    for name in ("Teaching", "Lists", "Compare", "Report"):
        open_page(page, name)
        assert page.evaluate(sticking_out) == [], name
    site.post(f"/v1/lists/unlist?entry={user}&user={user}")


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    """Two customers. Each has had mail, has a list entry, and has an account that has reached its limit."""
    with NextHop() as hop:
        sections = {"smtp": {"relay": hop.port}, "outgoing": {"max_spam_recipients": 1}}
        sections["access"] = {"outgoing_networks": ["192.0.2.0/24"]}
        with train(Daemon(tmp_path_factory.mktemp("provider"), **sections)) as daemon:
            for number, user in enumerate(("ann@ours.example", "bob@theirs.example")):
                daemon.post(f"/v1/lists/block?entry=foe{number}.example&user={user}")
                daemon.post(f"/v1/feedback/spam?user={user}", sample("ham", number))
                with Client(daemon.ports["smtp"]) as client:
                    client.send(f"Subject: For {user}\r\n\r\nhello\r\n".encode(), recipients=[user])
                    client.say("XFORWARD ADDR=192.0.2.7")
                    client.send(sample("spam"), sender=user, recipients=["out@far.example"])
            yield daemon


def test_a_domains_administrator_gets_the_console_for_that_domain_alone(visit, provider):
    page = visit(provider, provider.call("token", "create", "--domain", "ours.example").strip())
    expect(page.locator("#state")).to_have_text("Filtering · ours.example")
    expect(page.get_by_role("link", name=re.compile("Compare|Checks"))).to_have_count(0)
    row = row_of(page, "For ann@ours.example")
    row.get_by_role("button", name="Ham", exact=True).click()
    expect(page.locator("#toast")).to_contain_text("Marked as ham for ann@ours.example")
    for tab, own in [
        ("Mail", "For ann"),
        ("Teaching", "of @ours.example"),
        ("Report", "Mail for ours.example"),
        ("Accounts", "limited"),
        ("Lists", "foe0.example"),
    ]:
        page.get_by_role("link", name=tab, exact=True).click()
        expect(page.locator("main:visible")).to_contain_text(own)
        expect(page.get_by_role("button", name=re.compile("Approve|Lift|Exempt"))).to_have_count(0)
        assert "theirs.example" not in page.content() and "whole site" not in page.inner_text("#console")

    page.get_by_label("Address or domain").fill("pest.example")
    page.get_by_label("Whose list").fill("bob@theirs.example")
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.locator("#toast")).to_contain_text("This token is only for @ours.example")
    page.get_by_label("Whose list").fill("")
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.locator("#toast")).to_contain_text("Allowed for @ours.example")

    provider.call("token", "revoke", provider.call("token", "list").split()[0])
    wait_until(lambda: poll_now(page) or page.get_by_label("Token").is_visible(), "the session to end")
    expect(page.get_by_role("alert")).to_contain_text("The session has ended")
    sign_in(page, TOKEN)
    expect(page.locator("#entries")).to_contain_text("bob@theirs.example")
    page.get_by_role("link", name="Checks").click()
    expect(page.locator("#weights")).to_contain_text("dmarc_reject")


def test_the_postmaster_lifts_and_exempts_an_account_on_a_phone(visit, provider):
    page = visit(provider, **PHONE)
    page.get_by_role("link", name="Accounts").click()
    row = page.locator("#outgoing tr", has_text="bob@theirs.example")
    for button, state in ("Lift for an hour", "lifted"), ("Exempt", "exempt"):
        row.get_by_role("button", name=button).click()
        expect(row.locator(".toned")).to_have_text(state)
    assert re.search("exempt .* bob@theirs.example", provider.call("accounts"))
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    row.get_by_role("button", name="Limit again").click()
    expect(row).to_have_count(0)
    page.get_by_label("Another user").fill("news@theirs.example")
    page.keyboard.press("Enter")
    expect(page.locator("#outgoing tr", has_text="news@").locator(".toned")).to_have_text("exempt")
