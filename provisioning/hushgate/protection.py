"""All that the ordinary path knows of one-time programs and FHE."""

from collections.abc import Iterator

from hushgate.errors import HushgateError
from hushgate.manifest import Function


def refuse_plain(function: Function) -> None:
    """A protected function's values must not reach the evaluator as they are."""
    if function.protection == "one-time":
        raise HushgateError(f"{function.name} is a one-time program; use `hushgate once`")
    if function.protection == "fhe":
        raise HushgateError(
            f"{function.name} runs under FHE, so it takes no stored input or program"
        )


def describe(function: Function) -> Iterator[str]:
    if function.protection == "one-time":
        (receiver,) = function.terms["outputs"][0]["roles"]
        yield (
            f"One-time program: {receiver} runs it offline, on one input that the evaluator sees. "
            f"The sender is safe against a broken enclave or a dishonest {receiver}, not both."
        )
    elif function.protection == "fhe":
        yield "Under FHE: the evaluator, which is the opt-in build, sees only ciphertexts."
