"""All that a review of a manifest finds."""

from collections.abc import Iterable, Iterator

from hushgate import _native, kinds
from hushgate.kinds import model, study
from hushgate.manifest import Function, Manifest
from hushgate.manifest.findings import HOST, Finding


def of_manifest(manifest: Manifest, functions: Iterable[Function] | None = None) -> list[Finding]:
    """About those functions, or all, and about the machines that may run them."""
    chosen = manifest.functions.values() if functions is None else functions
    own = [it for function in chosen for it in _of_function(function)]
    return [*own, *_of_platforms(manifest)]


def concerning(owner: str | None, findings: Iterable[Finding]) -> list[Finding]:
    """Those about the data of one party or group, if one is named."""
    return [it for it in findings if owner is None or owner in it.owners]


def _of_function(function: Function) -> Iterator[Finding]:
    yield from kinds.of(function).findings()
    yield from model.findings(function)
    yield from study.findings(function)


def _of_platforms(manifest: Manifest) -> Iterator[Finding]:
    accepted, everyone = manifest["attestation"], [*manifest.parties, *manifest.groups]

    def found(setting: str, which: str, why: str) -> Finding:
        text = f"platforms with the {which} are accepted, {why}"
        return Finding("platform", None, everyone, [HOST], f"attestation.{setting}", text)

    for status in (it for it in accepted["statuses"] if it != "UpToDate"):
        yield found("statuses", f"status {status}", "though Intel knows of flaws in them.")
    for advisory in sorted({*accepted.get("advisories", ())} - {*_native.MITIGATED_ADVISORIES}):
        yield found("advisories", f"flaw {advisory}", "and nothing here mitigates it.")
    for flag in accepted["flags"]:
        yield found("flags", f"flag {flag}", "which gives the host more means of attack.")
