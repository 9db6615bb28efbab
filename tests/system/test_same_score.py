"""Every front is a thin adapter, so a message's score does not depend on the way in."""

import asyncio
import json
import re
import smtplib
import subprocess

import pytest

from tests.support.daemon import Daemon
from tests.support.milter import MilterClient
from tests.support.nexthop import NextHop
from tests.support.ports import need
from tests.support.samples import sample, train

MIXED = (
    b"From: =?utf-8?q?Zo=C3=AB?= <zoe@office.example>\r\nX-Spam-Flag: NO\r\n"
    b"Subject: budget\r\n\tjackpot\r\nContent-Type: multipart/alternative;\r\n boundary=b\r\n\r\n"
    b"--b\r\nContent-Type: text/plain; charset=latin-1\r\n\r\n.agenda caf\xe9 casino\r\n"
    b"--b\r\nContent-Type: text/html\r\n\r\n<a href='http://deals.example/x'>minutes prize</a>\r\n--b--\r\n"
)
MESSAGES = {"spam": sample("spam"), "mime": MIXED, "large": sample("ham") + sample("spam") * 700}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with NextHop() as smtp, NextHop(lmtp=True) as lmtp:
        fronts = {"smtp": {"relay": smtp.address}, "lmtp": {"relay": lmtp.address}, "milter": {}, "spamc": {}}
        with train(Daemon(tmp_path_factory.mktemp("same"), log={"format": "json"}, **fronts)) as daemon:
            yield daemon, {"smtp": smtp, "lmtp": lmtp}


def verdict_headers(message):
    return dict(re.findall(r"(X-Spam[\w-]+): (.*)\r", message.partition(b"\r\n\r\n")[0].decode("latin-1")))


@pytest.mark.parametrize("name", MESSAGES)
async def test_one_message_gets_one_score_through_every_front(site, name):
    (daemon, hops), message, headers = site, MESSAGES[name], {}
    for front, protocol in (("smtp", smtplib.SMTP), ("lmtp", smtplib.LMTP)):
        with protocol("127.0.0.1", daemon.ports[front]) as client:
            client.sendmail("bob@example.com", "alice@example.org", message)
        headers[front] = verdict_headers(hops[front].delivered[-1].data)
    mta = await MilterClient(*await asyncio.open_connection("127.0.0.1", daemon.ports["milter"])).negotiate()
    await mta.show(message)
    headers["milter"], _ = await mta.finish()
    mta.writer.close()
    spamc = [need("spamc"), "-x", "-d", "127.0.0.1", "-p", str(daemon.ports["spamc"])]
    headers["spamc"] = verdict_headers(subprocess.check_output(spamc, input=message))
    answer = daemon.post("/v1/classify", message)
    printed = json.loads(daemon.run("classify", "--json", "-", input=message).stdout)

    assert printed.pop("findings") == answer.pop("findings")
    assert printed == pytest.approx(answer | {"path": "-"}, abs=1e-9)
    assert headers == dict.fromkeys(headers, headers["smtp"])
    assert headers["smtp"]["X-Spamd-Id"] == answer["id"]
    assert headers["smtp"]["X-Spamd-Probability"] == f"{answer['probability']:.6f}"
    lines = [json.loads(line) for line in daemon.log().splitlines() if answer["id"] in line]
    scores = {line["front"]: line["score"] for line in lines if line["front"] in headers}
    assert scores == dict.fromkeys(headers, round(answer["score"], 2))
