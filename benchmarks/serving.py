"""scikit-learn's default models as circuits: how true to the original, how large and how fast."""

import time
import warnings
from collections.abc import Callable
from typing import Any

import hushgate
import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from benchmarks.deployed import deployed, seconds_of
from benchmarks.run import Run, duration, table

ORDER = 55

_DATA = {"Breast cancer": load_breast_cancer, "Digits": load_digits}
_MODELS = {
    "logistic regression": LogisticRegression,
    "forest of 100 trees": RandomForestClassifier,
    "gradient boosting": GradientBoostingClassifier,
    "network": MLPClassifier,
}
_JOB_ROWS = 10_000
_PACKETS_PER_SECOND = 10_000


def measure(run: Run) -> str:
    rows = [
        [f"{data}, {name}", *_measured(run, load, model(random_state=0))]
        for data, load in _DATA.items()
        for name, model in _MODELS.items()
    ]
    headings = ["Model", "Same class", "Gates", "Parameters", "Compiling", "Rows a second"]
    return f"""
## Serving models

scikit-learn's models with their default settings, fitted on 60% of each data set with no scaler.
Those rows are the import's sample, and nothing is declared. The class is compared on the other 40%,
through a live evaluator. Rows a second are by the clock, for one job of
{_JOB_ROWS:,} rows from the client's data frame to its labels, with the parameters stored and
granted, over links of {_PACKETS_PER_SECOND:,} packets a second.

{table(headings, rows)}
"""


def _measured(run: Run, load: Callable[..., Any], model: Any) -> list[str]:
    frame, classes = load(return_X_y=True, as_frame=True)
    train, held_out, known, _ = train_test_split(frame, classes, test_size=0.4, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        model.fit(train, known)
    imported = hushgate.import_model(
        model, run.scratch / "served.py", sample=train, accept_labels=True
    )
    start = time.process_time()
    circuit = hushgate.load_circuit(imported.source)
    compiling = time.process_time() - start
    (run.scratch / "served.hgc").write_bytes(circuit.netlist)
    imported.source.unlink()

    inputs = ", ".join(f'{port.name} = "client"' for port in circuit.inputs[1:])
    tables = f"""
        [functions.served]
        circuit = "served.hgc"
        inputs = {{ parameters = "owner", {inputs} }}
        outputs = {{ prediction = ["client"] }}
        max_rows = {_JOB_ROWS}

        [network]
        packets_per_second = {_PACKETS_PER_SECOND}
    """
    with deployed(run, tables, ("owner", "client")) as rehearsal:
        owner, client = rehearsal.parties["owner"], rehearsal.parties["client"]
        owner.inputs.put("model", "served", {"parameters": np.load(imported.parameters)})
        owner.inputs.grant("model", ["served"], rows=2 * _JOB_ROWS)
        same = client.submit("served", "held-out", held_out)["prediction"] == model.predict(
            held_out
        )
        many = held_out.sample(_JOB_ROWS, replace=True, random_state=0)
        seconds = seconds_of(lambda: client.submit("served", "many", many))
    return [
        f"{same.sum()} of {len(same)}, {same.mean():.1%}",
        f"{circuit.gates:,}",
        f"{imported.parameters.stat().st_size / 1000:,.1f} kB",
        duration(compiling),
        f"{_JOB_ROWS / seconds:,.0f}",
    ]
