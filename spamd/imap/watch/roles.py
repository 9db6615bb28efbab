"""What a move into or out of each of an account's folders means."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from spamd.config.imap import ImapSettings
from spamd.imap.client.connection import Folder, ImapConnection, find_folder
from spamd.mailboxes.purposes import purpose_of

FolderRole = Literal["junk", "trash", "inbox", "ordinary", "all_mail", "teach_spam", "teach_ham"]
"""A folder that only looks like Junk is `trash` too: a move there is neither spam nor a rescue."""
WANTED: tuple[FolderRole, ...] = ("inbox", "ordinary", "all_mail")
MAX_FOLDERS = 1_000

_VIEWS = {"\\all", "\\flagged", "\\important"}
# Exchange and Apple's programs keep other things than mail in these, and rewrite them often.
_NOT_MAIL = ("Calendar", "Contacts", "Tasks", "Notes", "Journal", "Sync Issues")


@dataclass(frozen=True, slots=True)
class Layout:
    roles: dict[Folder, FolderRole]
    """Junk comes first. Folders that mean nothing, such as Sent, are left out."""
    problem: str
    """Which folder is missing, if any."""


def read_layout(connection: ImapConnection, listed: Sequence[Folder], settings: ImapSettings) -> Layout:
    foreign, is_gmail = connection.foreign_prefixes(), "X-GM-EXT-1" in connection.capabilities
    named: dict[str, FolderRole] = dict.fromkeys(settings.junk_folders, "junk")
    named |= dict.fromkeys(settings.trash_folders, "trash")
    named |= {settings.teach_spam_folder: "teach_spam", settings.teach_ham_folder: "teach_ham"}
    found = {name: find_folder(listed, name) for name in named if name}
    roles = {folder: named[name] for name, folder in found.items() if folder}
    own = sorted((each for each in listed if not each.name.startswith(foreign)), key=lambda each: each.name)
    if not settings.junk_folders:
        for folder in _junk_among([each for each in own if each.holds_mail]):
            roles.setdefault(folder, "junk")
    by_name = {folder.name: role for folder, role in roles.items()}
    for folder in own:
        parent = folder.name.rpartition(folder.separator)[0] if folder.separator else ""
        role = roles.get(folder) or _role_of(folder, by_name.get(parent), is_gmail)
        if role:
            by_name[folder.name] = role
            if folder.holds_mail:
                roles[folder] = role
    missing = [f'there is no folder "{name}"' for name, folder in found.items() if not folder]
    if not {"junk", "teach_spam", "teach_ham"} & set(roles.values()):
        missing.append("no Junk folder was found")
    ranked = sorted(
        roles, key=lambda each: (roles[each] != "junk", roles[each] == "ordinary", len(each.name))
    )
    return Layout({each: roles[each] for each in ranked[:MAX_FOLDERS]}, missing[0] if missing else "")


def _junk_among(folders: Sequence[Folder]) -> list[Folder]:
    """Names count only where no folder has the flag, and only at the top: Projects/Spam is no Junk."""
    if flagged := [each for each in folders if each.flags & {"\\junk", "\\spam"}]:
        return flagged
    at_the_top = [each for each in folders if len(_levels(each)) == 1]
    return [each for each in at_the_top if purpose_of(each.name, each.flags) == "junk"]


def _role_of(folder: Folder, parents_role: FolderRole | None, is_gmail: bool) -> FolderRole | None:
    purpose = purpose_of(folder.name, folder.flags)
    if folder.name == "INBOX":
        return "inbox"
    if parents_role == "junk" and purpose_of(_levels(folder)[-1], folder.flags) != "trash":
        return "junk"
    if parents_role in ("junk", "trash") or purpose in ("junk", "trash"):
        return "trash"
    if folder.flags & _VIEWS:
        # Gmail leaves Spam and Trash out of All Mail. Another server's view may show both.
        return "all_mail" if is_gmail and "\\all" in folder.flags else None
    return None if purpose in ("sent", "drafts") or _levels(folder)[0] in _NOT_MAIL else "ordinary"


def _levels(folder: Folder) -> list[str]:
    """Without the prefix under which some servers keep every folder."""
    levels = folder.name.split(folder.separator) if folder.separator else [folder.name]
    return levels[1:] if levels[1:] and levels[0] in ("INBOX", "[Gmail]", "[Google Mail]") else levels
