"""The manifest that an evaluator serves, which may be an amendment of the party's own.

The evaluator holds each input and grant to the terms that it names. What it cannot check for the
party is checked here: its own provider, code and machines.
"""

import functools
import json

from hushgate import _native
from hushgate.attestation.trust import Trust
from hushgate.errors import AttestationError, HushgateError, Refused, Unavailable
from hushgate.kinds.placement import program_for
from hushgate.link.connection import Connection, Request
from hushgate.manifest import Function, Manifest

FETCH = "`hushgate manifest fetch` shows what has changed"


def attest(evidence: str, own: Manifest, trust: Trust) -> _native.Attested:
    served = named_by(evidence, own)
    if objection := objection_to(served, own):
        advice = f"; {FETCH}" * (served.provider == own.provider)
        raise AttestationError(
            f"the evaluator enforces the manifest {served.hash}, which {objection}, so nothing "
            f"was sent{advice}"
        )
    return trust.attest(evidence, served, provisioned=True)


def named_by(evidence: str, own: Manifest) -> Manifest:
    """It is unverified until the evidence is. Where no other came with that, it is `own`."""
    text, claimed = json.loads(evidence).get("manifest"), _native.claimed_manifest(evidence)
    if text is None or claimed == own.hash:
        return own
    try:
        served = _parsed(text.encode())
    except HushgateError as error:
        raise AttestationError(f"the evaluator's manifest cannot be read: {error}") from None
    if served.hash != claimed:
        raise Unavailable("the evaluator's manifest has changed just now; repeat this")
    return served


def objection_to(served: Manifest, own: Manifest) -> str | None:
    """What changes the terms of all functions at once."""
    if served.provider != own.provider:
        return "is another provider's"
    if not served.accepts_no_more_than(own):
        return "accepts machines that yours does not"
    if program_for(served) not in ("default", program_for(own)):
        return f"needs other code in the enclave, for {program_for(served)}"
    return None


def in_force(connection: Connection) -> Manifest:
    """As of now. The evidence is as old as the link, which may have been held for weeks."""
    return _parsed(connection.exchange(Request("manifest", {}))[0])


def require_terms(served: Manifest, function: Function) -> None:
    if not served.has_terms_of(function):
        how = (
            "has other terms than in your manifest"
            if function.name in served.functions
            else "is gone"
        )
        raise Refused(
            f"at the evaluator {function.name} {how}, so nothing was sent; {FETCH}", "amended"
        )


@functools.lru_cache(maxsize=4)
def _parsed(content: bytes) -> Manifest:
    return Manifest(content)
