"""Whether sign-in links and digests can be sent, and lead somewhere."""

from collections.abc import Iterator

from spamd.cli.doctor.result import Result
from spamd.config.schema import Settings
from spamd.notices.post import connected


def examine_notices(settings: Settings) -> Iterator[Result]:
    page, notices = settings.page, settings.notices
    if page.listen and not page.home.lower().startswith("https:"):
        fix = "put a reverse proxy with TLS in front, and give its address in [page] url"
        yield Result("warn", f"links to the users' page lead to {page.home}, without TLS", fix)
    if not notices.sender:
        return
    try:
        with connected(notices, seconds=10):
            yield Result("ok", f"the mail server for links and digests answers at {notices.relay}")
    except OSError as error:
        fact = f"links and digests cannot be sent to {notices.relay}: {error}"
        yield Result("fail", fact, "start the mail server, or correct [notices] relay")
