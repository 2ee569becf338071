"""What a manifest says of a served model, whose circuit is public and whose parameters are not."""

from collections.abc import Iterator

from hushgate.circuits.served import PARAMETERS
from hushgate.kinds.private import shared_outputs
from hushgate.manifest import Function
from hushgate.manifest.findings import Finding


def describe(function: Function) -> Iterator[str]:
    if (terms := function.terms.get("model")) is None:
        return
    yield f"A model: {_owner(function)}'s secret parameters decide what it computes."
    yield (
        f"All jobs use the same parameters, committed to as {terms['commitment']}."
        if "commitment" in terms
        else "There is no commitment: they may differ from job to job, so a certificate does not "
        "say which model answered."
    )


def findings(function: Function) -> Iterator[Finding]:
    if function.terms.get("model", {}).get("share_outputs"):
        yield shared_outputs(function, _owner(function))


def _owner(function: Function) -> str:
    return function.roles("inputs")[PARAMETERS][0]
