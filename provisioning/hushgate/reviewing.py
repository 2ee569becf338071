"""Checks that a manifest's hashes are those of sources that a party has read."""

from pathlib import Path

from hushgate import _native, sizing, sources
from hushgate.circuit import Circuit
from hushgate.deployment import Deployment
from hushgate.errors import HushgateError
from hushgate.manifest import Function, Manifest


def check_deployment(manifest: Manifest, path: Path) -> list[str]:
    """Compiles a whole deployment file anew. Returns the names of its functions."""
    settings = Deployment.read(path)
    compiled = settings.compile(path.parent)
    terms, _ = sizing.fitted(settings.terms(compiled), compiled)
    own = Manifest.of(terms, manifest["image"])
    sections = ("provider", "parties", "groups", "network", "store", "limits", "attestation")
    differing = [name for name in sections if own[name] != manifest[name]]
    differing += ["replicas"] * (own.replicas != manifest.replicas)
    functions = sorted(own.functions.keys() | manifest.functions.keys())
    differing += [
        f"function {it}" for it in functions if own.functions.get(it) != manifest.functions.get(it)
    ]
    if differing:
        raise HushgateError(
            f"the manifest differs from {path} in: {', '.join(differing)}{_hint(manifest)}"
        )
    return functions


def check_source(
    manifest: Manifest, source: str, name: str | None, format: str | None
) -> list[str]:
    """Compiles one source anew. Returns the functions that it is, of the one `name` if given."""
    loaded = sources.load(source, format=format)

    def matches(function: Function) -> bool:
        if isinstance(loaded, Circuit) and function.private:
            return (loaded.inputs, loaded.outputs) == (
                (*function.inputs(),),
                (*function.outputs(),),
            )
        if isinstance(loaded, Circuit):
            return not function.capacities and function.terms.get("circuit") == loaded.hash
        if not function.capacities:
            return False
        joint, listed = (
            loaded.compile(sum(function.capacities.values())),
            function.terms["statistics"],
        )
        compiled = (joint.map.hash, joint.finish.hash, [vars(layout) for layout in joint.sums])
        return compiled == (function.terms["circuit"], listed["finish"], listed["sums"])

    candidates = [manifest.function(name)] if name else manifest.functions.values()
    if found := [function for function in candidates if matches(function)]:
        if public := [function.name for function in found if not function.private]:
            return public
        # Not a match: a script must not take it for one.
        raise HushgateError(
            f"{source} has the ports of {found[0].name}, but that function is private: its owner "
            "chooses what it computes, so no source can be checked against it"
        )
    raise HushgateError(
        f"{source} does not compile to "
        f"{f'function {name}' if name else 'any function'} of the manifest"
        f"{_hint(manifest) or '; if its ports are reshaped, check the deployment file instead'}"
    )


def _hint(manifest: Manifest) -> str:
    if manifest["compiler"] == _native.VERSION:
        return ""
    return f"; it was compiled by release {manifest['compiler']!r}, and this is {_native.VERSION}"
