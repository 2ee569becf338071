"""A deployment under the software runtime, for the sections that measure whole jobs."""

import logging
import re
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
from hushgate._native import SecretKey, link_cadence
from hushgate.trial.local import evaluator_of
from hushgate.trial.rehearsal import Rehearsal, rehearsing
from hushgate.trial.relay import Sighting

from benchmarks.run import Run

TUNNEL_BYTES = 1200


def deployed(
    run: Run,
    tables: str,
    parties: Sequence[str] = ("alice", "bob"),
    top: str = "",
    workers: int | None = None,
) -> AbstractContextManager[Rehearsal]:
    logging.getLogger("hushgate").setLevel(logging.ERROR)
    keys = "".join(f'{name} = "{SecretKey.generate().public}"\n' for name in parties)
    path = run.scratch / "deployment.toml"
    path.write_text(f'provider = "{SecretKey.generate().public}"\n{top}\n[parties]\n{keys}{tables}')
    return rehearsing(path, [] if workers is None else ["env", f"HUSHGATE_WORKERS={workers}"])


def two_party(name: str, circuit: Path, max_rows: int = 1) -> str:
    return f"""
        [functions.{name}]
        circuit = "{circuit.name}"
        inputs = {{ in0 = "alice", in1 = "bob" }}
        outputs = {{ out0 = ["bob"] }}
        max_rows = {max_rows}
    """


def megabytes(rehearsal: Rehearsal, field: str = "VmHWM") -> float:
    """The evaluator's resident memory: at its peak or, with VmRSS, now."""
    status = Path(f"/proc/{evaluator_of(rehearsal.process.pid)}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) * 1024 / 1e6


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def gaps(seen: Iterable[Sighting], rate: int) -> list[str]:
    """Of the evaluator's datagrams: the share of ticks kept, and three gaps in ticks."""
    times: dict[int, list[float]] = {}
    for sighting in seen:
        if not sighting.inbound:
            times.setdefault(sighting.peer, []).append(sighting.time)
    burst = link_cadence(rate)[0]
    ticks = np.concatenate([np.diff(own[::burst]) for own in times.values()]) * rate / burst
    return [
        f"{1 / ticks.mean():.1%}",
        *(f"{it:.2f}" for it in np.percentile(ticks, [50, 99])),
        f"{ticks.max():.1f}",
    ]


GAP_HEADINGS = ["Ticks kept", "Median gap, in ticks", "99th percentile", "Longest"]
