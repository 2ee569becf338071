"""From a trained model to a source and its parameters, checked against the original."""

import logging
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hushgate import saving
from hushgate._native import MOST_GATES, MOST_WIRES
from hushgate.authoring.models.parameters import WORD_BITS
from hushgate.authoring.sources import load_circuit
from hushgate.circuits.circuit import Circuit
from hushgate.circuits.served import PARAMETERS
from hushgate.errors import HushgateError
from hushgate.models import agreement, commitments, ensembles, interface, networks, reading, samples
from hushgate.models import source as sources
from hushgate.models.interface import PREDICTION, PROBABILITIES, Column
from hushgate.models.plan import WIDTHS, Plan
from hushgate.models.report import ImportedModel
from hushgate.models.trained import Link, Network, Probabilities, Trained
from hushgate.ports import Array, Port
from hushgate.ports.types import Category, Number, PortType

_MADE_UP_ROWS, _MOST_COMPARED_ROWS = 1000, 5000
_FEWEST_BITS, _USUAL_BITS = 4, 16
_MANY_WEIGHTS = 2000
"""Above this, the gates that a narrower width saves are worth having."""

_log = logging.getLogger("hushgate")


def import_model(
    model: Any,
    source: Path | str,
    *,
    sample: Any = None,
    types: Mapping[str, PortType] | None = None,
    bits: int | None = None,
    depth: int | None = None,
    leaves: int | None = None,
    probabilities: bool = False,
    tolerance: float = agreement.DEFAULT_TOLERANCE,
    accept_labels: bool = False,
) -> ImportedModel:
    """Writes a public `source`, such as risk.py, and the secret risk.parameters.npy beside it.

    `model` is a fitted scikit-learn estimator or pipeline, or the path of an ONNX file. Each input
    gets its type from `types`, or else from the rows in `sample`. `bits` fixes the width of weights
    and leaves, and `depth` and `leaves` the size that trees are padded to. With
    `probabilities`, a classifier also gives one for each class.

    It fails if the circuit disagrees with the original on over `tolerance` of the rows, a share
    from 0 to 1. Labels become public, so it also fails unless they are in `types`, or you give
    `accept_labels`. Print the result.
    """
    path, declared = Path(source), dict(types or {})
    _require_destination(path)
    if bits is not None and not _FEWEST_BITS <= bits <= WIDTHS[-1]:
        raise HushgateError(f"`bits=` is from {_FEWEST_BITS} to {WIDTHS[-1]}")
    if not 0 <= tolerance <= 1:
        raise HushgateError("`tolerance=` is a share of the rows, from 0 to 1: 0.02 is 2%")
    trained, rows, truths = reading.read(model), None, frozenset[int]()
    if sample is None:
        trained = trained.as_served()
    else:
        trained, rows, truths = samples.read(trained, sample)
    wanted = _probabilities(trained) if probabilities else None
    link = wanted.link if wanted else None
    columns = interface.columns(trained, declared, rows, truths)
    rng = np.random.default_rng(0)
    rows = rows or [it.made_up(rng, _MADE_UP_ROWS) for it in columns]
    rows, ports = _with_declared_labels(columns, rows), _ports(columns)
    given = _by_port(columns, [it.rounded(own) for it, own in zip(columns, rows, strict=True)])
    for name, kind in ports.items():
        Port.typed(name, kind).encode_column(given[name])

    compared = rng.permutation(len(rows[0]))[:_MOST_COMPARED_ROWS]
    compared_rows = [it[compared] for it in rows]
    prediction, expected = _original(trained, declared.get(PREDICTION), compared_rows)
    inferred = {it.name: ports[it.name] for it in columns if not it.is_declared}
    inferred |= {} if PREDICTION in declared else {PREDICTION: prediction}
    if not accept_labels:
        _require_accepted(inferred)
    inputs = {name: values[compared] for name, values in given.items()}
    for plan in _plans(trained, columns, rows, prediction, link, bits, depth, leaves):
        text, tag = sources.write(interface.identifier(path.stem), ports, plan, prediction, link)
        circuit, parameters = _compiled(text, path), plan.parameters(tag)
        found = circuit.evaluate({PARAMETERS: parameters, **inputs})
        share_errors = None
        if wanted:
            share_errors = abs(found[PROBABILITIES].astype(float) - wanted.predict(compared_rows))
        predicted = found[PREDICTION].reshape(len(compared), -1)
        outcome = agreement.compare(predicted, expected, prediction, share_errors)
        if outcome.is_within(tolerance):
            break
    else:
        raise agreement.refusal(outcome, plan.shape, tolerance)

    secret, commitment = _save(path, text, parameters)
    return ImportedModel(
        path,
        secret,
        commitment,
        circuit.hash,
        circuit.gates,
        plan.shape,
        {name: sources.declaration(kind) for name, kind in inferred.items()},
        _rounded(columns, rows),
        rows_are_made_up=sample is None,
        **asdict(outcome),
    )


