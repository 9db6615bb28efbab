import gzip

import aiohttp
import pytest

from spamd.core import Arrival
from spamd.errors import SpamdError, StoreUnavailable
from spamd.filter import Health
from spamd.front.http import api, console
from tests.support.samples import sample

SPAM, HAM = sample("spam"), sample("ham")
GUARDED = [route for route in api.ROUTES + console.routes() if not route.public]


async def test_classify_gives_the_verdict_and_counts_it(web):
    spam, ham = await web.ok("/v1/classify", SPAM), await web.ok("/v1/classify", HAM)
    assert list(spam) == [
        "verdict",
        "probability",
        "score",
        "id",
        "reason",
        "model_score",
        "findings",
        "action",
    ]
    assert (spam["verdict"], ham["verdict"]) == ("spam", "ham")
    assert 'spamd_messages_total{verdict="spam"} 1.0' in await web.ok("/metrics")


async def test_explained_clues_and_remainder_add_up_to_the_score(web):
    answer = await web.ok("/v1/classify?explain=1", SPAM)
    assert answer["clues"]
    total = sum(clue["weight"] for clue in answer["clues"]) + answer["remainder"]
    assert total == pytest.approx(answer["score"])
    assert "clues" not in await web.ok("/v1/classify?explain=0", SPAM)


@pytest.mark.parametrize("kind", ["application/x-www-form-urlencoded", "multipart/form-data", "text/plain"])
async def test_the_content_type_makes_no_difference(web, kind):
    response = await web.call("POST", "/v1/classify", SPAM, web.bearer | {"Content-Type": kind})
    assert response.answer == await web.ok("/v1/classify", SPAM)


async def test_a_long_message_in_pieces_scores_as_it_does_whole(web):
    message = SPAM + b"cheap pills today\r\n" * 50_000

    async def pieces():
        for start in range(0, len(message), 7001):
            yield message[start : start + 7001]

    assert await web.ok("/v1/classify", pieces()) == await web.ok("/v1/classify", message)


async def test_a_fault_in_reading_gives_unscored_and_teaches_nothing(web, monkeypatch):
    monkeypatch.setattr("spamd.mail.reader.MessageReader._advance", None)
    message = SPAM + b"more\r\n" * 50_000
    assert (await web.ok("/v1/classify", message))["verdict"] == "unscored"
    assert (await web.call("POST", "/v1/feedback/spam", message)).status == 500


async def test_feedback_counts_once_moves_and_undoes_exactly(web):
    before = await web.ok("/v1/classify", sample("spam", 1))
    steps = ["spam", "spam", "ham", "forget", "forget"]
    results = [(await web.ok(f"/v1/feedback/{step}", SPAM))["result"] for step in steps]
    assert results == ["learned", "unchanged", "relabelled", "forgotten", "unchanged"]
    assert await web.ok("/v1/classify", sample("spam", 1)) == before


async def test_a_users_lesson_is_theirs_even_with_an_unescaped_plus(web):
    await web.ok("/v1/feedback/ham?user=Alice+news@example.org", SPAM)
    assert (await web.ok("/v1/classify?user=alice@example.org", SPAM))["verdict"] == "ham"
    assert (await web.ok("/v1/classify?user=bob@example.org", SPAM))["verdict"] == "spam"


async def test_a_personal_lesson_changes_nobody_elses_score(web):
    before = await web.ok("/v1/classify?user=bob", SPAM)
    await web.ok("/v1/feedback/ham?user=ann&personal=1", SPAM)
    await web.ok(f"/v1/messages/{before['id']}/ham?user=cy&personal=1", b"")
    assert await web.ok("/v1/classify?user=bob", SPAM) == before
    for user in ("ann", "cy"):
        assert (await web.ok(f"/v1/classify?user={user}", SPAM))["verdict"] == "ham"
        assert await web.ok(f"/v1/feedback/forget?user={user}&personal=1", SPAM) == {"result": "forgotten"}


async def test_a_compressed_lesson_is_unpacked_within_the_size_limit(web):
    assert await web.ok("/v1/feedback/spam", gzip.compress(SPAM)) == {"result": "learned"}
    assert await web.ok("/v1/feedback/spam", SPAM) == {"result": "unchanged"}
    web.configure("limits", max_message_bytes=100_000)
    assert (await web.call("POST", "/v1/feedback/spam", gzip.compress(SPAM.ljust(100_001)))).status == 413


async def test_the_history_tells_the_hook_from_other_clients(web, trained):
    await web.call("POST", "/v1/feedback/spam", SPAM, web.bearer | {"User-Agent": "spamd-report"})
    await web.ok("/v1/feedback/ham", HAM)
    assert [event.source for event in trained.history.events()][-2:] == ["hook", "http"]


