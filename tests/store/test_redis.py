"""What only Redis can do to us: fill up, fail over, move keys and ask for passwords."""

import signal
import threading
import time
from contextlib import suppress

import pytest
import trustme
from redis import ResponseError

from spamd.cli.doctor.storage import examine_store
from spamd.config.schema import ExpirySettings, Settings, StoreSettings
from spamd.core import SLOTS, Label
from spamd.errors import SpamdError, StoreUnavailable
from spamd.filter import Filter
from spamd.learning.auditing import audit
from spamd.learning.expiry import expire
from spamd.mail.reader import read_mail
from spamd.store.opening import open_store
from tests.support.daemon import run_spamd
from tests.support.lessons import add, as_bytes, assert_sum_of, ledger, lesson
from tests.support.ports import STORE_SECONDS, free_port, wait_until
from tests.support.redis import RedisServer
from tests.support.samples import sample
from tests.support.stores import Sentinel, cluster, replicated


def opened(url, timeout_seconds=STORE_SECONDS, **settings):
    return open_store(StoreSettings(url, timeout_seconds=timeout_seconds, **settings))


def eventually_add(store, new):
    def attempt():
        with suppress(StoreUnavailable):
            return all(store.swap([(None, new)]))

    wait_until(attempt, "the store to take a lesson")


def depose(sentinel, primary):
    """Sentinel refuses or abandons a failover while its news of the replica is stale, so ask until done."""

    def is_deposed():
        watched = sentinel.client.sentinel_master("mail")
        if watched["port"] == primary.port and "failover_in_progress" not in watched["flags"]:
            with suppress(ResponseError):
                sentinel.client.execute_command("SENTINEL", "FAILOVER", "mail")
        return watched["port"] != primary.port

    wait_until(is_deposed, "Sentinel to depose the primary")


def test_a_repeated_swap_counts_once_and_still_reports_success(redis_server):
    with opened(redis_server.url) as store:
        assert all(store.swap([(None, lesson(1))] * 2))
        assert_sum_of(store.read_table()[1], [lesson(1)])


def test_prefixes_and_databases_keep_models_apart(redis_server):
    with opened(redis_server.url, prefix="a") as store:
        add(store, [lesson(1)])
    assert all(key.startswith(b"{a}:") for key in redis_server.client.scan_iter())
    with opened(redis_server.url, prefix="b") as other, opened(f"{redis_server.url}/3", prefix="a") as third:
        assert other.census().lessons == third.census().lessons == (0, 0)


def test_a_table_that_is_read_during_feedback_is_of_one_moment(redis_server):
    done = threading.Event()

    def teach():
        for number in range(100_000):
            if done.wait(0.005):
                return
            add(store, [lesson(number, number % 2, slots=SLOTS, size=200)])

    def after_more_feedback(position):
        wait_until(lambda: store.census().position != position, "another lesson")
        return ledger_at(position)

    with opened(redis_server.url) as store:
        ledger_at, store.ledger_at = store.ledger_at, after_more_feedback
        teacher = threading.Thread(target=teach)
        teacher.start()
        try:
            wait_until(lambda: sum(store.census().lessons) > 10)
            found = audit(store)
        finally:
            done.set()
            teacher.join()
        assert found.passed
        assert 10 < found.lessons < sum(store.census().lessons)


def test_a_full_redis_refuses_lessons_whole_and_expiry_frees_it(redis_server):
    with opened(redis_server.url) as store:
        add(store, [lesson(number, number % 2, size=1_000) for number in range(600)])
        redis_server.client.config_set("maxmemory", redis_server.used_memory() - 1_500_000)
        with pytest.raises(StoreUnavailable, match="Redis is full"):
            store.swap([(None, lesson(1_000))])
        assert audit(store).passed
        assert sum(expire(store, Settings(expiry=ExpirySettings(max_lessons=100, max_age_days=0)))) == 400
        add(store, [lesson(1_000)])
        assert audit(store).passed


