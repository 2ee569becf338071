"""The shipped binary under strace, and the audit's checks against traces that leak."""

import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hushgate.audit import checks, drawing, recording, sgx_lkl, trace
from hushgate.audit.trace import Call

from tests.support.sites import FUNCTIONS


@pytest.fixture(scope="module")
def recorded():
    return recording.record(None, 2)


def test_the_host_sees_no_work_in_disk_or_network_traffic(recorded, tmp_path):
    assert [bool(phase.jobs) for phase in recorded.phases] == [False, True, True]
    assert [finding for finding in checks.judge(recorded) if not finding.holds] == []
    drawing.draw(recorded, tmp_path / "audit.png")
    assert (tmp_path / "audit.png").read_bytes().startswith(b"\x89PNG")
    assert "stored batches" in "".join(checks.measurements(recorded))


def test_no_job_asks_the_host_for_memory(recorded):
    """Gramine would zero it there and then, which takes much of a tick."""
    assert [call for call in recorded.calls if call.name in checks.MEMORY] == []
    lines = ["7 1.0 seccomp(1, 0, 0x1) = 0", "7 2.0 mmap(NULL, 4096, PROT_READ) = 0x7000"]
    assert [call.name in checks.MEMORY for call in trace.after_boot(lines)] == [True]


@pytest.mark.parametrize(
    "store", ['size = "1 MiB", memory = "512 KiB", blocks_per_tick = 3', "size = 0"]
)
def test_nor_does_it_with_bursts_or_without_a_store(site, store):
    add = FUNCTIONS.split("\n\n")[0].replace("200000", "20000")
    top = f"store = {{ {store} }}\nnetwork.rates = {{ bob = 40000 }}"
    bursts = recording.record(site.describe(add, top), 1)
    assert [finding for finding in checks.judge(bursts) if not finding.holds] == []
    # A burst is one call or, on a kernel that cannot split it, twenty.
    sends = [call for call in bursts.during(bursts.phases[1]) if call.name == "sendto"]
    peers = Counter(call.peer for call in sends for _ in range(call.datagrams))
    bobs = [call for call in sends if call.peer == peers.most_common(1)[0][0]]
    cut = bobs[len(bobs) // 2]
    short = [replace(it, datagrams=it.datagrams - 1) if it is cut else it for it in bursts.calls]
    assert not checks.datagram_ticks(replace(bursts, calls=short)).holds


def test_a_rate_that_differs_between_phases_is_warned_of(recorded):
    busy = recorded.phases[-1]
    for end, is_warned in ((busy.end, False), (busy.start + 1, True)):
        times = np.arange(recorded.phases[0].start, end, 0.002)
        calls = [Call(time, name) for time in times for name in ("sendto", "pread64")]
        said = "".join(checks.measurements(replace(recorded, calls=calls)))
        assert ("WARNING" in said) == is_warned


def altering(name, change, is_chosen=lambda _: True):
    """Puts `change(call, earlier)` in place of one call in the middle of the trace."""

    def alter(calls):
        own = [index for index, call in enumerate(calls) if call.name == name and call.size >= 0]
        own = [index for index in own if is_chosen(calls[index])]
        index, earlier = own[len(own) * 2 // 3], own[len(own) * 2 // 3 - 1]
        return [*calls[:index], *change(calls[index], calls[earlier]), *calls[index + 1 :]]

    return alter


def without_every_other_read(calls):
    """As if datagrams left between the ticks."""
    reads = itertools.count()
    return [call for call in calls if call.name != "pread64" or next(reads) % 2]


def reading(order):
    def alter(calls):
        offsets = iter(order([call.offset for call in calls if call.name == "pread64"]))
        return [
            replace(call, offset=next(offsets)) if call.name == "pread64" else call
            for call in calls
        ]

    return alter


@pytest.mark.parametrize(
    ("check", "leak"),
    [
        (checks.interface, altering("pread64", lambda call, _: [call, Call(call.time, "write")])),
        (checks.interface, altering("pread64", lambda call, _: [replace(call, descriptor=99)])),
        (checks.datagram_sizes, altering("sendto", lambda call, _: [replace(call, size=1216)])),
        (checks.datagram_ticks, without_every_other_read),
        (checks.datagram_rate, lambda calls: calls * 20),
        (checks.no_disk_traffic, lambda calls: calls),
        (checks.disk_pattern, altering("pread64", lambda call, _: [call, call])),
        (checks.syncs, altering("fdatasync", lambda call, _: [])),
        (checks.syncs, altering("fdatasync", lambda call, _: [call, call])),
        (
            checks.fresh_writes,
            altering("pwrite64", lambda call, earlier: [replace(call, start=earlier.start)]),
        ),
        (
            checks.single_reads,
            reading(lambda offsets: [offsets[index // 2 * 2] for index in range(len(offsets))]),
        ),
        (checks.random_reads, reading(lambda offsets: sorted(offsets[:300]) + offsets[300:])),
    ],
)
def test_each_check_fails_on_a_leak(recorded, check, leak):
    assert not check(replace(recorded, calls=leak(recorded.calls))).holds


def twice(call, _):
    return [call, call]


def never(*_):
    return []


def in_its_place(call, earlier):
    return [replace(call, offset=earlier.offset)]


def streams(recorded):
    """Which calls belong to each."""
    return {
        "store": recorded.is_stores,
        "journal": recorded.is_journals,
        "keeper": lambda it: it.name == "sendto" and it.peer == recorded.keeper_port,
        "parties": lambda it: it.name == "sendto" and it.peer != recorded.keeper_port,
    }


@pytest.mark.parametrize(
    ("check", "stream", "name", "change"),
    [
        (checks.datagram_ticks, "parties", "sendto", twice),
        (checks.datagram_ticks, "parties", "sendto", never),
        (checks.keeper_link, "keeper", "sendto", twice),
        (checks.disk_pattern, "store", "pwrite64", in_its_place),
        (checks.journal_order, "journal", "pwrite64", in_its_place),
        (checks.journal_order, "journal", "pwrite64", twice),
        (checks.syncs, "journal", "pwrite64", twice),
    ],
)
def test_one_call_out_of_step_is_found_in_each_stream(recorded, check, stream, name, change):
    leak = altering(name, change, streams(recorded)[stream])
    assert not check(replace(recorded, calls=leak(recorded.calls))).holds


@pytest.mark.parametrize(
    ("check", "stream"), [(checks.journal_pace, "journal"), (checks.keeper_link, "keeper")]
)
def test_a_journal_or_a_keepers_link_that_slows_down_when_idle_is_found(recorded, check, stream):
    is_its, idle = streams(recorded)[stream], recorded.phases[0]
    calls = [
        it for it in recorded.calls if it.time > idle.end or not is_its(it) or it.time % 1 < 0.02
    ]
    assert not check(replace(recorded, calls=calls)).holds


def test_a_keeper_that_answers_only_when_there_is_work_is_found(recorded):
    idle = recorded.phases[0]
    calls = [it for it in recorded.keepers_calls if it.time > idle.end or it.name != "sendto"]
    assert not checks.keeper_link(replace(recorded, keepers_calls=calls)).holds


def test_an_order_that_is_used_again_is_noticed(recorded):
    slots = recorded.manifest.store_geometry().epoch_ticks
    leak = reading(lambda offsets: [offsets[index % slots] for index in range(len(offsets))])
    assert not checks.random_reads(replace(recorded, calls=leak(recorded.calls))).holds


def test_behind_sgx_lkls_page_cache_a_write_out_of_turn_is_found(recorded):
    """Its disk holds the store from block 1,000 on, and takes eight blocks in one write."""
    blocks = 2 * recorded.manifest.store_geometry().epoch_ticks + 2
    offsets = {1000 + block: 4096 * block for block in range(blocks)}

    def holds(*starts):
        bursts = [Call(0, "pwrite64", size=8 * 4096, offset=4096 * start) for start in starts]
        calls = list(sgx_lkl.as_the_evaluators(bursts, offsets))
        return checks.cached_disk_pattern(replace(recorded, calls=calls)).holds

    assert holds(1010, 8, 1018, 1026)
    assert not holds(1010, 1026, 1018) and not holds(8)
