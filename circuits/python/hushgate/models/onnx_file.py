"""Opens an ONNX file, and runs it with ONNX's own reference code."""

import copy
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from hushgate.errors import HushgateError
from hushgate.loading import read_at_most
from hushgate.models import onnx_trees
from hushgate.ports import Array

MOST_BYTES = 256 << 20


def load(path: Path) -> onnx.ModelProto:
    """The model, with only the nodes that its first output needs."""
    try:
        model = onnx.load_model_from_string(read_at_most(path, MOST_BYTES, "a model"))
    except DecodeError:
        raise HushgateError("this is not an ONNX file, or it is damaged") from None
    graph = model.graph
    if not (graph.node and graph.output):
        raise HushgateError("this is not an ONNX file, or its graph is empty")
    del graph.output[1:]
    needed = {graph.output[0].name}
    for position in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[position].output):
            del graph.node[position]
        else:
            needed.update(graph.node[position].input)
    del model.functions[:]
    settings = [it for node in graph.node for it in node.attribute]
    for tensor in chain(graph.initializer, *([it.t, *it.tensors] for it in settings)):
        if external_data_helper.uses_external_data(tensor):
            _load_external(tensor, path)
    return model


def inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    """Those that a node takes. An exporter also lists each column that the model leaves out."""
    taken = {name for node in model.graph.node for name in node.input}
    constants = {it.name for it in model.graph.initializer}
    return [it for it in model.graph.input if it.name in taken - constants]


def row_shape(value: onnx.ValueInfoProto) -> tuple[int, ...]:
    """Without the first axis, which is the rows."""
    sizes = [it.dim_value for it in value.type.tensor_type.shape.dim]
    if not sizes or min(sizes[1:], default=1) < 1:
        raise HushgateError(f"the input {value.name} must be a tensor with rows of a stated size")
    return tuple(sizes[1:])


def element_type(value: onnx.ValueInfoProto) -> np.dtype[np.generic]:
    return np.dtype(helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type))


def settings_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {it.name: _plain(helper.get_attribute_value(it)) for it in node.attribute}


def _plain(value: Any) -> Any:
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    if isinstance(value, list):
        return list(map(_plain, value))
    return value.decode() if isinstance(value, bytes) else value


def run(model: onnx.ModelProto, columns: Sequence[Array], tensor: str) -> Array:
    """The values of one tensor, as [rows, values]."""
    feeds, remaining = {}, iter(columns)
    for value in inputs(model):
        shape = row_shape(value)
        own = np.column_stack([next(remaining) for _ in range(int(np.prod(shape)))])
        feeds[value.name] = own.astype(element_type(value)).reshape(-1, *shape)
    rows = len(columns[0])
    # An exporter that was shown one row may have written that number into the graph.
    step = 1 if inputs(model)[0].type.tensor_type.shape.dim[0].dim_value else rows
    try:
        evaluator = ReferenceEvaluator(_cut_as_in_onnxruntime(model))
        with np.errstate(all="ignore"):
            parts = [
                next(
                    iter(
                        evaluator.run([tensor], {n: it[at : at + step] for n, it in feeds.items()})
                    )
                )
                for at in range(0, rows, step)
            ]
    except (RuntimeError, ValueError, TypeError, LookupError) as error:
        raise HushgateError(f"ONNX cannot run the original on these rows: {error}") from None
    return np.concatenate(parts).reshape(rows, -1)


def _cut_as_in_onnxruntime(model: onnx.ModelProto) -> onnx.ModelProto:
    """Trees that give two classes one raw score choose by its sign. The reference code takes the
    score for a probability, and cuts at a half, unless a sigmoid comes first."""
    copied = copy.deepcopy(model)
    for node in copied.graph.node:
        if node.op_type == "TreeEnsembleClassifier" and onnx_trees.gives_raw_score(
            settings_of(node)
        ):
            kept = [it for it in node.attribute if it.name != "post_transform"]
            del node.attribute[:]
            node.attribute.extend([*kept, helper.make_attribute("post_transform", "LOGISTIC")])
    return copied


def _load_external(tensor: onnx.TensorProto, model: Path) -> None:
    """Any other file, such as a key, could be copied into the source as labels."""
    location = {it.key: it.value for it in tensor.external_data}.get("location", "")
    file = model.parent / location
    if location not in (f"{model.name}.data", f"{model.name}_data") or file.is_symlink():
        raise HushgateError(
            f"it keeps data in {location}, and only {model.name}.data or {model.name}_data is "
            "read, if it is no link; save the model as one file, or give it back its first name"
        )
    if not file.is_file() or file.stat().st_size > MOST_BYTES:
        raise HushgateError(f"its data file {location} is missing, or over {MOST_BYTES >> 20} MiB")
    external_data_helper.load_external_data_for_tensor(tensor, f"{model.parent}")
    tensor.data_location = onnx.TensorProto.DEFAULT
    del tensor.external_data[:]
