"""Builds Settings from the defaults, the TOML file and overrides, in rising order of rank."""

import difflib
import os
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import MISSING, dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import msgspec

from spamd.config.addresses import Address, Networks
from spamd.config.attachments import Extension
from spamd.config.blocklists import blocklist_conflicts
from spamd.config.dns import NameServer
from spamd.config.rules import rule_conflicts
from spamd.config.schema import DatabaseUrl, Domain, Settings, StoreUrl
from spamd.errors import SettingsError
from spamd.logs import printable
from spamd.textfile import read_text

_MAY_HOLD_A_PASSWORD = re.compile(r"(?i)://|:\S*@|url|uri|pass|pw|auth|secret|zone|token(?!_file)")
_EXPECTED = {
    str: "text in quotes",
    bool: "true or false without quotes",
    int: "a whole number without quotes",
    float: "a number without quotes",
    list: 'a list of quoted values, such as ["one", "two"]',
    dict: "a table of name = value",
}


@dataclass(frozen=True, slots=True)
class Source:
    """Where settings come from. SIGHUP loads it again."""

    file: Path | None = None
    flags: Mapping[str, tuple[str, str, object]] = field(default_factory=dict)
    """For each flag or variable that was given: the section, the key and the value."""

    def load(self) -> Settings:
        settings, where = Settings(), f"{self.file}: " if self.file else ""
        if self.file:
            document = _parse(self.file)
            try:
                settings = _table(document, Settings, "", self.file.absolute().parent, settings)
            except SettingsError as error:
                raise SettingsError(f"{where}{error}") from None
        for flag, (section, key, value) in self.flags.items():
            old = getattr(settings, section)
            new = _value(value, _types(type(old))[key], flag, Path.cwd())
            settings = replace(settings, **{section: replace(old, **{key: new})})
        check_conflicts(settings, where)
        return settings


def check_conflicts(settings: Settings, where: str) -> None:
    for problem in _conflicts(settings):
        raise SettingsError(where + problem)


def _parse(file: Path) -> dict[str, Any]:
    text = read_text(file) + "\n"
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1].strip() if number else ""
        advice = '; put text in straight "quotes"' if str(error).startswith("Invalid value") else ""
        if "\xa0" in line:
            advice = "; replace the no-break space with a plain one"
        if _MAY_HOLD_A_PASSWORD.search(line):
            line = re.sub(r"^([\w.-]+\s*=\s*)?.*", r"\1(not shown, as it may hold a password)", line)
        shown = f": {printable(line[:200])}" if line else ""
        raise SettingsError(f"{file}: not valid TOML: {error}{shown}{advice}") from None
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{file}: a number is far too long, or brackets are nested too deep") from error


def _types(section: Any) -> dict[str, Any]:
    return get_type_hints(section, include_extras=True) if is_dataclass(section) else {}


def _table(table: dict[str, Any], kind: Any, where: str, base: Path, defaults: Any) -> Any:
    """The dataclass `kind`. `where` is empty for the whole file. An entry of an array has no `defaults`."""
    types, values = _types(kind), {}
    for name, value in table.items():
        key = name.lower().replace("-", "_")
        if key not in types or (not where and not isinstance(value, dict | list)):
            raise SettingsError(_misplaced(name, key, value, types, where))
        place = f"{where} {key}" if where else f"[{key}]"
        values[key] = _value(value, types[key], place, base, getattr(defaults, key, None))
    for each in () if defaults else fields(kind):
        if each.name not in values and each.default is each.default_factory is MISSING:
            raise SettingsError(f'{where} needs the key "{each.name}"')
    return replace(defaults, **values) if defaults else kind(**values)


def _misplaced(name: str, key: str, value: Any, known: Collection[str], where: str) -> str:
    homes = " or ".join(f"[{home}]" for home, kind in _types(Settings).items() if key in _types(kind))
    close = difflib.get_close_matches(key, known, n=1)
    guess = f'did you mean "{close[0]}"?' if close else f"choose from {', '.join(known)}"
    advice = f"it belongs in {homes}" if homes else f"write [{key}] and its keys" if key in known else guess
    if where:
        return f'unknown key "{name}" in {where}; {advice}'
    if isinstance(value[0] if value and isinstance(value, list) else value, dict):
        return f"unknown section [{name}]; {guess}"
    return f'"{name}" stands outside any section; {advice}'


