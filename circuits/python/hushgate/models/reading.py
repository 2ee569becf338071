"""Finds the reader for a model. Each needs a library that only the extra `models` installs."""

import importlib.util
from pathlib import Path
from typing import Any

import numpy as np

from hushgate.errors import HushgateError
from hushgate.models.trained import Network, Trained

_PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".sav", ".pt", ".pth")
_PICKLE_STARTS = tuple(bytes([0x80, protocol]) for protocol in range(2, 6))


def read(model: Any) -> Trained:
    if isinstance(model, Path | str):
        trained = _from_file(Path(model))
    else:
        require_library("sklearn", "scikit-learn")
        from hushgate.models import scikit

        trained = scikit.read(model)
    _require_sound(trained)
    return trained


def _from_file(path: Path) -> Trained:
    if not path.is_file():
        raise HushgateError(f"{path}: there is no such file")
    with path.open("rb") as file:
        start = file.read(2)
    if path.suffix.lower() in _PICKLE_SUFFIXES or start in _PICKLE_STARTS:
        raise HushgateError(
            f"{path} is a pickle, which is never loaded, since loading one runs whatever code it "
            "holds; export the model as ONNX, or give the fitted model to hushgate.import_model"
        )
    require_library("onnx", "onnx")
    from hushgate.models import onnx_graph

    return onnx_graph.read(path)


def require_library(module: str, package: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise HushgateError(
            f"this needs {package}; install it with: pip install 'hushgate[models]'"
        )


def _require_sound(trained: Trained) -> None:
    predictor = trained.predictor
    if isinstance(predictor, Network):
        parts = [part for it in predictor.layers for part in (it.weights, it.bias)]
    else:
        parts = [predictor.base, *(it.values for it in predictor.trees)]
        # The original would follow a loop for ever.
        for tree in predictor.trees:
            tree.levels()
    parts.append(np.array([(it.gain, it.offset) for it in trained.features]))
    if not all(it.size and np.isfinite(it).all() for it in parts):
        raise HushgateError("the model is empty, or has a parameter that is infinite or NaN")
