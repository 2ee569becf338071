"""ONNX files: exported estimators, and one small network with its weights."""

import warnings

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from skl2onnx import to_onnx

from tests.support.models import NUMBERS

RNG = np.random.default_rng(0)
ROWS = RNG.uniform(-1, 1, (300, 4)).round(3)
WEIGHTS = {
    "w1": RNG.normal(size=(5, 4)),
    "b1": RNG.normal(size=5),
    "w2": RNG.normal(size=(5, 3)),
    "b2": RNG.normal(size=3) / 4,
    "spread": RNG.uniform(0.5, 2, 5),
}


def exported(model, rows, folder):
    with warnings.catch_warnings(action="ignore"):
        onnx.save(to_onnx(model, rows[:1]), folder / "model.onnx")
    return folder / "model.onnx"


def as_exported(frame):
    return frame.astype(dict.fromkeys(NUMBERS, np.float32))


def network(folder, *nodes, shape=(None, 4), **saving):
    """Each node takes the one before it."""
    made, last = [], "input"
    for position, (operator, constants, settings) in enumerate(nodes):
        made.append(helper.make_node(operator, [last, *constants], [f"v{position}"], **settings))
        last = f"v{position}"
    graph = helper.make_graph(
        made,
        "network",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(last, TensorProto.FLOAT, None)],
        [numpy_helper.from_array(it.astype(np.float32), name) for name, it in WEIGHTS.items()],
    )
    onnx.save(helper.make_model(graph), folder / "model.onnx", **saving)
    return folder / "model.onnx"


FIRST = ("Gemm", ["w1", "b1"], {"transB": 1})
REST = [("Relu", [], {}), ("MatMul", ["w2"], {}), ("Add", ["b2"], {})]


def scores(first):
    return np.maximum(first, 0) @ WEIGHTS["w2"] + WEIGHTS["b2"]


HIDDEN = ROWS @ WEIGHTS["w1"].T + WEIGHTS["b1"]