def test_a_restore_that_does_not_fit_changes_nothing_and_leaves_nothing(redis_server):
    with opened(redis_server.url) as store:
        add(store, [lesson(1)])
        keys = set(redis_server.client.keys())
        redis_server.client.config_set("maxmemory", redis_server.used_memory() + 300_000)
        with pytest.raises(StoreUnavailable, match="Redis is full"):
            store.replace((lesson(number, size=1_000) for number in range(900)), overwrite=True)
        assert ledger(store) == as_bytes([lesson(1)])
    assert set(redis_server.client.keys()) == keys


def test_a_newer_format_is_refused_for_reading_and_writing(redis_server):
    redis_server.client.hset("{spamd}:head", "format", 99)
    with opened(redis_server.url) as store:
        for action in (store.census, store.read_table, lambda: store.swap([(None, lesson(1))])):
            with pytest.raises(SpamdError, match=r"has format 99.*upgrade spamd"):
                action()
    assert redis_server.client.keys() == [b"{spamd}:head"]


def test_a_lesson_is_acknowledged_only_once_a_replica_has_it(tmp_path):
    # Redis waits half of the timeout for its replicas, which leaves the other half for a stall.
    with (
        replicated(tmp_path) as (primary, replica),
        opened(primary.url, timeout_seconds=10, wait_for_replicas=1) as store,
    ):
        eventually_add(store, lesson(1))
        assert replica.client.hlen("{spamd}:ledger") == 1
        replica.freeze()
        site = Filter(store, Settings(), only_for=())
        for _ in ("the lesson", "its repetition"):
            with pytest.raises(StoreUnavailable, match="0 of 1 replicas"):
                site.teach(site.feedback(read_mail(sample("ham")), Label.HAM))


@pytest.mark.parametrize("failure", ["killed", "deposed"])
def test_sentinel_leads_to_the_new_primary(tmp_path, failure):
    with (
        replicated(tmp_path) as (primary, replica),
        Sentinel(tmp_path / "sentinel", primary) as sentinel,
        opened(sentinel.url, wait_for_replicas=1) as careful,
        opened(sentinel.url) as store,
    ):
        eventually_add(careful, lesson(1))
        add(store, [lesson(2)])
        eventually_add(careful, lesson(3))
        wait_until(
            lambda: [each for each in sentinel.client.sentinel_slaves("mail") if each["flags"] == "slave"]
        )
        if failure == "killed":
            primary.stop(signal.SIGKILL)
        else:
            depose(sentinel, primary)

        def reaches_the_replica():
            with suppress(StoreUnavailable):
                return store.server.run(lambda db: db.info()["tcp_port"]) == replica.port

        wait_until(reaches_the_replica, "the failover")
        eventually_add(store, lesson(4))
        assert ledger(store) == as_bytes(map(lesson, (1, 2, 3, 4)))


def test_a_cluster_is_entered_at_any_node_and_followed_when_the_keys_move(tmp_path):
    with cluster(tmp_path) as nodes:
        stores = [opened(f"redis+cluster://127.0.0.1:{node.port}") for node in nodes]
        for number, store in enumerate(stores):
            add(store, [lesson(number, user="ann")])
        stores[0].replace(list(stores[1].lessons_of("ann")), overwrite=True)
        [source] = [node for node in nodes if node.client.dbsize()]
        target = next(node for node in nodes if node is not source)
        slot = source.client.execute_command("CLUSTER", "KEYSLOT", "{spamd}")
        source_id, target_id = (node.client.execute_command("CLUSTER", "MYID") for node in (source, target))
        target.client.execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", source_id)
        source.client.execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)
        source.client.migrate("127.0.0.1", target.port, source.client.keys(), 0, 20_000)
        for node in dict.fromkeys([target, *nodes]):
            node.client.execute_command("CLUSTER", "SETSLOT", slot, "NODE", target_id)
        add(stores[2], [lesson(3, user="ann")])
        assert all(audit(store).lessons == 4 and audit(store).passed for store in stores[:2])
        with pytest.raises(StoreUnavailable, match=r"use a redis\+cluster:// URL"):
            opened(source.url).census()


