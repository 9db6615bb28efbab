"""Aliases that Postfix expands only after spamd has seen the mail, as it does for a milter."""

import subprocess
from collections.abc import Iterator

from spamd.cli.postfix.configuration import PostfixConfiguration, find_program, items_of
from spamd.config.schema import Settings
from spamd.config.users import Users
from spamd.logs import printable

FIX = "name them in [users] aliases_file, or connect spamd after the queue"
_SHOWN = 3
_SECONDS = 30
_LISTABLE = ("btree", "cdb", "dbm", "hash", "inline", "lmdb", "sdbm", "texthash")


def missed_aliases(postfix: PostfixConfiguration, settings: Settings) -> list[str]:
    """What the postmaster should know: mail to such an alias gets none of its user's lessons or lists."""
    users, missed, unread = Users.load(settings.users), [], []
    for parameter, program in ("virtual_alias_maps", "postmap"), ("alias_maps", "postalias"):
        for table in items_of(postfix.value(parameter)):
            lines = _lines_of(table.removeprefix("proxy:"), program)
            # Debian lists nis:mail.aliases by default, and few sites have it.
            if lines is None and parameter == "virtual_alias_maps":
                unread.append(table)
            pairs = _aliases(lines or [], postfix.value("myorigin"))
            missed += [alias for alias, target in pairs if not _is_one_user(alias, target, users)]
    facts = []
    if missed:
        names = ", ".join(sorted(missed)[:_SHOWN]) + (", ..." if len(missed) > _SHOWN else "")
        facts.append(f"spamd does not know whose mail {len(missed)} of Postfix's aliases get ({names})")
    if unread and not settings.users.aliases_file:
        facts.append(f"spamd does not know the aliases in {', '.join(unread)}")
    return [printable(fact) for fact in facts]


def _lines_of(table: str, program: str) -> list[str] | None:
    """None for a table that cannot be listed, such as a database or patterns."""
    if table.partition(":")[0] not in _LISTABLE or not (path := find_program(program)):
        return None
    try:
        done = subprocess.run([path, "-s", table], capture_output=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        return None
    return None if done.returncode else done.stdout.decode(errors="replace").splitlines()


def _aliases(lines: list[str], origin: str) -> Iterator[tuple[str, str]]:
    """Each alias that leads to one mailbox, and that mailbox. Postfix completes a bare name with `origin`."""
    for line in lines:
        alias, _, value = line.partition("\t")
        targets = items_of(value)
        is_bookkeeping = alias in ("@:", "YP_LAST_MODIFIED:", "YP_MASTER_NAME:")
        # A line such as "example.org anything" only declares a domain.
        is_domain = "." in alias and not alias.endswith(":") and "@" not in line
        if len(targets) != 1 or is_bookkeeping or is_domain or targets[0].startswith(tuple('|/:"@')):
            continue
        # Every system has these, and what they get is nobody's personal mail.
        if targets[0] not in ("root", "postmaster"):
            yield _whole(alias.removesuffix(":"), origin), _whole(targets[0].removeprefix("\\"), origin)


def _whole(name: str, origin: str) -> str:
    return name if "@" in name else f"{name}@{origin}"


def _is_one_user(alias: str, target: str, users: Users) -> bool:
    return users.resolve(f"anyone{alias}" if alias.startswith("@") else alias) == users.resolve(target)
