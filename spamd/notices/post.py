"""Writes a message to one of the site's users, and hands it to the site's mail server."""

import email.policy
import smtplib
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from typing import Any

from spamd.access.signing import notice_field
from spamd.config.page import PLAIN_ADDRESS, NoticeSettings
from spamd.errors import SettingsError, SpamdError
from spamd.filter import Filter
from spamd.mail.domains import normal_domain
from spamd.mail.message import Message
from spamd.notices.items import without_links
from spamd.templating import templates_in

_templates = templates_in(__package__)
_templates.filters["without_links"] = without_links


class NotSent(SpamdError):
    """The mail server surely did not take the message, and may do so later."""


class Unreachable(NotSent):
    """It is no use to try other users' mail now."""


class Undeliverable(SpamdError):
    """The mail server will never take the message."""


class MaybeSent(SpamdError):
    """The connection broke while the message was on its way."""


def address_of(user: str, filter: Filter) -> str:
    """Empty unless it is at the site. Mail that the site only passes on has recipients too."""
    notices, local = filter.settings.notices, filter.users.local_domains
    address = f"{user}@{local[0]}" if local and "@" not in user else user
    named = (*local, *notices.domains, *filter.settings.senders.own_domains, notices.sender or "")
    domains = {normal_domain(each.rpartition("@")[2].strip(".")) for each in named}
    return address if PLAIN_ADDRESS.match(address) and address.rpartition("@")[2] in domains else ""


def render(template: str, facts: dict[str, Any]) -> str:
    return _templates.get_template(template).render(facts)


def compose(filter: Filter, user: str, subject: str, template: str, facts: dict[str, Any]) -> bytes:
    """It is signed, so that spamd knows it when it comes by."""
    sender, address = _sender(filter), address_of(user, filter)
    policy = email.policy.SMTP if (sender + address).isascii() else email.policy.SMTPUTF8
    letter = EmailMessage(policy)
    letter["From"], letter["To"], letter["Subject"] = f"Spam filter <{sender}>", address, subject
    letter["Date"] = formatdate(localtime=True)
    letter["Message-ID"] = make_msgid(domain=sender.rpartition("@")[2])
    letter["Auto-Submitted"], letter["X-Auto-Response-Suppress"] = "auto-generated", "All"
    letter.set_content(render(f"{template}.txt", facts), cte="quoted-printable")
    letter.add_alternative(render(f"{template}.html", facts), "html", cte="quoted-printable")
    with Message() as message:
        message.feed(raw := letter.as_bytes())
        return notice_field(filter.store, message.mail, user) + raw


@contextmanager
def connected(notices: NoticeSettings, seconds: float = 60) -> Iterator[smtplib.SMTP]:
    relay, helo = notices.relay, normal_domain((notices.sender or "").rpartition("@")[2])
    with closing(smtplib.SMTP(relay.host, relay.port, helo, seconds)) as server:
        if notices.relay_tls:
            server.starttls(context=ssl.create_default_context())
        server.ehlo_or_helo_if_needed()
        try:
            yield server
        finally:
            with suppress(OSError):
                server.quit()


def send(filter: Filter, user: str, raw: bytes) -> None:
    notices, sender, address = filter.settings.notices, _sender(filter), address_of(user, filter)
    relay, has_begun = notices.relay, False
    try:
        with connected(notices) as server:
            if not (raw.isascii() or server.has_extn("smtputf8")):
                raise Undeliverable(
                    f"the mail server lacks SMTPUTF8, which mail from {sender} to {address} needs"
                )
            _expect(server.mail(sender, [] if raw.isascii() else ["SMTPUTF8"]), NotSent)
            _expect(server.rcpt(address), Undeliverable)
            has_begun = True
            _expect(server.data(raw), Undeliverable)
    except smtplib.SMTPDataError as error:
        raise NotSent(f"the mail server answered {error.smtp_code} to DATA") from error
    except OSError as error:
        fault = MaybeSent if has_begun else Unreachable
        raise fault(f"talking to the mail server {relay} failed: {error}; see [notices] relay") from error


def _expect(reply: tuple[int, bytes], if_final: type[SpamdError]) -> None:
    code, text = reply
    if code // 100 != 2:
        fault = if_final if code >= 500 else NotSent
        raise fault(f"the mail server answered {code} {text.decode(errors='replace')}")


def _sender(filter: Filter) -> str:
    if not (sender := filter.settings.notices.sender):
        raise SettingsError("set [notices] sender, the address that spamd's own mail comes from")
    local, _, domain = sender.rpartition("@")
    return f"{local}@{normal_domain(domain)}"
