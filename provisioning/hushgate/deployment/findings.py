"""All that a review of a manifest finds."""

from collections.abc import Iterable, Iterator

from hushgate import _native, kinds
from hushgate.kinds import policy, secret
from hushgate.manifest import Function, Manifest
from hushgate.manifest.findings import HOST, Finding, listed


def of_manifest(manifest: Manifest, functions: Iterable[Function] | None = None) -> list[Finding]:
    """About those functions, or all, and about the machines that may run them."""
    chosen = manifest.functions.values() if functions is None else functions
    own = [it for function in chosen for it in _of_function(function, manifest)]
    return [*own, *_of_platforms(manifest), *_of_timing(manifest)]


def concerning(owner: str | None, findings: Iterable[Finding]) -> list[Finding]:
    """Those about the data of one party or group, if one is named."""
    return [it for it in findings if owner is None or owner in it.owners]


def _of_function(function: Function, manifest: Manifest) -> Iterator[Finding]:
    own = [*kinds.of(function).findings()]
    yield from (*own, *secret.findings(function), *policy.findings(function))
    if not any(it.kind == "one_person" for it in own):
        for other in (it for it in manifest.functions.values() if it.name != function.name):
            yield from _of_both(function, other)


def _of_both(function: Function, other: Function) -> Iterator[Finding]:
    """Each query's threshold can hold while their results differ by one person."""
    shared = _exact_tables(function) & _exact_tables(other)
    owners = sorted({party for _, party in shared})
    learners = [it for it in function.recipients() if it in other.recipients() and [it] != owners]
    if shared and learners:
        yield Finding(
            "subtraction",
            function.name,
            owners,
            learners,
            f"the function {other.name}",
            f"{function.name} and {other.name} both read {listed(sorted({it for it, _ in shared}))}"
            f". If they get the same rows, {listed(learners)} can subtract one result from the "
            "other, and what is left can be one person's.",
        )


def _exact_tables(function: Function) -> set[tuple[str, str]]:
    """Each table of a query without noise, with each party that gives it."""
    tables = {} if function.privacy else function.query_tables
    return {(table, party) for table, parties in tables.items() for party in parties}


def _of_platforms(manifest: Manifest) -> Iterator[Finding]:
    accepted, everyone = manifest.attestation, [*manifest.parties, *manifest.groups]

    def found(setting: str, which: str, why: str) -> Finding:
        text = f"platforms with the {which} are accepted, {why}"
        return Finding("platform", None, everyone, [HOST], f"attestation.{setting}", text)

    for status in (it for it in accepted["statuses"] if it != "UpToDate"):
        yield found("statuses", f"status {status}", "though Intel knows of flaws in them.")
    for advisory in sorted({*(accepted["advisories"] or ())} - {*_native.MITIGATED_ADVISORIES}):
        yield found("advisories", f"flaw {advisory}", "and nothing here mitigates it.")
    for flag in accepted["flags"]:
        yield found("flags", f"flag {flag}", "which gives the host more means of attack.")


def _of_timing(manifest: Manifest) -> Iterator[Finding]:
    if not manifest.network.cover_work:
        text = "cover work is off, so whoever watches the network can tell when large jobs run."
        everyone = [*manifest.parties, *manifest.groups]
        yield Finding("timing", None, everyone, [HOST], "network.cover_work", text)