def _require_accepted(inferred: Mapping[str, PortType]) -> None:
    """Classes that are only numbered say nothing of anyone."""
    listed = [
        f"  {name}: {sources.declaration(kind)}"
        for name, kind in inferred.items()
        if isinstance(kind, Category)
        and not (name == PREDICTION and kind.values == list(range(len(kind.labels))))
    ]
    if listed:
        raise HushgateError(
            "the source is public, and would show these labels from your data, even one that only "
            "one person has:\n" + "\n".join(listed) + "\nDeclare the labels to show with `types=`, "
            "or accept these with `accept_labels=True`"
        )


def _require_destination(path: Path) -> None:
    if path.suffix != ".py":
        raise HushgateError(f"{path}: the name of a source ends in .py")
    if not path.parent.is_dir():
        raise HushgateError(f"{path}: the folder {path.parent} does not exist")
    # The script that fitted the model could well have the same name.
    if path.is_file() and b"\nfrom hushgate.authoring.models import" not in path.read_bytes():
        raise HushgateError(f"{path} exists and is not a model's source; choose another name")


def _probabilities(trained: Trained) -> Probabilities:
    if not trained.probabilities:
        raise HushgateError(
            "this model has no probabilities that a circuit can give; leave out `probabilities=`. "
            "docs/guide/serving.md lists the classifiers that have them"
        )
    return trained.probabilities


def _with_declared_labels(columns: Sequence[Column], rows: Sequence[Array]) -> list[Array]:
    """No caller can give a label that its owner has left out, so its rows are not compared."""
    kept = np.ones(len(rows[0]), bool)
    for column, values in zip(columns, rows, strict=True):
        if isinstance(column.kind, Category) and column.is_declared:
            kept &= column.integers(values).any(axis=1) | pd.isna(values)
    if not kept.any():
        raise HushgateError("no row of the sample has only labels that `types=` declares")
    return [it[kept] for it in rows]


def _ports(columns: Sequence[Column]) -> dict[str, PortType]:
    if columns[0].is_element:
        return {columns[0].name: columns[0].port_type[len(columns)]}
    return {it.name: it.port_type for it in columns}


def _by_port(columns: Sequence[Column], rows: Sequence[Array]) -> dict[str, Array]:
    if columns[0].is_element:
        return {columns[0].name: np.column_stack(rows)}
    return {it.name: own for it, own in zip(columns, rows, strict=True)}


def _rounded(columns: Sequence[Column], rows: Sequence[Array]) -> dict[str, int]:
    return {
        it.name: it.kind.places
        for it, own in zip(columns, rows, strict=True)
        if isinstance(it.kind, Number) and not np.array_equal(it.rounded(own), own, equal_nan=True)
    }


