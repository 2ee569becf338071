"""The promises that can be checked from outside, whatever the load on the machine."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from hushgate import _native
from hushgate.audit.finding import Finding
from hushgate.audit.journal import journal_order, journal_pace, syncs
from hushgate.audit.keeper_link import keeper_link
from hushgate.audit.recording import BLOCK_BYTES, FIRST_SLOT, Recording
from hushgate.audit.sgx_lkl import EXT4_WRITE
from hushgate.audit.trace import rounds

DISK = {"pread64", "pwrite64", "fdatasync"}
MEMORY = {"brk", "mmap", "mremap", "mprotect", "madvise", "munmap"}
_OTHERS = {
    "sendto",
    "recvfrom",
    "ppoll",
    "futex",
    "sched_yield",
    "restart_syscall",
    "getrandom",
    "clock_gettime",
    "close",
}
_HELLOS_AND_HANDSHAKES = {64, 92, 148}
# An honest store is this many standard deviations out about once in a million tests.
_DEVIATIONS = 5
_STEADY = 0.95


def judge(recording: Recording) -> list[Finding]:
    checks = [interface, datagram_sizes, datagram_ticks]
    with_store = [disk_pattern, journal_order, journal_pace, syncs, fresh_writes]
    with_store = [keeper_link, *with_store, single_reads, random_reads]
    if recording.runtime == "sgx-lkl":
        checks, with_store = [datagram_sizes, datagram_rate], [cached_disk_pattern]
    checks += with_store if recording.manifest.has_store else [no_disk_traffic]
    return [check(recording) for check in checks]


def interface(recording: Recording) -> Finding:
    names = {call.name for call in recording.calls}
    files = {call.descriptor for call in recording.calls if call.name in DISK}
    holds = names <= DISK | MEMORY | _OTHERS and len(files) == recording.manifest.has_store
    return Finding(
        "narrow host interface", holds, f"{', '.join(sorted(names))}; {len(files)} file in use"
    )


def datagram_sizes(recording: Recording) -> Finding:
    calls = [*recording.calls, *recording.keepers_calls]
    sizes = Counter(it.size for it in calls if it.peer for _ in range(it.datagrams))
    others = sizes.keys() - {_native.DATAGRAM_BYTES}
    holds = _native.DATAGRAM_BYTES in sizes and others <= _HELLOS_AND_HANDSHAKES
    evidence = ", ".join(f"{count:,} of {size:,} bytes" for size, count in sizes.most_common())
    return Finding("one datagram size, hellos and handshakes aside", holds, evidence)


def datagram_ticks(recording: Recording) -> Finding:
    """A round is all between two waits. Even if late, it sends a link one tick's worth at most.

    Where all links and the disk share a tick, each disk tick must bring exactly one on each link,
    and links may tick without the disk only while it syncs.
    """
    manifest, phases = recording.manifest, recording.phases
    rates = [manifest.rate(role) for role in [*manifest.parties, *manifest.groups]]
    in_step = manifest.store_geometry().blocks_per_tick == 1 and all(
        rate * manifest.store.tick_microseconds == 1_000_000
        for rate in [*rates, recording.keeper_rate]
    )
    bursts = {_native.link_cadence(rate)[0] for rate in rates}
    # The provider's link can linger into the first phase, if its farewell was lost.
    links = {call.peer for call in recording.during(phases[-1]) if call.name == "sendto"}
    links.discard(recording.keeper_port)
    faults = sent = without_disk = 0
    has_synced = True
    for calls in rounds(it for it in recording.calls if it.time >= phases[0].start)[1:-1]:
        sends = Counter(
            it.peer
            for it in calls
            if it.name == "sendto" and it.size == _native.DATAGRAM_BYTES and it.peer in links
            for _ in range(it.datagrams)
        )
        is_tick = any(it.name == "pread64" for it in calls)
        faults += not bursts.issuperset(sends.values())
        if in_step and (sends or is_tick):
            faults += len(sends) != len(rates)
            without_disk += not is_tick
        for call in calls:
            has_synced |= call.name == "fdatasync"
            if call.name == "pread64":
                faults += 0 if has_synced else without_disk
                has_synced, without_disk = False, 0
        sent += sends.total()
    most = sum(rate * (phases[-1].end - phases[0].start) + 2 * max(bursts) for rate in rates)
    evidence = f"{sent:,} sent where the rates allow {most:,.0f}; {faults} rounds out of step"
    return Finding(
        "a fixed number of datagrams a tick on each link",
        faults == 0 and 0 < sent <= most,
        evidence,
    )


def no_disk_traffic(recording: Recording) -> Finding:
    calls = sum(call.name in DISK for call in recording.calls)
    return Finding("no disk traffic without a store", not calls, f"{calls:,} disk calls")


def disk_pattern(recording: Recording) -> Finding:
    """The calls, sizes and write offsets are predicted from the first offset alone."""
    store = recording.manifest.store_geometry()
    calls = [call for call in recording.calls if recording.is_stores(call)]
    actual = [(it.name, it.size, it.offset if it.name == "pwrite64" else None) for it in calls]
    slot = ((calls[1].offset or 0) - FIRST_SLOT) // BLOCK_BYTES if len(calls) > 1 else 0
    predicted: list[tuple[str, int, int | None]] = []
    while len(predicted) < len(actual):
        predicted += [
            ("pread64", BLOCK_BYTES, None),
            ("pwrite64", BLOCK_BYTES, FIRST_SLOT + slot * BLOCK_BYTES),
        ]
        slot = (slot + 1) % (2 * store.epoch_blocks)
    wrong = sum(mine != theirs for mine, theirs in zip(predicted, actual, strict=False))
    evidence = f"{len(actual) - wrong:,} of {len(actual):,} calls as predicted"
    return Finding(
        "the store's reads and writes follow the tick count alone",
        bool(actual) and not wrong,
        evidence,
    )


def datagram_rate(recording: Recording) -> Finding:
    """For a runtime whose rounds the host cannot see."""
    manifest, seconds = recording.manifest, recording.phases[-1].end - recording.phases[0].start
    rates = [manifest.rate(role) for role in [*manifest.parties, *manifest.groups]]
    rates += [recording.keeper_rate] * manifest.has_store
    most = sum(rate * seconds + 2 * _native.link_cadence(rate)[0] for rate in rates)
    sent = sum(call.name == "sendto" for call in recording.calls)
    evidence = f"{sent:,} sent where the rates allow {most:,.0f}"
    return Finding("no more datagrams than the rates allow", 0 < sent <= most, evidence)


def cached_disk_pattern(recording: Recording) -> Finding:
    """Behind a page cache the writes come in bursts, but still in the order of the ticks."""
    blocks = 2 * recording.manifest.store_geometry().epoch_blocks
    writes = _store_writes(recording)
    slots = [(offset - FIRST_SLOT) // BLOCK_BYTES for offset in writes]
    wrong = sum(after != (before + 1) % blocks for before, after in pairwise(slots))
    phases = [Counter(it.name for it in recording.during(phase)) for phase in recording.phases]
    others = (
        f"{what} in each phase: {', '.join(str(it[name]) for it in phases)}"
        for name, what in (("pread64", "reads"), (EXT4_WRITE, "ext4's own writes"))
    )
    evidence = "; ".join([f"{len(slots) - wrong:,} of {len(slots):,} blocks as predicted", *others])
    return Finding("writes follow the tick count alone", bool(slots) and not wrong, evidence)


def fresh_writes(recording: Recording) -> Finding:
    writes = [call.start for call in recording.calls if call.name == "pwrite64"]
    repeats = len(writes) - len(set(writes))
    return Finding(
        "every write is fresh ciphertext",
        bool(writes) and not repeats,
        f"{repeats} repeats in {len(writes):,}",
    )


def single_reads(recording: Recording) -> Finding:
    epochs = _epochs(recording)
    repeats = sum(len(slots) - len(set(slots)) for slots in epochs)
    return Finding(
        "no block is read twice in an epoch",
        bool(epochs) and not repeats,
        f"{repeats} repeats in {len(epochs)} epochs",
    )


def random_reads(recording: Recording) -> Finding:
    """Looks for an uneven spread, an order in time, runs, and an echo of an earlier epoch."""
    slots = recording.manifest.store_geometry().epoch_blocks
    epochs = [np.array(it) / slots for it in _epochs(recording) if len(it) >= 64]
    scores = [abs(it.mean() - 0.5) * math.sqrt(12 * len(it)) for it in epochs]
    pairs = [(it, np.arange(len(it))) for it in epochs] + [(it[1:], it[:-1]) for it in epochs]
    pairs += [*pairwise(epochs), *zip(epochs, epochs[2:], strict=False)]
    for first, second in pairs:
        length = min(len(first), len(second))
        scores.append(abs(np.corrcoef(first[:length], second[:length])[0, 1]) * math.sqrt(length))
    worst = float(np.max(scores)) if scores else math.nan
    evidence = f"the worst of {len(scores)} statistics is {worst:.1f} standard deviations out"
    return Finding("read offsets look uniformly random", worst < _DEVIATIONS, evidence)


def _store_writes(recording: Recording) -> list[int]:
    calls = (it for it in recording.calls if it.name == "pwrite64" and recording.is_stores(it))
    return [it.offset or 0 for it in calls]


def _epochs(recording: Recording) -> list[list[int]]:
    """The slots read in each epoch, counted from the start of their region."""
    slots = recording.manifest.store_geometry().epoch_blocks
    offsets = [call.offset or 0 for call in recording.calls if call.name == "pread64"]
    read = [(offset - FIRST_SLOT) // BLOCK_BYTES % slots for offset in offsets]
    # The recording may begin within an epoch, which the place of the first write tells.
    first = next(iter(_store_writes(recording)), FIRST_SLOT)
    starts = range(-((first - FIRST_SLOT) // BLOCK_BYTES % slots), len(read), slots)
    return [read[max(start, 0) : start + slots] for start in starts]


def measurements(recording: Recording) -> Iterator[str]:
    """What depends on the machine, and what the promises leave visible."""
    yield "\nphase            jobs  datagrams/s      blocks/s  gap p50  gap p99  memory calls"
    shows_disk_ticks = recording.runtime != "sgx-lkl" and recording.manifest.has_store
    rates, beat = [], "pread64" if shows_disk_ticks else "sendto"
    for phase in recording.phases:
        calls, seconds = recording.during(phase), phase.end - phase.start
        names = Counter(call.name for call in calls)
        rates.append(sum(it.datagrams for it in calls if it.name == "sendto") / seconds)
        gaps = np.diff([call.time for call in calls if call.name == beat] or [0, 0]) * 1000
        yield (
            f"{phase.name:15} {len(phase.jobs):5} {rates[-1]:12,.0f} "
            f"{names['pwrite64'] / seconds:13,.0f} {np.median(gaps):5.2f} "
            f"ms {np.percentile(gaps, 99):5.2f} ms "
            f"{sum(names[name] for name in MEMORY):13,}"
        )
    if min(rates) < _STEADY * max(rates):
        yield (
            f"WARNING: the packet rate differed by {1 - min(rates) / max(rates):.0%} between "
            "phases, and a host could see that.\nThis machine missed ticks: give the evaluator a "
            "core of its own, or lower the rates."
        )
    yield "Timing depends on this machine and on strace. The processor's caches and page faults"
    yield "do show when there is work; the promises cover disk and network only.\n"
