"""The datagrams between the evaluator and its keeper, while links are open."""

from collections.abc import Iterator
from itertools import pairwise

from hushgate import _native
from hushgate.audit.finding import Finding
from hushgate.audit.recording import Phase, Recording
from hushgate.audit.trace import Call, rounds

# A keeper hears of the faster rate in a message, so it may lag when the first link has just opened.
_SETTLING_SECONDS = 0.25


def keeper_link(recording: Recording) -> Finding:
    """Each end sends whole bursts of one size, no faster than the rate, and leaves none out."""
    rate, port = recording.keeper_rate, recording.keeper_port
    burst = _native.link_cadence(rate)[0]
    # A new keeper also calls its own address, until it finds that it is its own.
    peers = {it.peer for it in recording.keepers_calls if it.name == "sendto"} - {port}
    ends = {"to": (recording.calls, {port}), "from": (recording.keepers_calls, peers)}
    faults, evidence = 0, []
    for way, (calls, others) in ends.items():
        rates = []
        for phase in _settled(recording.phases):
            own = [it for it in calls if phase.start <= it.time < phase.end]
            whole = [it for it in rounds(own)[1:-1] if it]
            sent = [sum(_datagrams(it, others)) for it in whole]
            seconds = phase.end - phase.start
            faults += sum(it not in (0, burst) for it in sent)
            faults += not 0 < sum(sent) <= rate * seconds + 2 * burst
            ticks = [0, *(index for index, it in enumerate(sent) if it), len(sent)]
            late = (_late_rounds(whole[a:b], burst / rate) for a, b in pairwise(ticks))
            faults += sum(it > recording.most_late_rounds for it in late)
            rates.append(f"{sum(sent) / seconds:,.0f}")
        evidence.append(f"{', '.join(rates)} a second {way} it")
    return Finding(
        "a fixed number of datagrams a tick on the keeper's link",
        not faults,
        f"{' and '.join(evidence)} in the phases, of at most {rate:,}; {faults} rounds out of step",
    )


def _late_rounds(until_next: list[list[Call]], tick: float) -> int:
    """Of a round that sent and the silent ones after it, those that began past the next tick."""
    return sum(it[0].time > until_next[0][-1].time + tick for it in until_next)


def _settled(phases: list[Phase]) -> list[Phase]:
    first, *others = phases
    return [Phase(first.name, first.start + _SETTLING_SECONDS, first.end, first.jobs), *others]


def _datagrams(calls: list[Call], peers: set[int | None]) -> Iterator[int]:
    for it in calls:
        if it.name == "sendto" and it.size == _native.DATAGRAM_BYTES and it.peer in peers:
            yield it.datagrams