def _original(
    trained: Trained, declared: PortType | None, rows: Sequence[Array]
) -> tuple[Number | Category, Array]:
    """The prediction's type, and what the original predicts in that type."""
    try:
        expected = trained.predict(rows).reshape(len(rows[0]), -1)
    except (ValueError, TypeError) as error:
        raise HushgateError(f"the original model refuses these rows: {error}") from None
    outputs = trained.predictor.outputs
    if trained.labels is not None:
        own = interface.category(trained.labels, "the model's classes")
        positions = np.array([list(trained.labels).index(it) for it in expected.ravel().tolist()])
        is_numbered = list(trained.labels) == list(range(len(own.labels)))
        if declared not in (None, own) and not (is_numbered and isinstance(declared, Category)):
            raise HushgateError(
                "this model has labels of its own, so the prediction's type can only be "
                f"{sources.declaration(own)}"
            )
        declared = declared or own
    elif not np.isfinite(expected).all():
        raise HushgateError("the original model predicts values that are not finite")
    elif isinstance(declared, Category):
        positions = expected.argmax(axis=1) if outputs > 1 else (expected[:, 0] > 0).astype(int)
    else:
        kind = declared or interface.prediction_type(expected)
        if (
            not isinstance(kind, Number)
            or kind.shape
            or kind.maybe
            or not 0 < kind.high - kind.low < 1 << 52
        ):
            raise HushgateError(
                "a prediction's type is a Category, or a Range or Fixed of up to 15 digits"
            )
        return kind[outputs] if outputs > 1 else kind, expected.astype(np.float64)
    assert isinstance(declared, Category)
    if len(declared.labels) != max(outputs, 2):
        raise HushgateError(
            f"the model scores {max(outputs, 2)} classes, but has {len(declared.labels)} labels"
        )
    return declared.element, np.array(declared.values, object)[positions, None]


def _plans(
    trained: Trained,
    columns: Sequence[Column],
    rows: Sequence[Array],
    prediction: Number | Category,
    link: Link | None,
    bits: int | None,
    depth: int | None,
    leaves: int | None,
) -> Iterator[Plan]:
    """From the least width that seems close enough, to the greatest that fits a circuit."""
    predictor, least = trained.predictor, _USUAL_BITS
    at_width: Callable[[int], Plan]
    if isinstance(predictor, Network):
        if depth is not None or leaves is not None:
            raise HushgateError("`depth=` and `leaves=` are for trees; leave them out")
        at_width = partial(
            networks.plan, predictor, trained.features, columns, rows, prediction, link
        )
        if sum(it.weights.size for it in predictor.layers) > _MANY_WEIGHTS:
            least = WIDTHS[0]
    else:
        planner = ensembles.Planner(
            predictor, trained.features, columns, rows, prediction, link, depth, leaves
        )
        if bits is None and (votes := planner.plan_votes()):
            yield _require_room(votes, columns)
            return
        at_width = planner.plan_sums
    first, *wider = [bits] if bits else [it for it in WIDTHS if it >= least]
    plan = _require_room(at_width(first), columns)
    for width in wider:
        if plan.error <= 1:
            yield plan
        try:
            following = _require_room(at_width(width), columns)
        except HushgateError:
            if plan.error <= 1:
                return
            break
        plan = following
    yield plan


def _require_room(plan: Plan, columns: Sequence[Column]) -> Plan:
    wires = plan.length * WORD_BITS + sum(it.kind.bits for it in columns)
    for needed, most, what in (
        (wires, MOST_WIRES, "input wires"),
        (plan.gates, MOST_GATES, "gates"),
    ):
        if needed > most:
            raise HushgateError(
                f"{plan.shape}, needs about {needed:,} {what}, and a source has up to {most:,}; "
                "fit a smaller model, or give fewer `bits=`"
            )
    return plan


def _compiled(text: str, destination: Path) -> Circuit:
    """As a party will: from a file, and within the time that a source has."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model.py")).write_text(text, "utf-8")
        try:
            return load_circuit(path)
        except HushgateError as error:
            raise HushgateError(f"{error}".replace(f"{path}", f"{destination}")) from None


def _save(path: Path, text: str, parameters: Array) -> tuple[Path, str]:
    secret, is_replaced = path.with_suffix(".parameters.npy"), path.exists()
    parameters = commitments.salted(parameters, secret)
    with saving.replacing(secret, private=True) as file:
        np.save(file, parameters, allow_pickle=False)
    if saving.update(path, text) and is_replaced:
        _log.warning("%s has changed, so these parameters need a new build and manifest.", path)
    return secret, commitments.of(parameters)
