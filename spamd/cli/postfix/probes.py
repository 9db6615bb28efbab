"""Questions that are put to the running mail servers, and deliver nothing."""

import smtplib

from spamd.cli.postfix.configuration import PostfixConfiguration
from spamd.config.schema import Settings

SECONDS = 5
NO_SYSTEM_USERS = "Dovecot does not know system users by their whole address, so their mail would bounce"
SYSTEM_USERS_FIX = "set auth_username_format = %Ln in Dovecot"


def misses_system_users(postfix: PostfixConfiguration, settings: Settings) -> bool:
    """Whether the LMTP server knows the user nobody, but not nobody@domain, which is what Postfix sends."""
    dovecot, domain = settings.proxy("lmtp").relay, postfix.value("myhostname")
    if not dovecot:
        return False
    try:
        with smtplib.LMTP(dovecot.path or dovecot.host, dovecot.port, "localhost", timeout=SECONDS) as client:
            client.ehlo()
            client.mail("")
            bare, whole = (client.docmd("RCPT", f"TO:<{user}>")[0] for user in ("nobody", f"nobody@{domain}"))
    except (OSError, UnicodeError):
        return False
    return bare == 250 and whole >= 500
