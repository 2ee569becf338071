"""What differs with where a function runs: on a ring, as a one-time program, or under FHE."""

from collections.abc import Callable, Iterator

from hushgate.errors import HushgateError
from hushgate.installation import Program
from hushgate.manifest import Function, Manifest

_EVALUATION_KEY_BYTES = 14 << 20


def program_for(manifest: Manifest) -> Program:
    """The smallest evaluator that has the placements of all its functions."""
    return "fhe" if manifest.has_fhe else "ring" if has_ring(manifest) else "default"


def has_ring(manifest: Manifest) -> bool:
    return any(it.placement == "ring" for it in manifest.functions.values())


def store_bytes(manifest: Manifest) -> int:
    """The room in the store that each party needs to take part."""
    return _EVALUATION_KEY_BYTES * manifest.has_fhe


def describe(function: Function) -> Iterator[str]:
    if finisher := function.terms.placement.finisher:
        yield f"Each party's own enclave sums its rows, and {finisher}'s finishes."
        yield "Broken, that one would learn the others' total, before any cell is hidden."
    elif function.placement == "one-time":
        (receiver,) = function.recipients()
        yield (
            f"One-time program: {receiver} runs it offline, on one input that the evaluator sees. "
            f"The sender is safe against a broken enclave or a dishonest {receiver}, not both."
        )
    elif function.placement == "fhe":
        yield "Under FHE: the evaluator, which is the opt-in build, sees only ciphertexts."


def passes_rows_on(function: Function) -> bool:
    """If so, the evaluator cannot vouch that rows which it refused or cancelled went unused."""
    return function.placement == "ring"


def opener(function: Function) -> str | None:
    """The party that has opened a job before anyone else learns its ID, if there is one."""
    senders = (it for it in function.data_owners() if not function.outputs(it))
    return next(senders) if function.placement == "one-time" else None


def check_plain(function: Function) -> None:
    """Whether values may travel to and from the evaluator as they are."""
    if function.placement == "one-time":
        raise HushgateError(f"{function.name} is a one-time program; use `hushgate once`")
    if function.placement == "fhe":
        raise HushgateError(
            f"{function.name} runs under FHE, so it takes no stored input or program"
        )


def check_evaluator(function: Function, party: str | None, is_own: Callable[[], bool]) -> None:
    """Whether `party` may send its rows here. `is_own` asks whether it has joined here.

    The party's own record decides: another's broken enclave would say anything.
    """
    if function.placement == "ring" and party in function.capacities and not is_own():
        raise HushgateError(
            f"{function.name} runs with one enclave for each party, and you have not joined with "
            "this one, so nothing was sent; if it is your own, run `hushgate ring join`"
        )