async def test_a_reply_to_outgoing_mail_is_ham(web):
    sent = b"From: ann@example.org\nTo: sender0@deals.example\nMessage-ID: <a81f3c07d2@example.org>\n\nHi\n"
    assert (await web.ok("/v1/outgoing?user=ann@example.org", sent))["correspondents"] == 1
    reply = await web.ok(
        "/v1/classify?user=ann@example.org", b"In-Reply-To: <a81f3c07d2@example.org>\r\n" + SPAM
    )
    assert (reply["verdict"], reply["reason"]) == ("ham", "reply")


async def test_lists_are_changed_and_read_through_the_api(web):
    async def reason(user):
        return (await web.ok(f"/v1/classify?user={user}", SPAM))["reason"]

    async def entries(query):
        return [each["entry"] for each in (await web.ok(f"/v1/lists?{query}"))["entries"]]

    await web.ok("/v1/lists/block?entry=Deals.Example", b"")
    allow = "/v1/lists/allow?entry=sender0@deals.example&user=Ann"
    assert "local_domains" in (await web.ok(allow, b""))["warnings"][0]
    assert (await web.ok(f"{allow}&unauthenticated=1", b""))["replaced"]["unauthenticated"] is False
    assert [await reason("ann"), await reason("bob")] == ["allowed", "blocked"]
    assert await entries("") == ["sender0@deals.example", "deals.example"]
    assert await entries("user=ann") == await entries("q=SENDER") == await entries("limit=1")
    assert await entries("site=1") == await entries("offset=1") == ["deals.example"]
    assert (await web.ok("/v1/lists/unlist?entry=deals.example", b""))["removed"]["action"] == "block"
    assert await web.ok("/v1/lists/unlist?entry=deals.example", b"") == {"removed": None}
    assert await reason("bob") == "model"
    assert (await web.call("POST", "/v1/lists/block?entry=not%20a%20domain")).status == 400


async def test_a_domains_excuse_and_block_are_removed_one_by_one(web):
    query = "entry=192.0.2.0/24&user=@example.net"
    for action in "excuse", "block":
        assert (await web.ok(f"/v1/lists/{action}?{query}", b""))["replaced"] is None
    assert (await web.ok(f"/v1/lists/unlist?{query}&action=excuse", b""))["removed"]["action"] == "excuse"
    [left] = (await web.ok("/v1/lists?user=@Example.net"))["entries"]
    assert (left["action"], left["user"]) == ("block", "@example.net")
    assert (await web.call("POST", f"/v1/lists/unlist?{query}&action=all")).status == 400


