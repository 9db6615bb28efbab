"""Gives a filter one check that always finds the same."""

from spamd.checks.check import Check
from spamd.checks.runner import Runner
from spamd.core import Finding

AWAY = Finding("away", "its scanner is away", action="defer")


def always_find(filter, finding):
    class Always(Check):
        def run(self, case):
            return [finding]

    filter.pipeline.checks = Runner(None, [[Always]])
