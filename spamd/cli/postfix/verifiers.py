"""Makes Authentication-Results worth believing: Postfix drops those that arrive, and milters write their own.

RFC 8601, section 5. All that arrive are dropped, since no pattern knows every spelling of the site's id.
"""

import re
from copy import deepcopy

from spamd.cli.postfix.configuration import MasterService, PostfixConfiguration
from spamd.cli.postfix.wiring import MILTER
from spamd.errors import SettingsError, SpamdError

RULE = "/^Authentication-Results[[:space:]]*:/ IGNORE"
_SUFFIX = "-border"


def rule_file(postfix: PostfixConfiguration) -> str:
    return f"{postfix.value('config_directory')}/spamd-border.regexp"


def with_verifiers(postfix: PostfixConfiguration, milters: tuple[str, ...]) -> PostfixConfiguration:
    for milter in milters:
        if not re.fullmatch(r"(?:inet|unix|local):[^\s,{}$]+", milter):
            raise SettingsError(f'"{milter}" is no milter; write inet:HOST:PORT or unix:PATH')
    result = postfix.copy()
    if not (inbound := result.inbound_services()):
        raise SpamdError("master.cf has no smtpd service that takes mail from outside")
    for service in inbound:
        if postfix.value("smtpd_proxy_filter", service):
            raise SpamdError(f"smtpd_proxy_filter on {service.key} hides the message from milters")
        if off := re.search(
            "no_header_body_checks|no_milters", postfix.value("receive_override_options", service)
        ):
            raise SpamdError(f"{service.key} has {off[0]} in its receive_override_options")
        _drop_arriving_results(result, service)
        home, comma = result.home_of("smtpd_milters", service)
        written = home.get("smtpd_milters", "")
        present = _same_spelling(f"{postfix.value('smtpd_milters', service)} {written}")
        if missing := [each for each in dict.fromkeys(milters) if _same_spelling(each).isdisjoint(present)]:
            before, ours, after = written.partition(MILTER)
            home["smtpd_milters"] = comma.join(filter(None, [before.rstrip(", "), *missing, ours + after]))
    return result


def _same_spelling(milters: str) -> set[str]:
    text = re.sub(r"(?:local|unix):/?", "unix:", milters.replace("localhost", "127.0.0.1"))
    return set(re.findall(r"(?:inet|unix):[^\s,{}]+", text))


def _drop_arriving_results(postfix: PostfixConfiguration, server: MasterService) -> None:
    """The server gets its own cleanup service, so that mail back from a filter keeps the true ones."""
    name = postfix.written("cleanup_service_name", server).removesuffix(_SUFFIX)
    if not (theirs := postfix.services.get(f"{name}/unix")):
        raise SpamdError(f"master.cf has no service {name}, which {server.key} names")
    ours, checks = deepcopy(theirs), postfix.written("header_checks", theirs)
    ours.columns[0] = server.options["cleanup_service_name"] = name + _SUFFIX
    ours.options["header_checks"] = ",".join(filter(None, [f"regexp:{rule_file(postfix)}", checks]))
    # These default to $header_checks, and would cut the header of an attached message, breaking signatures.
    for inner in ("mime_header_checks", "nested_header_checks"):
        written = postfix.written(inner, theirs)
        ours.options[inner] = re.sub(r"\$(header_checks\b|[{(]header_checks[})])", lambda _: checks, written)
    postfix.services[ours.key] = ours
