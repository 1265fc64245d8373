"""One compile for many ranks, each a process with a disk of its own."""

import contextlib
import os
import signal
import time
from collections import Counter

import pytest
from tests.shared import servers

RANKS = 32
LEASE_MS = 4000


def wait_for(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.03)


@pytest.fixture
def holder(launch):
    """Starts a rank that takes the lease and then blocks, as in a compile that shows no progress.

    It explains its miss into a pipe that is full. Its `proceed` makes room.
    """
    with contextlib.ExitStack() as stack:

        def start_holder(server, *flags, number=1):
            reading, writing = os.pipe()
            stack.callback(os.close, reading)
            os.set_blocking(writing, False)
            with contextlib.suppress(BlockingIOError):
                while True:
                    os.write(writing, bytes(4096))
            os.set_blocking(writing, True)
            rank = launch(server, "--explain-misses", *flags, number=number, stderr=writing)
            os.close(writing)
            rank.proceed = lambda: os.read(reading, 1 << 20)
            wait_for(lambda: "create lease: done" in rank.requests)
            won = rank.requests.index("create lease: done")
            wait_for(lambda: "get entry: absent" in rank.requests[won:])
            return rank

        yield start_holder


def tally(ranks):
    for rank in ranks:
        assert rank.finish().warnings == []
    return Counter(rank.cache for rank in ranks)


def test_ranks_that_start_together_compile_once(launch, service):
    ranks = [launch(service) for _ in range(RANKS)]
    assert tally(ranks) == {"compiled": 1, "shared": RANKS - 1}
    assert sum(len(rank.events("compile")) for rank in ranks) == 1


def test_one_rank_replaces_a_holder_that_is_killed_or_stopped(launch, run, holder, service):
    """Two jobs run side by side, so that the test waits out one lease rather than two."""
    lease = f"--shared-cache-lease-ms={LEASE_MS}"
    killed, stopped = (holder(service, lease, number=number) for number in (1, 2))
    jobs = [[launch(service, lease, number=number) for _ in range(RANKS - 1)] for number in (1, 2)]
    for rank in jobs[0] + jobs[1]:
        wait_for(lambda r=rank: "get lease: done" in r.requests)
    killed.process.kill()
    # A stop just before a renewal would leave that to be sent later, over the successor's mark.
    renewals = stopped.requests.count("put lease: done")
    wait_for(lambda: stopped.requests.count("put lease: done") > renewals)
    stopped.process.send_signal(signal.SIGSTOP)
    assert [tally(job) for job in jobs] == [{"compiled": 1, "shared": RANKS - 2}] * 2

    stopped.process.send_signal(signal.SIGCONT)
    stopped.proceed()
    assert stopped.finish().cache == "compiled"
    assert "remove lease: done" not in stopped.requests  # it is no longer its own
    assert run(service).cache == "shared"
    if service.folder:
        assert list(service.folder.rglob("*.lease")) == []


@pytest.fixture
def redis(start):
    return start(servers.redis_server)


def test_a_long_compile_keeps_its_lease_and_its_waiters_back_off(launch, holder, redis):
    first = holder(redis, "--shared-cache-lease-ms=400")
    others = [launch(redis, f"--shared-cache-lease-ms={LEASE_MS}") for _ in range(4)]
    wait_for(lambda: all("get lease: done" in rank.requests for rank in others))
    start = time.monotonic()
    time.sleep(1.5 * LEASE_MS / 1000)
    first.proceed()
    assert first.finish().cache == "compiled"
    assert tally(others) == {"shared": 4}
    for rank in others:
        polls = rank.requests[2:-2]
        assert rank.requests[:2] == ["get entry: absent", "create lease: present"]
        assert rank.requests[-2:] == ["get lease: absent", "get entry: done"]
        assert set(polls) == {"get lease: done"}
        assert len(polls) < 60 + 2 * (time.monotonic() - start)
        assert len(rank.events("wait")) == 1


def test_a_latecomer_passes_a_replaced_holder_and_waits_for_its_successor(launch, holder, redis):
    holder(redis).process.kill()
    successor = holder(redis, "--shared-cache-lease-ms=200")
    wait_for(lambda: "put lease: done" in successor.requests)
    late = launch(redis)
    wait_for(lambda: late.requests.count("get lease: done") > 3 or late.process.poll() is not None)
    successor.proceed()
    assert (successor.finish().cache, late.finish().cache) == ("compiled", "shared")


def test_a_waiter_does_not_queue_behind_a_second_holder(launch, holder, redis):
    first = holder(redis, "--shared-cache-max-entry-bytes=100")  # so it leaves no entry
    waiter = launch(redis)
    wait_for(lambda: "get lease: done" in waiter.requests)
    waiter.process.send_signal(signal.SIGSTOP)
    first.proceed()
    first.finish()
    holder(redis)
    waiter.process.send_signal(signal.SIGCONT)
    assert (waiter.finish().cache, waiter.warnings) == ("compiled", [])
    assert "create lease: done" not in waiter.requests


def test_a_waiter_has_a_deadline(run, holder, redis):
    holder(redis)
    waiter = run(redis, "--shared-cache-wait-ms=200")
    assert waiter.cache == "compiled"
    assert ["gave up waiting" in warning for warning in waiter.warnings] == [True]


def test_ranks_that_may_not_write_or_compile_do_not_wait(run, launch, holder, redis):
    holder(redis)
    assert run(redis, "--shared-cache-read-only").requests == ["get entry: absent"]
    refused = launch(redis, "--require-cached")
    assert refused.process.wait(300) == 1
    assert refused.requests == ["get entry: absent"]


def test_a_lease_in_redis_expires(holder, redis):
    holder(redis)
    (key,) = servers.redis_cli(redis, "KEYS", "*")
    assert key.endswith(".0.lease")
    assert int(servers.redis_cli(redis, "PTTL", key)[0]) > 0


def test_the_server_dying_frees_the_waiters(launch, holder, redis):
    holder(redis)
    waiter = launch(redis)
    wait_for(lambda: "get lease: done" in waiter.requests)
    redis.signal(signal.SIGKILL)
    assert (waiter.finish().cache, len(waiter.warnings)) == ("compiled", 1)


def test_of_the_ranks_that_share_a_disk_one_asks(launch, run, redis):
    run(redis)
    ranks = [launch(redis, "--cache-dir=host") for _ in range(8)]
    assert tally(ranks) == {"shared": 1, "disk": 7}
    assert sum(len(rank.requests) for rank in ranks) == 1
