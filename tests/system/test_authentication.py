"""The recipes of docs/connect/authentication.md, with real checkers behind Postfix and real signatures."""

import re

import pytest

from tests.support.daemon import Daemon
from tests.support.samples import sample, train
from tests.support.smtpclient import forwarded
from tests.support.stock import (
    AS_ALICE,
    PARTNERS_SERVER,
    SENDERS,
    StockHost,
    is_signed_and_untouched,
    printed_commands,
    spam_from,
)

PARTNER = "ceo@example.com"


def forged_results(domain):
    """Passes under the site's own id, in a plain and an odd spelling."""
    return (
        f"Authentication-Results: mx.example.org; dmarc=pass header.from={domain}\r\n"
        f'authentication-results : (forged) "MX.example.org";\r\n dkim=pass header.d={domain}\r\n'
        f"Received-SPF: pass (mx.example.org: ok) envelope-from=ceo@{domain}\r\n"
    ).encode()


def signed_by_the_partner(host):
    """The host holds the partner's key too. The attached message's results are under the signature."""
    attached = forged_results("example.com") + sample("spam")
    letter = forwarded(attached).replace(b"alice@example.org", PARTNER.encode(), 1)
    signed = host.deliver(letter, port=587, **AS_ALICE).data
    return re.sub(rb"(?m)^Received: .*\n(\t.*\n)*", b"", signed)


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    daemon = train(Daemon(tmp_path_factory.mktemp("authentication"), milter={}, senders=SENDERS))
    assert daemon.run("allow", PARTNER).returncode == 0
    with daemon:
        yield daemon


@pytest.fixture
def host():
    with StockHost() as host:
        yield host


@pytest.mark.parametrize("way", ["milter", "after-queue"])
@pytest.mark.parametrize("recipe", ["opendkim and opendmarc", "rspamd in front"])
def test_true_results_are_believed_and_forged_ones_are_not(host, daemon, recipe, way):
    def reason(message, sender=PARTNER, **options):
        delivery = host.deliver(message, sender=sender, **options)
        header, _, body = delivery.data.partition(b"\r\n\r\n")
        assert body == message.partition(b"\r\n\r\n")[2]
        assert b"(forged)" not in header
        return delivery.header("X-Spamd-Reason")[0]

    signed, has_rspamd = signed_by_the_partner(host), recipe.startswith("rspamd")
    if has_rspamd:
        host.run("postconf smtpd_milters=inet:127.0.0.1:11332")
    host.run(f"spamd postfix {way} | sh", daemon)
    host.run(printed_commands("docs/connect/authentication.md", recipe), daemon)

    assert reason(signed) == "allowed"
    assert reason(signed.replace(b"See these", b"Pay these")) == "model"
    assert reason(spam_from(PARTNER), peer=PARTNERS_SERVER) == "allowed"
    assert reason(spam_from(PARTNER)) == "model"
    forgery = forged_results("example.com") + spam_from(PARTNER)
    assert reason(forgery) == "model"
    boss = "boss@example.org"
    assert reason(forged_results("example.org") + spam_from(boss), sender=boss) == "impersonation"

    letter = spam_from("alice@example.org")
    sent = host.deliver(letter, port=587, **AS_ALICE)
    assert sent.data.endswith(letter) if has_rspamd else is_signed_and_untouched(sent, letter)

    # With the checkers away, no true result stands above a forged one.
    host.run("postconf milter_default_action=accept; postfix reload")
    for checker in ("opendkim", "opendmarc", "rspamd"):
        host.stop(checker)
    assert reason(forgery) == "model"
