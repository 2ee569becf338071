"""What has changed between two manifests, in plain words, for one party or for all."""

from collections.abc import Iterator, Mapping
from typing import Any

from hushgate import _native
from hushgate.circuits.privacy import spelled
from hushgate.deployment import explaining, findings
from hushgate.errors import printable
from hushgate.manifest import Function, Manifest
from hushgate.ports import Port

_SECTIONS = ("network", "store", "limits", "attestation")
_CHECK = "Only `hushgate manifest check` on a source that you have read can say what it does now."
_VERBS = {"inputs": "gives", "outputs": "receives"}


def changes(old: Manifest, new: Manifest, party: str | None) -> list[str]:
    """Leaves out only the image, and the functions in which `party` has no part."""
    lines = [*_people(old, new, party)]
    for name in sorted(old.functions.keys() | new.functions.keys()):
        before, after = old.functions.get(name), new.functions.get(name)
        is_own = not party or any(it and it.involves(party) for it in (before, after))
        if before == after:
            continue
        if not is_own:
            lines.append(f"Function {name} differs, and you take no part in it.")
        elif before and after:
            lines += [f"Function {name}", *(f"  {it}" for it in _function(before, after, party))]
        elif after:
            lines += [
                f"Function {name} is new",
                *(f"  {it}" for it in explaining.function_terms(after)),
            ]
        else:
            lines.append(f"Function {name} is gone.")
    lines += _settings(old, new)
    known = {it.text for it in findings.of_manifest(old)}
    found = findings.concerning(party, findings.of_manifest(new))
    lines += [f"{it}" for it in found if it.text not in known]
    lines += [f"WARNING: {it}" for it in _subtractions(old, new, party)]
    return [*map(printable, lines)]


def _people(old: Manifest, new: Manifest, party: str | None) -> Iterator[str]:
    if old.provider != new.provider:
        yield f"The provider's key has changed, to {new.provider}."
    for name, key in new.parties.items():
        if name not in old.parties:
            former = f", which was {it}'s" if (it := old.party_of(key)) else ""
            yield f"{name} joins, with the key {key}{former}. Check it with its holder."
        elif old.parties[name] != key:
            whose = "Your" if name == party else f"{name}'s"
            yield f"{whose} key has changed, to {key}. Check it with its holder."
    yield from (f"{name} has left." for name in old.parties if name not in new.parties)
    for name in (it for it in new.groups if it not in old.groups):
        yield f"{name} is a new group: whomever the provider enrols, itself included."
    yield from (f"The group {name} is gone." for name in old.groups if name not in new.groups)


def _function(old: Function, new: Function, party: str | None) -> Iterator[str]:
    if old.kind != new.kind:
        yield f"Its kind was {old.kind}, and is now {new.kind}."
    yield from _roles(old, new, party)
    for side in _VERBS:
        before, after = (
            {it["name"]: Port(it["name"], it["bits"], it.get("kind", "")) for it in own.terms[side]}
            for own in (old, new)
        )
        for name, port in after.items():
            if before.get(name) != port:
                was = f", and was {before[name].describe()}" if name in before else ", and is new"
                yield f"{side[:-1].title()} {name} is {port.describe()}{was}."
        yield from (f"{side[:-1].title()} {it} is gone." for it in before if it not in after)
    if old.quorum != new.quorum:
        yield f"The quorum was {old.quorum or 'all parties'}, and is {new.quorum or 'all parties'}."
    if old.stream != new.stream:
        verb = "may now" if new.stream else "may no longer"
        yield f"A party {verb} read outputs before it has chosen all its rows."
    if old.privacy != new.privacy:
        yield f"Privacy was {_privacy(old)}, and is {_privacy(new)}."
    yield from _values("", _other_terms(old), _other_terms(new))
    yield from _computation(old, new)


def _roles(old: Function, new: Function, party: str | None) -> Iterator[str]:
    for side, verb in _VERBS.items():
        before, after = (
            {(role, name) for name, roles in it.roles(side).items() for role in roles}
            for it in (old, new)
        )
        for pairs, when in ((after - before, "now"), (before - after, "no longer")):
            for role in sorted({role for role, _ in pairs}):
                names = ", ".join(sorted(name for own, name in pairs if own == role))
                yield f"{role}{' (you)' * (role == party)} {when} {verb} {names}."


