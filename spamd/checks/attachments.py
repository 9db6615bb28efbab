"""Files that a double click would run, and files that hide what they hold."""

from collections import defaultdict
from dataclasses import replace

from spamd.checks.check import Case, Check, Findings, Site
from spamd.core import Finding, Sign
from spamd.mail.content import File
from spamd.mail.files.limits import path_of
from spamd.mail.files.names import base_name

_SIGNS = {
    "macros": Sign("macros", prior=2.5, family="attachment"),
    "encrypted": Sign("encrypted_archive", prior=2.5, family="attachment"),
    "unread archive": Sign("unread_archive", prior=2.0, family="attachment"),
}
_MAX_UNREAD_NAMED = 5

_USUAL_IN_PROJECTS = {
    "js",
    "bat",
    "cmd",
    "ps1",
    "command",
    "jar",
    "sh",
    "py",
    "pl",
    "rb",
    "php",
    "elf",
    "img",
}
_SOURCE = {
    *("c", "h", "cc", "cpp", "hpp", "cs", "go", "rs", "java", "kt", "swift", "py", "rb", "pl", "php", "sh"),
    *("ts", "tsx", "jsx", "vue", "css", "scss", "html", "json", "toml", "yml", "yaml", "md", "rst", "patch"),
}
_BUILD_FILES = {"makefile", "package.json", "pyproject.toml", "setup.py", "pom.xml", "cargo.toml", "go.mod"}
_PAPERS = {"readme", "license", "licence", "copying", "changelog", ".gitignore"}


class Attachments(Check):
    sees_outgoing_mail = True
    signs = tuple(_SIGNS.values())

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._settings = site.settings.attachments
        self._dangerous = self._settings.extensions

    def run(self, case: Case) -> Findings:
        case.looked_for.update(self.signs)
        mail = case.mail
        if not mail.files and not mail.remarks:
            return
        if self._settings.dangerous != "off" and (danger := self._danger(case)):
            finding = Finding.settling("attachment", "spam", danger)
            is_refused = self._settings.dangerous == "reject"
            yield replace(finding, action="reject") if is_refused else replace(finding, can_refuse=False)
        first = {remark.about: remark for remark in reversed(mail.remarks)}
        yield from [_SIGNS[about].found(remark.detail) for about, remark in first.items() if about in _SIGNS]
        unread = [remark for remark in mail.remarks if remark.about == "unread document"]
        yield from [Finding("unread_document", remark.detail) for remark in unread[:_MAX_UNREAD_NAMED]]

    def _danger(self, case: Case) -> str:
        archives: dict[object, list[File]] = defaultdict(list)
        for file in case.mail.files:
            archives[file.attachment, file.within].append(file)
        for files in archives.values():
            suspects = [(file, types) for file in files if (types := self._dangerous_types(file))]
            is_project = suspects and files[0].within and _is_project(files)
            for file, types in suspects:
                if not is_project or file.is_disguised or not types <= _USUAL_IN_PROJECTS:
                    return f"{path_of(file)} is a dangerous file ({min(types)})"
        buried = [remark.detail for remark in case.mail.remarks if remark.about == "buried"]
        return f"it cannot be searched for dangerous files: {buried[0]}" if buried else ""

    def _dangerous_types(self, file: File) -> frozenset[str]:
        if file.kind == "bookmark" and file.extensions == ("url",):
            return frozenset()
        # A library has a program's signature. Under its own name it is left to the site's word on that name.
        kind = "dll" if file.kind == "exe" and file.extensions == ("dll",) else file.kind
        return self._dangerous.intersection([kind, *file.extensions])


def _is_project(files: list[File]) -> bool:
    """Whether an archive holds source code, among which scripts are to be expected."""
    names = [base_name(file.name).lower() for file in files]
    sources = [
        name for name in names if name.rpartition(".")[2] in _SOURCE or name.removesuffix(".txt") in _PAPERS
    ]
    has_modules = sum(name.endswith(".js") for name in names) > 1
    return not _BUILD_FILES.isdisjoint(names) or (len(files) > 2 and len(sources) + has_modules > 1)
