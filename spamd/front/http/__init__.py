"""The HTTP front: the API, monitoring and the console.

`listener` guards connections, `routing` finds a request's route and checks who is asking, and `api` and
`console` hold the routes.
"""

import socket

from spamd.filter import Filter
from spamd.front.base import Front
from spamd.front.http import api, console
from spamd.front.http.listener import Listener
from spamd.front.http.routing import Router


async def start(sock: socket.socket, filter: Filter) -> Front:
    listener = Listener(filter, Router(filter, api.ROUTES, console.ROUTES).answer)
    await listener.listen(sock)
    return listener
