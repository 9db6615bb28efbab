"""Tokens and sessions on two machines that share a store."""

import http.client
import json
from contextlib import closing

from tests.support.daemon import TOKEN, Daemon
from tests.support.samples import sample


def call(daemon, method, path, body=None, headers=()):
    with closing(http.client.HTTPConnection("127.0.0.1", daemon.ports["http"], timeout=60)) as connection:
        connection.request(method, path, body, dict(headers))
        response = connection.getresponse()
        return response, json.loads(response.read())


def test_a_token_a_revocation_and_a_sign_out_hold_on_every_machine_at_once(tmp_path, redis_server):
    store = {"url": redis_server.url}
    with Daemon(tmp_path / "here", store=store) as here, Daemon(tmp_path / "there", store=store) as there:
        token = here.call("token", "create", "--user", "ann@example.org").strip()
        assert there.request("POST", "/v1/feedback/spam", sample("spam"), token)[0] == 200
        assert (
            there.request("POST", "/v1/feedback/spam?user=bob@example.org", sample("spam"), token)[0] == 403
        )
        name = here.call("token", "list").split()[0]
        assert f"by token {name} of ann@example.org" in here.call("lessons")
        here.call("token", "revoke", name)
        assert there.request("GET", "/v1/lists", None, token)[0] == 401

        response, answer = call(here, "POST", "/console/sign-in", TOKEN)
        copied = {"Cookie": response.getheader("Set-Cookie").split(";")[0], "X-CSRF-Token": answer["proof"]}
        assert call(there, "GET", "/console/overview", None, copied)[0].status == 200
        call(here, "POST", "/console/sign-out", b"", copied)
        assert call(there, "GET", "/console/overview", None, copied)[0].status == 401
