"""One allowance for all the work of reading a message.

Work is counted, never timed, and is paid for whether or not a cache has the answer, so a message always reads
the same. A unit is about a microsecond. Every step that it pays for has a cheaper way that loses no text.
"""

MAX_WORK = 16_000


class OverBudget(Exception):
    """Ends a step that cannot be paid for."""


class Budget:
    def __init__(self, units: int = MAX_WORK) -> None:
        self.left = units
        self.fell_short = False

    def allows(self, units: int) -> bool:
        """Pay if there is enough. A refusal costs nothing, so one costly piece of junk spoils only itself."""
        if units > self.left:
            self.fell_short = True
            return False
        self.left -= units
        return True

    def spend(self, units: int) -> None:
        if units > self.left:
            self.fell_short = True
            raise OverBudget
        self.left -= units

    def charge(self, units: int) -> None:
        """For work that is done in any case, and leaves less for the rest."""
        self.left -= units
