import ssl

import pytest
import trustme

from tests.support.ports import wait_until
from tests.support.samples import sample
from tests.support.smtpclient import stuffed, without_verdict

HAM = sample("ham")
AUTHORITY = trustme.CA()


def serving(name, authority=AUTHORITY):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name).configure_cert(context)
    return context


@pytest.fixture
def trusting(proxy, tmp_path):
    """Gives the fronts a certificate, and returns a client's context that trusts it."""
    AUTHORITY.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(tmp_path / "cert.pem")
    proxy.configure(tls={"cert_file": tmp_path / "cert.pem"})
    return ssl.create_default_context(cadata=AUTHORITY.cert_pem.bytes().decode())


@pytest.fixture
def verifying(proxy, tmp_path):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
    proxy.configure(smtp={"relay_tls": True, "relay_ca_file": tmp_path / "ca.pem"})


@pytest.mark.parametrize("front", ["smtp", "lmtp"])
def test_tls_on_both_sides(proxy, trusting, verifying, front):
    next_hop = proxy.relay_to(tls=serving("127.0.0.1"), lmtp=front == "lmtp")
    proxy.configure(**{front: {"require_tls": True}})
    client = proxy.connect(front)
    assert "STARTTLS" in client.offers
    assert client.send(HAM).startswith("530")
    assert client.say("STARTTLS").startswith("220")
    client.secure(trusting)
    assert client.say("MAIL FROM:<b@c>").startswith("503")
    assert "STARTTLS" not in client.say(f"{client.hello} a")
    assert client.say("STARTTLS").startswith("503")
    assert "250" in str(client.send(HAM * 10_000))
    assert client.say("QUIT").startswith("221")
    assert next_hop.delivered[0].tls
    assert without_verdict(next_hop.delivered[0].data) == HAM * 10_000


def test_nothing_said_in_the_clear_counts_inside_tls(proxy, next_hop, trusting):
    client = proxy.connect()
    client.say("XFORWARD ADDR=192.0.2.1")
    assert client.say("STARTTLS\r\nEHLO a\r\nMAIL FROM:<injected@c>").startswith("220")
    client.secure(trusting)
    assert client.say("NOOP") == "250 OK"
    client.say("EHLO a")
    client.send(HAM)
    assert (next_hop.delivered[0].mail, next_hop.delivered[0].xforward) == ("MAIL FROM:<bob@example.com>", [])


@pytest.mark.parametrize("handshake", [b"EHLO not a handshake\r\n", b""])
def test_a_failed_or_stalled_handshake_ends_only_that_session(proxy, next_hop, trusting, handshake):
    def admitted():
        client = proxy.connect(hello=None)
        return client.greeting.startswith("220") and client

    client = proxy.connect(hello=None)
    proxy.configure(limits={"idle_seconds": 0.5, "max_connections": 1})
    assert client.say("STARTTLS").startswith("220")
    client.write(handshake)
    assert b"250" not in client.lines.read()
    proxy.configure(limits={"idle_seconds": 60})
    client = wait_until(admitted, "the session's place to be free")
    client.say("EHLO a")
    assert client.send(HAM).startswith("250")


def test_a_stalled_handshake_does_not_hold_up_a_shutdown_and_a_message_does(proxy, next_hop, trusting):
    stalled, sending = proxy.connect(), proxy.connect()
    assert stalled.say("STARTTLS").startswith("220")
    assert sending.start_data() is None
    closing = proxy.close("smtp")
    stalled.socket.settimeout(30)  # The event loop's own limit on a handshake is longer.
    assert stalled.reply() == ""
    sending.write(stuffed(HAM))
    assert sending.reply().startswith("250")
    closing.result(30)


@pytest.mark.parametrize("fault", ["no offer", "refusal", "wrong name", "unknown authority"])
def test_no_mail_goes_to_a_next_hop_that_does_not_prove_itself(proxy, verifying, fault):
    name = "other.example" if fault == "wrong name" else "127.0.0.1"
    context = serving(name, trustme.CA() if fault == "unknown authority" else AUTHORITY)
    next_hop = proxy.relay_to(tls=None if fault == "no offer" else context)
    next_hop.answer("STARTTLS", "454 Not today" if fault == "refusal" else None)
    assert proxy.send(HAM).startswith("451")
    assert not any(command.startswith("MAIL") for command in next_hop.commands)
    assert proxy.count("relay_failures_total", reason="tls") == 1


def test_replies_injected_before_the_handshake_are_not_believed(proxy, verifying):
    next_hop = proxy.relay_to(tls=serving("next.example"))
    proxy.configure(smtp={"relay_tls_name": "next.example"})
    next_hop.answer("STARTTLS", "220 Go on\r\n250 Forged\r\n250 Forged\r\n250-For")
    next_hop.answer("MAIL", "550 5.7.1 The truth")
    assert proxy.send(HAM) == "550 5.7.1 The truth"
