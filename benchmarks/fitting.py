"""Regressions: their accuracy, and a logistic fit beside statsmodels and MPyC."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from hushgate.party import Party

from benchmarks import designs
from benchmarks.deployed import deployed, megabytes, seconds_of
from benchmarks.mpyc_logistic import STEPS
from benchmarks.run import Run, duration, table, times

ORDER = 54
PARTIES, PREDICTORS, ROWS, FEW_ROWS, SEEDS = ("alice", "bob", "carol"), 10, 100_000, 100, 10
_NAMES = [f"x{at}" for at in range(PREDICTORS)]
SOURCE = f"""
from hushgate.authoring import Bool, Fixed, logistic_regression, statistics

@statistics
def fit(y: Bool, {", ".join(f"{it}: Fixed(-10, 10, 4)" for it in _NAMES)}):
    model = logistic_regression(y, [{", ".join(_NAMES)}])
    return {{"coefficients": model.coefficients, "standard_errors": model.standard_errors}}
"""
FUNCTION = """
    [functions.fit]
    circuit = "fit.py"
    rows = {{ alice = {0}, bob = {0}, carol = {0} }}
    outputs = {{ coefficients = ["alice"], standard_errors = ["alice"] }}
"""


def measure(run: Run) -> str:
    headings = ["Rows of each party", "Whole job", "Evaluation", "Memory", "Largest error"]
    speeds = [_speed(run, rows) for rows in (FEW_ROWS, ROWS)]
    return f"""
## Fitting

The error is the largest difference from statsmodels among a fit's coefficients and standard
errors: absolute, or relative where they are over 1. Each column is declared
over ten times as wide as its values. A seeded design has 400 rows and four columns of scales from
0.01 to a million; one is up to 10,000 deviations from zero, and two differ by as little as 1 part
in 10,000.

{table(["Data", "Fit", "Designs", "Fitted", "Largest error"], _accuracy())}

A logistic fit of {PREDICTORS} predictors for three parties, through a live evaluator with the
default settings. The whole job is from data frames to coefficients, with the parties sending in
turn; the evaluation is from the last input on. statsmodels fits the pooled rows in the clear. MPyC
runs three parties on the same cores with {STEPS} Newton steps, on columns of unit size, and gives
no standard errors. It needs no trusted hardware, but an honest majority.

{table([*headings, "Against statsmodels", "Against MPyC"], speeds)}
"""


def _accuracy() -> list[list[str]]:
    rows = []
    for is_logistic, kind in ((False, "linear"), (True, "logistic")):
        public = [it for it in designs.public() if it.is_logistic == is_logistic]
        seeded = [designs.seeded(it, is_logistic=is_logistic) for it in range(SEEDS)]
        titles = "statsmodels' " + ", ".join(it.name for it in public), "seeded"
        for title, group in zip(titles, (public, seeded), strict=True):
            fits = [(it, it.source().evaluate([it.frame])) for it in group]
            errors = [it.error(found) for it, found in fits if found["status"] == "fitted"]
            rows.append([title, kind, f"{len(group)}", f"{len(errors)}", f"{max(errors):.0e}"])
    return rows


def _speed(run: Run, rows: int) -> list[str]:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3 * rows, PREDICTORS)).round(4)
    y = rng.random(len(x)) < 1 / (1 + np.exp(0.5 - x @ rng.normal(size=PREDICTORS) / 2))
    frame = pd.DataFrame({"y": y, **dict(zip(_NAMES, x.T, strict=True))})
    design = designs.Design("", frame.astype(float), is_logistic=True)
    (run.scratch / "fit.py").write_text(SOURCE)
    with deployed(run, FUNCTION.format(rows), PARTIES) as rehearsal:
        parties: list[Party] = [rehearsal.parties[it] for it in PARTIES]
        start = time.perf_counter()
        for at, party in enumerate(parties):
            party.submit("fit", "1", frame[at * rows : (at + 1) * rows], wait=False)
        sent, found = time.perf_counter(), parties[0].result("fit", "1")
        end, memory = time.perf_counter(), megabytes(rehearsal)
    clear = min(seconds_of(design.expected) for _ in range(3))
    cells = [f"{rows:,}", duration(end - start), duration(end - sent), f"{memory:.0f} MB"]
    cells += [f"{design.error(found):.0e}", f"{times((end - sent) / clear)} its {duration(clear)}"]
    if rows > FEW_ROWS:
        return [*cells, "not run"]
    peer = _mpyc(run, np.column_stack([y, np.ones(len(x)), x]))
    error = np.abs(peer["coefficients"] - design.expected().params).max()
    ratio = times((end - start) / peer["seconds"])
    return [*cells, f"{ratio} its {duration(peer['seconds'])}; its error is {error:.0e}"]


def _mpyc(run: Run, rows: Any) -> Any:
    np.save(file := run.scratch / "rows.npy", rows)
    script = Path(__file__).with_name("mpyc_logistic.py")
    command = [sys.executable, str(script), "-M3", "--no-log", str(file)]
    return json.loads(subprocess.check_output(command, text=True, timeout=900))
