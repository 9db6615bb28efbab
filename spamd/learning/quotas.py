"""Keeping to a limit by taking from those who hold the most."""

from collections.abc import Mapping


def excess_by_holder(held: Mapping[str, int], limit: int) -> dict[str, int]:
    """How many each must give up so that `limit` are left. Whoever is within an equal share keeps all."""
    excess, room = {}, limit
    for position, (holder, count) in enumerate(sorted(held.items(), key=lambda each: (each[1], each[0]))):
        kept = min(count, room // (len(held) - position))
        room -= kept
        if kept < count:
            excess[holder] = count - kept
    return excess