def test_tls_is_verified_and_an_acl_password_is_used_but_never_shown(tmp_path, monkeypatch):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "redis.pem")
    tls = f"--tls-port {port} --tls-cert-file redis.pem --tls-key-file redis.pem --tls-auth-clients no"
    acl = "--requirepass other --user spamd on >s3/cr@t ~{spamd}:* +@all -@dangerous +info"
    with RedisServer(tmp_path, *tls.split(), *acl.split()):
        url, ca_file = f"rediss://spamd:s3%2Fcr%40t@127.0.0.1:{port}", tmp_path / "ca.pem"
        with opened(url, ca_file=ca_file, wait_for_replicas=0) as store:
            store.replace([lesson(1)], overwrite=False)
            add(store, [lesson(2)])
            assert audit(store).lessons == 2
        for wrong, trusted, cause in [
            (url, None, "certificate verify failed"),
            (url.replace("127.0.0.1", "localhost"), ca_file, "mismatch"),
            (url.replace("s3", "s3s3"), ca_file, "refused the user name or password"),
            (f"rediss://127.0.0.1:{port}", ca_file, "refused the user name or password"),
        ]:
            with (
                pytest.raises(StoreUnavailable, match=cause) as raised,
                opened(wrong, ca_file=trusted) as store,
            ):
                store.census()
            assert "s3" not in str(raised.value)
        # The system now trusts the server's authority, but a ca_file replaces the system's.
        monkeypatch.setenv("SSL_CERT_FILE", str(ca_file))
        trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
        with opened(url) as store:
            assert audit(store).lessons == 2
        with (
            pytest.raises(StoreUnavailable, match="certificate verify failed"),
            opened(url, ca_file=tmp_path / "other.pem") as store,
        ):
            store.census()


def test_a_unix_socket_reaches_redis(tmp_path):
    with RedisServer(tmp_path, "--unixsocket", "r.sock"), opened(f"unix://{tmp_path}/r.sock?db=2") as store:
        add(store, [lesson(1)])
        assert store.census().lessons == (0, 1)


def test_a_lost_index_fails_the_audit(redis_server):
    with opened(redis_server.url) as store:
        add(store, [lesson(1)])
        redis_server.client.delete("{spamd}:ages:spam")
        assert not audit(store).passed


def test_a_restore_stages_nothing_that_a_volatile_policy_could_evict(redis_server):
    def lessons():
        yield from map(lesson, range(100))
        assert redis_server.client.keys("*restoring:*")
        assert redis_server.client.info("keyspace")["db0"]["expires"] == 0

    with opened(redis_server.url) as store:
        store.replace(lessons(), overwrite=False)
        assert audit(store).lessons == 100


def test_a_restore_whose_staged_keys_are_lost_changes_nothing(redis_server):
    def lessons():
        yield from map(lesson, range(100))
        redis_server.client.delete(*redis_server.client.keys("*ledger:restoring:*"))

    with opened(redis_server.url) as store:
        add(store, [lesson(500)])
        with pytest.raises(StoreUnavailable, match="lost data during the restore"):
            store.replace(lessons(), overwrite=True)
        assert ledger(store) == as_bytes([lesson(500)])


def test_doctor_reads_an_info_that_leaves_out_any_field(redis_server, monkeypatch):
    whole, settings = redis_server.client.info(), Settings(store=StoreSettings(redis_server.url))
    for missing in ("maxmemory", "maxmemory_policy", "aof_", "mem_not", "used_memory", "role", ""):
        sparse = {key: value for key, value in whole.items() if not key.startswith(missing)}
        monkeypatch.setattr("redis.Redis.info", lambda _, sparse=sparse: sparse)
        assert {result.grade for result in examine_store(settings)} == {"ok", "warn"}


