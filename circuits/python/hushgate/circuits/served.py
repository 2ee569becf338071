"""How a served model is known among circuits: by the input that takes its parameters."""

from collections.abc import Sequence

from hushgate.ports import Port
from hushgate.ports.types import integer_type

PARAMETERS = "parameters"
WORD_BITS = 32


def is_model(inputs: Sequence[Port]) -> bool:
    word = integer_type(WORD_BITS, signed=False)
    return any(it.name == PARAMETERS and it.type.shape and it.type.element == word for it in inputs)
