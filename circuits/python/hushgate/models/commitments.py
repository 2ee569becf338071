"""A commitment to a model is the hash of its parameters, which end in a salt that no step reads."""

import contextlib
import hashlib
import secrets
from pathlib import Path

import numpy as np

from hushgate.errors import HushgateError
from hushgate.loading import read_array
from hushgate.ports import Array

SALT_WORDS = 8
_WORD = np.dtype("<u4")


def of(parameters: Array) -> str:
    return hashlib.sha256(parameters.astype(_WORD).tobytes()).hexdigest()


def read(file: Path) -> Array:
    parameters = read_array(file)
    if parameters.dtype != _WORD or parameters.ndim != 1:
        raise HushgateError(f"{file} does not hold a model's parameters")
    return parameters.copy()  # Windows cannot replace a file that is mapped.


def salted(parameters: Array, file: Path) -> Array:
    """If `file` has these parameters already, they keep their salt, and so their commitment."""
    with contextlib.suppress(HushgateError, OSError):
        if np.array_equal((earlier := read(file))[:-SALT_WORDS], parameters[:-SALT_WORDS]):
            return earlier
    salt = np.frombuffer(secrets.token_bytes(SALT_WORDS * _WORD.itemsize), _WORD)
    return np.concatenate([parameters[:-SALT_WORDS], salt])
