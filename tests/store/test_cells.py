import numpy as np
import pytest

from spamd import kernels
from spamd.store import cells


def test_a_slot_has_the_stored_layout():
    data = np.zeros(24, np.uint8)
    cells.add_to_slots(data, np.array([1], np.uint32), 1, 0xABCDEF1 << 20 | 0x23456)
    assert data.tobytes() == bytes(18) + bytes.fromhex("abcdef123456")
    assert cells.cells_at(data, np.array([0, 1], np.uint32)).tolist() == [[0] * 4, [0, 0x23456, 0, 0xABCDEF1]]


@pytest.mark.kernels
def test_the_compiled_cells_are_the_python_ones_and_refuse_a_place_past_the_end():
    rng = np.random.default_rng(0)
    start, slots = rng.bytes(12 * 500), np.unique(rng.integers(0, 500, 200, np.uint32))
    places, steps = np.sort(rng.integers(0, 1_000, 900)), rng.integers(-(1 << 28), 1 << 28, 900)
    compiled, found = [cells.add_to_cells, cells.add_to_slots, cells.cells_at], []
    for add_to_cells, add_to_slots, cells_at in compiled, map(kernels.references.get, compiled):
        data = bytearray(start)
        table = np.frombuffer(data, np.uint8)
        add_to_cells(data, places, steps)
        add_to_slots(table, slots, 0, 255 << 20 | 1)
        add_to_slots(table, slots, 1, -(7 << 20 | 1))
        found.append((bytes(data), cells_at(table, slots).tolist()))
        with pytest.raises(IndexError):
            cells_at(table, np.array([500], np.uint32))
    assert found[0] == found[1]
