"""A secret input that decides what is computed.

A served model is a public circuit with secret parameters. A private function is a programming for
a public universal circuit.
"""

import hashlib
from collections.abc import Iterator

from hushgate import _native
from hushgate.circuits.circuit import Circuit, Source
from hushgate.errors import HushgateError
from hushgate.kinds.part import Part
from hushgate.manifest import Function
from hushgate.manifest.findings import Finding


def describe(function: Function) -> Iterator[str]:
    if not function.terms.policy.secret:
        return
    owner, commitment = _owner(function), _commitment(function)
    if gates := function.program.universal:
        yield f"Private: {owner} chooses any function of up to {gates:,} gates."
        yield (
            f"All jobs run the same one, committed to as {commitment}."
            if commitment
            else "There is no commitment: it may differ from job to job."
        )
    else:
        yield f"A model: {owner}'s secret parameters decide what it computes."
        yield (
            f"All jobs use the same parameters, committed to as {commitment}."
            if commitment
            else "There is no commitment: they may differ from job to job, so a certificate does "
            "not say which model answered."
        )


def findings(function: Function) -> Iterator[Finding]:
    if (secret := function.terms.policy.secret) and secret.share_outputs:
        owner = _owner(function)
        yield Finding(
            "secret_function",
            function.name,
            [it for it in function.data_owners() if it != owner],
            function.recipients(),
            "share_outputs",
            f"{function.name} is secret and its outputs are shared: {owner} can make it copy any "
            "party's input to any recipient.",
        )


def check_group(function: Function, group: str) -> None:
    """Whether the members of `group` may be offered this function, and give it inputs."""
    if function.is_private and not _commitment(function):
        owner = _owner(function)
        raise HushgateError(
            f"{function.name} is private and serves the {group}, so it needs a commitment: without "
            f"one, {owner} could run another function for each of them. {owner} gets it from "
            '`hushgate commitment`, and the provider puts it in `private` as commitment = "..."'
        )


def programming(function: Function, role: str, key: _native.SecretKey, source: Source) -> Part:
    """The secret input that makes the evaluator compute `source`."""
    if (port := function.programming(role)) is None:
        raise HushgateError(f"{function.name} is not a private function of {role}'s")
    circuit = _compiled(source)
    for side, own, public in (
        ("inputs", circuit.inputs, function.inputs()),
        ("outputs", circuit.outputs, function.outputs()),
    ):
        if list(own) != public:
            listed = "; ".join(f"{port.name} ({port.describe()})" for port in public)
            raise HushgateError(f"the function's {side} must be those in the manifest: {listed}")
    salted = key.salted(function.size_class().programming(circuit.logic))
    if _commitment(function) not in (None, hashlib.sha256(salted).hexdigest()):
        raise HushgateError("this function does not match the manifest's commitment")
    return Part([port], 1, salted)


def commitment_to(source: Source, gates: int, key: _native.SecretKey) -> str:
    """The hash of what its owner will send for a class of `gates`, before there is a manifest."""
    logic = _compiled(source).logic
    needed = _native.SizeClass.needed_by(logic)
    size = _native.SizeClass(needed.inputs, needed.outputs, gates)
    return hashlib.sha256(key.salted(size.programming(logic))).hexdigest()


def _owner(function: Function) -> str:
    assert function.terms.policy.secret
    return function.roles("inputs")[function.terms.policy.secret.input][0]


def _commitment(function: Function) -> str | None:
    secret = function.terms.policy.secret
    return secret.commitment if secret else None


def _compiled(source: Source) -> Circuit:
    # Only the owner needs the compiler, so the other parties never load it.
    from hushgate.authoring.sources import compiled

    return compiled(source)
