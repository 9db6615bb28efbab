"""Every route, with every kind of token, on data that belongs to others."""

import json
import secrets

import pytest

from spamd.core import Arrival
from spamd.errors import StoreUnavailable
from spamd.front.http import api, console
from spamd.front.http.credentials import COOKIE, DIFFERENT_GUESSES, PROOF_HEADER, WRONG_TRIES
from spamd.front.http.routing import Route
from spamd.mail.reader import read_mail
from tests.support.samples import arrived, sample

ANN, AMY, BOB = "ann@a.example", "amy@a.example", "bob@b.example"
OWNERS = {"user": ANN, "domain": "@a.example", "scan": ""}
ROUTES = [each for each in api.ROUTES + console.routes() if not each.public and "sign-out" not in each.path]
SPAM = sample("spam")


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def new_token(trained, role):
    return bearer(trained.tokens.create(role, OWNERS[role])[0])


async def sign_in(web, headers):
    response = await web.call("POST", "/console/sign-in", headers["Authorization"].split()[1], {})
    cookies = "; ".join(f"{name}={each.value}" for name, each in response.cookies.items() if COOKIE in name)
    return {"Cookie": cookies, PROOF_HEADER: response.answer["proof"]}


def mail_for(user):
    name = user[:3]
    return f"Subject: letter-to-{name}\r\nMessage-ID: <{name}@far.example>\r\n\r\nhello {user}\r\n".encode()


async def live(web, user):
    """Give a user mail, lessons, list entries and a count of spam. Returns the last change's id."""
    service, name = web.context.service, user[:3]
    inbound = Arrival(sender=f"friend-of-{name}@far.example", recipients=(user,))
    outbound = Arrival(sender=user, recipients=("out@far.example",), direction="outbound", login=user)
    for message, arrival in (mail_for(user), inbound), (SPAM, outbound):
        service.mail.finished(await service.mail.scan(arrived(message), arrival), ["delivered"], [f"Q{name}"])
    await web.ok(f"/v1/lists/block?entry=foe-of-{name}.example&user={user}", b"")
    await web.ok(f"/v1/feedback/spam?user={user}", sample("ham", ord(user[1])))  # It is held.
    identity = read_mail(mail_for(user)).identity
    return (await web.ok(f"/console/mark?id={identity}&label=spam&user={user}&personal=1", b""))["event"]


def queries_about(user, event=""):
    name, identity, domain = user[:3], read_mail(mail_for(user)).identity, user.partition("@")[2]
    owners = ["", "site=1", *(f"user={each}" for each in (user, ANN, f"@{domain}", "*@a.example"))]
    things = ["", f"id={identity}", f"id={identity}&label=forget", f"id={identity}&label=ham", "since=0"]
    things += [f"entry=foe-of-{name}.example", "entry=foe-of-all.example", f"event={event or '0' * 24}"]
    searches = [f"recipient={user}", f"domain={domain}", "domain=b.example", f"queue_id=Q{name}"]
    searches += [f"sender=friend-of-{name}@far.example", f"message_id={name}@far.example"]
    searches += [f"q={each}&for_recipients=1" for each in (user, name, f"Q{name}", identity, "")]
    searches += [f"q={name}", "q=foe", "numbers=1,2,3,4,5,6,7,8", "numbers=1,2,3,4,5,6,7,8&for_recipients=1"]
    return identity, searches + [f"{owner}&{thing}".strip("&") for owner in owners for thing in things]


async def try_all(web, role, headers, method, stranger, event=""):
    identity, queries = queries_about(stranger, event)
    answers = {}
    for route in (each for each in ROUTES if each.method == method):
        # A closed route is refused before its query is read.
        for query in queries if role in route.open_to else queries[::10]:
            path, body = f"{route.path.format(id=identity)}?{query}", SPAM if method == "POST" else None
            response = await web.call(method, path, body, headers)
            assert response.status < 500, path
            answers[route, query] = response.status, response.answer | {"now": None}
    return answers


def belongings(trained, scope):
    """All that the store holds of those outside a scope."""
    lessons = [(each.user, each.identity, each.time) for page in trained.store.pages() for each in page]
    entries = [(each.user, each.entry, each.action) for each in trained.lists.entries()]
    accounts = [(each.key, each.summary) for each in trained.store.records("accounts")]
    return {each for each in lessons + entries + accounts if not scope.covers(each[0], trained.users)}


@pytest.mark.parametrize(("role", "stranger"), [("user", AMY), ("domain", BOB), ("scan", BOB)])
async def test_no_route_shows_counts_or_changes_what_lies_outside_a_scope(web, trained, role, stranger):
    secret, token = trained.tokens.create(role, OWNERS[role])
    await live(web, ANN)
    before = await try_all(web, role, bearer(secret), "GET", stranger)
    # From here on a domain uses the console's session, which must get the same answers as its token.
    headers = await sign_in(web, bearer(secret)) if role == "domain" else bearer(secret)
    event, identity = await live(web, stranger), read_mail(mail_for(stranger)).identity
    await web.ok("/v1/lists/block?entry=foe-of-all.example", b"")
    await web.ok("/v1/feedback/ham", mail_for(ANN))

    # No answer, not even an error or a count, depends on whether the others' data is there.
    assert await try_all(web, role, headers, "GET", stranger) == before
    assert role == "scan" or "letter-to-ann" in json.dumps(list(before.values()))

    theirs = belongings(trained, token.scope)
    changes = await try_all(web, role, headers, "POST", stranger, event)
    assert belongings(trained, token.scope) == theirs
    for (route, query), (status, answer) in (before | changes).items():
        assert f"letter-to-{stranger[:3]}" not in str(answer)
        assert status == 403 or role in route.open_to
        if route.method == "POST" and f"user={stranger}" in query and role != "scan":
            assert status in (400, 403), (route.path, query)
    assert {each.user for each in trained.history.events() if each.identity == identity} == {stranger}


