"""Each user's own page. Its listener serves nothing of the API, the console or the metrics.

`visits` says who is asking, `views` shows pages, `changes` and `signing_in` take forms, and `routing` guards
them all.
"""

import socket

from spamd.front.context import FrontContext
from spamd.front.http.connections import HttpListener
from spamd.front.listening import Front
from spamd.front.page.routing import Router


async def start(sock: socket.socket, context: FrontContext) -> Front:
    return await HttpListener(context, Router(context), is_public=True).listen(sock)
