"""The shell commands that turn one configuration of Postfix into another."""

import re
import shlex
from collections.abc import Iterator

from spamd.cli.postfix.configuration import MasterService, PostfixConfiguration, written_option


def commands_between(old: PostfixConfiguration, new: PostfixConfiguration) -> list[str]:
    """A service is defined before anything names it, and removed after."""
    steps = [_definition(service) for key, service in new.services.items() if key not in old.services]
    steps += [["-e", f"{name} = {value}"] for name, value in new.main.items() if old.main.get(name) != value]
    for key, service in new.services.items():
        if key in old.services:
            steps += _service_edits(old.services[key], service)
    steps += [["-X", name] for name in old.main if name not in new.main]
    steps += [["-MX", key] for key in old.services if key not in new.services]
    return [shlex.join(["postconf", *step]) for step in steps]


def _service_edits(old: MasterService, new: MasterService) -> Iterator[list[str]]:
    changed = {name: value for name, value in new.options.items() if old.options.get(name) != value}
    # postconf -P takes no value with a space in it.
    if old.columns != new.columns or any(re.search(r"\s", value) for value in changed.values()):
        yield _definition(new)
        return
    yield from (["-P", f"{new.key}/{name}={value}"] for name, value in changed.items())
    yield from (["-PX", f"{new.key}/{name}"] for name in old.options if name not in new.options)


def _definition(service: MasterService) -> list[str]:
    options = [written_option(name, value) for name, value in service.options.items()]
    return ["-M", f"{service.key}={' '.join([*service.columns, service.command, *options])}"]