async def test_recent_mail_is_taught_by_its_id(web):
    identity = (await web.ok("/v1/classify", SPAM))["id"]
    assert await web.ok(f"/v1/messages/{identity.upper()}/ham", b"") == {"result": "learned"}
    assert await web.ok("/v1/feedback/ham", SPAM) == {"result": "unchanged"}
    assert await web.ok(f"/v1/messages/{identity}/forget", b"") == {"result": "forgotten"}


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "words"),
    [
        ("POST", "/v1/classify", b"", 400, "empty"),
        ("POST", "/v1/feedback/spam", b"", 400, "empty"),
        ("POST", "/v1/feedback/spam?usr=alice", SPAM, 400, 'unknown parameter "usr"'),
        ("POST", "/v1/feedback/spam?user=a&user=b", SPAM, 400, "twice"),
        ("POST", "/v1/feedback/spam?user=a%0Ab", SPAM, 400, "user must be"),
        ("POST", "/v1/feedback/spam?user=" + "a" * 321, SPAM, 400, "user must be"),
        ("POST", "/v1/feedback/spam?personal=1", SPAM, 400, "needs its user"),
        ("POST", f"/v1/messages/{'1' * 32}/ham?personal=1&user=", b"", 400, "needs its user"),
        ("POST", "/v1/feedback/spam?user=a&personal=maybe", SPAM, 400, "1 or 0"),
        ("POST", "/v1/outgoing", HAM, 400, "needs the user"),
        ("POST", "/v1/outgoing?user=ann", b"", 400, "empty"),
        ("POST", "/v1/lists/allow", b"", 400, "entry is missing"),
        ("POST", "/v1/lists/block?entry=a.example&unauthenticated=1", b"", 400, "unknown parameter"),
        ("GET", "/v1/lists?limit=1001", None, 400, "at most 1000"),
        ("GET", "/v1/lists?user=ann&site=1", None, 400, "not both"),
        ("POST", "/v1/classify?explain=perhaps", SPAM, 400, "1 or 0"),
        ("POST", "/v1/feedback/junk", SPAM, 404, "no such route"),
        ("POST", f"/v1/messages/{'1' * 32}/spam", b"", 404, "no recent message"),
        ("POST", f"/v1/messages/{'1' * 32}/forget", b"", 404, "no recent message"),
        ("POST", "/v1/messages/nonsense/spam", b"", 404, "no recent message"),
        ("GET", "/v1/classify", None, 405, "takes POST"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
async def test_a_wrong_request_gets_its_cause_and_teaches_nothing(web, method, path, body, status, words):
    lessons = web.context.service.health().lessons
    response = await web.call(method, path, body)
    assert response.status == status
    assert words in response.answer["error"]
    assert web.context.service.health().lessons == lessons


async def test_every_route_that_reads_or_teaches_needs_the_token(web):
    token = web.context.token
    wrong = [{}, *({"Authorization": value} for value in ("Bearer", "Bearer é", f"Bearer {token}x", token))]
    for route in GUARDED:
        for headers in wrong:
            response = await web.call(route.method, route.path.format(id="1" * 32), None, headers)
            assert response.status == 401, route.path
            assert response.headers["WWW-Authenticate"].startswith("Bearer")
    assert (await web.call("POST", "/v1/classify", SPAM, {"Authorization": f"bearer {token}"})).status == 200


@pytest.mark.parametrize("path", ["/metrics", "/healthz", "/readyz", "/openapi.json"])
@pytest.mark.parametrize("method", ["GET", "HEAD"])
async def test_monitoring_needs_no_token(web, method, path):
    assert (await web.call(method, path, headers={})).status == 200


async def test_readiness_follows_the_model_and_not_the_store(web, monkeypatch):
    assert await web.ok("/readyz") == {"ready": True, "store_up": True, "trained": True}
    monkeypatch.setattr(web.context.service, "health", lambda: Health(True, False, True, (100, 100)))
    assert (await web.ok("/readyz"))["store_up"] is False
    monkeypatch.setattr(web.context.service, "health", lambda: Health(False, False, True, (100, 100)))
    assert (await web.call("GET", "/readyz")).status == 503
    assert await web.ok("/healthz") == {"status": "ok"}


@pytest.mark.parametrize(
    ("fault", "status", "error"),
    [
        (StoreUnavailable("the store is away"), 503, "the store is away"),
        (SpamdError("nothing to learn"), 400, "nothing to learn"),
        (KeyError("private words"), 500, "spamd failed on this request; see its log"),
    ],
)
async def test_failed_feedback_says_whether_to_try_again(web, monkeypatch, fault, status, error):
    async def fail(*_):
        raise fault

    monkeypatch.setattr(web.context.service.lessons, "teach", fail)
    response = await web.call("POST", "/v1/feedback/spam", SPAM)
    assert (response.status, response.answer) == (status, {"error": error})
    assert ("Retry-After" in response.headers) == (status == 503)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (SPAM.replace(b"\r\n", b""), "has no line ends"),
        (b"message.eml", "has no line ends"),
        (b'{\n  "message": "Subject: hello"\n}', "is JSON"),
        (gzip.compress(b"%PDF-1.7\n"), "is a PDF file"),
        (b"{\\rtf1 Subject: hello\n}", "is an RTF document"),
        (b"Rar!\x1a\x07\n", "is a RAR archive"),
        (b"7z\xbc\xaf\x27\x1c\n", "is a 7z archive"),
        (SPAM.decode().encode("utf-16"), "is UTF-16 text"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\n", "is an Outlook .msg"),
        (b"\x89PNG\r\n\x1a\n", "is an image"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_what_is_not_mail_is_scored_but_never_taught(web, body, words):
    lessons = web.context.service.health().lessons
    for path in ("/v1/feedback/spam", "/console/check"):
        response = await web.call("POST", path, body)
        assert response.status == 400 and words in response.answer["error"]
    assert web.context.service.health().lessons == lessons
    assert "verdict" in await web.ok("/v1/classify", body)


@pytest.mark.parametrize("path", ["/v1/classify", "/v1/feedback/spam"])
async def test_a_message_wrapped_in_a_form_is_refused(web, path):
    form = aiohttp.FormData()
    form.add_field("file", SPAM, filename="a.eml")
    response = await web.call("POST", path, form)
    assert response.status == 400 and "is a form" in response.answer["error"]


async def test_the_user_is_all_that_is_known_of_the_arrival(web, arrivals):
    for path in ("/v1/classify?user=alice", "/console/check?user=alice", "/v1/classify"):
        await web.ok(path, HAM)
    assert arrivals == [Arrival(recipients=("alice",))] * 2 + [Arrival()]
