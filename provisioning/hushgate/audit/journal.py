"""The journal's writes, and the syncs that it shares with the store, while links are open."""

from bisect import bisect_right
from itertools import pairwise
from statistics import median

from hushgate import _native
from hushgate.audit.finding import Finding
from hushgate.audit.recording import BLOCK_BYTES, FIRST_SLOT, Recording
from hushgate.audit.trace import Call

Wait = tuple[int, int]
"""Two places in the trace, between which there must be a sync."""


def journal_order(recording: Recording) -> Finding:
    store, start = recording.manifest.store, recording.journal_start + BLOCK_BYTES
    ring = _native.journal_file_bytes(store.journal_bytes) - BLOCK_BYTES
    calls = [it for it in recording.calls if recording.is_journals(it)]
    first = (calls[0].offset or 0) - start if calls else 0
    right = sum(
        (it.name, it.size, it.offset)
        == ("pwrite64", BLOCK_BYTES, start + (first + index * BLOCK_BYTES) % ring)
        for index, it in enumerate(calls)
    )
    return Finding(
        "the journal is written round and round, and never read",
        0 < right == len(calls),
        f"{right:,} of {len(calls):,} calls as predicted",
    )


def journal_pace(recording: Recording) -> Finding:
    """No faster than its ticks, and in every phase as soon as the clock and the last sync allow."""
    blocks, tick = recording.manifest.store.journal_blocks, _native.JOURNAL_TICK_SECONDS
    holds, rates = True, []
    for phase in recording.phases:
        calls, seconds = recording.during(phase), phase.end - phase.start
        writes = [index for index, it in enumerate(calls) if recording.is_journals(it)]
        pauses = (calls[first:last] for first, last in pairwise([0, *writes, len(calls)]))
        late = [_late_rounds(it, tick) for it in pauses if _has_sync(it)]
        holds &= 0 < len(writes) <= blocks * (seconds / tick + 2)
        holds &= bool(late) and median(late) <= recording.most_late_rounds
        rates.append(f"{len(writes) / seconds:,.0f}")
    evidence = f"{', '.join(rates)} blocks a second in the phases, of at most {blocks / tick:,.0f}"
    return Finding("the journal keeps its pace, busy or idle", holds, evidence)


def syncs(recording: Recording) -> Finding:
    """The host cannot tell whose a sync is, so each must fit a wait of the store's or journal's."""
    calls = [it for it in recording.calls if it.time >= recording.phases[0].start]
    made = [index for index, it in enumerate(calls) if it.name == "fdatasync"]
    store = recording.manifest.store_geometry()
    own = [index for index, it in enumerate(calls) if recording.is_stores(it)]

    def ends_stretch(call: Call) -> bool:
        slot = ((call.offset or 0) - FIRST_SLOT) // BLOCK_BYTES + 1
        return call.name == "pwrite64" and slot % store.epoch_blocks % store.sync_blocks == 0

    of_store = [(first, last) for first, last in pairwise(own) if ends_stretch(calls[first])]
    writes = [index for index, it in enumerate(calls) if recording.is_journals(it)]
    between, blocks = [*pairwise(writes)], recording.manifest.store.journal_blocks
    # The recording cuts into a wait of each, at both ends, and into one of the journal's ticks.
    inner = (max(own[:1] + writes[:1], default=0), min(own[-1:] + writes[-1:], default=0))
    faults = min(_misfits(of_store + between[it::blocks], made, inner) for it in range(blocks))
    evidence = f"{len(made):,} syncs, with {faults} missing or out of place"
    return Finding("syncs follow the tick counts alone", bool(made) and not faults, evidence)


def _misfits(waits: list[Wait], made: list[int], inner: Wait) -> int:
    """The wait that ends first takes the first sync that it can."""
    unused, unmet = [*made], 0
    for first, last in sorted(waits, key=lambda it: it[1]):
        place = bisect_right(unused, first)
        if place < len(unused) and unused[place] < last:
            del unused[place]
        else:
            unmet += 1
    return unmet + sum(inner[0] < it < inner[1] for it in unused)


def _has_sync(calls: list[Call]) -> bool:
    return any(it.name == "fdatasync" for it in calls)


def _late_rounds(pause: list[Call], tick: float) -> int:
    """Those that began over a tick after the first sync had ended."""
    ended = next(index for index, it in enumerate(pause) if it.name == "fdatasync")
    rounds = [it.time for it in pause[ended:] if it.name == "ppoll"]
    return sum(it > rounds[0] + tick for it in rounds)