def test_every_route_declares_who_may_use_it():
    assert all("site" in route.open_to for route in ROUTES)
    assert {route.path for route in ROUTES if "scan" in route.open_to} == {"/v1/classify"}


async def test_a_route_that_declares_nothing_is_closed_to_all(web):
    web.front._router._routes["/new"] = Route("GET", "/new", None)
    assert (await web.call("GET", "/new")).status == 403


async def test_a_token_acts_for_its_owner_and_the_history_names_it(web, trained):
    ann, admin = new_token(trained, "user"), new_token(trained, "domain")
    for headers, owner in (ann, ANN), (admin, "@a.example"):
        response = await web.call("POST", "/v1/lists/block?entry=x.example", b"", headers)
        assert response.answer["listed"]["user"] == owner
    assert [(await web.call("GET", "/v1/lists", None, each)).answer["total"] for each in (ann, admin)] == [
        1,
        2,
    ]
    assert (await web.call("POST", "/v1/feedback/spam", SPAM, admin)).status == 403
    await web.call("POST", "/v1/feedback/spam", SPAM, ann)
    await web.call("POST", f"/v1/feedback/spam?user={AMY}", SPAM, admin)
    changes = (await web.call("GET", "/console/teaching", None, admin)).answer["changes"]
    actors = [each.scope.actor for each in trained.tokens.listed()]
    assert [(each["user"], each["actor"]) for each in changes] == [(AMY, actors[1]), (ANN, actors[0])]


@pytest.mark.parametrize(("role", "quota"), [("user", "USERS_QUOTA"), ("domain", "DOMAINS_QUOTA")])
async def test_nobody_but_the_postmaster_can_fill_the_sites_lists(web, trained, monkeypatch, role, quota):
    monkeypatch.setattr(f"spamd.service.lists.{quota}", 2)
    trained.lists.add_all(["x.example", "y.example"], "block", BOB)
    holder = new_token(trained, role)
    owners = [ANN] * 3 if role == "user" else ["@a.example", AMY, "made-up@a.example"]

    async def add(action, number):
        path = f"/v1/lists/{action}?entry=d{number}.example&user={owners[number]}"
        return await web.call("POST", path, b"", holder)

    answers = [await add("block", number) for number in range(3)]
    assert [each.status for each in answers] == [200, 200, 400]
    assert "may list 2 entries" in answers[-1].answer["error"]
    assert [(await add(action, 0)).status for action in ("allow", "excuse")] == [200, 400]
    await web.ok(f"/v1/lists/block?entry=more.example&user={ANN}", b"")


async def test_a_domain_cannot_put_back_what_the_postmaster_undid(web, trained):
    admin = new_token(trained, "domain")
    await web.ok(f"/v1/feedback/spam?user={ANN}", SPAM)
    batch = (await web.ok(f"/console/undo?user={ANN}", b""))["batch"]
    assert (await web.call("POST", f"/console/undo?batch={batch}", b"", admin)).answer["undone"] == 0
    assert (await web.ok(f"/console/undo?batch={batch}", b""))["undone"] == 1


async def test_revoking_a_token_ends_it_and_its_sessions(web, trained):
    admin = new_token(trained, "domain")
    callers = admin, await sign_in(web, admin)
    assert [(await web.call("GET", "/v1/lists", None, each)).status for each in callers] == [200, 200]
    trained.tokens.revoke(*trained.tokens.listed())
    assert [(await web.call("GET", "/v1/lists", None, each)).status for each in callers] == [401, 401]


async def test_scanning_and_sign_outs_outlast_an_outage(web, trained):
    scanner, ann = new_token(trained, "scan"), new_token(trained, "user")
    early, late, staying = [await sign_in(web, web.bearer) for _ in range(3)]
    await web.call("POST", "/console/sign-out", b"", early)
    trained.catch_up()
    trained.copy.failure = StoreUnavailable("redis://inside.example is away")
    await web.call("POST", "/console/sign-out", b"", late)
    answers = [
        await web.call("POST", "/v1/classify", SPAM, each) for each in (scanner, staying, early, late, ann)
    ]
    assert [each.status for each in answers] == [200, 200, 401, 401, 503]
    assert "inside.example" not in answers[-1].answer["error"]


@pytest.mark.parametrize("tries", [DIFFERENT_GUESSES, WRONG_TRIES])
async def test_wrong_tokens_are_limited_without_locking_out_right_ones(web, trained, tries):
    await web.ok("/v1/lists")
    for _ in range(tries):
        guess = secrets.token_hex() if tries == DIFFERENT_GUESSES else "stale"
        assert (await web.call("GET", "/v1/lists", None, bearer(guess))).status == 401
    refused = await web.call("POST", "/console/sign-in", "one more", {})
    assert refused.status == 429 and 0 < int(refused.headers["Retry-After"]) <= 61
    for headers in web.bearer, new_token(trained, "user"):
        assert (await web.call("GET", "/v1/lists", None, headers)).status == 200


async def test_a_short_site_token_cannot_be_guessed_past_the_limit(web):
    web.context.token = "secret"
    guesses = [*range(DIFFERENT_GUESSES), "secret"]
    statuses = [(await web.call("GET", "/v1/lists", None, bearer(each))).status for each in guesses]
    assert statuses[-2:] == [401, 429]
