"""Shows a party the findings about its data, the first time that it gives any under some terms."""

import hashlib
import logging

from msgspec import json

from hushgate import _native
from hushgate.manifest import Function
from hushgate.party.identity import Identity

_log = logging.getLogger("hushgate")


def show_findings(identity: Identity, function: Function, role: str) -> None:
    """It fails if a query is not the one that the manifest shows."""
    manifest = identity.manifest
    terms = [_native.VERSION, role, function.name, function.terms, manifest.attestation]
    mark = identity.records.folder / "shown" / hashlib.sha256(json.encode(terms)).hexdigest()
    if mark.exists():
        return
    from hushgate.deployment import findings

    for finding in findings.concerning(role, findings.of_manifest(manifest, [function])):
        _log.warning("%s", finding)
    # Losing this to a power cut only shows them again.
    identity.records.create()
    mark.parent.mkdir(exist_ok=True)
    mark.touch()
