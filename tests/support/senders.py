"""A site that knows its senders, and mail with chosen headers."""

from dataclasses import replace
from pathlib import Path

from spamd.config.schema import PolicySettings, SenderSettings
from spamd.core import Arrival
from spamd.mail.reader import read_mail
from tests.support.samples import arrived, sample

ANN = "ann@example.net"
SERVER = "mx.example.net"
OUR_HOP = f"Received: from out.far.example (out.far.example [192.0.2.7]) by {SERVER} (Postfix) id 4A; today"
THEIR_HOP = "Received: from desk ([198.51.100.1]) by out.far.example; today"


def results(text, server=SERVER):
    return f"Authentication-Results: {server}; {text}"


def passing(domain):
    return results(f"dmarc=pass header.from={domain}")


def failing(domain):
    return results(f"dmarc=fail header.from={domain}")


def letter(sender, *top, below=(), label="spam", number=0):
    """A sample's subject and body, with these fields above and below From."""
    head, _, body = sample(label, number).partition(b"\r\n\r\n")
    lines = [*top, f"From: {sender}", *below, head.split(b"\r\n")[2].decode(), "", ""]
    return "\r\n".join(lines).encode() + body


def configure(filter, policy=PolicySettings(), **senders):  # noqa: B008
    senders = {"authserv_ids": (SERVER,), "own_domains": ("example.net",)} | senders
    filter.adopt(replace(filter.settings, senders=SenderSettings(**senders), policy=policy), filter.users)
    return filter


def ruling(filter, raw, user="ann@example.net", sender=None):
    verdict = filter.classify(read_mail(raw), Arrival(sender=sender, recipients=(user,))).verdict
    return verdict.kind, verdict.reason


def case(name):
    return (Path(__file__).parents[1] / f"senders/cases/{name}.eml").read_bytes()


async def receive(service, raw, user=ANN):
    scan = await service.mail.scan(arrived(raw), Arrival(recipients=(user,)))
    service.mail.finished(scan, ["delivered"], [""])
    return read_mail(raw)


async def send(service, raw, *to, sender=ANN, login=ANN):
    arrival = Arrival(sender=sender, recipients=to, direction="outbound", login=login)
    scan = await service.mail.scan(arrived(raw), arrival)
    service.mail.finished(scan, ["delivered"] * len(to), [""] * len(to))
    await service.flush()
