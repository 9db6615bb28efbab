import time

import pytest

from spamd.front.http import console
from spamd.front.http.credentials import COOKIE, PROOF_HEADER, SESSION_SECONDS, new_session
from tests.support.samples import sample

SPAM = sample("spam")


def browser(cookie, proof):
    return {"Cookie": f"{COOKIE}={cookie}", PROOF_HEADER: proof}


async def teach_as(web, headers):
    return (await web.call("POST", "/v1/feedback/spam", SPAM, headers)).status


async def listed(web, query=""):
    return [message["id"] for message in (await web.ok(f"/console/recent?{query}"))["messages"]]


async def scan(web, message, user=""):
    return (await web.ok(f"/v1/classify?user={user}", message))["id"]


async def test_signing_in_gives_a_guarded_cookie_that_does_not_hold_the_token(web):
    response = await web.call("POST", "/console/sign-in", f" {web.context.token}\n", {})
    [cookie] = response.cookies.values()
    assert (cookie["httponly"], cookie["samesite"], cookie["secure"]) == (True, "Strict", "")
    assert web.context.token not in cookie.value
    assert await teach_as(web, browser(cookie.value, response.answer["proof"])) == 200


async def test_the_cookie_is_secure_behind_tls(web):
    response = await web.call(
        "POST", "/console/sign-in", web.context.token, {"Origin": "https://example.org"}
    )
    assert [each["secure"] for each in response.cookies.values()] == [True]


@pytest.mark.parametrize("token", [b"", b"wrong", b"\xff\xfe"])
async def test_a_wrong_token_signs_no_one_in(web, token):
    response = await web.call("POST", "/console/sign-in", token, {})
    assert (response.status, dict(response.cookies)) == (401, {})


async def test_a_session_needs_nothing_but_the_same_token(web):
    ours, foreign = new_session(web.context.token), new_session("another site's token")
    assert await teach_as(web, browser(ours.cookie, ours.proof)) == 200
    assert await teach_as(web, browser(foreign.cookie, foreign.proof)) == 401


async def test_the_cookie_without_its_own_proof_neither_teaches_nor_reads(web):
    session, other = new_session(web.context.token), new_session(web.context.token)
    for proof in ("", other.proof, session.cookie.rpartition(".")[2]):
        assert await teach_as(web, browser(session.cookie, proof)) == 403
        assert (await web.call("GET", "/console/recent", None, browser(session.cookie, proof))).status == 403


async def test_a_session_ends_and_cannot_be_extended(web, monkeypatch):
    with monkeypatch.context() as patch:
        long_ago = time.time() - SESSION_SECONDS - 1
        patch.setattr(time, "time", lambda: long_ago)
        old = new_session(web.context.token)
    for cookie in (old.cookie, f"9{old.cookie}", "..", "nonsense"):
        assert await teach_as(web, browser(cookie, old.proof)) == 401


async def test_the_page_may_load_only_its_own_files(web):
    policy = (await web.call("GET", "/", headers={})).headers["Content-Security-Policy"]
    sources = {source for directive in policy.split(";") for source in directive.split()[1:]}
    assert policy.startswith("default-src 'none'") and "frame-ancestors 'none'" in policy
    assert sources == {"'none'", "'self'", "'script'"}


async def test_turning_the_console_off_ends_its_routes_and_sessions_but_not_the_api(web):
    session = new_session(web.context.token)
    web.configure("http", console=False)
    assert {(await web.call(route.method, route.path)).status for route in console.routes()} == {404}
    assert await teach_as(web, browser(session.cookie, session.proof)) == 401
    assert await teach_as(web, web.bearer) == 200


async def test_unsure_mail_comes_first_until_it_is_marked(web):
    # The dubious message stays unsure only while the thresholds are this far apart.
    policy = web.context.settings.policy
    web.configure("policy", ham_threshold=1e-300, threshold=1 - 1e-16)
    unsure = await scan(web, b"Subject: hello\r\n\r\nnothing known\r\n", "bob")
    web.configure("policy", ham_threshold=policy.ham_threshold, threshold=policy.threshold)
    ham, spam = await scan(web, sample("ham")), await scan(web, SPAM)
    assert await listed(web) == [unsure, spam, ham]
    assert await listed(web, "verdict=ham") == [ham]
    await web.ok(f"/v1/messages/{unsure}/ham", b"")
    answer = await web.ok("/console/recent")
    assert [(row["id"], row["mark"]) for row in answer["messages"]] == [
        (spam, None),
        (ham, None),
        (unsure, "ham"),
    ]
    assert await listed(web, "for_recipients=1") == [unsure, spam, ham]


