import email
import email.policy
import http.client
import re
import smtplib
from contextlib import closing
from http.cookies import SimpleCookie
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest

from tests.support.daemon import Daemon
from tests.support.nexthop import NextHop
from tests.support.ports import wait_until
from tests.support.samples import train


class Visitor:
    """A browser without scripts. It keeps cookies, follows redirects and sends the latest page's proof."""

    def __init__(self, daemon, source="127.0.0.1", **headers):
        self.port, self.source = daemon.ports["page"], source
        self.headers = {name.replace("_", "-"): value for name, value in headers.items()}
        self.cookies, self.proof = {}, ""

    def get(self, path="", method="GET", body=None, headers=()):
        sent = self.headers | {"Cookie": "; ".join(map("=".join, self.cookies.items()))} | dict(headers)
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, 60, (self.source, 0))) as connection:
            connection.request(method, "/" + path, body, sent)
            page = connection.getresponse()
            page.text = page.read().decode()
        for line in page.headers.get_all("Set-Cookie", []):
            self.cookies |= {name: each.value for name, each in SimpleCookie(line).items()}
        self.proof = "".join(re.findall('name="proof" value="(.*?)"', page.text)[:1]) or self.proof
        return self.get(page.headers["Location"].removeprefix("./")) if page.status == 303 else page

    def post(self, path="change", headers=(), **form):
        kind = {"Content-Type": "application/x-www-form-urlencoded"}
        return self.get(path, "POST", urlencode({"proof": self.proof} | form), kind | dict(headers))

    def undo(self, page):
        """Press the first Undo button."""
        form = page.text.partition(">Undo</button>")[0].rpartition("<form")[2]
        return self.post(**dict(re.findall('name="(.*?)" value="(.*?)"', form)))


class Site(SimpleNamespace):
    def visitor(self, user=None, **options):
        """With a user, the site's proxy has signed them in."""
        if user:
            options |= {"source": "127.0.0.2", "Remote_User": user}
        visitor = Visitor(self.daemon, **options)
        visitor.get("settings")
        return visitor

    def deliver(self, raw, user):
        """The headers that it got."""
        with smtplib.SMTP("127.0.0.1", self.daemon.ports["smtp"], "mx.example.org") as client:
            client.sendmail("someone@deals.example", [user], raw)
        got = email.message_from_bytes(self.inboxes.delivered[-1].data)
        path = f"/v1/trace?recipient={user}&id={got['X-Spamd-Id']}"
        wait_until(lambda: all(self.daemon.request("GET", path)[1]["rows"] for _ in range(6)), "the journal")
        return got

    def mail_for(self, user):
        """What spamd itself has sent them."""
        sent = [each.data for each in self.server.delivered if each.recipients == [user]]
        return [email.message_from_bytes(each, policy=email.policy.default) for each in sent]


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    with NextHop() as inboxes, NextHop() as server:
        daemon = Daemon(
            tmp_path_factory.mktemp("page"),
            server={"workers": 2},
            smtp={"relay": inboxes.address},
            page={"proxies": ["127.0.0.2"], "user_header": "Remote-User"},
            notices={"sender": "junk@example.org", "relay": server.address},
            rule=[{"name": "refuse", "subject": "refuse me", "verdict": "reject"}],
        )
        with train(daemon):
            yield Site(daemon=daemon, inboxes=inboxes, server=server)
