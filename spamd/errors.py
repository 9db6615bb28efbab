"""Failures that a user can act on. Each message is one line: what, where, and what to do."""


class SpamdError(Exception):
    """The work failed. A command exits with status 1."""


class SettingsError(SpamdError):
    """A flag, setting or argument is wrong. A command exits with status 2."""


class StoreUnavailable(SpamdError):
    """The store is away, full or read-only. Repeating the same call later is safe."""
