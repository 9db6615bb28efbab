import pytest

from spamd.errors import SpamdError
from spamd.store.backup import RestoredLists, check_backup, read_backup, restore_backup, write_backup
from spamd.store.interface import LISTS, SENT, Record
from spamd.store.sqlite import ScratchStore
from tests.support.lessons import add, as_bytes, ledger, lesson


@pytest.fixture
def saved(tmp_path):
    store = ScratchStore()
    add(store, [lesson(1, user="ann"), lesson(2, 0)])
    assert write_backup(store, tmp_path / "saved") == 2
    return tmp_path / "saved"


def test_every_cut_every_flipped_byte_and_any_extra_is_refused_and_changes_nothing(saved):
    whole, store = saved.read_bytes(), ScratchStore()
    add(store, [lesson(7)])
    cuts = [whole[:size] for size in range(len(whole))]
    flips = [whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :] for at in range(len(whole))]
    for damaged in [*cuts, *flips, whole + b"\n"]:
        saved.write_bytes(damaged)
        with pytest.raises(SpamdError, match="nothing was changed"):
            check_backup(saved)
        with pytest.raises(SpamdError):
            store.replace(read_backup(saved), overwrite=True)
    assert ledger(store) == as_bytes([lesson(7)])


def test_a_newer_backup_is_refused(saved):
    saved.write_bytes(saved.read_bytes().replace(b"format 3", b"format 99"))
    with pytest.raises(SpamdError, match="upgrade spamd"):
        check_backup(saved)


def test_a_backup_is_private_and_replaces_only_a_backup(saved, tmp_path):
    assert saved.stat().st_mode & 0o777 == 0o600
    store = ScratchStore()
    with pytest.raises(SpamdError, match="is that the right store"):
        write_backup(store, saved)
    add(store, [lesson(3)])
    assert write_backup(store, saved) == 1
    (tmp_path / "spamd.db").write_text("precious")
    with pytest.raises(SpamdError, match="is not a spamd backup"):
        write_backup(ScratchStore(), tmp_path / "spamd.db")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["saved", "spamd.db"]


def test_a_forced_restore_keeps_newer_list_entries_and_brings_back_lost_ones(tmp_path):
    store = ScratchStore()
    add(store, [lesson(1)])
    store.put(LISTS, [Record(key, 1, b"allow") for key in ("same", "changed", "lost")])
    write_backup(store, tmp_path / "saved")
    store.put(LISTS, [Record("changed", 2, b"block"), Record("lost", 0, b""), Record("new", 3, b"block")])
    store.put(SENT, [Record("written to", 3, b"1")])
    assert restore_backup(store, tmp_path / "saved", overwrite=True) == RestoredLists(kept=2, added=1)
    entries = {each.key: each.summary for each in store.records(LISTS)}
    assert entries == {"same": b"allow", "lost": b"allow", "changed": b"block", "new": b"block"}
    assert store.count(SENT) == 1
