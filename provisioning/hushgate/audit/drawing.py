"""The audit's picture: when the work happened, and what the host saw meanwhile."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from hushgate.audit.recording import BLOCK_BYTES, Recording
from hushgate.errors import HushgateError
from hushgate.saving import replacing

_BIN_SECONDS = 0.25
_BLUE, _ORANGE, _GREY = "#1f5fa8", "#d9730d", "#555555"


def draw(recording: Recording, path: Path) -> None:
    start, end = recording.phases[0].start, recording.phases[-1].end
    calls = [call for call in recording.calls if call.time >= start]
    figure = Figure(figsize=(9, 5.6), layout="constrained")
    work, packets, disk = figure.subplots(3, sharex=True, height_ratios=[1, 2, 3])

    work.set_title("What really happened", loc="left")
    work.set(yticks=[], ylabel="jobs", ylim=(0, 1.7), xlim=(0, end - start))
    for phase in recording.phases:
        spans = [(began - start, ended - began) for began, ended in phase.jobs]
        work.broken_barh(spans, (0, 1), color=_GREY, linewidth=0.4)
        work.text((phase.start + phase.end) / 2 - start, 1.15, phase.name, ha="center")
        for axes in (work, packets, disk):
            axes.axvline(phase.start - start, color="#bbbbbb", linewidth=0.8)

    packets.set_title("What the host saw on the network", loc="left")
    edges = np.arange(0, end - start, _BIN_SECONDS)
    highest = 1.0
    for name, label, colour, style in (
        ("sendto", "from the evaluator", _BLUE, "-"),
        ("recvfrom", "to the evaluator", _ORANGE, "--"),
    ):
        times = [call.time - start for call in calls if call.name == name and call.peer]
        rates = np.histogram(times, edges)[0] / _BIN_SECONDS
        packets.stairs(rates, edges, baseline=None, label=label, color=colour, linestyle=style)
        highest = max(highest, rates.max())
    packets.set(ylabel="datagrams a second", ylim=(0, 1.25 * highest))
    packets.legend(loc="lower right", bbox_to_anchor=(1, 0.95), ncols=2, frameon=False)

    disk.set_title("What the host saw on the disk", loc="left")
    of_store = [call for call in calls if recording.is_stores(call)]
    for own, label, colour in (
        ([call for call in of_store if call.name == "pread64"], "reads", _BLUE),
        ([call for call in of_store if call.name == "pwrite64"], "writes", _ORANGE),
        ([call for call in calls if recording.is_journals(call)], "the journal's writes", _GREY),
    ):
        blocks = [(call.offset or 0) // BLOCK_BYTES for call in own]
        disk.plot(
            [call.time - start for call in own],
            blocks,
            ".",
            markersize=1.2,
            color=colour,
            label=label,
        )
    disk.set(xlabel="seconds", ylabel="block")
    disk.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=3, frameon=False, markerscale=8)

    try:
        with replacing(path, private=False) as file:
            figure.savefig(file, format=path.suffix[1:] or "png", dpi=110, metadata=None)
    except ValueError as error:
        raise HushgateError(f"{path}: {error}") from None
