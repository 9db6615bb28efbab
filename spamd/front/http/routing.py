"""Finds a request's route, checks that the caller may use it, and turns each failure into a JSON answer."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from spamd.access.scope import OutOfScope, Role
from spamd.errors import SpamdError, StoreUnavailable
from spamd.front.context import FrontContext
from spamd.front.http.answers import RETRY_SOON, HttpError
from spamd.front.http.credentials import Credentials
from spamd.front.http.request import Request
from spamd.front.http.response import Response
from spamd.logs import log

ID_IN_PATH = re.compile(r"(?<=^/v1/messages/)[^/]+")
"""The one part of any path that varies. Routes call it {id}."""

POSTMASTER_ONLY = frozenset[Role](["site"])
ADMINISTRATORS = frozenset[Role](["site", "domain"])
OWNERS = frozenset[Role](["site", "domain", "user"])
ANY_TOKEN = frozenset[Role](["site", "domain", "user", "scan"])
_OUT_OF_SCOPE = {"WWW-Authenticate": 'Bearer realm="spamd", error="insufficient_scope"'}  # RFC 6750, 3.1


@dataclass(frozen=True, slots=True)
class Route:
    method: str
    path: str
    handler: Callable[[Request, FrontContext], Awaitable[Response]]
    open_to: frozenset[Role] = frozenset()
    """A route that names nobody is closed, even to the postmaster."""
    public: bool = False


class Router:
    """A path has one method."""

    def __init__(self, context: FrontContext, api: Sequence[Route], console: Sequence[Route]) -> None:
        self._context, self._credentials = context, Credentials(context)
        self._routes = {route.path: route for route in (*api, *console)}
        self._console_paths = {route.path for route in console}

    async def answer(self, request: Request) -> Response:
        scope = None
        try:
            route = self._find(request)
            if route.public:
                request.check_token = self._credentials.of_token
            else:
                request.scope = scope = await self._credentials.scope_of(request)
                request.users = self._context.prepared.users
                if scope.role not in route.open_to:
                    raise OutOfScope(scope, "this route is closed to it")
            return await route.handler(request, self._context)
        except HttpError as error:
            return error.answer()
        except OutOfScope as error:
            return HttpError(403, str(error), _OUT_OF_SCOPE).answer()
        except StoreUnavailable as error:
            # The cause names the site's servers and files.
            cause = str(error) if scope and scope.role == "site" else "the store or the journal is away"
            return HttpError(503, cause, RETRY_SOON).answer()
        except SpamdError as error:
            return HttpError(400, str(error)).answer()
        except ConnectionError:
            return HttpError(400, "the connection closed before the body was complete").answer()
        except Exception:
            log.exception("HTTP request failed")
            return HttpError(500, "spamd failed on this request; see its log").answer()

    def _find(self, request: Request) -> Route:
        route = self._routes.get(request.path) or self._routes.get(ID_IN_PATH.sub("{id}", request.path))
        if route is None:
            raise HttpError(404, "no such route; /openapi.json lists them")
        methods = ("GET", "HEAD") if route.method == "GET" else (route.method,)
        if request.method not in methods:
            raise HttpError(405, f"this route takes {route.method}", {"Allow": ", ".join(methods)})
        if route.path in self._console_paths and not self._context.settings.http.console:
            raise HttpError(404, "the console is off; set [http] console = true to turn it on")
        return route
