"""The console's own routes, which may change with the page. Their errors are worded for a person."""

from functools import partial
from typing import get_args

from spamd.front.http.assets import FILES, serve_file
from spamd.front.http.console import accounts, figures, mail, marks, session, teaching
from spamd.front.http.routing import ADMINISTRATORS, POSTMASTER_ONLY, Route
from spamd.senders.accounts import Decision


def routes() -> list[Route]:
    parts = [name for name in FILES if name.endswith((".css", ".js", ".svg"))]
    return [
        Route("GET", "/", partial(serve_file, "index.html"), public=True),
        *(Route("GET", f"/console/{name}", partial(serve_file, name), public=True) for name in parts),
        Route("POST", "/console/sign-in", session.sign_in, public=True),
        Route("POST", "/console/sign-out", session.sign_out, ADMINISTRATORS),
        Route("GET", "/console/overview", session.overview, ADMINISTRATORS),
        Route("GET", "/console/recent", mail.recent, ADMINISTRATORS),
        Route("GET", "/console/users", mail.users, ADMINISTRATORS),
        Route("POST", "/console/check", mail.check, ADMINISTRATORS),
        Route("POST", "/console/mark", marks.mark, ADMINISTRATORS),
        Route("GET", "/console/current-mark", marks.current_mark, ADMINISTRATORS),
        Route("GET", "/console/teaching", teaching.recent, ADMINISTRATORS),
        Route("POST", "/console/approve", teaching.approve, POSTMASTER_ONLY),
        Route("POST", "/console/undo", teaching.undo, ADMINISTRATORS),
        Route("GET", "/console/disagreements", figures.disagreements, POSTMASTER_ONLY),
        Route("GET", "/console/report", figures.report, ADMINISTRATORS),
        Route("GET", "/console/checks", figures.checks, POSTMASTER_ONLY),
        Route("GET", "/console/accounts", accounts.listed, ADMINISTRATORS),
        # A stolen account harms the whole site's name, so its domain's administrator cannot set it free.
        *(
            Route("POST", f"/console/accounts/{each}", partial(accounts.decide, each), POSTMASTER_ONLY)
            for each in get_args(Decision)
        ),
    ]
