import asyncio
import socket
import struct

import pytest
import uvloop

from spamd.config.addresses import Networks
from spamd.core import Label
from spamd.front import http, spamc
from spamd.mail.reader import read_mail
from tests.support.daemon import TOKEN
from tests.support.samples import sample
from tests.support.streams import change

SPAM = sample("spam")
LESSONS = {
    http: (f"POST /v1/feedback/spam HTTP/1.1\r\nAuthorization: Bearer {TOKEN}", b"HTTP/1.1 403 "),
    spamc: ("TELL SPAMC/1.5\r\nMessage-class: spam\r\nSet: local", b"SPAMD/1.5 77 "),
}


@pytest.mark.parametrize("module", LESSONS, ids=["http", "spamc"])
def test_an_outsider_that_resets_before_it_is_accepted_teaches_nothing(context, module):
    """uvloop then knows no address for it, but can still read what it sent."""
    change(context, "access", networks=Networks.parse("192.0.2.0/24"))
    change(context, "spamc", allow_tell=True)
    head, refusal = LESSONS[module]
    lesson = f"{head}\r\nContent-Length: {len(SPAM)}\r\n\r\n".encode() + SPAM
    listener = socket.create_server(("127.0.0.1", 0))
    address = listener.getsockname()
    with socket.create_connection(address) as client:
        client.sendall(lesson)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    async def serve_and_teach():
        front = await module.start(listener, context)
        reader, writer = await asyncio.open_connection(*address)
        assert (await reader.read()).startswith(refusal)
        writer.close()
        await front.close()
        return await context.service.lessons.teach(read_mail(SPAM), Label.SPAM, "", "http")

    assert uvloop.run(serve_and_teach()).outcome == "learned"