def _computation(old: Function, new: Function) -> Iterator[str]:
    """A circuit also depends on settings. With other ones, its hash says nothing of its source."""
    why = _other_settings(old, new)
    changed = (
        f"Its circuits differ, as they can with {why}, whether or not its source has changed. "
        if why
        else "WHAT IT COMPUTES HAS CHANGED. "
    ) + _CHECK
    if old.kind == new.kind == "query":
        yield from _query(old, new)
        if new.compiler != _native.VERSION and old.terms["circuit"] != new.terms["circuit"]:
            yield changed
    elif "passes" in old.terms or "passes" in new.terms:
        before, after = ([it.terms.get(key) for key in ("passes", "circuit")] for it in (old, new))
        yield "Its circuits are the same." if before == after else changed
        yield from _query(old, new)
    elif old.terms.get("circuit") != new.terms.get("circuit"):
        # What one row adds does not depend on the capacities.
        is_expected = old.compiler != new.compiler or old.privacy != new.privacy
        yield changed if is_expected else f"WHAT IT COMPUTES HAS CHANGED. {_CHECK}"
    elif _finishing(old) != _finishing(new):
        yield f"Each row adds the same, and only the outputs' circuit differs. {changed}"
    else:
        yield "Its circuit is the same." if "circuit" in new.terms else "It is still private."


def _other_settings(old: Function, new: Function) -> str:
    sizes = ("the row capacity of", "join_rows")
    before, after = ([_other_terms(it)[name] for name in sizes] for it in (old, new))
    differences = {
        "other capacities": before != after,
        "other privacy": old.privacy != new.privacy,
        "another release": old.compiler != new.compiler,
    }
    return " and ".join(name for name, differs in differences.items() if differs)


def _query(old: Function, new: Function) -> Iterator[str]:
    # The new text is believed because its review compiles it to the listed plan.
    # All of it is shown, since two changed comments can hide the lines between them.
    before, after = (
        it.terms.get("query", {}).get("sql", "").expandtabs(4).strip("\n") for it in (old, new)
    )
    if after:
        yield "The query is the same." if before == after else "The query has changed. It is now:"
        yield from (f"  | {it}" for it in after.split("\n") if before != after)


def _finishing(function: Function) -> list[Any]:
    statistics = function.terms.get("statistics", {})
    return [statistics.get("finish"), statistics.get("sums")]


def _other_terms(function: Function) -> dict[str, Any]:
    """All that has no sentence of its own."""
    terms, query = function.terms, function.terms.get("query", {})
    return {
        "the row capacity of": function.capacities or query.get("tables", {}),
        "the ring's finisher": function.finisher,
        "the listed errors": terms.get("privacy", {}).get("errors"),
        "join_rows": query.get("join_rows"),
        **{name: terms.get(name) for name in ("max_rows", "private", "model", "protection")},
    }


def _privacy(function: Function) -> str:
    if not (it := function.privacy):
        return "none"
    return f"epsilon {spelled(it.epsilon_millionths)} with rows_per_person {it.rows_per_person:,}"


def _settings(old: Manifest, new: Manifest) -> Iterator[str]:
    if old.has_certificates != new.has_certificates:
        yield explaining.certificates(new)
    before, after = (
        {"replicas": it.replicas, **{name: it[name] for name in ("compiler", *_SECTIONS)}}
        for it in (old, new)
    )
    yield from _values("", before, after)


def _values(name: str, old: Any, new: Any) -> Iterator[str]:
    if isinstance(old, Mapping) or isinstance(new, Mapping):
        old, new = old or {}, new or {}
        for key in dict.fromkeys([*old, *new]):
            yield from _values(f"{name} {key}".strip(), old.get(key), new.get(key))
    elif old != new:
        yield f"Changed: {name}, from {_shown(old)} to {_shown(new)}."


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(value) or "an empty list"
    return "none" if value is None else f"{value:,}" if type(value) is int else f"{value}"


def _subtractions(old: Manifest, new: Manifest, party: str | None) -> Iterator[str]:
    for name in sorted(old.functions.keys() & new.functions.keys()):
        before, after = old.functions[name], new.functions[name]
        others = sorted({*before.givers()} ^ {*after.givers()})
        pools_rows = before.capacities or "query" in before.terms
        if others and pools_rows and (not party or after.involves(party) or before.involves(party)):
            yield (
                f"if the same rows go to {name} under both manifests, a recipient can subtract the "
                f"two results, and so learn the part of {', '.join(others)}."
            )
