"""The sections [attachments] and [clamav]."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from spamd.config.addresses import Address

Extension = Annotated[
    str, Meta(pattern=r"^\*?\.?[\w-]{1,30}\Z", description='one file name extension, such as "exe"')
]

DANGEROUS = frozenset(
    {
        # Programs and their installers. "elf" and "macho" stand for the programs of Linux and macOS.
        *("exe", "com", "scr", "pif", "cpl", "dll", "ocx", "xll", "wll", "jar", "jnlp", "elf", "macho"),
        *("msi", "msp", "mst", "msix", "msixbundle", "appx", "appxbundle", "appinstaller", "apk", "gadget"),
        *("application", "appref-ms", "xbap", "vsto", "diagcab", "ade", "adp", "mde", "accde"),
        # Scripts
        *("bat", "cmd", "js", "jse", "vbs", "vbe", "wsf", "wsh", "wsc", "sct", "hta", "ps1", "command"),
        # Files that start something else
        *("lnk", "url", "scf", "shb", "shs", "reg", "msc", "chm", "iqy", "slk"),
        *("library-ms", "search-ms", "settingcontent-ms"),
        # Disk images, which a double click mounts
        *("iso", "img", "udf", "vhd", "vhdx", "dmg"),
    }
)


def _bare(extensions: tuple[str, ...]) -> set[str]:
    return {each.lstrip("*.").lower() for each in extensions}


@dataclass(frozen=True, slots=True)
class AttachmentSettings:
    dangerous: Literal["spam", "reject", "off"] = "spam"
    also_dangerous: tuple[Extension, ...] = ()
    not_dangerous: tuple[Extension, ...] = ()

    @property
    def extensions(self) -> frozenset[str]:
        """The site's list, in lower case and without dots."""
        return (DANGEROUS | _bare(self.also_dangerous)) - _bare(self.not_dangerous)

    def conflicts(self) -> list[str]:
        added, removed = _bare(self.also_dangerous), _bare(self.not_dangerous)
        if self.dangerous == "off" and (added or removed):
            return ['[attachments] lists extensions, which does nothing while dangerous = "off"']
        return [
            *(
                f'[attachments] "{each}" is in both also_dangerous and not_dangerous'
                for each in added & removed
            ),
            *(f'[attachments] not_dangerous: "{each}" is not on the list' for each in removed - DANGEROUS),
        ]


@dataclass(frozen=True, slots=True)
class ClamavSettings:
    address: Address | None = None
    when_away: Literal["defer", "deliver"] = "defer"
