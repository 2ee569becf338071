"""A quorum and differential privacy, in plain words. Statistics and queries have them alike."""

from collections.abc import Iterator

from hushgate.circuits.privacy import spelled
from hushgate.manifest import Function
from hushgate.manifest.findings import Finding, FindingKind

_WEAK_EPSILON = 10


def describe(function: Function) -> Iterator[str]:
    if function.quorum:
        count = len(function.data_owners())
        yield (
            f"Quorum: once {function.quorum} of the {count} parties have given, a "
            "recipient can run a job without the others. Recipients learn who took part."
        )
    yield from noise(function)


def noise(function: Function) -> Iterator[str]:
    if privacy := function.terms.policy.privacy:
        rows, cost = privacy.rows_per_person, spelled(privacy.epsilon_millionths)
        each = " in all tables together" if function.compiler == "0.1.0" else " in each table"
        each *= len(function.query_tables) > 1
        yield (
            f"Differential privacy: each job costs an epsilon of {cost} for "
            f"a person with up to {rows:,} row{'s' * (rows > 1)}{each}. 95 times in 100,"
        )
        yield from (f"  {line}" for line in privacy.errors)


def findings(function: Function) -> Iterator[Finding]:
    name, quorum, privacy = function.name, function.quorum, function.privacy
    but = ", up to the noise, which hides a person and not a whole party" * bool(privacy)

    def found(kind: FindingKind, setting: str, text: str) -> Finding:
        return Finding(kind, name, function.data_owners(), function.recipients(), setting, text)

    if quorum:
        others = f"{quorum - 1} colluding {'party learns' if quorum == 2 else 'parties learn'}"
        who = (
            f"{others} the last one's part"
            if quorum > 1
            else "a recipient can learn one party's part alone"
        )
        yield found("collusion", "quorum", f"with the quorum of {name}, {who}{but}.")
        yield found(
            "subtraction",
            "quorum",
            f"two results of {name} over different parties can be subtracted, which shows the part "
            f"of whoever is in only one{but}.",
        )
    if privacy and privacy.epsilon > _WEAK_EPSILON:
        text = f"the epsilon of {name} is so large that its noise promises next to nothing."
        yield found("weak_noise", "privacy", text)