def test_an_import_sends_a_replica_its_own_changes_and_never_the_table(tmp_path):
    lessons = [lesson(number, number % 2, slots=SLOTS, size=100) for number in range(400)]
    with replicated(tmp_path) as (primary, _), opened(primary.url) as store:
        add(store, lessons)
        assert primary.client.info("replication")["master_repl_offset"] < 4 << 20
        # So an import that is killed has nothing to leave behind.
        assert "cmdstat_setrange" not in primary.client.info("commandstats")
        assert audit(store).passed


def test_new_lessons_are_summed_unless_one_of_them_is_there_already(redis_server):
    lessons = [lesson(number, number % 2, size=100) for number in range(80)]
    with opened(redis_server.url) as store:
        assert all(store.swap([(None, each) for each in lessons[:40]]))
        assert redis_server.client.info("commandstats")["cmdstat_evalsha"]["calls"] < 10
        changes = store.swap([(None, each) for each in (lesson(0, 1), *lessons[40:])])
        assert changes[0] is None and all(changes[1:])
        assert store.census().lessons == (40, 40) and audit(store).passed


def test_an_import_waits_for_a_replica_that_has_fallen_behind_and_one_lesson_does_not(tmp_path):
    with replicated(tmp_path) as (primary, replica), opened(primary.url) as store:
        replica.freeze()
        primary.client.set("padding", bytes(17 << 20))
        add(store, [lesson(0)])
        importing = threading.Thread(target=add, args=(store, list(map(lesson, range(1, 41)))))
        importing.start()
        importing.join(1)
        assert store.census().lessons == (0, 1)
        replica.thaw()
        importing.join()
        assert store.census().lessons == (0, 41)


def test_what_a_killed_restore_left_goes_within_minutes(redis_server):
    redis_server.client.zadd("{spamd}:restoring", {"dead": time.time() - 180, "alive": time.time()})
    redis_server.client.mset({"{spamd}:counts:restoring:dead": 1, "{spamd}:counts:restoring:alive": 1})
    with opened(redis_server.url) as store:
        store.tidy()
    assert redis_server.client.keys("*restoring:*") == [b"{spamd}:counts:restoring:alive"]


@pytest.mark.parametrize("program", ["redis-server", "valkey-server"])
@pytest.mark.parametrize("first", ["a lesson", "a look"])
def test_one_address_is_followed_to_the_new_primary_though_the_old_keeps_its_clients(
    tmp_path, program, first
):
    address = tmp_path / "address"
    with (
        RedisServer(tmp_path / "a", "--unixsocket", "s", program=program) as old,
        RedisServer(tmp_path / "b", "--unixsocket", "s", program=program) as new,
        opened(f"unix://{address}") as store,
    ):
        address.symlink_to("a/s")
        site = Filter(store, Settings())
        add(store, [lesson(1)])
        old.client.replicaof("127.0.0.1", new.port)
        wait_until(lambda: old.client.info()["master_link_status"] == "up", "the old primary to follow")
        if first == "a look":
            site.catch_up()
            assert (site.health().ready, site.health().store_up) == (True, False)
            with pytest.raises(StoreUnavailable, match="is a replica"):
                add(store, [lesson(2)])
        address.unlink()
        address.symlink_to("b/s")
        if first == "a look":
            site.catch_up()
            site.catch_up()
            assert site.health().store_up
        add(store, [lesson(2)])
        assert new.client.hlen("{spamd}:ledger") == 1


@pytest.mark.parametrize("command", [("undo", "--user", "ann"), ("forget", "--user", "ann", "--all")])
def test_in_a_full_redis_no_command_promises_to_put_back_what_it_could_not_record(
    redis_server, tmp_path, command
):
    with opened(redis_server.url) as store:
        site = Filter(store, Settings(), only_for=())
        site.teach(site.feedback(read_mail(sample("ham")), Label.HAM, "ann"))
    redis_server.client.config_set("maxmemory", 1 << 20)
    done = run_spamd(tmp_path, *command, "--store", redis_server.url)
    assert done.stdout.startswith("1 ") and "1 of these changes cannot be undone" in done.stderr
    assert "undo --batch" not in done.stdout + done.stderr
