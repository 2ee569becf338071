"""A party's side of a ring: making one enclave its own, and giving its rows to no other."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from hushgate import _native
from hushgate.attestation.trust import Hardware, Trust, quote_of
from hushgate.errors import HushgateError, Unavailable
from hushgate.link import dial_seconds
from hushgate.link.addresses import resolve
from hushgate.link.connection import Connection
from hushgate.manifest import Manifest
from hushgate.party import served
from hushgate.party.identity import Identity

_ASK_EVERY_SECONDS = 0.05


@dataclass(frozen=True)
class Standing:
    """The ring, as one enclave knows it."""

    owner: str | None
    roster: str | None
    """Names the keys of all the enclaves, once each has verified."""
    missing: list[str]
    trouble: str | None

    @staticmethod
    def of(enclave: Connection) -> "Standing":
        return Standing(**enclave.ask("ring", request="standing"))

    def __str__(self) -> str:
        if not self.owner:
            return "No party has joined with this enclave."
        awaited = ", ".join(self.missing) or "its enclaves to verify each other"
        state = "is whole" if self.roster else f"is waiting for {awaited}"
        cause = f" Last trouble: {self.trouble!r}." if self.trouble else ""
        return f"This enclave is {self.owner}'s. The ring {state}.{cause}"


def join_ring(
    manifest: Manifest | Path | str,
    *,
    key: Path | str,
    endpoint: str,
    finisher: str | None = None,
    timeout: float | None = None,
    measurements: Sequence[str] = (),
    collateral: Path | str | None = None,
    allow_simulated: bool = False,
    state: Path | str | None = None,
    **hardware: Unpack[Hardware],
) -> Standing:
    """Attests the enclave at `endpoint`, and makes it this party's until its keepers are lost.

    `finisher` is the HOST:PORT of the finishing party's enclave, with which that party has joined.
    """
    trust = Trust(measurements, collateral, allow_simulated, **hardware)
    return join(Identity(manifest, key, state), endpoint, finisher, trust, timeout)


def join(
    identity: Identity, endpoint: str, finisher: str | None, trust: Trust, timeout: float | None
) -> Standing:
    finishing = _finishing_party(identity)
    if finishing != identity.party and not finisher:
        raise HushgateError(f"say where {finishing}'s enclave is: `finisher=` takes its HOST:PORT")
    if finishing == identity.party and finisher and resolve(finisher) != resolve(endpoint):
        raise HushgateError(f"you finish the sum, so `finisher=` can only be your own {endpoint}")
    platforms = identity.manifest.attestation
    if (trust.min_evaluation or 0) > (platforms.get("min_evaluation") or 0):
        raise HushgateError(
            "the enclaves of a ring check each other by the manifest alone, so `min_evaluation=` "
            "would not hold for them; ask the provider to put it under [attestation]"
        )
    address = resolve(finisher) if finisher and finishing != identity.party else None
    with identity.connect(endpoint, None, trust, timeout) as own:
        if (owner := Standing.of(own).owner) not in (None, identity.party):
            raise HushgateError(f"the enclave at {endpoint} is {owner}'s; give your own")
        manifest = served.in_force(own)
        for function in (it for it in identity.functions() if it.placement == "ring"):
            served.require_terms(manifest, function)
        if address:
            with identity.connect(address, None, trust, timeout) as other:
                other.ask("ring", _native.public_key_bytes(own.evaluator), request="introduce")
        terms = {
            "finisher": address,
            "collateral": trust.collateral_for(quote_of(own.evidence), platforms),
            "unix_time": int(time.time()),
        }
        body = identity.key.joining(manifest.content, json.dumps(terms))
        own.ask("ring", body, request="join")
        identity.records.jobs.record_own_enclave(identity.manifest.hash, own.evaluator)
        return _linked(own, finishing, dial_seconds(timeout))


def _finishing_party(identity: Identity) -> str:
    for function in identity.manifest.functions.values():
        if (
            finisher := function.terms.placement.finisher
        ) and identity.party in function.capacities:
            return finisher
    raise HushgateError(
        f'{identity.party or "this key"} gives rows to no function with placement = "ring"'
    )


def _linked(own: Connection, finishing: str, seconds: float) -> Standing:
    deadline = time.monotonic() + seconds
    while finishing in (standing := Standing.of(own)).missing:
        if standing.trouble or time.monotonic() > deadline:
            cause = standing.trouble or "check that UDP gets through between them"
            raise Unavailable(f"your enclave has no link to {finishing}'s: {cause}")
        time.sleep(_ASK_EVERY_SECONDS)
    return standing
