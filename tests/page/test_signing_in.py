import re

import pytest

from spamd.config.loading import Source
from spamd.errors import SettingsError
from spamd.front.http import api, console
from tests.support.daemon import TOKEN
from tests.support.ports import wait_until
from tests.support.samples import sample


def is_signed_in(visitor):
    return "Spam filter for" in visitor.get().text


def test_a_link_survives_scanners_works_once_and_its_session_ends_for_every_copy(site):
    secret = site.daemon.call("link", "--user", "Ann+x@Example.org").strip().partition("link=")[2]
    scanner, ann, thief = site.visitor(), site.visitor(), site.visitor()
    for method in "GET", "HEAD", "GET":
        assert scanner.get(f"sign-in?link={secret}", method).status == 200
    assert not is_signed_in(scanner)
    assert ann.post("sign-in", {"Sec-Fetch-Site": "cross-site"}, link=secret).status == 403
    assert "Spam filter for ann@example.org" in ann.post("sign-in", link=secret).text
    assert thief.post("sign-in", link=secret).status == 403
    for each in secret, ann.cookies["spamd_page_session"]:
        assert site.daemon.request("GET", "/v1/lists", token=each)[0] == 401
    thief.cookies = ann.cookies.copy()
    assert is_signed_in(thief)
    ann.post("sign-out")
    assert not any(is_signed_in(thief) for _ in range(6))


def test_asking_for_a_link_reveals_nobody_and_floods_nobody(site):
    for user in "bea@example.org", "passing@elsewhere.example":
        site.deliver(sample("ham"), user)
    typed = ["nobody@example.org", "passing@elsewhere.example", "", "@example.org", "a\r\nb@example.org"]
    typed += [f"Bea+{number}@example.org" for number in range(8)]
    before, pages = len(site.server.delivered), [site.visitor().post("ask", address=each) for each in typed]
    assert len({(page.status, page.text) for page in pages}) == 1
    wait_until(lambda: len(site.mail_for("bea@example.org")) == 3, "three links")
    site.visitor().post("ask", address="bea@example.org")
    with pytest.raises((AssertionError, TimeoutError, pytest.fail.Exception)):
        site.server.wait_for(before + 4, seconds=1.5)
    [secret] = re.findall(r"link=(\S+)", site.mail_for("bea@example.org")[0].get_body("plain").get_content())
    assert "Spam filter for bea@example.org" in site.visitor().post("sign-in", link=secret).text


def test_a_client_is_limited_across_workers_and_only_a_proxy_can_name_it(site):
    def ask(source, client):
        return site.visitor(source=source, X_Forwarded_For=client).post("ask", address="x").status

    assert [ask("127.0.0.3", f"192.0.2.{number}") for number in range(62)] == [200] * 60 + [429] * 2
    assert [ask("127.0.0.2", "192.0.2.1, 127.0.0.3"), ask("127.0.0.2", "127.0.0.3, 192.0.2.1")] == [429, 200]


def test_the_sign_on_header_is_believed_only_from_the_proxy_and_for_one_user(site):
    assert is_signed_in(site.visitor("ann@example.org"))
    assert not is_signed_in(site.visitor(Remote_User="ann@example.org", X_Forwarded_For="127.0.0.2"))
    for name in "@example.org", "*@example.org", "ann@example.org, bob@example.org":
        assert site.visitor(name).get().status == 403


def test_the_listener_serves_nothing_of_the_api_or_the_console(site):
    visitor = site.visitor(Authorization=f"Bearer {TOKEN}")
    routes = [each for each in (*api.ROUTES, *console.routes()) if each.path not in ("/", "/page.css")]
    assert {visitor.get(each.path[1:], each.method).status for each in routes} == {404}
    assert not is_signed_in(visitor)
    assert (
        visitor.get().headers["Content-Security-Policy"].startswith("default-src 'none'; style-src 'self';")
    )


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('[page]\nlisten = 9784\nuser_header = "Remote-User"', "needs proxies"),
        ('[page]\nlisten = 9784\nproxies = ["0.0.0.0/0"]', "covers every address"),
        ('[page]\nlisten = "0.0.0.0:9784"', "needs a url"),
        ('[page]\nurl = "junk.example.org"', "such as https://"),
        ('[notices]\ndigest = "daily"', "needs a sender"),
        ('[notices]\nsender = "Junk <junk@example.org>"', "a bare address"),
    ],
)
def test_settings_that_are_unsafe_or_do_nothing_are_refused(tmp_path, text, advice):
    (tmp_path / "spamd.toml").write_text(text)
    with pytest.raises(SettingsError, match=advice):
        Source(tmp_path / "spamd.toml").load()