async def test_search_finds_every_word_in_subject_sender_user_or_id(web):
    street = await scan(
        web, "From: a@one.example\nSubject: Große Straße\n\nsecret\n".encode(), "bob@example.org"
    )
    other = await scan(web, b"From: a@two.example\nSubject: Other (thing)\n\nsecret\n")
    for query, found in {
        "STRASSE one.example": [street],
        "bob": [street],
        "(thing": [other],
        other[:8]: [other],
        "strasse other": [],
        "secret": [],
    }.items():
        assert await listed(web, f"q={query}") == found, query


async def test_later_pages_are_asked_for_by_number_and_leave_out_what_has_gone(web):
    sent = [await scan(web, sample("spam", number)) for number in range(60)]
    order = (await web.ok("/console/recent"))["order"]
    second = await listed(web, f"numbers=999,{','.join(map(str, order[50:]))}")
    assert await listed(web) + second == sent[::-1]
    assert (await web.call("GET", "/console/recent?numbers=-1")).status == 400


async def test_a_checked_message_is_explained_but_not_recorded(web):
    await web.ok("/v1/feedback/spam", SPAM)
    answer = await web.ok("/console/check", SPAM)
    assert (answer["verdict"], answer["mark"], answer["sender"]) == ("spam", "spam", "sender0@deals.example")
    assert answer["clues"]
    assert await listed(web) == []
    assert 'spamd_messages_total{verdict="spam"} 0.0' in await web.ok("/metrics")


async def test_the_users_on_offer_have_lessons_or_mail_or_are_in_the_settings(web):
    web.configure("users", trusted=("Cy",))
    await scan(web, SPAM, "Ann%2Bnews@example.org")
    await web.ok("/v1/feedback/spam?user=bob", SPAM)
    assert await web.ok("/console/users") == {"users": ["ann@example.org", "bob", "cy"]}


async def test_teaching_counts_what_stands_through_an_undo_and_its_undo(web):
    async def tally():
        [ann] = (await web.ok("/console/teaching?user=ann"))["users"]
        return ann["ham"], ann["contradictions"], ann["undone"]

    for message in (SPAM, sample("ham")):
        await web.ok("/console/mark?label=ham&user=ann&personal=1", message)
    assert (await web.ok("/console/undo?user=ann&dry_run=1", b""))["undone"] == 2
    assert await tally() == (2, 1, 0)
    batch = (await web.ok("/console/undo?user=ann", b""))["batch"]
    assert await tally() == (0, 0, 2)
    await web.ok(f"/console/undo?batch={batch}", b"")
    assert await tally() == (2, 1, 0)


async def test_a_long_undo_goes_in_steps_that_make_one_batch(web, monkeypatch):
    monkeypatch.setattr("spamd.service.history._UNDO_SECONDS", 0)
    monkeypatch.setattr("spamd.service.history._UNDONE_AT_ONCE", 2)
    for label in ("ham", "spam", "forget"):
        await web.ok(f"/v1/feedback/{label}?user=ann", SPAM)
    first = await web.ok("/console/undo?user=ann", b"")
    second = await web.ok(f"/console/undo?user=ann&into={first['batch']}", b"")
    assert [(each["undone"], each["left"]) for each in (first, second)] == [(2, 1), (1, 0)]
    assert (await web.ok(f"/console/undo?batch={first['batch']}&dry_run=1", b""))["undone"] == 3


@pytest.mark.parametrize(
    "query", ["", "user=", "usr=ann", "event=", "event=x", "since=nan", "since=2&until=1"]
)
async def test_an_undo_that_names_nothing_clearly_undoes_nothing(web, query):
    lessons = web.context.service.health().lessons
    assert (await web.call("POST", f"/console/undo?{query}")).status == 400
    assert web.context.service.health().lessons == lessons


async def test_teaching_pages_through_marks_and_notices_a_trimmed_history(web, trained):
    async def page(query=""):
        return await web.ok(f"/console/teaching?user=ann&{query}")

    assert (await page())["users"] == []
    for number in range(52):
        await web.ok("/v1/feedback/ham?user=ann&personal=1", sample("ham", number))
    first = await page()
    second = await page(f"before={first['changes'][-1]['time']}")
    assert [(len(each["changes"]), each["has_older"]) for each in (first, second)] == [(50, True), (2, False)]
    assert (await page(f"since={first['changes'][2]['time']}"))["users"][0]["ham"] == 3
    trained.store.put("history", [], keep=10)
    assert (await page())["users"][0]["ham"] == 10
    trained.store.put("history", [], keep=0)
    assert (await page())["users"] == []