def _value(value: Any, kind: Any, where: str, base: Path, default: Any = None) -> Any:
    """Each value is converted by itself, so that an error can name it. Relative paths start at `base`."""
    origin, arguments = get_origin(kind), get_args(kind)
    if NoneType in arguments:
        is_off = value is False or (isinstance(value, str) and value.strip().lower() in ("", "off"))
        return None if is_off else _value(value, arguments[0], where, base, default)
    try:
        if kind is Networks:
            return Networks.parse(*_words(value))
        if kind is NameServer:
            return NameServer.parse(_convert(value, str))
        if kind is Address:
            address = Address.parse(str(value))
            return Address(path=str(base / address.path)) if address.path else address
        if is_dataclass(kind):
            return _table(_convert(value, dict), kind, where, base, default)
        if origin in (dict, Mapping):
            pairs = _convert(value, dict).items()
            return {name: _value(each, arguments[1], f'{where} "{name}"', base) for name, each in pairs}
        if origin is tuple:
            items = enumerate(
                _words(value) if arguments[0] in (Domain, Extension, NameServer) else _items(value), 1
            )
            return tuple(_value(each, arguments[0], f"{where} entry {n}", base) for n, each in items)
        if isinstance(value, str) and re.search(r"[\x00-\x1f\x7f]", value):
            raise ValueError("it holds a line break or a control character")
        if kind is Path:
            return base / os.path.expanduser(_convert(value, str))
        if kind in (StoreUrl, DatabaseUrl) and (
            file := re.fullmatch(r"(?i)\s*sqlite:///([^:].*?)\s*", str(value))
        ):
            return f"sqlite:///{base / os.path.expanduser(file[1])}"
        return _convert(str(value).strip().lower() if origin is Literal else value, kind)
    except ValueError as error:
        key = where.split("] ", 1)[-1]
        is_secret = kind in (StoreUrl, DatabaseUrl) or _MAY_HOLD_A_PASSWORD.search(f"{key} {value!r}")
        raise SettingsError(f"{where}: bad value{'' if is_secret else f' {value!r}'}: {error}") from None


def _items(value: Any) -> list[Any]:
    """One text or table stands for a list of one."""
    items = [value] if isinstance(value, str | dict) else _convert(value, list)
    return [item.strip() if isinstance(item, str) else item for item in items if item != ""]


def _words(value: Any) -> list[str]:
    """Domains and networks hold no spaces or commas, so one text may list several."""
    return [word for item in _items(value) for word in re.findall(r"[^\s,;]+", _convert(item, str))]


def _convert(value: object, kind: Any) -> Any:
    """msgspec checks the type and its `Meta`. The error is worded for someone who writes TOML."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        if get_origin(kind) is Literal:
            raise ValueError(f"choose from {', '.join(get_args(kind))}") from None
        plain, meta = get_args(kind)[:2] if get_origin(kind) is Annotated else (kind, msgspec.Meta())
        expected = _EXPECTED.get(plain) if ", got `" in str(error) else meta.description
        advice = "; a name with a dot needs quotes" if isinstance(value, dict) else ""
        raise ValueError(f"expected {expected}{advice}" if expected else str(error)) from None


def _conflicts(settings: Settings) -> Iterable[str]:
    policy, tls, reports = settings.policy, settings.tls, settings.reports
    yield from settings.attachments.conflicts()
    yield from settings.page.conflicts()
    yield from settings.notices.conflicts()
    if policy.ham_threshold > policy.threshold:
        yield "[policy] ham_threshold is above threshold; lower it"
    if policy.reject_threshold and policy.reject_threshold < policy.threshold:
        yield "[policy] reject_threshold is below threshold; raise it"
    if len(policy.subject_prefix) > 60:
        yield "[policy] subject_prefix is longer than 60 characters; shorten it"
    if not re.fullmatch(r"[\w.:-]+", settings.store.prefix, re.ASCII):
        yield "[store] prefix may hold only letters, digits and . : _ -"
    if settings.expiry.max_lessons < settings.model.min_lessons:
        yield "[expiry] max_lessons is below [model] min_lessons, so no mail would ever be scored"
    if own_domains := settings.senders.own_domains:
        from publicsuffixlist import PublicSuffixList

        suffixes = PublicSuffixList(accept_unknown=False, accept_encoded_idn=False, only_icann=True)
        for domain in filter(suffixes.is_public, own_domains):
            yield f'[senders] own_domains: "{domain}" ends other people\'s domains too; give the whole name'
    if tls.key_file and not tls.cert_file:
        yield "[tls] key_file needs a cert_file"
    if bool(reports.listen) != bool(reports.spam_address or reports.ham_address):
        yield "[reports] needs both listen and a spam_address or ham_address"
    yield from blocklist_conflicts(settings.blocklist)
    yield from rule_conflicts(settings.rule)
    listeners = settings.listeners()
    for name in ("smtp", "lmtp"):
        if getattr(settings, name).require_tls and not tls.cert_file:
            yield f"[{name}] require_tls needs [tls] cert_file"
        relay = settings.proxy(name).relay
        if name in listeners and not relay:
            yield f"[{name}] listens but has no relay; name the next hop"
        if name in listeners and relay and any(relay.reaches(own) for own in listeners.values()):
            yield f"[{name}] relay {relay} is one of spamd's own listeners, so mail would loop"
